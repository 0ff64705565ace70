"""A project's backend, and whose predictions its labelling stream shows."""

import base64
import os
from dataclasses import dataclass
from functools import partial
from typing import Any

from maincharacter.errors import MainCharacterError
from maincharacter_labelstudio.client.studio import Project, Studio, web_address
from maincharacter_labelstudio.settings import BACKEND_USER, PASSWORD_VARIABLE

_TITLE_START = "maincharacter-"
# Each call is invalid on purpose: the address is checked first, and nothing is stored.
_ADDRESS_CHECKS: dict[str, tuple[str, dict[str, Any]]] = {
    "ML_BLOCK_LOCAL_IP": ("/api/ml/", {"project": 0}),
    "SSRF_PROTECTION_ENABLED": ("/api/webhooks/", {"actions": ["NONE"]}),
}


@dataclass(frozen=True)
class Backend:
    """A connection as Label Studio finds it just now.

    Attributes:
        version: what the backend serves to this project; None if Label Studio cannot use it.
        fault: why not.
        user: who Label Studio logs in as, if the connection has a password.
    """

    id: int
    url: str
    title: str
    version: str | None
    fault: str
    user: str | None

    @classmethod
    def of(cls, studio: Studio, project: Project) -> "Backend | None":
        """The project's first backend, which is the only one that Label Studio asks."""
        with studio.api("list the backends") as api:
            found = next(iter(api.ml.list(project=project.id)), None)
        if found is None:
            return None
        # A disconnected backend keeps the version and the error that it had before.
        version = None if found.state in ("DI", "ER") else found.model_version
        fault = "it is not running, or its password differs"
        if found.state == "ER":
            fault = f"it refuses the project, and its log says why ({found.error_message})"
        user = found.basic_auth_user if found.auth_method == "BASIC_AUTH" else None
        return cls(found.id, found.url.rstrip("/"), found.title or "", version, fault, user)

    def is_live(self, project: Project) -> bool:
        """Whether the stream asks it for each task, in place of showing stored predictions."""
        return bool(self.title) and self.title == project.model_version


def backend_password() -> str | None:
    return os.environ.get(PASSWORD_VARIABLE) or None


def basic_authorization(password: str) -> str:
    return "Basic " + base64.b64encode(f"{BACKEND_USER}:{password}".encode()).decode()


def check_address(studio: Studio, url: str) -> None:
    """Refuse an address that Label Studio blocks. Trying it would leave a half-made connection."""
    test = partial(studio.call, "POST", doing="test the address", expect=(400, 403))
    blocking = [
        f"{switch}=false"
        for switch, (path, invalid) in _ADDRESS_CHECKS.items()
        if test(path, json={"url": web_address(url), **invalid}).status_code == 403
    ]
    if blocking:
        raise MainCharacterError(
            f"Label Studio blocks {url}, since it is a private address or one that it cannot look "
            f"up. Start Label Studio with {' '.join(blocking)}, or do without a backend."
        )


def connect(studio: Studio, project: Project, url: str, password: str | None) -> str:
    """Connect the backend, or bring its connection up to date. Returns the version that it serves.

    Its title is the model version: uncertainty sampling looks for predictions by that name.
    """
    url = web_address(url)
    check_address(studio, url)
    login: dict[str, Any] = {"auth_method": "NONE"}
    if password:
        login = {
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": BACKEND_USER,
            "basic_auth_pass": password,
        }
    with studio.api(f"connect the backend at {url}") as api:
        settings = {"project": project.id, "url": url, **login}
        backends = api.ml.list(project=project.id)
        if not backends:
            backend_id = api.ml.create(**settings, title=_TITLE_START).id
        elif backends[0].url.rstrip("/") == url:
            backend_id = api.ml.update(backends[0].id, **settings).id
        else:
            raise MainCharacterError(
                f"project {project.id} has a backend at {backends[0].url}, and Label Studio asks "
                "only the first; delete it under Settings > Model"
            )
        version = str(api.ml.get(backend_id).model_version)  # as the backend just told it
        api.ml.update(backend_id, **settings, title=version)
        _select(studio, project, version)
        for webhook in api.webhooks.list(project=str(project.id)):
            if webhook.url == f"{url}/webhook":
                # Label Studio sends the backend's password with every call but these.
                headers = {"Authorization": basic_authorization(password)} if password else {}
                api.webhooks.update(webhook.id, headers=headers, send_payload=False)
    return version


def retitle(studio: Studio, project: Project, backend: Backend) -> None:
    """Name a live connection that `connect` made after what it now serves. Other titles stay."""
    is_ours = backend.title.startswith(_TITLE_START) and backend.is_live(project)
    if is_ours and backend.version and backend.version != backend.title:
        _rename(studio, project, backend, backend.version)
        _select(studio, project, backend.version)


def show_version(studio: Studio, project: Project, version: str) -> str | None:
    """Make the labelling stream show this version, and say what a backend had to do with it."""
    backend = Backend.of(studio, project)
    if backend and backend.is_live(project) and backend.version == version:
        retitle(studio, project, backend)
        return None
    if backend and backend.title == version and backend.version and backend.version != version:
        _rename(studio, project, backend, backend.version)
    _select(studio, project, version)
    if backend and backend.title == version and not backend.version:
        return (
            f"The labelling stream shows no boxes, since it asks the backend at {backend.url}, "
            f"and {backend.fault}. Start serve, or delete the connection under Settings > Model."
        )
    if backend and backend.is_live(project):
        cause = f"it serves {backend.version}" if backend.version else backend.fault
        return (
            f"The labelling stream no longer asks the backend at {backend.url}, since {cause}. "
            f"To go back to it, run setup --project {project.id} --backend {backend.url}"
        )
    return None


def _rename(studio: Studio, project: Project, backend: Backend, title: str) -> None:
    login: dict[str, Any] = {}
    if backend.user:  # an empty password stands for the stored one
        login = {"auth_method": "BASIC_AUTH", "basic_auth_user": backend.user}
        login["basic_auth_pass"] = ""
    with studio.api("rename the backend's connection") as api:
        api.ml.update(backend.id, project=project.id, url=backend.url, title=title, **login)


def _select(studio: Studio, project: Project, version: str) -> None:
    with studio.api("select the predictions") as api:
        api.projects.update(project.id, model_version=version, show_collab_predictions=True)
