"""Focus, light and colour of each person, measured at one size whatever the file's resolution."""

import cv2
import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Pixels, ratio
from maincharacter.base.columns import number
from maincharacter.cues.anatomy import body_box, heads_in_photo
from maincharacter.cues.base import CueSet, Parameters, Values, split_columns
from maincharacter.detectors.base import Look

VIEW_SIZE = 416
REGIONS = {
    "head": "the head",
    "body": "the middle of the body box",
    "around": "the surroundings of the body",
    "photo": "the whole photo",
}
MEASURES = {
    "detail": "Fine detail (mean absolute Laplacian)",
    "edges": "Edge strength (mean absolute Sobel gradient)",
    "saturation": "Colourfulness (mean of the highest less the lowest channel)",
    "brightness": "Mean grey level",
    "contrast": "Standard deviation of the grey level",
}
NAMES = [f"{region}_{measure}" for region in REGIONS for measure in MEASURES]


def _measure(look: Look, _: Parameters) -> Values:
    photo, people = look.photo, look.people
    view = photo.view(VIEW_SIZE)
    to_view = np.tile(view.shape[1::-1] / photo.size, 2)
    head = boxes.scaled(heads_in_photo(people, photo.width, photo.height)[0], 1.2) * to_view
    body = body_box(people, photo.size) * to_view
    whole = np.array([[0.0, 0.0, VIEW_SIZE, VIEW_SIZE]])
    regions = np.vstack([head, boxes.scaled(body, 0.7), body, boxes.scaled(body, 1.6), whole])
    totals = _totals(view, regions)
    on_head, on_body, inside, outside = np.split(totals[:-1], 4)
    on_photo = np.broadcast_to(totals[-1], on_head.shape)
    ring = outside - inside
    ring = np.where(ring[:, :1] > 0, ring, on_photo)  # a body can fill the frame
    sums = np.stack([on_head, on_body, ring, on_photo], axis=1)
    means = ratio(sums[..., 1:], sums[..., :1])
    grey, grey_squared, colour = means[..., 3], means[..., 4], means[..., 5:]
    means[..., 4] = np.sqrt(np.maximum(grey_squared - grey**2, 0))
    return {
        **split_columns(NAMES, means[..., :5].reshape(len(people), -1)),
        "colour_difference": np.hypot(*(colour[:, 1] - colour[:, 3]).T),
    }


def _totals(view: Pixels, regions: Floats) -> Floats:
    """For each region: its pixel count, then the sums of `MEASURES`' maps and of Cr and Cb."""
    grey, red, blue = cv2.split(cv2.cvtColor(view, cv2.COLOR_RGB2YCrCb))
    detail = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    across, down = (cv2.convertScaleAbs(part, alpha=0.25) for part in cv2.spatialGradient(grey))
    r, g, b = cv2.split(view)
    saturation = cv2.max(cv2.max(r, g), b) - cv2.min(cv2.min(r, g), b)
    maps = (detail, cv2.add(across, down), saturation, red, blue)
    integrals = [cv2.integral(plane) for plane in maps]
    integrals[3:3] = cv2.integral2(grey)

    size = np.array(view.shape[1::-1])
    low = np.clip(np.round(regions[:, :2]), 0, size - 1).astype(np.int64)
    high = np.clip(np.round(regions[:, 2:]), low + 1, size).astype(np.int64)
    (x1, y1), (x2, y2) = low.T, high.T
    sums = [plane[y2, x2] - plane[y1, x2] - plane[y2, x1] + plane[y1, x1] for plane in integrals]
    return np.stack([(x2 - x1) * (y2 - y1), *sums], axis=1).astype(np.float64)


CUE_SET = CueSet(
    "appearance",
    {
        **{
            f"{region}_{measure}": number(f"{meaning} of {where}, at {VIEW_SIZE} pixels", 2)
            for region, where in REGIONS.items()
            for measure, meaning in MEASURES.items()
        },
        "colour_difference": number("Distance in Cr, Cb of the body's colour from the photo's", 2),
    },
    _measure,
)
