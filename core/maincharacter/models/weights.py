"""The default pose weights, and the cache of the graphs that are built from weights."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError
from maincharacter.models.downloads import HUB, models_folder, published_file

POSE_FILE = "yolo11n-pose.pt"
POSE_SHA256 = "869e83fcdffdc7371fa4e34cd8e51c838cc729571d1635e5141e3075e9319dc0"
POSE_URLS = (
    f"https://github.com/ultralytics/assets/releases/download/v8.3.0/{POSE_FILE}",
    f"{HUB}/Ultralytics/YOLO11/resolve/main/{POSE_FILE}",
)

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
