"""How near one core's work on a photo is to that core's limit.

python benchmarks/limit.py PHOTOS...

The limit is the time to decode the photo, plus the network's convolutions at the rate of a large
matrix product.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnx

from maincharacter import Engine
from maincharacter.detectors.base import MIN_CONFIDENCE
from maincharacter.detectors.pose import DEFAULT_SIZE
from maincharacter.models.weights import POSE_SHA256, default_checkpoint
from maincharacter.models.yolo import pose_graph
from maincharacter.photos import Source, find_photos
from maincharacter.photos.pixels import open_photo
from stopwatch import time_call


def best_seconds(work: Callable[[], object]) -> float:
    return min(time_call(work) for _ in range(3))


def operations_per_pixel() -> float:
    model = onnx.load_from_string(pose_graph(default_checkpoint(), POSE_SHA256, MIN_CONFIDENCE))
    for side in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = DEFAULT_SIZE
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in graph.value_info}
    weights = {tensor.name: np.prod(tensor.dims) for tensor in graph.initializer}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    return (
        sum(2 * weights[c.input[1]] * np.prod(shapes[c.output[0]][2:]) for c in convolutions)
        / DEFAULT_SIZE**2
    )


def decode(source: Source) -> tuple[int, ...]:
    with open_photo(source) as photo:
        return photo.at_least(DEFAULT_SIZE).shape[:2]


def report(folder: Path, peak: float) -> None:
    engine, sources = Engine(workers=1), list(find_photos([folder]))[:60]
    sides = np.array([decode(source) for source in sources])
    padded = np.ceil((sides * DEFAULT_SIZE / sides.max(axis=1, keepdims=True)).round() / 32) * 32
    operations = operations_per_pixel() * padded.prod(axis=1).mean()
    decoding = best_seconds(lambda: list(map(decode, sources))) / len(sources)
    total = best_seconds(lambda: list(engine.run(sources))) / len(sources)
    print(
        f"{folder}: {operations / 1e9:.2f} GFLOP need {1e3 * operations / peak:.1f} ms, decoding "
        f"{1e3 * decoding:.1f} ms; a photo takes {1e3 * total:.1f} ms, so the limit is "
        f"{(operations / peak + decoding) / total:.0%} of it"
    )


if __name__ == "__main__":
    matrix = np.ones((2048, 2048), np.float32)
    rate = 2 * 2048**3 / best_seconds(lambda: matrix @ matrix)
    print(f"One core multiplies at {rate / 1e9:.0f} GFLOP/s")
    for argument in sys.argv[1:]:
        report(Path(argument), rate)
