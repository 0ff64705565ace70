"""A real Label Studio server and our backend, on loopback, for tests and benchmarks."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from support import COMMAND, ROOT, free_port, wait_until

HOME = ROOT / ".cache" / "label-studio"
OWNER = "first@example.org"
# The stock settings, but with address checks that a file switches on, so one server will do.
_SETTINGS = """
import os
from datetime import timedelta
from core.settings.base import *  # the next module reads these while it loads
from core.settings.label_studio import *

class Switch:
    def __bool__(self):
        return os.path.exists(os.path.join(BASE_DATA_DIR, "block"))

ML_BLOCK_LOCAL_IP = SSRF_PROTECTION_ENABLED = Switch()
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
SIMPLE_JWT = {{"ACCESS_TOKEN_LIFETIME": timedelta(seconds={token_seconds})}}
"""


@dataclass
class Server:
    url: str
    folder: Path
    password: str
    legacy_token: str

    def __post_init__(self):
        self.owner = self.session(OWNER)
        self.personal_token = self.call("POST", "/api/token/")["token"]

    def session(self, email, page="/user/login/"):
        client = httpx.Client(base_url=self.url, timeout=120)
        client.get(page)
        form = {"email": email, "password": self.password, "how_find_us": "Other"}
        answer = client.post(page, data=form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})
        assert answer.status_code == 302, answer.text
        return client

    def sign_up(self, email):
        return self.session(email, "/user/signup/")

    def call(self, method, path, json=None, who=None):
        answer = (who or self.owner).request(method, path, json=json)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def tasks(self, project):
        query = f"project={project}&fields=all&resolve_uri=false&page_size=1000"
        return sorted(self.call("GET", f"/api/tasks?{query}")["tasks"], key=lambda t: t["id"])

    def environment(self, state):
        return {
            "LABEL_STUDIO_URL": self.url,
            "LABEL_STUDIO_API_KEY": self.personal_token,
            "MAINCHARACTER_STATE": str(state),
        }

    @contextmanager
    def blocking_local_addresses(self):
        """As Label Studio does by default."""
        (self.folder / "block").touch()
        try:
            yield
        finally:
            (self.folder / "block").unlink()


@contextmanager
def running(command, url, log, environment):
    """A server process, once it answers at `url`."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=output
        )

    def answers():
        assert process.poll() is None, log.read_text()
        try:
            return httpx.get(url, timeout=30)
        except httpx.TransportError:
            return None

    try:
        wait_until(answers, 180)
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def label_studio(folder, token_seconds=300):
    assert (HOME / "empty.sqlite3").exists(), "run scripts/test-label-studio first"
    (folder / "files").mkdir(parents=True)
    shutil.copy(HOME / "empty.sqlite3", folder / "label_studio.sqlite3")
    (folder / "test_settings.py").write_text(_SETTINGS.format(token_seconds=token_seconds))
    port, password, token = free_port(), secrets.token_hex(8), secrets.token_hex(20)
    url = f"http://127.0.0.1:{port}"
    environment = {
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "AWS_EC2_METADATA_DISABLED": "true",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(folder / "files"),
        "PYTHONPATH": str(folder),
        "DJANGO_SETTINGS_MODULE": "test_settings",
    }
    command = [
        *(HOME / "server" / "bin" / "label-studio", "start", "--no-browser"),
        *("--internal-host", "127.0.0.1", "--port", str(port), "--enable-legacy-api-token"),
        *("--username", OWNER, "--password", password, "--user-token", token),
    ]
    with running(command, f"{url}/health", folder / "server.log", environment):
        yield Server(url, folder, password, token)


def backend(port, log, environment, *options):
    command = [*COMMAND, "label-studio", "serve", "--port", str(port), *options]
    return running(command, f"http://127.0.0.1:{port}/health", log, environment)
