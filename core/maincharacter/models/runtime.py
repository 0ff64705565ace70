"""ONNX Runtime sessions: one thread each, since every core works on a photo of its own."""

import logging
import os
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from maincharacter.errors import MainCharacterError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads

import onnxruntime

_CPU = "CPU"
# Core ML comes with every Mac's runtime and may round to 16 bits, so it must be asked for.
_GPUS, _ON_REQUEST = ("CUDA", "MIGraphX", "ROCM"), ("CoreML",)
_SUFFIX = "ExecutionProvider"

_in_use: set[str] = set()


def open_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    """A session that threads may share, on a GPU if the installed runtime has one."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every input size
    options.log_severity_level = 3
    wanted = wanted_device()
    if wanted == "CUDA":
        _load_cuda_libraries()
    providers = [device + _SUFFIX for device in dict.fromkeys((wanted, _CPU))]
    session = onnxruntime.InferenceSession(model, options, providers)
    found = session.get_providers()[0].removesuffix(_SUFFIX)
    if found != wanted and found not in _in_use:
        logging.getLogger(__name__).warning(
            "%s could not be started, so the models run on the CPU.", wanted
        )
    _in_use.add(found)
    return session


def wanted_device() -> str:
    """The one that MAINCHARACTER_DEVICE names, or else a GPU of the runtime, or else `CPU`."""
    installed = {name.removesuffix(_SUFFIX) for name in onnxruntime.get_available_providers()}
    if not (named := os.environ.get("MAINCHARACTER_DEVICE", "").strip()):
        return next((device for device in _GPUS if device in installed), _CPU)
    offered = {name.lower(): name for name in (_CPU, *_GPUS, *_ON_REQUEST) if name in installed}
    if named.lower() not in offered:
        raise MainCharacterError(
            f"MAINCHARACTER_DEVICE: the installed runtime offers {', '.join(offered)}, got {named}"
        )
    return offered[named.lower()]


def wants_gpu() -> bool:
    return wanted_device() in _GPUS


def devices_in_use() -> str:
    """Where this process's models run, such as `CPU` or `CUDA`; empty before the first."""
    return " and ".join(sorted(_in_use))


@cache
def _load_cuda_libraries() -> None:
    """Those that pip installed are on no search path. Runtimes before 1.21 cannot find them."""
    if hasattr(onnxruntime, "preload_dlls"):
        with redirect_stdout(sys.stderr):  # it prints what is missing
            onnxruntime.preload_dlls()
