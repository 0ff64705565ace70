"""The default pose weights, and the cache of the graphs that are built from weights."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError
from maincharacter.models.downloads import HUB, published_file
from maincharacter.models.downloads import file_sha256 as file_sha256
from maincharacter.models.downloads import models_folder as models_folder

POSE_FILE = "yolo11n-pose.pt"
POSE_SHA256 = "869e83fcdffdc7371fa4e34cd8e51c838cc729571d1635e5141e3075e9319dc0"
POSE_URLS = (
    f"https://github.com/ultralytics/assets/releases/download/v8.3.0/{POSE_FILE}",
    f"{HUB}/Ultralytics/YOLO11/resolve/main/{POSE_FILE}",
)
_GRAPH_VERSION = 1  # raise it when `build_pose_graph` changes, so that cached graphs are rebuilt


# How to build each graph that this process has loaded, so that a cluster can be sent them.
graphs_in_use: dict[str, Callable[[], bytes]] = {}


def default_checkpoint() -> Path:
    """The official YOLO11n-pose checkpoint, downloaded if the models folder lacks it."""
    return published_file(POSE_FILE, POSE_SHA256, POSE_URLS)


def cached_graph(name: str, build: Callable[[], bytes]) -> bytes:
    """An ONNX graph, built once and kept in the models folder."""
    cached = models_folder() / name
    if cached.exists():
        graph = cached.read_bytes()
    else:
        graph = build()
        # A read-only models folder costs only the time to build the graph on each start.
        with suppress(MainCharacterError), replacing(cached) as scratch:
            scratch.write_bytes(graph)
    graphs_in_use[name] = build
    return graph


def pose_graph(checkpoint: Path, sha256: str, min_confidence: float) -> bytes:
    name = f"pose-{sha256[:16]}-v{_GRAPH_VERSION}.onnx"
    return cached_graph(name, lambda: _build_pose_graph(checkpoint, min_confidence))


def _build_pose_graph(checkpoint: Path, min_confidence: float) -> bytes:
    from maincharacter.models.checkpoint import read_checkpoint
    from maincharacter.models.yolo_graph import build_pose_graph

    try:
        return build_pose_graph(read_checkpoint(checkpoint), min_confidence)
    except Exception as error:  # a foreign pickle can fail in any way
        raise MainCharacterError(f"{checkpoint}: not a YOLO11 pose checkpoint: {error}") from error
