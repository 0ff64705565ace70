"""Detectors: the graph against Ultralytics, foreign ONNX layouts, OpenPose and the download."""

import json
import os
import pickle
import shutil
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image, ImageOps

from maincharacter import MainCharacterError, recognize
from maincharacter.detectors import load_detector
from maincharacter.models import weights
from maincharacter.photos.pixels import Photo
from sample_photos import shipped
from support import ROOT

CHECKPOINT = ROOT / ".cache" / "models" / weights.POSE_FILE


def test_pose_output_matches_ultralytics():
    """`benchmarks/parity.py --record` wrote what Ultralytics gives for this tensor."""
    expected = np.array(
        json.loads((Path(__file__).parent / "ultralytics_astronaut.json").read_text())
    )
    tensor = np.asarray(shipped("astronaut"), np.float32)[:384].transpose(2, 0, 1)[None] / 255
    found = load_detector("yolo").session.run(None, {"images": tensor})[0][0].T
    assert len(expected) > 5
    assert found == pytest.approx(expected, abs=0.02)


def test_mirroring_swaps_left_and_right():
    detector, image = load_detector("yolo"), shipped("astronaut")
    plain, mirror = (
        detector.detect(Photo("", view))[:1] for view in (image, ImageOps.mirror(image))
    )
    back = mirror.mirrored(image.width)
    assert back.keypoints[0, :7, :2] == pytest.approx(plain.keypoints[0, :7, :2], abs=25)
    assert back.body == pytest.approx(plain.body, abs=25)


def test_a_checkpoint_runs_none_of_its_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "bad.pt", "w") as archive:
        archive.writestr("bad/data.pkl", pickle.dumps({"model": Payload()}))
    with pytest.raises(MainCharacterError, match=r"bad\.pt: not a YOLO11 pose checkpoint"):
        load_detector(tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


def constant_model(path, *outputs):
    """An ONNX model with a fixed 640x640 input that always gives `outputs`."""
    tensors = [numpy_helper.from_array(np.float32(output)) for output in outputs]
    nodes = [helper.make_node("Constant", [], [f"out{i}"], value=t) for i, t in enumerate(tensors)]
    describe = helper.make_tensor_value_info
    ends = [describe(f"out{i}", 1, output.shape) for i, output in enumerate(outputs)]
    graph = helper.make_graph(nodes, "model", [describe("input", 1, [1, 3, 640, 640])], ends)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


POINTS = np.array([[150 + index, 120 + 10 * index, 0.9] for index in range(17)])
LAYOUTS = {
    "yolo11": [
        np.array([[150, 250, 100, 300, score, *POINTS.flat] for score in (0.9, 0.8, 0.01)]).T[None]
    ],
    "yolo26": [np.array([[[100, 100, 200, 400, score, 0, *POINTS.flat] for score in (0.9, 0.0)]])],
    "rtmo": [np.array([[[100, 100, 200, 400, 0.9]]]), POINTS[None, None]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_onnx_layouts_are_told_apart(tmp_path, layout):
    table = recognize(
        Image.new("RGB", (1280, 960)),
        detector=constant_model(tmp_path / "m.onnx", *LAYOUTS[layout]),
    )
    found = table.select(
        "confidence",
        "body_x1",
        "body_y1",
        "body_x2",
        "body_y2",
        "left_eye_x",
        "left_eye_y",
        "detector",
    )
    assert found.rows() == [(0.9, 200, 200, 400, 800, 302, 260, "m@640")]


def test_other_onnx_files_are_refused(tmp_path):
    with pytest.raises(MainCharacterError, match=r"m\.onnx: not a pose model.*\(1, 84, 10\)"):
        load_detector(constant_model(tmp_path / "m.onnx", np.zeros((1, 84, 10))))
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(MainCharacterError, match=r"text\.onnx: cannot load"):
        load_detector(tmp_path / "text.onnx")


def test_the_face_detector_finds_the_lead(photos):
    table = recognize(photos / "one-lead.jpg", detector="face")
    ((x1, y1, x2, y2),) = table.filter(role="main")["x1", "y1", "x2", "y2"].rows()
    assert x1 < 445 < x2 and y1 < 230 < y2
    assert table.filter(role="side").height >= 1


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


def test_pyopenpose_is_called_as_documented(tmp_path, monkeypatch):
    """pyopenpose is on no registry, so this is a stand-in with its documented calls."""

    class Wrapper:
        def configure(self, settings):
            assert settings == {"model_folder": str(tmp_path / "openpose")}

        def start(self):
            self.started = True

        def emplaceAndPop(self, datums):
            is_red = self.started and datums[0].cvInputData[0, 0].tolist() == [0, 0, 255]
            datums[0].poseKeypoints = BODY_25[None] if is_red else None

    monkeypatch.setitem(
        sys.modules,
        "pyopenpose",
        SimpleNamespace(WrapperPython=Wrapper, Datum=SimpleNamespace, VectorDatum=list),
    )
    monkeypatch.setenv("MAINCHARACTER_MODELS", str(tmp_path))
    (folder := tmp_path / "openpose/pose/body_25").mkdir(parents=True)
    (folder / "pose_iter_584000.caffemodel").touch()
    images = [Image.new("RGB", (200, 200), colour) for colour in ("red", "blue")]
    table = recognize(images, detector="openpose", method="paper")
    assert table["status", "x1"].rows() == [("ok", 80), ("nobody", None)]


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """An empty models folder, and a loopback server in place of the weights' publishers."""
    state = SimpleNamespace(mode="whole", requests=0, folder=tmp_path / "models")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            body = CHECKPOINT.read_bytes() if state.mode != "other" else b"<html>"
            self.send_response(404 if state.mode == "gone" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:1000] if state.mode in ("cut", "gone") else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(weights, "POSE_URLS", (f"http://127.0.0.1:{server.server_port}/w.pt",))
        monkeypatch.setenv("MAINCHARACTER_MODELS", str(state.folder))
        yield state
        server.shutdown()


def test_weights_are_downloaded_once(publisher):
    assert [load_detector().name for _ in range(2)] == ["yolo11n-pose@416"] * 2
    assert publisher.requests == 1


def test_two_first_runs_share_the_cache(publisher):
    with ThreadPoolExecutor(2) as pool:
        assert {detector.kind for detector in pool.map(load_detector, ["yolo"] * 2)} == {"pose"}
    assert sorted(file.suffix for file in publisher.folder.iterdir()) == [".onnx", ".pt"]
    assert load_detector("yolo").weights == f"sha256:{weights.POSE_SHA256[:16]}"


@pytest.mark.parametrize(
    ("mode", "cause"), [("cut", "cut short"), ("other", "wrong SHA-256"), ("gone", "HTTP 404")]
)
def test_only_an_unnamed_detector_falls_back(publisher, caplog, mode, cause):
    publisher.mode = mode
    with pytest.raises(MainCharacterError, match=cause):
        load_detector("yolo")
    assert load_detector().kind == "face"
    (warning,) = caplog.messages
    assert "MAINCHARACTER_MODELS" in warning
    assert not list(publisher.folder.iterdir())


def test_damaged_weights_are_reported_and_kept(publisher):
    publisher.folder.mkdir()
    (publisher.folder / weights.POSE_FILE).write_text("mine")
    with pytest.raises(MainCharacterError, match="SHA-256 differs"):
        load_detector()
    assert (publisher.folder / weights.POSE_FILE).read_text() == "mine"


def test_a_checkpoint_loads_by_path(tmp_path, photos, people):
    table = recognize(photos, detector=shutil.copy(CHECKPOINT, tmp_path / "own.pt"))
    assert table["detector"][0] == "own@416"
    assert table.drop("detector").equals(people.drop("detector"))
