"""Finding the picture in a file of each format, and decoding no more of it than is needed."""

import io
import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from maincharacter.photos.mending import is_cut_and_padded
from maincharacter.photos.tones import from_deep

MAX_MEGAPIXELS = 300
# Pillow refuses at twice this value, and by default that is below large archive scans.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # odd EXIF is common and harmless

Tag = ExifTags.Base
# Named, so that a file cannot reach decoders that run other programs, such as EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM", "PSD")
_MAX_PAGES = 8  # thumbnails come before the picture only a few at a time
_MIN_PREVIEW_SIDE = 1000
_RAW_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`
_JXL_RATIOS = (1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)


@dataclass
class Encoded:
    """A picture that can be decoded once.

    Attributes:
        turn: the EXIF orientation that the decoded image still needs. Some decoders apply it.
        data: the file, if OpenCV can read from it the colours of over 8 bits that Pillow cannot.
    """

    image: Image.Image
    format: str | None
    orientation: int = 1
    turn: int = 1
    data: BinaryIO | None = None

    def decode(self, long_side: int) -> Image.Image:
        """The image with 8 bits a channel, reduced towards `long_side` where that saves time."""
        image, scale = self.image, long_side / max(self.image.size)
        if image.format in ("JPEG", "MPO"):
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        elif image.format == "JPEG2000":
            if self.data:  # Pillow's rounding turns their brightest values black
                return from_deep(_read_deep(self.data))
            image = _reduced_jpeg_2000(image, scale)
        tags = getattr(image, "tag_v2", {})
        image.load()
        if image.mode.startswith(("I", "F")):
            values = np.asarray(image)
            if image.mode == "I" and tags and tags.get(Tag.SampleFormat, (1,)) == (1,):
                values = values.view(np.uint32)
            return from_deep(values, _is_white_zero(tags))
        # Pillow keeps only the high byte, which leaves little of 12 bits stored in 16.
        if self.data and not any(image.getchannel(1).histogram()[64:]):
            return from_deep(_read_deep(self.data))
        return image


def open_picture(data: BinaryIO | Image.Image) -> Encoded:
    if isinstance(data, Image.Image):
        return _encoded(data.copy())  # the caller's image must stay as it is
    data.seek(0)
    try:
        image = Image.open(data, formats=_FORMATS)
    except UnidentifiedImageError:
        for opener in (_open_jpeg_xl, _open_heif, _open_deep_tiff, _open_raw):
            data.seek(0)
            if found := opener(data):
                return found
        raise
    if image.format == "JPEG" and is_cut_and_padded(data):
        raise OSError("image file is truncated")
    return _open_tiff(image, data) if image.format == "TIFF" else _encoded(image, data)


def _check_size(width: float, height: float) -> None:
    if width * height > MAX_MEGAPIXELS * 10**6:
        raise Image.DecompressionBombError


def _encoded(image: Image.Image, data: BinaryIO | None = None) -> Encoded:
    _check_size(*image.size)
    deep = data if data and _has_deep_colour(image, data) else None
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # its EXIF may follow the pixels, whose faults must not pass for EXIF's
    orientation = _orientation(image)
    return Encoded(image, image.format, orientation, orientation, deep)


def _orientation(image: Image.Image) -> int:
    try:
        orientation = int(image.getexif().get(Tag.Orientation, 1))
    except Exception:  # damaged EXIF fails in many ways, and viewers then show the pixels as stored
        return 1
    return orientation if 1 <= orientation <= 8 else 1


def _has_deep_colour(image: Image.Image, data: BinaryIO) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "JPEG2000":
        data.seek(0)
        header = re.search(rb"\xff\x4f\xff\x51.{38}(.)", data.read(4 << 20), re.S)
        return bool(header and header[1][0] & 127 > 7)  # the first channel's bits, less one
    return any(re.search(";16[BLN]", str(tile.args)) for tile in getattr(image, "tile", ()))


def _read_deep(data: BinaryIO) -> np.ndarray:
    data.seek(0)
    values = cv2.imdecode(np.frombuffer(data.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise OSError("its pixels are damaged, or of a kind that we do not know")
    return values if values.ndim == 2 else values[..., [2, 1, 0, 3][: values.shape[2]]]


def _reduced_jpeg_2000(image: Any, scale: float) -> Image.Image:
    """The format holds the picture at each half of its size, as far as its encoder went."""
    file = image.fp
    for halvings in range(min(5, int(-math.log2(scale))), 0, -1):
        # Pillow rounds the smaller size, and fails unless that rounds it up, as the format does.
        if all(-side % 2**halvings <= 2 ** (halvings - 1) for side in image.size):
            smaller: Any = Image.open(file, formats=["JPEG2000"])
            smaller.reduce = halvings
            with suppress(OSError):
                smaller.load()
                smaller.reduce = 0  # the attribute hides the method of that name
                return smaller
    return image


def _is_white_zero(tags: Mapping[int, Any]) -> bool:
    return tags.get(Tag.PhotometricInterpretation) == 0


def _is_thumbnail(page: Any) -> bool:
    return bool(page.tag_v2.get(Tag.NewSubfileType, 0) & 1) or page.tag_v2.get(Tag.SubfileType) == 2


def _open_tiff(image: Any, data: BinaryIO) -> Encoded:
    """Most RAW files are TIFF files too, and start with a thumbnail."""
    data.seek(8)
    if (data.read(2) == b"CR" or Tag.DNGVersion in image.tag_v2) and (raw := _open_raw(data)):
        return raw
    page, is_all_read = _main_page(image)
    image = Image.open(data, formats=["TIFF"])
    image.seek(page)
    if _is_thumbnail(image):
        with suppress(Exception):  # pictures may lie below a page, also the sensor's own
            return _encoded(max(image.get_child_images(), key=lambda child: child.width))
        if raw := _open_raw(data):
            return raw
        if Tag.SubIFDs in image.tag_v2 or not is_all_read:
            raise OSError("only its thumbnail can be read")
    in_planes = image.tag_v2.get(Tag.PlanarConfiguration) == 2 and len(image.getbands()) > 1
    found = _encoded(image, None if page or in_planes else data)
    if in_planes and image.tag_v2[Tag.BitsPerSample][0] == 16 and not image.use_load_libtiff:
        depth = ";16L" if image.tag_v2.prefix == b"II" else ";16B"  # Pillow 13.0 assumes 8 bits
        image.tile = [
            tile._replace(args=(tile.args[0][0] + depth, *tile.args[1:])) for tile in image.tile
        ]
    found.turn = 1  # Pillow turns a TIFF itself, and reads the rest of its EXIF unless it is gone
    for group in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.IFD.Interop):
        image.getexif().pop(group, None)
    return found


def _main_page(image: Image.Image) -> tuple[int, bool]:
    """The first page that is no thumbnail, and whether all pages could be looked at."""
    pages, is_all_read = [], True
    try:
        for number in range(_MAX_PAGES):
            image.seek(number)
            pages.append((_is_thumbnail(image), number, *image.size))
    except Exception as error:
        is_all_read = isinstance(error, EOFError)
    _, chosen, width, height = min(pages)
    for _, number, across, down in pages:  # not every scanner marks its thumbnails
        if across >= 2 * width and abs(down * width / across - height) <= 1 + height / 100:
            chosen, width, height = number, across, down
    return chosen, is_all_read


def _open_deep_tiff(data: BinaryIO) -> Encoded | None:
    """Kinds that Pillow does not know, such as floating-point colour."""
    tags = Image.Exif()
    with suppress(Exception):
        tags.load_from_fp(data)
    if tags.get(Tag.PhotometricInterpretation) not in (0, 1, 2):
        return None
    _check_size(tags[Tag.ImageWidth], tags[Tag.ImageLength])
    values = _read_deep(data)
    # OpenCV turns it upright, but inverts only 8 bits.
    image = from_deep(values, _is_white_zero(tags) and values.dtype != np.uint8)
    image.info["icc_profile"] = tags.get(Tag.InterColorProfile)
    return Encoded(image, "TIFF")


def _open_raw(data: BinaryIO) -> Encoded | None:
    """The picture that the camera embedded; without a large one, the sensor's at half its size."""
    import rawpy

    data.seek(0)
    try:
        raw = rawpy.imread(data)
    except rawpy.LibRawError:
        return None
    with raw:
        _check_size(raw.sizes.width, raw.sizes.height)
        orientation, image = _RAW_ORIENTATIONS[raw.sizes.flip], None
        wanted = min(_MIN_PREVIEW_SIDE, max(raw.sizes.width, raw.sizes.height) // 2)
        with suppress(rawpy.LibRawError, UnidentifiedImageError):
            preview = raw.extract_thumb().data
            image = (
                Image.open(io.BytesIO(preview), formats=["JPEG"])
                if isinstance(preview, bytes)
                else Image.fromarray(preview)
            )
        if image is None or max(image.size) < wanted:
            image = Image.fromarray(
                raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
            )
    _check_size(*image.size)
    return Encoded(image, "RAW", orientation, orientation)


def _open_heif(data: BinaryIO) -> Encoded | None:
    _register_heif()
    with suppress(UnidentifiedImageError):
        return _encoded(Image.open(data, formats=["HEIF"]))
    return None


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, decode_threads=1)


def _open_jpeg_xl(data: BinaryIO) -> Encoded | None:
    if not data.read(12).startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        return None
    from pillow_jxl import Decoder  # its plugin for Pillow fails from Pillow 13.1 on

    data.seek(0)
    _check_size(*_jpeg_xl_size(content := data.read()))
    is_jpeg, about, decoded, profile, *_ = Decoder(num_threads=0)(content)
    if is_jpeg:  # repacked without loss, and with its EXIF
        return replace(_encoded(Image.open(io.BytesIO(decoded), formats=["JPEG"])), format="JXL")
    mode = about.mode.removesuffix(";16") if about.mode.startswith("F") else about.mode
    image = Image.frombytes(mode, (about.width, about.height), decoded)
    image.info["icc_profile"] = bytes(profile or b"")
    return Encoded(image, "JXL")  # the decoder has turned it upright


def _jpeg_xl_size(content: bytes) -> tuple[float, float]:
    header = re.search(rb"(?:\A|jxlc|jxlp....)\xff\x0a(.{0,9})", content, re.S)
    bits = int.from_bytes(header[1] if header else b"", "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), take(3)
    return height * _JXL_RATIOS[ratio - 1] if ratio else side(), height
