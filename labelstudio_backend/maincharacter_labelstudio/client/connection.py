"""Connecting a project to a running backend."""

import base64
import os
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


def backend_password() -> str | None:
    return os.environ.get(PASSWORD_VARIABLE) or None


def basic_authorization(password: str) -> str:
    return "Basic " + base64.b64encode(f"{BACKEND_USER}:{password}".encode()).decode()


def check_address(studio: Studio, url: str) -> None:
    """Refuse an address that Label Studio blocks. Trying it would leave a half-made connection."""
    body = {"url": web_address(url)}
    blocking = [
        f"{switch}=false"
        for switch, (path, invalid) in _ADDRESS_CHECKS.items()
        if studio.post(path, "test the address", json=body | invalid).status_code == 403
    ]
    if blocking:
        raise MainCharacterError(
            f"Label Studio blocks {url}, since it is a private address or one that it cannot look "
            f"up. Start Label Studio with {' '.join(blocking)}, or do without a backend."
        )


def connect(studio: Studio, project: Project, url: str, password: str | None) -> None:
    """Connect the backend, or bring its connection up to date.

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
        version = api.ml.get(backend_id).model_version  # as the backend just told Label Studio
        api.ml.update(backend_id, **settings, title=version)
        api.projects.update(project.id, model_version=version)
        for webhook in api.webhooks.list(project=str(project.id)):
            if webhook.url == f"{url}/webhook":
                # Label Studio sends the backend's password with every call but these.
                headers = {"Authorization": basic_authorization(password)} if password else {}
                api.webhooks.update(webhook.id, headers=headers, send_payload=False)


def retitle(studio: Studio, project: Project, password: str | None) -> None:
    """After a refit, rename a connection that `connect` made. A user's own title stays."""
    with studio.api("find the backend's connection") as api:
        backends = api.ml.list(project=project.id)
    title = backends[0].title or "" if backends else ""
    if title.startswith(_TITLE_START) and title == project.model_version:
        connect(studio, project, backends[0].url, password)
