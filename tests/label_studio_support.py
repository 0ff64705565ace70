"""A real Label Studio server and our backend, on loopback, for tests and benchmarks."""

import itertools
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import httpx

from sample_photos import scene
from support import COMMAND, ROOT, free_port, wait_until

HOME = ROOT / ".cache" / "label-studio"
OWNER, SECOND = "first@example.org", "second@example.org"
_scenes = itertools.count()
NGINX = ROOT / ".cache" / "nginx" / "nginx"
# The stock settings, but with some that a file switches on, so one server will do.
_SETTINGS = """
import os
from datetime import timedelta
from core.settings.base import *  # the next module reads these while it loads
from core.settings.label_studio import *

class Switch:
    def __init__(self, name):
        self.path = os.path.join(BASE_DATA_DIR, name)

    def __bool__(self):
        return os.path.exists(self.path)

class Edition(str):
    def __ne__(self, other):
        return bool(Switch("background-imports")) or str(self) != other

ML_BLOCK_LOCAL_IP = SSRF_PROTECTION_ENABLED = Switch("block")
CLOUD_FILE_STORAGE_ENABLED = Switch("cloud-uploads")
VERSION_EDITION = Edition(VERSION_EDITION)
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
SIMPLE_JWT = {{"ACCESS_TOKEN_LIFETIME": timedelta(seconds={token_seconds})}}
"""
# As Label Studio's guide has it: the proxy takes the sub-path off.
_PROXY = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log access.log;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .; client_max_body_size {limit};
  server {{
    listen {address};
    location {prefix}/ {{ proxy_pass {server}/; proxy_set_header Host $http_host; }}
  }}
}}
"""


@dataclass
class Server:
    url: str
    folder: Path
    password: str
    legacy_token: str
    direct_url: str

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

    def accept(self, task, who=None, everyone=None, **about):
        """Submit a task's last prediction, if asked with one role for `everyone`."""
        prediction = max(task["predictions"], key=lambda found: found["id"])
        role = {"rectanglelabels": [everyone]} if everyone else {}
        result = [region | {"value": region["value"] | role} for region in prediction["result"]]
        about = {"result": result, "parent_prediction": prediction["id"], "lead_time": 2, **about}
        return self.call("POST", f"/api/tasks/{task['id']}/annotations/", about, who)

    def environment(self, state):
        return {
            "LABEL_STUDIO_URL": self.url,
            "LABEL_STUDIO_API_KEY": self.personal_token,
            "MAINCHARACTER_STATE": str(state),
        }

    @contextmanager
    def switched_to(self, name):
        """`block` local addresses, as is the default; `cloud-uploads`; or `background-imports`."""
        (self.folder / name).touch()
        try:
            yield
        finally:
            (self.folder / name).unlink()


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
def label_studio(folder, token_seconds=300, prefix=""):
    """With a `prefix`, it is behind nginx under that sub-path."""
    assert (HOME / "empty.sqlite3").exists(), "run scripts/test-label-studio first"
    (folder / "files").mkdir(parents=True)
    shutil.copy(HOME / "empty.sqlite3", folder / "label_studio.sqlite3")
    (folder / "test_settings.py").write_text(_SETTINGS.format(token_seconds=token_seconds))
    port, password, token = free_port(), secrets.token_hex(8), secrets.token_hex(20)
    direct, outside = f"http://127.0.0.1:{port}", f"127.0.0.1:{free_port()}"
    url = f"http://{outside}{prefix}" if prefix else direct
    environment = {
        "LABEL_STUDIO_HOST": url if prefix else "",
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
    with (
        running(command, f"{direct}/health", folder / "server.log", environment),
        proxy(folder / "proxy", outside, prefix, direct) if prefix else nullcontext(),
    ):
        yield Server(url, folder, password, token, direct)


def proxy(folder, address, prefix, server, limit="250m"):
    assert NGINX.exists(), "run scripts/nginx first"
    folder.mkdir()
    settings = _PROXY.format(address=address, prefix=prefix, server=server, limit=limit)
    (folder / "nginx.conf").write_text(settings)
    command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return running(command, f"http://{address}{prefix}/health", folder / "error.log", {})


def write_scenes(folder, *names, kind="one-lead"):
    """Copies of a scene, each with a content of its own among all tests."""
    image = scene(kind)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name, quality=90, comment=str(next(_scenes)))
    return folder


def backend(port, log, environment, *options):
    command = [*COMMAND, "label-studio", "serve", "--port", str(port), *options]
    return running(command, f"http://127.0.0.1:{port}/health", log, environment)
