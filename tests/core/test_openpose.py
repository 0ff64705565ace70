"""OpenPose's JSON files, and its Python binding."""

import json
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from maincharacter import MainCharacterError, recognize


def skeleton(points, head):
    values = np.zeros((points, 3))
    values[head] = [(x, 50, 0.9) for x in (80, 90, 100, 110, 120)]
    return values


BODY_25 = skeleton(25, [17, 15, 0, 16, 18])


@pytest.mark.parametrize("key", ["pose_keypoints_2d", "pose_keypoints"])
@pytest.mark.parametrize("values", [BODY_25, skeleton(18, [16, 14, 0, 15, 17])])
def test_keypoint_files(tmp_path, key, values):
    Image.new("RGB", (200, 200)).save(tmp_path / "a.png")
    (tmp_path / "a_keypoints.json").write_text(
        json.dumps({"people": [{key: values.ravel().tolist()}]})
    )
    table = recognize(tmp_path, keypoints=tmp_path, method="paper")
    assert table["role", "x1", "y1", "x2", "y2", "gaze"].rows() == [("main", 80, 30, 120, 70, 1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("{", "Expecting"),
        ("{}", "no 'people'"),
        ('{"people": [{"pose_keypoints_2d": [1, 2]}]}', "got 2"),
        (json.dumps({"people": [{"pose_keypoints_2d": [0.5] * 75}]}), "expected pixels"),
    ],
)
def test_a_bad_keypoint_file_costs_only_its_photo(tmp_path, content, cause):
    Image.new("RGB", (200, 200)).save(tmp_path / "a.png")
    if content:
        (tmp_path / "a_keypoints.json").write_text(content)
    (error,) = recognize(tmp_path, keypoints=tmp_path)["error"]
    assert "a_keypoints.json" in error and cause in error


def test_one_keypoint_file_never_serves_two_photos(tmp_path):
    for name in ("a.png", "a.jpg"):
        Image.new("RGB", (200, 200)).save(tmp_path / name)
    (tmp_path / "a_keypoints.json").write_text('{"people": []}')
    assert recognize(tmp_path, keypoints=tmp_path)["status"].to_list() == ["unreadable"] * 2


class Datum:
    """Like the binding's, it does not keep its pixels alive, and it ignores their strides."""

    poseKeypoints = None

    def __setattr__(self, name, value):
        if name == "cvInputData":
            assert value.dtype == np.uint8 and value.flags.c_contiguous
            value = weakref.ref(value)
        super().__setattr__(name, value)


class VectorDatum(list):
    pass


class WrapperPython:
    """pyopenpose is on no registry. This follows `openpose_python.cpp` of OpenPose 1.7."""

    def configure(self, settings):
        self.folder = settings["model_folder"]

    def start(self):
        self.started = self.folder.endswith("openpose")

    def emplaceAndPop(self, datums):
        assert self.started and isinstance(datums, VectorDatum)
        pixels = datums[0].cvInputData()
        assert pixels is not None, "freed memory was read"
        blue, green, red = pixels[0, 0]
        if blue and green:
            raise RuntimeError("out of memory")
        datums[0] = Datum()  # the binding may swap in another
        datums[0].poseKeypoints = np.float32(BODY_25[None]) if red else None
        return not green


@pytest.mark.parametrize("module", ["openpose", "pyopenpose"])
def test_pyopenpose_is_called_as_its_binding_needs(tmp_path, monkeypatch, module):
    library = SimpleNamespace(WrapperPython=WrapperPython, Datum=Datum, VectorDatum=VectorDatum)
    package = SimpleNamespace(pyopenpose=library)
    monkeypatch.setitem(sys.modules, module, package if module == "openpose" else library)
    monkeypatch.setenv("MAINCHARACTER_MODELS", str(tmp_path))
    (folder := tmp_path / "openpose/pose/body_25").mkdir(parents=True)
    (folder / "pose_iter_584000.caffemodel").touch()
    images = [Image.new("RGB", (200, 200), colour) for colour in ("red", "blue", "lime", "cyan")]
    table = recognize(images, detector="openpose", method="paper")
    assert table["status", "x1", "error"].rows() == [
        ("ok", 80, None),
        ("nobody", None, None),
        ("unreadable", None, "OpenPose failed: it gave no result"),
        ("unreadable", None, "OpenPose failed: out of memory"),
    ]


def test_a_missing_binding_says_how_to_build_it():
    with pytest.raises(MainCharacterError, match=r"No module named 'openpose'.*pybind11 2\.12"):
        recognize([], detector="openpose")
