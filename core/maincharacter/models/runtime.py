"""ONNX Runtime sessions: one thread each, since every core works on a photo of its own."""

import os
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads

import onnxruntime

_GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "ROCMExecutionProvider")


def open_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    """A session that threads may share, on a GPU if the installed runtime has one."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every input size
    options.log_severity_level = 3
    available = onnxruntime.get_available_providers()
    providers = [name for name in _GPU_PROVIDERS if name in available]
    return onnxruntime.InferenceSession(model, options, [*providers, "CPUExecutionProvider"])
