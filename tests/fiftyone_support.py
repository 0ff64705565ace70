"""A MongoDB of the tests' own, and FiftyOne set up to know no other.

Import `fo` and the fixtures from here, and mark the tests with `pytestmark = SHARES_MONGODB`.
Child processes inherit the settings. Until `mongodb` has started, FiftyOne cannot connect at all.
"""

import atexit
import json
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import fiftyone as fo
import pytest
from fiftyone.core.odm import database
from PIL import Image

from maincharacter.base.columns import CORNERS
from maincharacter.table.columns import shown
from support import ROOT, free_port, wait_until

MONGOD = ROOT / ".cache" / "mongodb" / "bin" / "mongod"
SHARES_MONGODB = pytest.mark.xdist_group("fiftyone")


def _configure(**settings):
    for name, value in settings.items():
        os.environ[f"FIFTYONE_{name.upper()}"] = str(value)
        setattr(fo.config, name, value)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def own_fiftyone(cache_gigabytes=0.5):
    """Starts MongoDB on a free port, and gives FiftyOne that and an empty plugins folder."""
    assert MONGOD.exists(), "run scripts/test, which installs MongoDB"
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="maincharacter-mongodb-") as folder:
        options = ["--dbpath", folder, "--port", str(port), "--bind_ip", "127.0.0.1"]
        options += ["--nounixsocket", "--wiredTigerCacheSizeGB", str(cache_gigabytes)]
        with subprocess.Popen([MONGOD, *options], stdout=subprocess.DEVNULL) as server:
            try:
                wait_until(lambda: server.poll() is not None or is_listening(port))
                assert server.poll() is None, "MongoDB did not start"
                plugins = Path(folder) / "plugins"
                _configure(database_uri=f"mongodb://127.0.0.1:{port}", plugins_dir=str(plugins))
                os.environ["XDG_CACHE_HOME"] = str(Path(folder) / "cache")  # vectors and previews
                fo.list_datasets()
                # FiftyOne's tidying at exit would wait for the server that is gone by then.
                atexit.unregister(database._delete_non_persistent_datasets_if_allowed)
                yield
            finally:
                server.kill()


@cache
def _start_once():
    """Each module that imports a fixture gets a copy of it, yet FiftyOne connects only once."""
    stack = ExitStack()
    stack.enter_context(own_fiftyone())
    atexit.register(stack.close)


@pytest.fixture(scope="session")
def mongodb():
    _start_once()


@pytest.fixture
def empty_dataset():
    _start_once()
    return fo.Dataset()


def sample_named(dataset, filename):
    return dataset.one(fo.ViewField("filepath").ends_with(f"/{filename}"))


def people_in(dataset, field="characters"):
    """`(file name, person, role, score, x1, y1, x2, y2)` of each box, in pixels as stored."""
    rows = []
    for sample in dataset.exists(field):
        width, height = Image.open(sample.filepath).size
        for found in sample[field].detections:
            x, y, w, h = found.bounding_box
            corners = (x * width, y * height, (x + w) * width, (y + h) * height)
            head = (sample.filename, found.person, found.label, found.confidence)
            rows.append((*head, *(round(corner, 2) for corner in corners)))
    return sorted(rows)


def as_coco(dataset, field, path):
    images, boxes = [], []
    for number, sample in enumerate(dataset.exists(field)):
        width, height = size = Image.open(sample.filepath).size
        images.append(
            {"id": number, "file_name": sample.filename, "width": width, "height": height}
        )
        for drawn in sample[field].detections:
            box = [share * side for share, side in zip(drawn.bounding_box, size * 2, strict=True)]
            boxes.append(
                {"image_id": number, "category_id": int(drawn.label == "main"), "bbox": box}
            )
    categories = [{"id": 0, "name": "side"}, {"id": 1, "name": "main"}]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    return path


def people_of(table):
    """The same rows, of a people table."""
    return sorted(shown(table).select("photo", "person", "role", "score", *CORNERS).rows())


_configure(
    database_uri="invalid://the-mongodb-fixture-has-not-started",
    do_not_track=True,
    show_progress_bars=False,
)
