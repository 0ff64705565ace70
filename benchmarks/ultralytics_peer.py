"""Print the photos a second and peak megabytes of Ultralytics' `predict` with its defaults.

python benchmarks/ultralytics_peer.py yolo11n-pose.pt PHOTOS torch:2|onnx:free|openvino:fixed
"""

import os
import resource
import shutil
import sys
import time
from pathlib import Path

os.environ["YOLO_OFFLINE"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402

_EXPORTS = {"onnx": "{}.onnx", "openvino": "{}_openvino_model"}


def main(weights: str, folder: str, peer: str) -> None:
    runtime, _, setting = peer.partition(":")
    if runtime in _EXPORTS:
        # A free input size lets an export run rectangles; a fixed one is compiled better.
        copy = shutil.copy(weights, Path(weights).with_stem(setting))
        exported = _EXPORTS[runtime].format(copy.with_suffix(""))
        if not Path(exported).exists():
            YOLO(copy).export(format=runtime, dynamic=setting == "free")
        weights = exported
    model = YOLO(weights, task="pose")
    model.predict(min(Path(folder).iterdir()), verbose=False)
    torch.set_num_threads(int(setting) if runtime == "torch" else 1)
    start = time.perf_counter()
    count = sum(1 for _ in model.predict(folder, stream=True, verbose=False))
    rate = count / (time.perf_counter() - start)
    print(rate, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    main(*sys.argv[1:])
