"""SigLIP, which turns pictures and words into vectors that lie close where they match."""

import threading
from functools import cache, partial
from typing import Any

import numpy as np
from cachetools import cached
from PIL import Image

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.base.extras import require_extra
from maincharacter.errors import MainCharacterError
from maincharacter.models.downloads import hub_file
from maincharacter.models.runtime import open_session
from maincharacter.models.weights import cached_graph

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
SHA256 = "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"
SIDE, DIMENSIONS = 224, 768
_TOKENIZER_SHA256 = "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920"
_TOKENS, _END = 64, 1
_GRAPH_VERSION = 1  # raise it when `siglip_graph` changes, so that cached graphs are rebuilt


def embed_image(pixels: Pixels) -> Floats:
    """The vector of `(height, width, 3)` RGB pixels."""
    square = Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    image = np.asarray(square, np.float32).transpose(2, 0, 1)[None]
    return load("vision").run(None, {"image": image})[0][0]


def embed_text(text: str) -> Floats:
    """The vector of a phrase in English."""
    return load("text").run(None, {"text": tokens(text)})[0][0]


def tokens(text: str) -> Floats:
    """The model's numbers for a phrase. One that it cannot read is refused."""
    numbers = _tokenizer().encode(text).ids
    if len(numbers) > _TOKENS:
        raise MainCharacterError("the words to search for are too many: use 40 or fewer")
    if numbers == [_END]:
        raise MainCharacterError(f"expected English words to search for, got {text!r}")
    return np.array(numbers + [_END] * (_TOKENS - len(numbers)), np.float32)


@cached({}, condition=threading.Condition())
def load(half: str) -> Any:
    """The session of the `vision` or the `text` half. Threads that ask at once share one."""
    name = f"siglip-{half}-{SHA256[:16]}-v{_GRAPH_VERSION}.onnx"
    return open_session(cached_graph(name, partial(_build, half)))


def _build(half: str) -> bytes:
    require_extra("search", "safetensors")
    from safetensors import safe_open

    from maincharacter.models.siglip_graph import build_image_graph, build_text_graph

    path = hub_file(REPOSITORY, REVISION, "model.safetensors", SHA256, "siglip-base.safetensors")
    prefix = f"{half}_model."
    with safe_open(path, "np") as file:
        names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
        tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
    return (build_text_graph if half == "text" else build_image_graph)(tensors)


@cache
def _tokenizer() -> Any:
    require_extra("search", "tokenizers")
    from tokenizers import Tokenizer

    name = "siglip-base-tokenizer.json"
    path = hub_file(REPOSITORY, REVISION, "tokenizer.json", _TOKENIZER_SHA256, name)
    tokenizer = Tokenizer.from_file(str(path))
    # Release 1 needs this step, and transformers holds many environments to an earlier one.
    return getattr(tokenizer, "compile", lambda: tokenizer)()
