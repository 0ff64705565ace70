"""The ONNX graph of a YOLO11 pose checkpoint, built once and then kept."""

from pathlib import Path

from maincharacter.errors import MainCharacterError
from maincharacter.models.weights import cached_graph

SAME_PERSON_IOU = 0.7  # as in Ultralytics' `predict`
_GRAPH_VERSION = 3  # raise it when `build_pose_graph` changes, so that cached graphs are rebuilt


def pose_graph(checkpoint: Path, sha256: str, min_confidence: float) -> bytes:
    name = f"pose-{sha256[:16]}-v{_GRAPH_VERSION}.onnx"
    return cached_graph(name, lambda: _build(checkpoint, min_confidence))


def _build(checkpoint: Path, min_confidence: float) -> bytes:
    from maincharacter.models.checkpoint import read_checkpoint
    from maincharacter.models.yolo_graph import build_pose_graph

    try:
        return build_pose_graph(read_checkpoint(checkpoint), min_confidence, SAME_PERSON_IOU)
    except Exception as error:  # a foreign pickle can fail in any way
        raise MainCharacterError(f"{checkpoint}: not a YOLO11 pose checkpoint: {error}") from error
