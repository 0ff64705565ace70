"""Print the photos a second of Ultralytics' `predict` with its defaults, for `detect.py`.

python benchmarks/ultralytics_peer.py yolo11n-pose.pt PHOTOS torch:THREADS|onnx|openvino
"""

import os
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
    runtime, _, threads = peer.partition(":")
    model = YOLO(weights)
    if runtime in _EXPORTS:
        exported = _EXPORTS[runtime].format(weights.removesuffix(".pt"))
        if not Path(exported).exists():
            # A free input size lets the export run rectangles, which is faster than its square.
            model.export(format=runtime, dynamic=True)
        model = YOLO(exported, task="pose")
    model.predict(min(Path(folder).iterdir()), verbose=False)
    torch.set_num_threads(int(threads or 1))
    start = time.perf_counter()
    count = sum(1 for _ in model.predict(folder, stream=True, verbose=False))
    print(count / (time.perf_counter() - start))


if __name__ == "__main__":
    main(*sys.argv[1:])
