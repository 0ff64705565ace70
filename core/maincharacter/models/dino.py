"""DINOv2-small: the checked download of its weights, and running it on ONNX Runtime."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.errors import MainCharacterError, WeightsUnavailable
from maincharacter.models.runtime import open_session
from maincharacter.models.weights import cached_graph, file_sha256, models_folder

REPOSITORY = "facebook/dinov2-small"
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


def _build() -> bytes:
    if not (find_spec("huggingface_hub") and find_spec("safetensors")):
        raise MainCharacterError(
            'this method needs the affect extra: in the checkout, pip install ".[affect]"'
        )
    from safetensors.numpy import load_file

    from maincharacter.models.dino_graph import build_dino_graph

    path = models_folder() / WEIGHTS_FILE
    if not path.exists():
        path = _download(path)
    if file_sha256(path) != SHA256:
        raise MainCharacterError(
            f"{path}: damaged, or not the official file (its SHA-256 differs). Delete it to "
            "download it again."
        )
    return build_dino_graph(load_file(path))


def _download(wanted: Path) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, "model.safetensors"))
    except Exception as error:  # the hub's releases use different HTTP libraries
        raise WeightsUnavailable(
            f"{REPOSITORY} cannot be downloaded ({type(error).__name__}). Get model.safetensors "
            f"from https://huggingface.co/{REPOSITORY} and save it as {wanted}."
        ) from error
