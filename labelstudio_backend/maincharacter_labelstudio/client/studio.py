"""The connection to Label Studio's API, with failures that name their cause."""

import json
import os
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from maincharacter.errors import MainCharacterError
from maincharacter.labels.label_studio import Json
from maincharacter_labelstudio.client.config import Layout, read_layout
from maincharacter_labelstudio.settings import DEFAULT_URL, TOKEN_VARIABLE, URL_VARIABLE

_TIMEOUT = httpx.Timeout(600, connect=10)  # an export is built before its first byte is sent
_PAGE_SIZE = 250


@dataclass(frozen=True)
class Project:
    """`uid` is how Label Studio names it to backends; unlike `id`, no other server repeats it."""

    id: int
    uid: str
    title: str
    description: str
    label_config: str
    sampling: str
    model_version: str

    @classmethod
    def of(cls, found: Any) -> "Project":
        texts = ("title", "description", "label_config", "sampling", "model_version")
        uid = project_uid(found.id, found.created_at)
        return cls(found.id, uid, *(getattr(found, name) or "" for name in texts))

    @property
    def layout(self) -> Layout:
        return read_layout(self.label_config)


class Studio:
    """A Label Studio server and a legacy or personal token, by default from the environment.

    Redirects are never followed, so the token goes to this server alone.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = web_address(url or os.environ.get(URL_VARIABLE) or DEFAULT_URL)
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not re.fullmatch(r"[\w.-]+", self._token, re.ASCII):
            raise MainCharacterError(
                f"set {TOKEN_VARIABLE} to the token from Label Studio's Account & Settings page"
            )
        self.token_kind = "personal" if self._token.count(".") == 2 else "legacy"
        self._http = httpx.Client(
            auth=_Renewal(self), timeout=_TIMEOUT, event_hooks={"response": [_refuse_web_pages]}
        )

    @contextmanager
    def api(self, doing: str) -> Iterator[LabelStudio]:
        """The SDK's client. Its failures come out as `cannot <doing>: <cause>`."""
        try:
            yield self._client
        except ApiError as error:
            cause = self._cause(error.status_code, error.body).replace(self._token, "***")
            raise MainCharacterError(f"cannot {doing}: {cause}") from None
        except httpx.HTTPError as error:
            raise MainCharacterError(
                f"cannot {doing}: no Label Studio answers at {self.url} ({error})"
            ) from None

    def authorization(self, renew: bool = False) -> str:
        """The header's value. A personal token is exchanged for a short-lived access token."""
        with self.api("log in") as api:
            return api.get_auth_headers(refresh=renew)["Authorization"]

    def post(self, path: str, doing: str, **content: Any) -> httpx.Response:
        """A call that the SDK lacks. 400 and 403 are left to the caller."""
        with self.api(doing):
            headers = {"Authorization": self.authorization()}
            response = self._http.post(self.url + path, headers=headers, **content)
            if not response.is_success and response.status_code not in (400, 403):
                raise ApiError(status_code=response.status_code, body=response.text)
            return response

    def project(self, project_id: int) -> Project:
        with self.api(f"open project {project_id}") as api:
            return Project.of(api.projects.get(project_id))

    def projects(self) -> list[Project]:
        with self.api("list the projects") as api:
            return list(map(Project.of, api.projects.list()))

    def link(self, project: Project) -> str:
        return f"{self.url}/projects/{project.id}/data"

    def tasks(self, project: Project, annotated: bool = False) -> Iterator[Json]:
        """The `id`, stored `data` and `predictions` of each task, in the order of import."""
        has_work = {
            "filter": "filter:tasks:total_annotations",
            "operator": "greater",
            "type": "Number",
            "value": 0,
        }
        query = {
            "ordering": ["tasks:id"],
            "filters": {"conjunction": "and", "items": [has_work] if annotated else []},
        }
        with self.api(f"list the tasks of project {project.id}") as api:
            task: Any
            for task in api.tasks.list(
                project=project.id,
                fields="all",
                include="id,data,predictions",
                resolve_uri=False,
                page_size=_PAGE_SIZE,
                query=json.dumps(query),
            ):
                predictions = [found.dict() for found in task.predictions or ()]
                yield {"id": task.id, "data": task.data, "predictions": predictions}

    def export(self, project: Project) -> list[Json]:
        """The tasks that have annotations, with each annotator named by e-mail address."""
        with self.api(f"export project {project.id}") as api:
            emails = {user.id: user.email for user in api.users.list()}
            chunks = api.projects.exports.download_sync(project.id, export_type="JSON")
            tasks: list[Json] = json.loads(b"".join(chunks))
        for annotation in (item for task in tasks for item in task["annotations"]):
            who = annotation["completed_by"]
            annotation["completed_by"] = emails.get(who) or who
        return tasks

    @cached_property
    def _client(self) -> LabelStudio:
        # No retries: an import whose answer was lost would be stored twice.
        return LabelStudio(
            base_url=self.url,
            api_key=self._token,
            httpx_client=self._http,
            timeout=_TIMEOUT.read,
            max_retries=0,
        )

    def _cause(self, status: int | None, body: Any) -> str:
        detail = " ".join(str(_detail(body)).split())[:300]
        if status == 401 and "legacy" in detail.lower():
            return (
                f"{TOKEN_VARIABLE} is a legacy token, and this Label Studio has them switched off. "
                "Make a personal access token under Account & Settings."
            )
        if status == 401:
            return f"Label Studio refuses the {self.token_kind} token in {TOKEN_VARIABLE}: {detail}"
        return f"Label Studio answered {status}: {detail}"


class _Renewal(httpx.Auth):
    """Repeats a call once if its access token expired on the way, or by the server's clock."""

    requires_request_body = True

    def __init__(self, studio: Studio) -> None:
        self._studio = studio

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        response = yield request
        if response.status_code == 401 and "Bearer" in request.headers.get("Authorization", ""):
            request.headers["Authorization"] = self._studio.authorization(renew=True)
            yield request


def project_uid(project_id: int, created: datetime) -> str:
    return f"{project_id}.{int(created.timestamp())}"


def web_address(url: str) -> str:
    """An http or https address without its final slash."""
    try:
        parts = urlsplit(url)
        fits = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fits = False
    if not fits or parts.username or parts.query:
        raise MainCharacterError(
            "expected an address such as http://localhost:8080, with no password or query in it"
        )
    return url.rstrip("/")


def _detail(body: Any) -> Any:
    if isinstance(body, dict):
        return body.get("validation_errors") or body.get("detail") or body
    return body


def _refuse_web_pages(response: httpx.Response) -> None:
    if response.has_redirect_location:
        target = urlsplit(response.headers["Location"])._replace(query="").geturl()
        raise httpx.HTTPError(f"it redirects to {target}; give the final address")
    if response.status_code < 500 and "html" in response.headers.get("Content-Type", ""):
        raise httpx.HTTPError(f"it sends a web page with status {response.status_code}")
