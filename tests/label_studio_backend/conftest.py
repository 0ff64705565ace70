import itertools
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from label_studio_browser import chromium
from label_studio_support import label_studio
from maincharacter import Engine
from maincharacter_labelstudio.client.screen import LABEL_CONFIG

TOKEN_SECONDS = 4
_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The one Label Studio. Its access tokens expire within seconds, so during most tests."""
    with label_studio(tmp_path_factory.mktemp("label-studio"), TOKEN_SECONDS) as started:
        started.second = started.sign_up("second@example.org")
        yield started


@pytest.fixture
def environment(server, tmp_path, monkeypatch):
    """Points the commands at `server`, with a state folder of the test's own."""
    values = server.environment(tmp_path / "state")
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("MAINCHARACTER_BACKEND_PASSWORD", raising=False)
    return values


@pytest.fixture
def command(run):
    """Runs a `label-studio` command that must succeed, and returns its output."""

    def command(*arguments):
        status, out, err = run("label-studio", *arguments)
        assert status == 0, out + err
        return out

    return command


@pytest.fixture
def setup(command):
    """Returns the project's id and the output."""

    def setup(*arguments):
        out = command("setup", *arguments, "--quiet")
        return int(out.split()[1].rstrip(":")), out

    return setup


@pytest.fixture
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def engine():
    return Engine("paper")


@pytest.fixture
def new_project(server):
    """Makes a project as a user would, with a task for each image reference or task data."""

    def new_project(images=(), config=LABEL_CONFIG, **settings):
        about = {"title": f"project {next(_numbers)}", "label_config": config, **settings}
        project = server.call("POST", "/api/projects/", about)["id"]
        if tasks := [{"data": {"image": x} if isinstance(x, str) else x} for x in images]:
            server.call("POST", f"/api/projects/{project}/import", tasks)
        return project

    return new_project


class Site(ThreadingHTTPServer):
    """A web server of the test's own. `pages` maps a path to bytes, or to a handler's function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages, self.requests = {}, []

    def redirect(self, path, target, status=302):
        self.pages[path] = lambda handler: handler.answer(status, b"", Location=target)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        page = self.server.pages.get(self.path.partition("?")[0])
        if callable(page):
            page(self)
        else:
            self.answer(404 if page is None else 200, page or b"")

    def do_POST(self):
        self.do_GET()

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """`requests` is the log."""


@contextmanager
def _serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def site():
    with _serving() as site:
        yield site


@pytest.fixture
def other_site():
    with _serving() as site:
        yield site
