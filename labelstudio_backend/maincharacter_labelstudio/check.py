"""Naming the cause of the usual failures. Nothing is changed in Label Studio."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import httpx

from maincharacter.base.parallel import ordered_map
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.labels.label_studio import Json
from maincharacter.photos.pixels import open_photo
from maincharacter_labelstudio.client.connection import Backend, basic_authorization, check_address
from maincharacter_labelstudio.client.images import UPLOADS, Images
from maincharacter_labelstudio.client.studio import Project, Studio, web_address
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.routes import is_blind
from maincharacter_labelstudio.settings import PASSWORD_VARIABLE, TOKEN_REFUSED, TOKEN_VARIABLE
from maincharacter_labelstudio.tally import Tally

TASKS_TRIED = 20
_WRONG_TOKEN = (
    "Label Studio refuses the backend's token, so it can fetch no photo: start serve again with "
    f"the right {TOKEN_VARIABLE}"
)


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'FAILED':6}  {self.subject}: {self.detail}"


def check(
    images: Images, project_id: int | None, backend_url: str | None, password: str | None
) -> Iterator[Finding]:
    """The findings in turn. Checks that build on a failed one are left out."""
    studio = images.studio
    yield (login := _finding("Token", lambda: _token(studio)))
    if not login.ok:
        return
    if backend_url:
        yield _finding("Address", lambda: _address(studio, backend_url))
        yield _finding("Backend", lambda: backend_health(backend_url, password))
    if project_id is None:
        return
    yield (config := _finding("Config", lambda: _config(studio.project(project_id))))
    if not config.ok:
        return
    project = studio.project(project_id)
    tasks = list(islice(studio.tasks(project, "predictions"), TASKS_TRIED))
    backend = Backend.of(studio, project)
    yield _finding("Images", lambda: _images(images, project, tasks))
    yield (connection := _finding("Connection", lambda: _connection(images, project, backend)))
    if backend and backend.user:
        yield _finding("Webhook", lambda: _webhook(studio, project, backend))
    yield _finding("Predictions", lambda: _predictions(project, tasks, backend, connection.ok))


def _finding(subject: str, test: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, test())
    except MainCharacterError as error:
        return Finding(subject, False, str(error))


def _token(studio: Studio) -> str:
    user = studio.user()
    return f"a {' '.join(filter(None, (studio.token_kind, 'token')))} of {user} at {studio.url}"


def _address(studio: Studio, url: str) -> str:
    check_address(studio, url)
    return f"Label Studio does not block {url}"


def backend_health(url: str, password: str | None) -> str:
    """As this machine finds it."""
    headers = {"Authorization": basic_authorization(password)} if password else {}
    try:
        response = httpx.get(f"{web_address(url)}/versions", headers=headers, timeout=60)
        if response.status_code in (401, 403):
            raise MainCharacterError(f"it needs the right password in {PASSWORD_VARIABLE}")
        if response.status_code == TOKEN_REFUSED:
            raise MainCharacterError(_WRONG_TOKEN)
        if response.status_code == 400:
            raise MainCharacterError(f"it says: {response.json()['error']}")
        started_with = response.raise_for_status().json()["versions"][0]
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise MainCharacterError(
            f"no maincharacter backend answers this machine at {url} ({cause}); start serve"
        ) from error
    return f"it was started with {started_with}, and can log in to Label Studio"


def _config(project: Project) -> str:
    layout, memory = project.layout, Memory.of(project.label_config)
    memory.chosen_profile()
    return f'"{layout.control}" has {" and ".join(layout.labels.values())}, on ${layout.data_key}'


def _images(images: Images, project: Project, tasks: list[Json]) -> str:
    faults = ordered_map(lambda task: _image_fault(images, project, task), tasks)
    if failed := {
        f"task {t['id']}": fault for t, fault in zip(tasks, faults, strict=True) if fault
    }:
        raise MainCharacterError(f"of the first {len(tasks)} tasks, {Tally(failed=failed)}")
    return f"the first {len(tasks)} tasks are readable" if tasks else "the project has no tasks"


def _image_fault(images: Images, project: Project, task: Json) -> str | None:
    key = project.layout.data_key
    if str(task["data"].get(key)).startswith(UPLOADS) and images.studio.prefix:
        return f"the editor needs {images.studio.prefix} before its path; setup adds it to its own"
    try:
        with open_photo(images.of_task(task, key)) as photo:
            photo.at_least(1)
    except UnreadablePhoto as error:
        return str(error)
    return None


def _connection(images: Images, project: Project, backend: Backend | None) -> str:
    if backend is None:
        return "no backend, and push needs none"
    studio, url = images.studio, backend.url
    if not backend.version:
        check_address(studio, url)
        raise MainCharacterError(f"Label Studio cannot use the backend at {url}: {backend.fault}")
    path, doing = f"/api/ml/{backend.id}/versions", "ask the backend"
    if studio.call("GET", path, doing, range(400, 502)).status_code == TOKEN_REFUSED:
        raise MainCharacterError(_WRONG_TOKEN)
    tried = _trial(images, project, backend)
    return f"Label Studio reaches {url}, which serves {backend.version} to this project{tried}"


def _webhook(studio: Studio, project: Project, backend: Backend) -> str:
    with studio.api("list the webhooks") as api:
        webhooks = api.webhooks.list(project=str(project.id))
    if any(hook.url == f"{backend.url}/webhook" and not hook.headers for hook in webhooks):
        raise MainCharacterError(
            f"it lacks the password: run setup --project {project.id} --backend {backend.url}"
        )
    return "none calls the backend without a password"


def _trial(images: Images, project: Project, backend: Backend) -> str:
    """Have Label Studio ask for a prediction, which it does not store, on a task of its choice."""
    path, query = f"/api/ml/{backend.id}/predict/test", {"random": True}
    for _ in range(TASKS_TRIED):
        answer = images.studio.call("POST", path, "test the backend", [500], params=query).json()
        if "task" not in answer:
            if "no tasks" in str(answer.get("detail")):
                break
            raise MainCharacterError(f"the backend at {backend.url} fails to predict; see its log")
        task = answer["task"]
        if any(answer["response"] or ()):
            return f", and predicted task {task['id']}"
        if not is_blind(task) and not _image_fault(images, project, task):
            raise MainCharacterError(
                f"the backend at {backend.url} cannot predict task {task['id']}, whose image this "
                "command can read. Its log says why: it may need --allow-host, or another --url"
            )
    return ""


def _predictions(project: Project, tasks: list[Json], backend: Backend | None, works: bool) -> str:
    if leaked := [task["id"] for task in tasks if is_blind(task) and task["predictions"]]:
        raise MainCharacterError(f"task {leaked[0]} should be blind, but has a prediction")
    wanted = [task for task in tasks if not is_blind(task)]
    if not wanted:
        return f"the first {len(tasks)} tasks are blind, and have none" if tasks else "none yet"
    if not project.model_version:
        raise MainCharacterError("the labelling stream shows none: run push")
    version = project.model_version
    if backend and backend.is_live(project):
        if not backend.version:
            raise MainCharacterError(
                "the labelling stream shows none, not even stored ones, since it asks that "
                "backend: start serve, or delete the connection under Settings > Model"
            )
        if works:
            return f"the labelling stream shows those of {backend.version}, from the backend"
        version = backend.version
    have = sum(any(p["model_version"] == version for p in t["predictions"]) for t in wanted)
    shows = f"the labelling stream shows the stored ones of {version}"
    among = f"{have} of the first {len(wanted)} tasks that are not blind have one"
    if have < len(wanted):
        raise MainCharacterError(f"{shows}, and only {among}: run push")
    return f"{shows}; {among}"
