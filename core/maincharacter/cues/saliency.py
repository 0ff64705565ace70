"""Saliency of each head, from the image signature of Hou, Harel and Koch (2012)."""

import cv2
import numpy as np

from maincharacter.base.arrays import Floats, Pixels, ratio
from maincharacter.base.columns import number
from maincharacter.cues.anatomy import heads_in_photo
from maincharacter.cues.appearance import VIEW_SIZE
from maincharacter.cues.base import CueSet, Parameters, Values
from maincharacter.cues.maps import mean_within
from maincharacter.detectors.base import Look
from maincharacter.photos.pixels import resize

_MAP_SIZE = 64
_BLUR = 0.045 * _MAP_SIZE
_ROUNDING_NOISE = 1e-6


def saliency_map(pixels: Pixels) -> Floats:
    """What is left of a small copy when only the signs of its cosine transform are kept."""
    small = cv2.cvtColor(resize(pixels, (_MAP_SIZE, _MAP_SIZE)), cv2.COLOR_RGB2LAB)
    energy = np.zeros((_MAP_SIZE, _MAP_SIZE))
    for channel in cv2.split(small.astype(np.float64)):
        spectrum = np.asarray(cv2.dct(channel), np.float64)
        energy += cv2.idct(np.sign(spectrum) * (np.abs(spectrum) > _ROUNDING_NOISE)) ** 2
    smooth = np.asarray(cv2.GaussianBlur(energy, (0, 0), _BLUR), np.float64)
    return ratio(smooth, smooth.max(keepdims=True))


def _measure(look: Look, _: Parameters) -> Values:
    photo, people = look.photo, look.people
    head = heads_in_photo(people, photo.width, photo.height)[0]
    found = saliency_map(photo.view(VIEW_SIZE))
    return {"saliency": mean_within(found[None], head, photo.size)[:, 0]}


CUE_SET = CueSet(
    "saliency",
    {"saliency": number("Mean spectral saliency of the head, over the photo's highest")},
    _measure,
    costly=True,
    how=lambda _: "signature",
)
