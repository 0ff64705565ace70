"""Our pose graph against Ultralytics' own network, on the same input tensors.

python benchmarks/parity.py PHOTOS [--record tests/core/ultralytics_astronaut.json]

It also checks a larger YOLO11 (random weights, loaded by path) and Ultralytics' ONNX export.
"""

import argparse
import json
import os
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

os.environ["YOLO_OFFLINE"] = "true"

import numpy as np
import torch
from PIL import Image
from ultralytics import YOLO
from ultralytics.nn.tasks import PoseModel

from maincharacter.base.arrays import Floats
from maincharacter.detectors.base import MIN_CONFIDENCE
from maincharacter.detectors.pose import PoseDetector, decode
from maincharacter.models.weights import default_checkpoint
from maincharacter.photos import find_photos
from maincharacter.photos.pixels import open_photo


def tensor_of(image: Image.Image) -> Floats:
    pixels = np.asarray(image.convert("RGB"), np.float32) / 255
    return (
        pixels[: image.height // 32 * 32, : image.width // 32 * 32].transpose(2, 0, 1)[None].copy()
    )


def kept_anchors(model: YOLO, tensor: Floats) -> Floats:
    with torch.no_grad():
        rows = model.model.float().eval()(torch.tensor(tensor))[0][0].numpy().T
    return rows[rows[:, 4] > MIN_CONFIDENCE]


def people(anchors: Floats) -> Floats:
    found = decode([anchors])
    return np.c_[found.confidence, found.body, found.keypoints.reshape(len(found), 51)]


def largest_gap(checkpoint: Path, tensors: list[Floats]) -> str:
    theirs, ours = YOLO(checkpoint), PoseDetector(checkpoint).session
    gaps = np.concatenate(
        [
            people(kept_anchors(theirs, x).T[None]) - people(ours.run(None, {"images": x})[0])
            for x in tensors
        ]
    )
    return f"{len(gaps)} people in {len(tensors)} photos differ by at most {np.abs(gaps).max():.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--record", type=Path, help="write the tests' expected output here")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    checkpoint, sources = default_checkpoint(), list(find_photos([options.photos]))[: options.count]
    tensors = [tensor_of(Image.open(source.content)) for source in sources]
    print("yolo11n-pose:", largest_gap(checkpoint, tensors))
    if options.record:
        astronaut = Image.open(files("skimage") / "data/astronaut.png").crop((0, 0, 512, 384))
        rows = kept_anchors(YOLO(checkpoint), tensor_of(astronaut)).astype(float).round(3)
        options.record.write_text(json.dumps(rows.tolist()) + "\n")

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MAINCHARACTER_MODELS"] = scratch
        larger = PoseModel("yolo11l-pose.yaml", nc=1, verbose=False)
        for branch in larger.model[-1].cv3:
            branch[-1].bias.data.zero_()  # untrained, it would keep no anchor
        torch.save({"model": larger.half()}, path := Path(scratch) / "yolo11l-pose.pt")
        print("yolo11l-pose, random weights:", largest_gap(path, tensors[:1]))

        exported = YOLO(shutil.copy(checkpoint, scratch)).export(
            format="onnx", dynamic=True, simplify=False
        )
        pair = PoseDetector(checkpoint), PoseDetector(Path(exported))
        with open_photo(sources[0]) as photo:
            one, two = (detector.detect(photo).keypoints for detector in pair)
        print(f"ONNX export: keypoints differ by at most {np.abs(one - two).max():.4f}")


if __name__ == "__main__":
    main()
