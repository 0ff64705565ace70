"""Turning any photo into upright 8-bit RGB pixels, decoding no more than is needed."""

import hashlib
import io
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.errors import UnreadablePhoto
from maincharacter.photos.decoders import MAX_MEGAPIXELS, Encoded, open_picture
from maincharacter.photos.finding import Content, Source
from maincharacter.photos.mending import mended
from maincharacter.photos.tones import in_srgb, opaque

MAX_FILE_BYTES = 2 << 30
# What makes an image upright, by its EXIF orientation. From 5 on, width and height swap.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DAMAGE = (OSError, RuntimeError, SyntaxError, ValueError)
Result = TypeVar("Result")


def short_hash(hex_digest: str) -> str:
    """The form in which results store a SHA-256; the prefix keeps it text in a spreadsheet."""
    return f"sha256:{hex_digest[:16]}"


class Photo:
    """An open photo. `width` and `height` are those of the upright photo at full size."""

    def __init__(self, name: str, data: BinaryIO | Image.Image) -> None:
        self.name = name
        self._data = data
        self._decoded: Pixels | None = None
        self._views: dict[int, Pixels] = {}
        picture = self._reading(lambda: open_picture(self._data))
        self._unread: Encoded | None = picture
        self.format, self.orientation = picture.format, picture.orientation
        self.width, self.height = picture.image.size[:: -1 if picture.turn >= 5 else 1]

    @property
    def size(self) -> Floats:
        return np.array([self.width, self.height], dtype=np.float64)

    def at_least(self, long_side: int) -> Pixels:
        """`(height, width, 3)` pixels, as few as the format allows for `long_side`."""
        long_side = min(long_side, max(self.width, self.height))
        if self._decoded is None or max(self._decoded.shape[:2]) < long_side:
            self._decoded = self._reading(lambda: self._decode(long_side))
        return self._decoded

    def view(self, long_side: int) -> Pixels:
        """The photo resized, up or down, so that its longer side is `long_side`."""
        if long_side not in self._views:
            pixels = self.at_least(long_side)
            scale = long_side / max(self.width, self.height)
            size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
            self._views[long_side] = resize(pixels, size)
        return self._views[long_side]

    def _decode(self, long_side: int) -> Pixels:
        picture, self._unread = self._unread or open_picture(self._data), None
        image = opaque(picture.decode(long_side))
        factor = max(image.size) // long_side
        if factor > 1:  # before turning and copying, so that a scan is in memory once
            image = image.reduce(factor)
        if picture.turn > 1:
            image = image.transpose(_TURNS[picture.turn])
        return in_srgb(image, picture.image.info.get("icc_profile"))

    def _reading(self, read: Callable[[], Result]) -> Result:
        """What `read` gives, if need be from a mended copy of the file."""
        with _naming_decode_failures():
            try:
                return read()
            except _DAMAGE:
                if not isinstance(self._data, Image.Image):
                    self._data.seek(0)
                    with suppress(*_DAMAGE):  # the first cause is the truer
                        if content := mended(self._data.read()):
                            self._data = io.BytesIO(content)
                            return read()
                raise


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize to (width, height) without aliasing."""
    if size == pixels.shape[1::-1]:
        return pixels
    width, double = pixels.shape[1], (2 * size[0], 2 * size[1])
    if width <= size[0]:
        return np.asarray(cv2.resize(pixels, size))
    if width < 3 * size[0] and width != double[0]:  # averaging is fast only by a whole factor
        pixels = np.asarray(cv2.resize(pixels, double))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


@contextmanager
def opened(source: Source) -> Iterator[BinaryIO | Image.Image]:
    """The content of a source, ready for `content_hash` and `Photo`."""
    content = source.content() if callable(source.content) else source.content
    if isinstance(content, Path):
        with _open_file(content) as file:
            yield file
    else:
        yield _in_memory(content)


def content_hash(data: BinaryIO | Image.Image) -> str:
    with _naming_decode_failures():
        if isinstance(data, Image.Image):
            return short_hash(hashlib.sha256(data.tobytes()).hexdigest())
        return short_hash(hashlib.file_digest(data, "sha256").hexdigest())  # type: ignore[call-overload]


@contextmanager
def open_photo(source: Source) -> Iterator[Photo]:
    with opened(source) as data:
        yield Photo(source.name, data)


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadablePhoto(f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB")


def _open_file(path: Path) -> BinaryIO:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadablePhoto("not a regular file, or a folder that cannot be listed")
        check_file_size(status.st_size)
        return path.open("rb")
    except OSError as error:
        raise UnreadablePhoto(f"cannot open the file: {error.strerror}") from error


def _in_memory(content: Content) -> BinaryIO | Image.Image:
    if isinstance(content, bytes):
        return io.BytesIO(content)
    if isinstance(content, Image.Image):
        return content
    pixels = np.asarray(content)
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
        raise UnreadablePhoto(
            "expected uint8 pixels of shape (height, width), (height, width, 3) or "
            f"(height, width, 4), got {pixels.dtype} of shape {pixels.shape}"
        )
    return Image.fromarray(pixels)


@contextmanager
def _naming_decode_failures() -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise UnreadablePhoto(f"larger than the limit of {MAX_MEGAPIXELS} megapixels") from error
    except UnidentifiedImageError as error:
        raise UnreadablePhoto("empty, damaged or not a photo in a known format") from error
    except Exception as error:  # decoders raise many kinds on damaged files
        if isinstance(error, MemoryError) or "memory" in str(error).lower():
            raise UnreadablePhoto("memory ran out while decoding it") from error
        raise UnreadablePhoto(f"cannot decode: {str(error) or type(error).__name__}") from error
