"""The connection to Label Studio's API, with failures that name their cause."""

import json
import os
import re
import time
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from maincharacter.errors import MainCharacterError
from maincharacter.labels.label_studio import Json
from maincharacter_labelstudio.client.config import Layout, read_layout
from maincharacter_labelstudio.client.network import is_loopback
from maincharacter_labelstudio.client.retries import patiently
from maincharacter_labelstudio.settings import DEFAULT_URL, TOKEN_VARIABLE, URL_VARIABLE

_TIMEOUT = httpx.Timeout(300, connect=10)
_RETRY_SECONDS, _IMPORT_SECONDS = 90, 3600
_PAGE_SIZE = 250  # Label Studio's own web server ends a request after 120 s
_TOKENS = {"personal": r"eyJ[\w-]+\.[\w-]+\.[\w-]{43,}", "legacy": r"[0-9a-f]{40}"}


class TokenRefused(MainCharacterError):
    """Label Studio answers, but does not take the token."""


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
    expert_instruction: str

    @classmethod
    def of(cls, found: Any) -> "Project":
        texts = (getattr(found, text.name) or "" for text in fields(cls)[2:])
        return cls(found.id, project_uid(found.id, found.created_at), *texts)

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
        kinds = (kind for kind, form in _TOKENS.items() if re.fullmatch(form, self._token))
        self.token_kind = next(kinds, None)
        self.is_local = is_loopback(str(urlsplit(self.url).hostname))
        # On a connection that is kept, `label-studio start` delays each answer by 40 ms.
        limits = httpx.Limits(max_keepalive_connections=0 if self.is_local else 20)
        self._http = _Client(auth=_Renewal(self), timeout=_TIMEOUT, limits=limits)

    @contextmanager
    def api(self, doing: str) -> Iterator[LabelStudio]:
        """The SDK's client. Its failures come out as `cannot <doing>: <cause>`."""
        try:
            yield self._client
        except ApiError as error:
            cause = self._cause(error.status_code, error.body).replace(self._token, "***")
            kind = TokenRefused if error.status_code == 401 else MainCharacterError
            raise kind(f"cannot {doing}: {cause}") from None
        except httpx.HTTPError as error:
            raise MainCharacterError(
                f"cannot {doing}: no Label Studio answers at {self.url} ({error})"
            ) from None

    def authorization(self, renew: bool = False) -> str:
        """The header's value. A personal token is exchanged for a short-lived access token."""
        with self.api("log in") as api:
            return api.get_auth_headers(refresh=renew)["Authorization"]

    def user(self) -> str:
        """The e-mail address of the token's owner."""
        with self.api("log in") as api:
            return str(api.users.whoami().email)

    def call(
        self, method: str, path: str, doing: str, expect: Collection[int] = (), **content: Any
    ) -> httpx.Response:
        """A call that the SDK lacks or is slow at. The failures to `expect` are the caller's."""
        with self.api(doing):
            headers = {"Authorization": self.authorization()}
            response = self._http.request(method, self.url + path, headers=headers, **content)
            if not response.is_success and response.status_code not in expect:
                is_json = "json" in response.headers.get("Content-Type", "")
                body = response.json() if is_json else response.reason_phrase
                raise ApiError(status_code=response.status_code, body=body)
            return response

    def imported(self, project: Project, doing: str, commit: bool, **content: Any) -> Json:
        """The outcome of an import, which the Enterprise edition carries out in the background."""
        path, query = f"/api/projects/{project.id}/import", {"commit_to_project": commit}
        outcome = self.call("POST", path, doing, params=query, **content).json()
        if "import" not in outcome:
            return outcome
        path, deadline = f"{path}s/{outcome['import']}/", time.monotonic() + _IMPORT_SECONDS
        while (outcome := self.call("GET", path, doing).json())["status"] != "completed":
            if outcome["status"] == "failed" or time.monotonic() > deadline:
                cause = outcome.get("error") or "Label Studio has not finished the import"
                raise MainCharacterError(f"cannot {doing}: {cause[:300]}")
            time.sleep(0.5)
        return outcome

    @cached_property
    def prefix(self) -> str:
        """The sub-path under which browsers reach Label Studio, even if we reach it directly."""
        with self.api("find its sub-path"):
            login = httpx.get(f"{self.url}/", timeout=_TIMEOUT).headers.get("Location", "")
        prefix, is_login, _ = urlsplit(login).path.partition("/user/login")
        return prefix if is_login else urlsplit(self.url).path

    def project(self, project_id: int) -> Project:
        with self.api(f"open project {project_id}") as api:
            return Project.of(api.projects.get(project_id))

    def projects(self) -> list[Project]:
        with self.api("list the projects") as api:
            return list(map(Project.of, api.projects.list()))

    def link(self, project: Project) -> str:
        return f"{self.url}/projects/{project.id}/data"

    def emails(self) -> dict[int, str]:
        with self.api("list the users") as api:
            return {user.id: user.email for user in api.users.list() if user.email}

    def tasks(self, project: Project, *parts: str) -> Iterator[Json]:
        """The `id` and stored `data` of each task in order, with `parts` such as `predictions`."""
        return (task for page in self.pages(project, parts) for task in page)

    def pages(
        self, project: Project, parts: Collection[str], *conditions: Json
    ) -> Iterator[list[Json]]:
        """Each page starts after the last one's id, so work in the meantime shifts nothing."""
        last, is_done = 0, False
        while not is_done:
            filters = {"conjunction": "and", "items": [where("id", "greater", last), *conditions]}
            query = {
                "project": project.id,
                "fields": "all" if parts else "task_only",
                "include": ",".join(["id", "data", *parts]),
                "resolve_uri": False,
                "page_size": _PAGE_SIZE,
                "query": json.dumps({"ordering": ["tasks:id"], "filters": filters}),
            }
            doing = f"list the tasks of project {project.id}"
            page = self.call("GET", "/api/tasks/", doing, params=query).json()
            if tasks := page["tasks"]:
                yield tasks
                last = tasks[-1]["id"]
            is_done = not tasks or len(tasks) >= page["total"]

    @cached_property
    def _client(self) -> LabelStudio:
        # The SDK's own retries would repeat an import whose answer was lost.
        return LabelStudio(
            base_url=self.url,
            api_key=self._token,
            httpx_client=self._http,
            timeout=_TIMEOUT.read,
            max_retries=0,
        )

    def _cause(self, status: int | None, body: Any) -> str:
        detail = " ".join(str(_detail(body)).split())[:300]
        if status == 413:
            return "a proxy before Label Studio refuses so large a request; raise its limit"
        if status == 401 and not self.token_kind:
            return (
                f"Label Studio refuses the token in {TOKEN_VARIABLE}, which is not a whole one "
                f"({len(self._token)} characters). Copy it again from Account & Settings."
            )
        if status == 401 and "legacy" in detail.lower():
            return (
                f"{TOKEN_VARIABLE} is a legacy token, and this Label Studio has them switched off. "
                "Make a personal access token under Account & Settings."
            )
        if status == 401:
            return f"Label Studio refuses the {self.token_kind} token in {TOKEN_VARIABLE}: {detail}"
        return f"Label Studio answered {status}: {detail}"


class _Client(httpx.Client):
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        is_repeatable = request.method != "POST" or request.url.path.endswith("/token/refresh/")
        call = partial(super().send, request, **options)
        response = patiently(call, _RETRY_SECONDS, is_repeatable)
        _refuse_web_pages(response)
        return response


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


def where(column: str, operator: str, value: object, kind: str = "Number") -> Json:
    """A filter of the task table."""
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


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
    is_proxys = response.status_code in (413, 429) or response.is_server_error
    if "html" in response.headers.get("Content-Type", "") and not is_proxys:
        raise httpx.HTTPError(f"it sends a web page with status {response.status_code}")
