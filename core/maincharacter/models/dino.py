"""DINOv2-small: the checked download of its weights, and running it on ONNX Runtime."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.base.extras import require_extra
from maincharacter.models.downloads import hub_file
from maincharacter.models.runtime import open_session
from maincharacter.models.weights import cached_graph

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS_FILE = "dinov2-small.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_GRAPH_VERSION = 1  # raise it when `build_dino_graph` changes, so that cached graphs are rebuilt


def look_at(pixels: Pixels) -> tuple[Floats, Floats]:
    """`(tokens, 384)` features of RGB pixels, and the class token's `(6, patches)` attention."""
    image = pixels.transpose(2, 0, 1)[None].astype(np.float32)
    features, attention = load().run(None, {"image": image})
    return features, attention[:, 0, 1:]


@cache
def load() -> Any:
    return open_session(cached_graph(f"dinov2-{SHA256[:16]}-v{_GRAPH_VERSION}.onnx", _build))


def weights_file() -> Path:
    return hub_file(REPOSITORY, REVISION, "model.safetensors", SHA256, WEIGHTS_FILE)


def _build() -> bytes:
    require_extra("affect", "safetensors")
    from safetensors.numpy import load_file

    from maincharacter.models.dino_graph import build_dino_graph

    return build_dino_graph(load_file(weights_file()))
