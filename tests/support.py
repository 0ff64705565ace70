"""Helpers that tests of all three packages share."""

import socket
import sys
import time
from pathlib import Path

from PIL import ExifTags, Image

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests" / "stored"
COMMAND = [sys.executable, "-m", "maincharacter"]

_TO_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def save_turned(image, path, orientation, **options):
    """Save `image` so that it is upright only after its EXIF orientation is applied."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = image.transpose(_TO_STORED[orientation]) if orientation > 1 else image
    stored.save(path, exif=exif, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return value
