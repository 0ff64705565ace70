"""Naming the cause of the usual failures. Nothing is changed in Label Studio."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import httpx

from maincharacter.errors import MainCharacterError
from maincharacter_labelstudio.client.connection import basic_authorization, check_address
from maincharacter_labelstudio.client.studio import Project, Studio, web_address
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.routes import is_blind
from maincharacter_labelstudio.settings import PASSWORD_VARIABLE
from maincharacter_labelstudio.tally import Tally

IMAGES_TRIED = 20


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'FAILED':6}  {self.subject}: {self.detail}"


def check(
    predictor: Predictor, project_id: int | None, backend: str | None, password: str | None
) -> Iterator[Finding]:
    """The findings in turn. Checks that build on a failed one are left out."""
    studio = predictor.studio
    yield (login := _finding("Token", lambda: _token(studio)))
    if not login.ok:
        return
    if backend:
        yield _finding("Address", lambda: _address(studio, backend))
        yield _finding("Backend", lambda: _health(backend, password))
    if project_id is None:
        return
    yield (config := _finding("Config", lambda: _config(studio.project(project_id))))
    if config.ok:
        project = studio.project(project_id)
        yield _finding("Images", lambda: _images(predictor, project))
        yield _finding("Connection", lambda: _connection(studio, project))
        yield _finding("Predictions", lambda: _predictions(studio, project))


def _finding(subject: str, test: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, test())
    except MainCharacterError as error:
        return Finding(subject, False, str(error))


def _token(studio: Studio) -> str:
    with studio.api("log in") as api:
        return f"a {studio.token_kind} token of {api.users.whoami().email} at {studio.url}"


def _address(studio: Studio, backend: str) -> str:
    check_address(studio, backend)
    return f"Label Studio may call {backend}"


def _health(backend: str, password: str | None) -> str:
    headers = {"Authorization": basic_authorization(password)} if password else {}
    try:
        response = httpx.get(f"{web_address(backend)}/health", headers=headers)
        if response.status_code in (401, 403):
            raise MainCharacterError(f"it needs the right password in {PASSWORD_VARIABLE}")
        return f"it serves {response.raise_for_status().json()['model_version']}"
    except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
        raise MainCharacterError(
            f"no maincharacter backend answers this machine at {backend} ({error}); start serve"
        ) from error


def _config(project: Project) -> str:
    layout = project.layout
    return f'"{layout.control}" has {" and ".join(layout.labels.values())}, on ${layout.data_key}'


def _images(predictor: Predictor, project: Project) -> str:
    tasks = islice(predictor.studio.tasks(project), IMAGES_TRIED)
    measured = list(predictor.measure(tasks, project.layout))
    if failed := {f"task {found.photo}": found.error for found in measured if found.error}:
        raise MainCharacterError(f"of the first {len(measured)} tasks, {Tally(failed=failed)}")
    return f"the first {len(measured)} tasks are readable"


def _connection(studio: Studio, project: Project) -> str:
    with studio.api("list the backends") as api:
        backends = api.ml.list(project=project.id)
        webhooks = {hook.url: hook for hook in api.webhooks.list(project=str(project.id))}
    if not backends:
        return "no backend, and push needs none"
    url = backends[0].url.rstrip("/")
    if backends[0].state != "CO":
        check_address(studio, url)
        raise MainCharacterError(
            f"Label Studio cannot use the backend at {url}: "
            f"{backends[0].error_message or 'it is not running, or the password differs'}"
        )
    webhook = webhooks.get(f"{url}/webhook")
    if backends[0].auth_method == "BASIC_AUTH" and webhook and not webhook.headers:
        raise MainCharacterError(
            f"the webhook to {url} lacks the password: run setup --project {project.id} --backend"
        )
    return f"Label Studio reaches {url}"


def _predictions(studio: Studio, project: Project) -> str:
    tasks = list(islice(studio.tasks(project), IMAGES_TRIED))
    if leaked := [task["id"] for task in tasks if is_blind(task) and task["predictions"]]:
        raise MainCharacterError(f"task {leaked[0]} should be blind, but has a prediction")
    if not project.model_version:
        raise MainCharacterError("the editor shows none: run push, or connect the backend")
    return f"the editor shows those of {project.model_version}"
