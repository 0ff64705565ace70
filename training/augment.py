"""Altered copies of a labelled photo, each of which knows where its pixels came from."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Pixels
from maincharacter.photos.pixels import resize


@dataclass(frozen=True)
class Copy:
    """A point of the photo lies at `point * scale + shift` here; a mirror's scale is negative.

    `filled` is the part that shows the photo, which is nothing in a copy without people.
    """

    pixels: Pixels
    filled: Floats
    scale: Floats = field(default_factory=lambda: np.ones(2))
    shift: Floats = field(default_factory=lambda: np.zeros(2))
    quarters: int = 0  # anticlockwise turns; boxes do not follow them

    @property
    def size(self) -> Floats:
        return np.array(self.pixels.shape[1::-1], np.float64)

    def boxes(self, in_photo: Floats) -> Floats:
        return moved(in_photo, self.scale, self.shift)

    def redrawn(self, pixels: Pixels, scale: object = 1.0, shift: object = 0.0) -> "Copy":
        scale, shift = np.ones(2) * scale, np.zeros(2) + shift
        filled = moved(self.filled, scale, shift)
        return Copy(pixels, filled, self.scale * scale, self.shift * scale + shift)


def moved(corners: Floats, scale: Floats, shift: Floats) -> Floats:
    points = corners.reshape(*corners.shape[:-1], 2, 2) * scale + shift
    return np.sort(points, axis=-2).reshape(corners.shape)


def altered(
    step: str, copy: Copy, people: Floats, leads: Floats, random: np.random.Generator
) -> Copy:
    """One step. `people` and `leads` are the photo's labelled boxes, and those that must stay."""
    pixels, size = np.ascontiguousarray(copy.pixels), copy.size
    match step:
        case "flip":
            return copy.redrawn(cv2.flip(pixels, 1), (-1, 1), (size[0], 0))
        case "grey":
            return copy.redrawn(np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3))
        case "fade":  # an old print: less contrast, a tint and grain
            tone = 128 + (pixels - np.float32(128)) * random.uniform(0.6, 1.1)
            tone += random.uniform(-20, 20) + random.uniform(0, 15) * random.integers(2) * np.array(
                [1, 0, -1]
            )
            tone += random.uniform(0, 4) * random.standard_normal(
                (*pixels.shape[:2], 1), np.float32
            )
            return copy.redrawn(tone.clip(0, 255).astype(np.uint8))
        case "blur":
            return copy.redrawn(cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.5)))
        case "crop":  # closer, with the main characters still inside
            kept = copy.boxes(leads)
            low = np.minimum(kept[:, :2].min(axis=0, initial=1e9), 0.2 * size).clip(0)
            high = np.minimum(np.maximum(kept[:, 2:].max(axis=0, initial=0), 0.75 * size), size)
            inward = random.uniform(0, 1, 4) * np.r_[low, high - size]
            return _cut(copy, np.r_[0, 0, size] + inward)
        case "empty":
            window = _empty_window(size, copy.boxes(people), random)
            return replace(_cut(copy, window), filled=np.zeros(4))
        case "pattern":
            return replace(copy, pixels=pattern((480, 360), random), filled=np.zeros(4))
        case "repeat":  # a window without people as the motif of a wallpaper
            if size.min() < 64:
                return copy
            motif = resize(pixels, tuple(random.integers(40, 200, 2).tolist()))
            return replace(
                copy, pixels=np.pad(motif, ((0, 360), (0, 480), (0, 0)), "symmetric")[:360, :480]
            )
        case "beside":  # a patterned wall next to the photo
            wall = pattern((int(size[0] * random.uniform(0.2, 0.5)), int(size[1])), random)
            return copy.redrawn(np.hstack([pixels, wall]))
        case "wide":  # a panorama or a tall picture, by the photo's own shape
            extra = np.where(size == size.max(), random.uniform(2.5, 5) * size.min() - size, 0)
            return _on_canvas(copy, extra.clip(0) * [1, size[0] != size[1]], random)
        case "far":
            small = resize(pixels, tuple((size / random.uniform(2, 4)).astype(int)))
            if random.integers(2):
                return copy.redrawn(np.tile(small, (3, 3, 1)))
            far = copy.redrawn(small, small.shape[1::-1] / size)
            return _on_canvas(far, size - far.size, random)
        case "turn":
            quarters = int(random.integers(1, 4))
            return replace(copy, pixels=np.rot90(pixels, quarters), quarters=quarters)
    return copy


def pattern(size: tuple[int, int], random: np.random.Generator) -> Pixels:
    """A wallpaper: a motif of random shapes, repeated, and half of the time mirrored as well."""
    width, height = random.integers(12, 160, 2)
    colours = random.integers(256, size=(random.integers(2, 6), 3)).astype(np.uint8)
    if random.integers(3) == 0:
        colours[:] = colours[:, :1]
    if random.integers(3) == 0:
        noise = cv2.resize(
            random.random(random.integers(2, 9, 2)), (width, height), interpolation=cv2.INTER_CUBIC
        )
        motif = colours[(noise.clip(0, 0.999) * len(colours)).astype(int)]
    else:
        motif = np.tile(colours[0], (height, width, 1))
        for _ in range(random.integers(1, 9)):
            middle, axes = (
                (random.random((2, 2)) * [width, height] * [[1], [0.5]]).astype(int).tolist()
            )
            colour = colours[random.integers(1, len(colours))].tolist()
            if random.integers(3):
                cv2.ellipse(motif, middle, axes, 45 * random.integers(4).item(), 0, 360, colour, -1)
            else:
                cv2.rectangle(motif, middle, axes, colour, -1)
    border = cv2.BORDER_REFLECT if random.integers(2) else cv2.BORDER_WRAP
    wall = cv2.copyMakeBorder(motif, 0, size[1], 0, size[0], border)[: size[1], : size[0]]
    return cv2.GaussianBlur(wall, (0, 0), random.uniform(0.3, 2))


def _on_canvas(copy: Copy, extra: Floats, random: np.random.Generator) -> Copy:
    """Somewhere on a larger picture, which is a smear of the photo's own colours."""
    (left, top), (width, height) = (
        (random.uniform(0.1, 0.9, 2) * extra).astype(int),
        copy.size.astype(int),
    )
    smear = resize(np.ascontiguousarray(copy.pixels), (6, 6))
    canvas = cv2.resize(smear, (copy.size + extra).astype(int), interpolation=cv2.INTER_CUBIC)
    canvas[top : top + height, left : left + width] = copy.pixels
    return copy.redrawn(canvas, shift=(left, top))


def _empty_window(size: Floats, people: Floats, random: np.random.Generator) -> Floats:
    """The largest of some windows that touch no labelled person.

    They are shaped like photos, or the model would know an empty one by its shape.
    """
    sides = random.permutation([1, random.uniform(0.66, 0.8)]) * random.uniform(0, 1, (300, 1))
    sides *= size.max()
    corner = random.uniform(0, 1, sides.shape) * (size - sides)
    windows = np.c_[corner, corner + sides]
    free = (sides < size).all(axis=1) & ~boxes.overlap(windows[:, None], people).any(axis=1)
    return windows[(sides[:, 0] * free).argmax()] if free.any() else np.array([0, 0, 1, 1])


def _cut(copy: Copy, window: Floats) -> Copy:
    x1, y1, x2, y2 = window.astype(int)
    return copy.redrawn(copy.pixels[y1:y2, x1:x2], shift=(-x1, -y1))
