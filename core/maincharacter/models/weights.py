"""The folder of model files, the checked download of the pose weights, and the graph cache."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError, WeightsUnavailable

POSE_FILE = "yolo11n-pose.pt"
POSE_SHA256 = "869e83fcdffdc7371fa4e34cd8e51c838cc729571d1635e5141e3075e9319dc0"
POSE_URLS = (
    f"https://github.com/ultralytics/assets/releases/download/v8.3.0/{POSE_FILE}",
    f"https://huggingface.co/Ultralytics/YOLO11/resolve/main/{POSE_FILE}",
)
_GRAPH_VERSION = 1  # raise it when `build_pose_graph` changes, so that cached graphs are rebuilt


# How to build each graph that this process has loaded, so that a cluster can be sent them.
graphs_in_use: dict[str, Callable[[], bytes]] = {}


def models_folder() -> Path:
    if folder := os.environ.get("MAINCHARACTER_MODELS"):
        return Path(folder).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("maincharacter")


def file_sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MainCharacterError(f"{path}: {error.strerror}") from error


def default_checkpoint() -> Path:
    """The official YOLO11n-pose checkpoint, downloaded if the models folder lacks it."""
    path = models_folder() / POSE_FILE
    if not path.exists():
        _download(path)
    elif file_sha256(path) != POSE_SHA256:
        raise MainCharacterError(
            f"{path}: damaged, or not the official file (its SHA-256 differs). Delete it to "
            "download it again, or name it with --detector to use it as it is."
        )
    return path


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


def _download(path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=15)
    causes = []
    for url in POSE_URLS:
        try:
            pooch.retrieve(url, POSE_SHA256, path.name, path.parent, downloader=downloader)
            return
        except ValueError:
            causes.append("the file that came has the wrong SHA-256")
        except OSError as error:
            causes.append(_cause(error))
    raise WeightsUnavailable(
        f"{POSE_FILE} is not in {path.parent} and cannot be downloaded "
        f"({'; '.join(dict.fromkeys(causes))}). Get it from {POSE_URLS[0]} and put it in that "
        "folder, or name another folder in MAINCHARACTER_MODELS."
    )


def _cause(error: OSError) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the download was cut short"
    if isinstance(error, requests.RequestException):
        return "no connection"
    return error.strerror or str(error)
