"""What a user gets: the newest versions that pyproject.toml allows, outside the checkout.

`scripts/check-install` runs this file. Its name keeps it out of the usual tests.
"""

import base64
import json
import os
import shutil
import socket
import subprocess
import zipfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl
import pytest

from maincharacter import read_people, write_people
from maincharacter.models.downloads import models_folder
from maincharacter.models.weights import POSE_FILE
from maincharacter.photos.finding import is_photo_name
from maincharacter.table.columns import shown
from maincharacter_labelstudio.client.screen import LABEL_CONFIG
from ray_cluster import ENVIRONMENT, loopback_cluster
from support import ROOT, free_port, wait_until

PACKAGE_FOLDERS = ("core", "fiftyone_plugin", "labelstudio_backend")
MAX_FILE_BYTES = 5 << 20  # less than the smallest third-party model that we use
ORIGINS = ("wheel", "git")

# Two lanes of about equal length.
first_lane, second_lane = pytest.mark.xdist_group("first"), pytest.mark.xdist_group("second")
from_each_origin = pytest.mark.parametrize("origin", ORIGINS)


def call(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout if status == 0 else done.stderr


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The checkout as it is now, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=check", "-c", "user.email=check@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Check"]):
        call(*git, *step, cwd=copy)
    return copy


@pytest.fixture(scope="session")
def wheel(repository):
    call("uv", "build", cwd=repository)  # by way of the source distribution
    return next((repository / "dist").glob("*.whl"))


class Installation:
    """A new environment. Each has the same path, so that Python compiles a library only once."""

    def __init__(self, lane, folder, requirement):
        self.bin, self.folder = lane / "venv" / "bin", folder
        (folder / "models").mkdir()
        shutil.copy(models_folder() / POSE_FILE, folder / "models")
        self.environment = os.environ | ENVIRONMENT
        self.environment |= {
            "MAINCHARACTER_MODELS": str(folder / "models"),
            "PYTHONPYCACHEPREFIX": str(lane / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPATH": "",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        call("uv", "venv", "--clear", "--python", ROOT / ".venv/bin/python", lane / "venv")
        call("uv", "pip", "install", "--python", self.bin / "python", requirement, cwd=folder)

    def run(self, program, *arguments, status=0):
        options = {"status": status, "cwd": self.folder, "env": self.environment}
        return call(self.bin / program, *arguments, **options)

    def detect(self, photos, out, *options):
        self.run("maincharacter", "detect", photos, "--out", out, *options)
        return read_people(self.folder / out)

    def packages(self):
        listed = call("uv", "pip", "list", "--format", "json", "--python", self.bin / "python")
        return {package["name"] for package in json.loads(listed)}


def roles(table):
    return sorted(shown(table)["photo", "role"].rows())


@pytest.fixture
def install(origin, repository, wheel, photos, people, tmp_path, tmp_path_factory):
    """Installs with one extra, and runs the main job to `people.csv`."""

    def install(extra=""):
        url = {"wheel": wheel.as_uri(), "git": f"git+{repository.as_uri()}"}[origin]
        user = Installation(
            tmp_path_factory.getbasetemp(), tmp_path, f"maincharacter[{extra}] @ {url}"
        )
        assert "torch" not in user.packages()
        assert roles(user.detect(photos, "people.csv")) == roles(people)
        return user

    return install


@contextmanager
def listening(port, *command, **options):
    def has_answered():
        assert server.poll() is None, f"{command[0]} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as server:
        try:
            wait_until(has_answered, 180)
            yield
        finally:
            server.kill()


@first_lane
def test_the_wheel_holds_our_files_and_no_others(wheel, repository):
    with zipfile.ZipFile(wheel) as content:
        sizes = {file.filename: file.file_size for file in content.infolist()}
    packaged = {name for name in sizes if ".dist-info/" not in name}
    sources = call("git", "ls-files", *PACKAGE_FOLDERS, cwd=repository).splitlines()
    assert packaged == {name.partition("/")[2] for name in sources}
    assert packaged >= {
        "maincharacter/__init__.pyi",
        "maincharacter/data/expression.onnx",
        "maincharacter/report/templates/report.html",
        "maincharacter_fiftyone/fiftyone.yml",
        "maincharacter_labelstudio/server/templates/base.html",
    }
    assert not [name for name in packaged if is_photo_name(name)]
    assert not [name for name in packaged if Path(name).suffix in (".pt", ".safetensors")]
    assert max(sizes.values()) < MAX_FILE_BYTES


@first_lane
@from_each_origin
def test_no_extra(install, photos):
    user = install()
    checked = read_people(user.folder / "people.csv").with_columns(reviewer=pl.lit("ann"))
    write_people(checked, user.folder / "labels.csv")
    user.run(
        "maincharacter", "report", "people.csv", "labels.csv", "--photos", photos, "--out=a.html"
    )
    assert "data:image/" in (user.folder / "a.html").read_text()
    assert user.detect(photos, "faces.parquet", "--detector", "face")["role"].count()
    for extra, *arguments in [
        ["fiftyone", "fiftyone", "open", photos],
        ["label-studio", "label-studio", "serve"],
        ["ray", "detect", photos, "--ray", "auto", "--out", "a.parquet"],
        ["ray", "detect", "memory://photos", "--out", "a.parquet"],
        ["search", "search", "people.csv", "--photos", photos, "--out=a.csv", "--text=a hat"],
        ["affect", "detect", photos, "--method", "affect", "--out", "a.csv"],
    ]:
        message = user.run("maincharacter", *arguments, status=2)
        assert f'pip install ".[{extra}]"' in message


_IN_FIFTYONE = """
import json, fiftyone, fiftyone.operators, fiftyone.plugins
plugin = fiftyone.plugins.get_plugin("@maincharacter/maincharacter")
exists = fiftyone.operators.operator_exists
missing = [name for name in plugin.operators if not exists(f"{plugin.name}/{name}")]
labels = fiftyone.load_dataset("check").count_values("characters.detections.label")
print(json.dumps([missing, labels]))
"""


@first_lane
@from_each_origin
def test_fiftyone(install, photos, people, tmp_path):
    user, port = install("fiftyone"), free_port()
    user.environment |= {
        "FIFTYONE_DATABASE_URI": f"mongodb://127.0.0.1:{port}",
        "FIFTYONE_PLUGINS_DIR": str(tmp_path / "plugins"),
        "FIFTYONE_DO_NOT_TRACK": "true",
    }
    (tmp_path / "database").mkdir()
    mongod = [ROOT / ".cache/mongodb/bin/mongod", "--dbpath", tmp_path / "database"]
    with listening(port, *mongod, f"--port={port}", "--bind_ip=127.0.0.1", "--nounixsocket"):
        user.run("maincharacter", "fiftyone", "open", photos, "--name", "check", "--no-app")
        missing, labels = json.loads(user.run("python", "-c", _IN_FIFTYONE).splitlines()[-1])
    assert not missing
    assert labels == dict(shown(people)["role"].value_counts().rows())


@second_lane
@from_each_origin
def test_label_studio(install, photos, people, tmp_path):
    user, port = install("label-studio"), free_port()
    serve = [user.bin / "maincharacter", "label-studio", "serve", f"--port={port}", "--state=state"]
    # A data URI needs no Label Studio, so its address is only the backend's own.
    address = f"http://127.0.0.1:{port}"
    user.environment |= {"LABEL_STUDIO_URL": address, "LABEL_STUDIO_API_KEY": "unused"}
    image = base64.b64encode((photos / "one-lead.jpg").read_bytes()).decode()
    task = {"id": 1, "data": {"image": f"data:image/jpeg;base64,{image}"}}
    with (
        listening(port, *serve, cwd=tmp_path, env=user.environment),
        httpx.Client(base_url=address, timeout=120, trust_env=False) as backend,
    ):
        assert backend.get("/health").json()["status"] == "UP"
        assert backend.get("/").status_code == 200
        request = {"tasks": [task], "project": "1.1", "label_config": LABEL_CONFIG}
        (prediction,) = backend.post("/predict", json=request).json()["results"]
    found = [("one-lead.jpg", *box["value"]["rectanglelabels"]) for box in prediction["result"]]
    assert sorted(found) == roles(people.filter(photo="one-lead.jpg"))


@second_lane
@from_each_origin
def test_ray(install, photos):
    user = install("ray")
    with loopback_cluster(user.bin / "python", user.environment) as cluster:
        table = user.detect(photos, "people.parquet", "--ray", cluster.address)
    assert table.equals(read_people(user.folder / "people.csv"))


@first_lane
@from_each_origin
def test_affect(install, photos):
    table = install("affect").detect(photos, "affect.csv", "--method", "affect")
    assert table["embedding_1"].count()


@second_lane
@pytest.mark.parametrize("origin", ["wheel"])
def test_search(install, photos):
    user = install("search")
    user.environment["MAINCHARACTER_MODELS"] = str(models_folder())  # spares a large download
    options = ["--photos", photos, "--out=hits.csv", "--vectors=vectors.sqlite"]
    user.run("maincharacter", "search", "people.csv", *options, "--text=a naval officer in a cap")
    best = pl.read_csv(user.folder / "hits.csv")["photo"][0]
    assert best in ("admiral.jpg", "shared-lead.jpg")
