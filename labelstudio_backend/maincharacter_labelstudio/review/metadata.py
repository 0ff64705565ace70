"""A photo's file without its metadata. The pixels are not encoded again, so nothing is lost.

Each format keeps a list of what the picture needs, so unknown metadata goes too.
"""

import re
import struct
from collections.abc import Iterator

from PIL import ExifTags, Image

_JPEG_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd8\xff])")  # those with a length, and the end
_END_OF_IMAGE, _START_OF_SCAN, _COMMENT = 0xD9, 0xDA, 0xFE
_JFIF, _EXIF, _PROFILE, _ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
_APPLICATIONS = range(0xE0, 0xF0)
_JPEG_COLOUR = {_PROFILE: b"ICC_PROFILE\0", _ADOBE: b"Adobe"}
_PNG_PICTURE = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS"}
_PNG_PICTURE |= {b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"sBIT"}
_WEBP_PICTURE = {b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
_WEBP_HAS_EXIF_OR_XMP = 0b1100


def stripped(content: bytes, suffix: str, orientation: int) -> bytes:
    """A `.jpg`, `.png` or `.webp` file with only its pixels, colours and a JPEG's orientation."""
    if suffix == ".jpg":
        return b"\xff\xd8" + b"".join(_jpeg_parts(content, orientation)) + b"\xff\xd9"
    if suffix == ".png":
        return content[:8] + b"".join(_png_chunks(content))
    body = b"WEBP" + b"".join(_webp_chunks(content))
    return b"RIFF" + struct.pack("<I", len(body)) + body


def _jpeg_parts(content: bytes, orientation: int) -> Iterator[bytes]:
    """Up to the end of the first picture: phones append previews and films, with their own tags."""
    if orientation != 1:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        yield _segment(_EXIF, exif.tobytes())
    found = _JPEG_MARKER.search(content)
    while found and (kind := found[1][0]) != _END_OF_IMAGE:
        start = found.end()
        end = start + max(int.from_bytes(content[start : start + 2]), 2)
        body, found = content[start + 2 : end], _JPEG_MARKER.search(content, end)
        is_metadata = kind in _APPLICATIONS or kind == _COMMENT
        if kind == _JFIF and body.startswith(b"JFIF\0"):
            yield _segment(kind, body[:12] + bytes(2))  # without a thumbnail
        elif not is_metadata or body.startswith(_JPEG_COLOUR.get(kind, ())):
            yield _segment(kind, body)
        if kind == _START_OF_SCAN:
            yield content[end : found.start() if found else None]


def _segment(kind: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body


def _png_chunks(content: bytes) -> Iterator[bytes]:
    start, kind = 8, b""
    while start < len(content) and kind != b"IEND":
        end = start + 12 + int.from_bytes(content[start : start + 4])
        if (kind := content[start + 4 : start + 8]) in _PNG_PICTURE:
            yield content[start:end]
        start = end


def _webp_chunks(content: bytes) -> Iterator[bytes]:
    start = 12
    while start < len(content):
        size = int.from_bytes(content[start + 4 : start + 8], "little")
        chunk = content[start : start + 8 + size + size % 2]
        if chunk.startswith(b"VP8X") and len(chunk) > 8:
            yield chunk[:8] + bytes([chunk[8] & ~_WEBP_HAS_EXIF_OR_XMP]) + chunk[9:]
        elif chunk[:4] in _WEBP_PICTURE:
            yield chunk
        start += len(chunk)
