"""Files whose picture is whole, though what surrounds it is damaged."""

import io
import re
import zlib
from typing import BinaryIO

from PIL import Image

_JPEG_END = b"\xff\xd9"
# Picture data for a decoder that wants more, also behind each of the eight restart markers.
_FILLER = b"".join(bytes([*range(85, 255, 5), 0xFF, 0xD0 + restart]) for restart in range(8))
_PADDING = 16
_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")


def mended(content: bytes) -> bytes | None:
    """A file with the same picture and less around it, or None if that would not help."""
    if content.startswith(b"\xff\xd8"):
        return _jpeg_with_end(content)
    if content[4:8] == b"ftyp":  # AVIF keeps its rotation elsewhere, so its EXIF can go unnamed
        return re.sub(rb"(infe.{8,10})Exif", rb"\1none", content, count=1, flags=re.S)
    return _plain_png(content) if content.startswith(_PNG_START) else None


def is_cut_and_padded(jpeg: BinaryIO) -> bool:
    """A broken download may be filled up with zeros, which a decoder takes for the picture."""
    jpeg.seek(-_PADDING, io.SEEK_END)
    if any(jpeg.read()):
        return False
    jpeg.seek(0)
    content = jpeg.read()
    return not content.rstrip(b"\0").endswith(_JPEG_END) and not _jpeg_with_end(content)


def _jpeg_with_end(content: bytes) -> bytes | None:
    """Given an end marker, a decoder makes up what is missing. If nothing is, filler is unused."""
    # Of padding, two zeros stay: whole data can end in them.
    body = content[: len(content.rstrip(b"\0")) + 2].rstrip(b"\xff")
    whole, filled = body + _JPEG_END, body + _FILLER + _JPEG_END
    with Image.open(io.BytesIO(whole), formats=["JPEG"]) as image:
        if image.info.get("progressive") and not _has_every_pass(body, len(image.getbands())):
            return None
        checksum = zlib.crc32(image.tobytes())
    with Image.open(io.BytesIO(filled), formats=["JPEG"]) as image:
        return whole if zlib.crc32(image.tobytes()) == checksum else None


def _has_every_pass(body: bytes, channels: int) -> bool:
    """Whether a progressive JPEG has begun to give the last bit of all 64 frequencies."""
    finished = 0
    for scan in re.finditer(rb"\xff\xda..([\x01-\x04])", body[body.rfind(b"\xff\xc2") :], re.S):
        count = scan[1][0]
        first, last, bits = scan.string[scan.end() + 2 * count :][:3].ljust(3, b"\x01")
        finished += 0 if bits & 15 else count * (last - first + 1)
    return finished >= 64 * channels


def _plain_png(content: bytes) -> bytes:
    """Without texts and damaged extras, which viewers pass over too."""
    kept, start = [_PNG_START], len(_PNG_START)
    while start < len(content):
        end = start + 12 + int.from_bytes(content[start : start + 4])
        chunk = content[start:end]
        is_sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if chunk[4:8] in _PNG_PICTURE or (is_sound and chunk[4:8] == b"eXIf"):
            kept.append(chunk)
        elif not chunk[4:8].isalpha():
            break
        start = end
    return b"".join(kept)
