"""Detectors: the graph against Ultralytics, and foreign ONNX layouts."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from maincharacter import MainCharacterError, recognize
from maincharacter.detectors import load_detector
from maincharacter.detectors.pose import decode
from maincharacter.models import weights
from maincharacter.models.checkpoint import read_checkpoint
from maincharacter.models.runtime import open_session
from maincharacter.models.yolo_graph import build_pose_graph
from sample_photos import scene, shipped
from support import ROOT

CHECKPOINT = ROOT / ".cache" / "models" / weights.POSE_FILE


def anchors(tensor, same_person_iou):
    """At an IoU of 1 the graph keeps every anchor, as an export does."""
    graph = build_pose_graph(read_checkpoint(CHECKPOINT), 0.05, same_person_iou)
    return open_session(graph).run(None, {"images": tensor})[0]


def test_pose_output_matches_ultralytics():
    """`benchmarks/parity.py --record` wrote what Ultralytics gives for this tensor."""
    expected = np.array(
        json.loads((Path(__file__).parent / "ultralytics_astronaut.json").read_text())
    )
    tensor = np.asarray(shipped("astronaut"), np.float32)[:384].transpose(2, 0, 1)[None] / 255
    found = load_detector("yolo").session.run(None, {"images": tensor})[0][0].T
    assert len(expected) > 5
    assert pytest.approx(expected, abs=0.02) == anchors(tensor, 1.0)[0].T
    assert found == pytest.approx(expected[[expected[:, 4].argmax()]], abs=0.02)


@pytest.mark.parametrize("name", ["one-lead", "shared-lead"])
def test_the_graph_keeps_the_anchors_that_an_export_would(name):
    """It leaves out the lesser anchors of a person before it computes any keypoints."""
    tensor = np.asarray(scene(name).resize((480, 320)), np.float32).transpose(2, 0, 1)[None] / 255
    best, every = anchors(tensor, 0.7), anchors(tensor, 1.0)
    expected = decode([every])
    assert 1 < len(expected) == best.shape[2] < every.shape[2]
    assert decode([best]).keypoints == pytest.approx(expected.keypoints, abs=0.001)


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


def test_a_dynamic_export_gets_enough_anchors_for_its_top_300(tmp_path):
    """As in YOLO26, TopK fails on fewer. Here there is an anchor for each 8 x 8 pixels."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        model (float[1, 3, height, width] images) => (float[1, 300, 57] rows) {
            cells = MaxPool<kernel_shape = [8, 8], strides = [8, 8]>(images)
            anchors = ReduceMax<axes = [1]>(cells)
            flat = Flatten(anchors)
            count = Constant<value_ints = [300]>()
            best, places = TopK(flat, count)
            column = Transpose(best)
            shape = Constant<value_ints = [1, 300, 57]>()
            wide = Expand(column, shape)
            zero = Constant<value_float = 0.0>()
            rows = Mul(wide, zero)
        }
    """)
    onnx.save(model, tmp_path / "m.onnx")
    thin = [Image.new("RGB", size) for size in ((2000, 20), (20, 2000), (1, 1))]
    table = recognize(thin, detector=tmp_path / "m.onnx", size=128)
    assert table["status"].to_list() == ["nobody"] * 3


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


def test_a_checkpoint_loads_by_path(tmp_path, photos, people):
    table = recognize(photos, detector=shutil.copy(CHECKPOINT, tmp_path / "own.pt"))
    assert table["detector"][0] == "own@416"
    assert table.drop("detector").equals(people.drop("detector"))
