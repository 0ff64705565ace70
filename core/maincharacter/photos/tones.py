"""Bringing any depth, transparency and colour profile to 8-bit sRGB."""

import io
import itertools
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from maincharacter.base.arrays import Pixels

_DEPTHS = (8, 10, 12, 14, 16)
_OVERSHOOT = 1.25  # sharpening and resizing push floating-point values past white
_SAMPLES = 1 << 20


def from_deep(values: np.ndarray, white_is_zero: bool = False) -> Image.Image:
    """Grey, RGB or RGBA values of any number type, in 8 bits."""
    colours = values[..., :3] if values.ndim == 3 else values
    plain = _eight_bit(colours)
    if white_is_zero:
        plain = 255 - plain
    if values.shape[2:] == (4,):
        plain = np.dstack([plain, _eight_bit(values[..., 3])])
    return Image.fromarray(plain)


def opaque(image: Image.Image) -> Image.Image:
    """The image in mode L, RGB or CMYK. Transparent parts become white."""
    if image.has_transparency_data:
        layer = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        plain = Image.new(layer.mode[:-1], image.size, "white")
        plain.paste(layer, mask=layer)
        return plain
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def in_srgb(image: Image.Image, profile: bytes | None) -> Pixels:
    """The pixels of an `opaque` image, in the colours that a viewer shows for its `profile`."""
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode == "L":  # many times faster than by Pillow
        return np.asarray(cv2.cvtColor(np.asarray(image), cv2.COLOR_GRAY2RGB))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile changes nothing, as sRGB's many variants, or cannot be used."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    colours = bytes(itertools.chain(*itertools.product(range(0, 256, 51), repeat=len(mode))))
    probe = Image.frombytes(mode, (len(colours) // len(mode), 1), colours)
    change = np.asarray(transform.apply(probe), np.int16) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None


def _eight_bit(values: np.ndarray) -> np.ndarray:
    white = _white(values)
    if values.dtype not in (np.uint8, np.uint16):
        values = np.nan_to_num(values.astype(np.float32), copy=False).clip(0, white)
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / white))


def _white(values: np.ndarray) -> float:
    """By the range that the values use, which files do not state reliably."""
    if values.dtype.kind != "f":
        top, slack = float(values.max()), 1.0
    else:
        # Highlights and stray pixels may lie any distance above white.
        sample = values.flat[:: 1 + values.size // _SAMPLES]
        finite = sample[np.isfinite(sample)]
        top, slack = float(np.percentile(finite, 99)) if finite.size else 0.0, _OVERSHOOT
        if top < 16:
            return 1.0 if top <= slack else top
    return next((2.0**bits - 1 for bits in _DEPTHS if top < 2**bits * slack), top)
