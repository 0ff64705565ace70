"""The paper's sharpness. It needs the photo at full size, or half if very wide, so it is costly."""

import cv2
import numpy as np

from maincharacter.base.columns import number
from maincharacter.cues.anatomy import VISIBILITY, facial_rectangle
from maincharacter.cues.appearance import VIEW_SIZE
from maincharacter.cues.base import CueSet, Parameters, Values
from maincharacter.detectors.base import Look

# The parameters of `paper` that change what is measured, with its authors' values.
SETTINGS = {"visibility": VISIBILITY, "canny_low": 50.0, "canny_high": 250.0, "halve_above": 3000.0}


def _settings(parameters: Parameters) -> list[float]:
    return [parameters.get(name, default) for name, default in SETTINGS.items()]


def _measure(look: Look, parameters: Parameters) -> Values:
    photo, people = look.photo, look.people
    visibility, low, high, halve_above = _settings(parameters)
    faces = facial_rectangle(people, photo.size, visibility)
    sharpness = np.full(len(people), np.nan)
    if len(rows := np.flatnonzero(~np.isnan(faces[:, 0]))):
        shrink = 2 if photo.width > halve_above else 1
        pixels = photo.view(max(photo.width, photo.height) // shrink)
        for row in rows:
            x1, y1, x2, y2 = (faces[row] / shrink).astype(int)
            # BGR, as the authors had it: Canny breaks ties between channels by their order.
            crop = np.ascontiguousarray(pixels[y1:y2, x1:x2, ::-1])
            sharpness[row] = cv2.Canny(crop, low, high).mean() if crop.size else 0.0
    return {"sharpness": sharpness}


CUE_SET = CueSet(
    "sharpness",
    {"sharpness": number("Mean of the Canny edges in the paper's facial rectangle, 0 to 255", 3)},
    _measure,
    costly=True,
    how=lambda parameters: "canny " + " ".join(f"{value:g}" for value in _settings(parameters)),
    is_free=lambda look: max(look.photo.size) < 2 * VIEW_SIZE,  # decoded whole anyway
)
