"""Turning any photo into upright 8-bit RGB pixels, decoding no more than is needed."""

import hashlib
import io
import math
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.errors import UnreadablePhoto
from maincharacter.photos.finding import Content, Source

MAX_MEGAPIXELS = 300
MAX_FILE_BYTES = 2 << 30
# Pillow refuses at twice this value, and by default that is below large archive scans.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # odd EXIF is common and harmless

# Named, so that a file cannot reach decoders that run other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000")
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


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
        with _naming_decode_failures():
            self._unread: Image.Image | None = self._open()
            self.format = self._unread.format
            self.width, self.height = self._unread.size
            if self.width * self.height > MAX_MEGAPIXELS * 10**6:
                raise Image.DecompressionBombError
            self.orientation = int(self._unread.getexif().get(ExifTags.Base.Orientation, 1))
        # Pillow reports a TIFF's size upright already.
        if self.orientation in _SIDEWAYS and self.format != "TIFF":
            self.width, self.height = self.height, self.width

    @property
    def size(self) -> Floats:
        return np.array([self.width, self.height], dtype=np.float64)

    def at_least(self, long_side: int) -> Pixels:
        """`(height, width, 3)` pixels, as few as the format allows for `long_side`."""
        long_side = min(long_side, max(self.width, self.height))
        if self._decoded is None or max(self._decoded.shape[:2]) < long_side:
            with _naming_decode_failures():
                self._decoded = self._decode(long_side)
        return self._decoded

    def view(self, long_side: int) -> Pixels:
        """The photo resized, up or down, so that its longer side is `long_side`."""
        if long_side not in self._views:
            pixels = self.at_least(long_side)
            scale = long_side / max(self.width, self.height)
            size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
            self._views[long_side] = resize(pixels, size)
        return self._views[long_side]

    def _open(self) -> Image.Image:
        if isinstance(self._data, Image.Image):
            return self._data.copy()  # the caller's image must stay as it is
        self._data.seek(0)
        try:
            return Image.open(self._data, formats=_FORMATS)
        except UnidentifiedImageError:
            _register_heif()
            return Image.open(self._data, formats=("HEIF",))

    def _decode(self, long_side: int) -> Pixels:
        image, self._unread = self._unread or self._open(), None
        scale = long_side / max(image.size)
        if self.format in ("JPEG", "MPO"):
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image = _eight_bit(image, self._data)
        factor = max(image.size) // long_side
        if factor > 1:  # before turning and copying, so that a scan is in memory once
            exif = image.getexif()
            image = image.reduce(factor)
            image.getexif().update(exif)
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize to (width, height) without aliasing."""
    if size == pixels.shape[1::-1]:
        return pixels
    shrinking = size[0] < pixels.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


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
        raise UnreadablePhoto(f"cannot decode: {error or type(error).__name__}") from error


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, decode_threads=1)


def _eight_bit(image: Image.Image, data: BinaryIO | Image.Image) -> Image.Image:
    """The image in mode L or RGB, with its EXIF; transparent parts become white."""
    deep_colour = any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    image.load()
    if image.mode.startswith(("I", "F")):
        plain = _scale_deep(np.asarray(image))
    elif deep_colour and image.mode == "RGB" and not any(image.getchannel(1).histogram()[64:]):
        # Pillow keeps only the high byte, which leaves little of 12 bits stored in 16.
        assert not isinstance(data, Image.Image)
        data.seek(0)
        deep = cv2.imdecode(np.frombuffer(data.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        plain = _scale_deep(np.asarray(deep)[..., ::-1])
    elif image.has_transparency_data:
        plain = Image.new("RGB", image.size, "white")
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        plain.paste(layer, mask=layer)
    elif image.mode in ("L", "RGB"):
        return image
    else:
        plain = image.convert("RGB")
    plain.getexif().update(image.getexif())
    return plain


def _scale_deep(values: np.ndarray) -> Image.Image:
    """Scale to 8 bits by the bit depth that the values use, which files do not state reliably."""
    top = float(np.nanmax(values))
    if values.dtype.kind == "f" and top <= 1:
        white = 1.0
    else:
        white = next((2.0**bits - 1 for bits in (8, 10, 12, 14, 16) if top < 2**bits), top)
    if values.dtype != np.uint16:
        values = np.nan_to_num(values.astype(np.float32)).clip(0)
    return Image.fromarray(cv2.convertScaleAbs(values, alpha=255 / white))
