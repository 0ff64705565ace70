"""What a worker is sent, and when it refuses to work."""

import pickle
import shutil
from dataclasses import replace

import polars as pl
import pytest

from maincharacter import Engine, MainCharacterError
from maincharacter.jobs.worker import PortableEngine, Worker
from maincharacter.models.downloads import models_folder
from maincharacter.photos.archive import open_archive


@pytest.fixture(autouse=True)
def restored_models_folder(monkeypatch):
    monkeypatch.setenv("MAINCHARACTER_MODELS", str(models_folder()))


def test_a_worker_follows_a_driver_that_fell_back_to_faces():
    portable = PortableEngine.of(Engine(detector="face", size=320), {"detector": None, "size": 320})
    assert pickle.loads(pickle.dumps(portable)).load().detector.name == "yunet@320"


def test_a_worker_of_another_release_refuses():
    portable = PortableEngine.of(Engine(), {})
    other = replace(portable, sample=portable.sample.with_columns(version=pl.lit("0.0")))
    with pytest.raises(MainCharacterError, match=r"version .*, not 0\.0\. Install the same"):
        other.load()


def test_a_worker_without_the_shared_folder_refuses(photos, tmp_path):
    archive = open_archive([str(shutil.copytree(photos, tmp_path / "mount"))])
    shutil.rmtree(tmp_path / "mount")
    with pytest.raises(MainCharacterError, match="mount: no such folder"):
        Worker(archive, Engine, 1)
