import base64
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import maincharacter

PASSWORD = "open-sesame"


@pytest.fixture(scope="session")
def archive(photos, tmp_path_factory):
    """Forty-eight photos in folders whose names sort oddly, one broken one, and some to skip."""
    root = tmp_path_factory.mktemp("archive")
    for name in ("a", "a b", "a-b", "a/deep", "=sum", "é 100%", "y", "z", ".hidden", "drawn"):
        shutil.copytree(photos, root / name)
    (root / "drawn" / ".maincharacter-drawn").touch()
    (root / "notes.txt").touch()
    (root / "broken.jpg").write_text("not a photo")
    return root


@pytest.fixture(scope="session")
def expected(archive):
    """The single-machine table of `archive`."""
    return maincharacter.recognize(archive)


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        wanted = "Basic " + base64.b64encode(f"reader:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != wanted:
            self.send_error(401)
        elif status := self.server.before(self.path, self.connection):
            self.send_error(status)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Serves a folder on loopback behind a password, and gives its URL with that password.

    `before(path, connection)` sees each request, and may return an error status.
    """

    @contextmanager
    def serve(folder, before=lambda *_: None):
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
            server.before, server.handle_error = before, lambda *_: None
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            try:
                yield f"http://reader:{PASSWORD}@127.0.0.1:{server.server_port}/"
            finally:
                server.shutdown()

    serve.password = PASSWORD
    return serve
