"""Copies of a photo as archives hold them: turned, mounted, or a small part of a long picture."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from maincharacter.base.arrays import Floats
from maincharacter.photos.picture import Frame

Scan = tuple[Image.Image, Frame]  # the copy, and where the photo lies in it


def turned(photo: Image.Image, random: np.random.Generator) -> Scan:
    degrees = 90 * int(random.integers(1, 4))
    copy = photo.rotate(degrees, expand=True)
    return copy, Frame(np.r_[0.0, 0.0, copy.size], degrees)


def mounted(photo: Image.Image, random: np.random.Generator) -> Scan:
    """On a card with a caption, in a corner of a scanner's bed, or in a film's border."""
    size, kind = np.array(photo.size), random.integers(3)
    if kind == 0:
        margins = random.uniform(0.08, 0.35, 4) * np.tile(size, 2)
        colour = np.array([1, 0.96, 0.85]) * random.uniform(110, 245)
    elif kind == 1:
        margins, colour = np.r_[0, 0, random.uniform(0.3, 1.2, 2) * size], np.full(3, 248)
    else:
        margins, colour = np.array([0.04, 0.13, 0.04, 0.13]) * size.max(), np.full(3, 12)
    left, top, right, bottom = margins.astype(int).tolist()
    width, height = np.add(size, [left + right, top + bottom])
    grain = random.normal(0, 2, (height, width, 1)) + np.linspace(-2, 2, width)[:, None]
    copy = Image.fromarray((colour + grain).clip(0, 255).astype(np.uint8))
    draw = ImageDraw.Draw(copy)
    if kind == 0:
        draw.text(
            (left, height - 0.7 * bottom), "No. 1432, May 1931", "black", font_size=bottom / 4
        )
    for x in range(left, width, top) if kind == 2 else ():
        for y in (0.25 * top, height - 0.75 * top):
            draw.rounded_rectangle((x, y, x + 0.4 * top, y + 0.5 * top), 4, "white")
    return _pasted(photo, copy, np.array([left, top]))


def long(photo: Image.Image, random: np.random.Generator) -> Scan:
    """In a 4:1 picture, wide or tall, whose rest is a blur of the photo."""
    width, height = photo.size
    size = (4 * height, height) if random.integers(2) else (width, 4 * width)
    blur = photo.resize((32, 32)).filter(ImageFilter.GaussianBlur(3))
    corner = random.uniform(0.2, 0.8) * np.subtract(size, photo.size)
    return _pasted(photo, blur.resize(size, Image.Resampling.BILINEAR), corner.astype(int))


def _pasted(photo: Image.Image, copy: Image.Image, corner: Floats) -> Scan:
    copy.paste(photo, tuple(corner.tolist()))
    return copy, Frame(np.r_[corner, corner + photo.size].astype(np.float64))
