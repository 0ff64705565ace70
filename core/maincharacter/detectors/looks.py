"""Finding the people of a picture that may be mounted, turned, very long or taken from afar.

Most photos get one look. Others are taken only where the first leaves a doubt.
"""

from dataclasses import replace

import numpy as np

from maincharacter.base import boxes
from maincharacter.detectors.base import SURE_POSE, Detector, Look, Network
from maincharacter.detectors.doubt import EMPTY, FAR, chances
from maincharacter.photos.mounts import picture_rectangle
from maincharacter.photos.picture import Frame, framed
from maincharacter.photos.pixels import Photo

_WIDEST = 1.8  # a longer picture is seen as large as one of this shape, across its shorter side
_WORTH_A_LOOK, _WORTH_ANOTHER_TURN, _LIKELY, _SETTLED = 0.01, 0.03, 0.5, 0.9  # chances
_WORTH_TURNING = (0.3, 0.5)  # chances, after an unsure and a sure look
_KEEP_UPRIGHT = 3.2  # the evidence, as a logarithm, by which a turn must win
_GLANCE, _GLANCE_GAIN, _CONVINCING = 0.5, 1.5, 0.8  # a zoom, a ratio and a confidence
_FAINT = 0.55  # a confidence
_TINY, _LARGE = 0.2, 0.45  # shares of the picture's longer side
_CLOSER, _MUCH_CLOSER, _CLOSEST = 1.4, 1.7, 3.2  # zooms


def best_look(detector: Detector, photo: Photo) -> Look:
    """The people of the upright picture. Keypoints from elsewhere are taken as they come."""
    if not isinstance(detector, Network):
        return Look(photo, detector.detect(photo))
    look = look_at(detector, framed(photo, Frame(picture_rectangle(photo))))
    upright = _upright_by_features if look.maps else _upright_by_glances
    look = upright(detector, photo, look)
    return _closer(detector, look)


def look_at(detector: Network, picture: Photo, zoom: float = 1.0) -> Look:
    zoom *= max(1, max(picture.size) / min(picture.size) / _WIDEST)
    return detector.look(picture, min(zoom, detector.max_zoom))


def _turned(photo: Photo, first: Look, quarters: int) -> Photo:
    return framed(photo, replace(first.frame, turned=90 * quarters))


def _top(look: Look) -> float:
    return float(look.people.confidence.max(initial=0))


def _merit(look: Look, power: int) -> float:
    """How much of people it shows. A higher power counts only the surer detections."""
    return float((look.people.confidence**power).sum()) + 0.1


def _upright_by_features(detector: Network, photo: Photo, first: Look) -> Look:
    """Try the turns that the features suspect.

    Each look then has its say on every turn, the more so the surer its people are.
    """
    looks, said = {0: first}, {0: chances(first)}
    if said[0][1:FAR].max() < _WORTH_TURNING[_top(first) >= detector.sure]:
        return first
    # Where someone may be but nobody is plain to see, the features are a poorer guide.
    is_blank = _top(first) < _FAINT and said[0][EMPTY] < _LIKELY

    def evidence(quarters: int) -> float:
        views = [each[(quarters - at) % 4] + each[FAR:].sum() + 0.01 for at, each in said.items()]
        trust = [0.1 + 0.6 * _top(look) for look in looks.values()]
        lead = 0 if quarters else _KEEP_UPRIGHT * (0.5 if is_blank else 1)
        return float(np.log(_merit(looks[quarters], 4)) + np.log(views) @ trust + lead)

    best = 0
    for quarters in (1 + np.argsort(-said[0][1:FAR])).tolist():
        if said[0][quarters] < _WORTH_ANOTHER_TURN or said[best][0] > _SETTLED:
            break
        looks[quarters] = look_at(detector, _turned(photo, first, quarters))
        said[quarters] = chances(looks[quarters])
        best = max(looks, key=evidence)
        if min(each[EMPTY] for each in said.values()) > _LIKELY:
            break
    return looks[best]


def _upright_by_glances(detector: Network, photo: Photo, first: Look) -> Look:
    """Without a sure detection, glance at the other turns, and look well at the best of them."""
    if _top(first) >= detector.sure:
        return first
    glances = [look_at(detector, _turned(photo, first, each), _GLANCE) for each in (1, 2, 3)]
    best = max(glances, key=lambda glance: _merit(glance, 8))
    if _top(best) < _FAINT:
        return first
    look = look_at(detector, best.photo)
    top = _top(look)
    gain = 1 if top >= detector.sure else _GLANCE_GAIN
    return look if top >= _CONVINCING and _merit(look, 8) > gain * _merit(first, 8) else first


def _closer(detector: Network, first: Look) -> Look:
    """Where nobody is plain to see but someone may be there, the best of some closer looks."""
    if _top(first) >= _FAINT or detector.max_zoom <= 1:
        return first
    sizes = boxes.extent(first.people.body).max(axis=1) / max(first.photo.size)
    if _top(first) >= SURE_POSE and sizes[0] >= _LARGE:  # it is not for want of pixels
        return first
    if first.maps and not (sizes < _TINY).any():
        said = chances(first)
        if said[EMPTY] > _LIKELY and said[FAR] < _WORTH_A_LOOK:
            return first
    looks = [first, look_at(detector, first.photo, _CLOSER if len(sizes) else _MUCH_CLOSER)]
    if first.maps and _top(looks[1]) < _FAINT and chances(looks[1])[FAR] > _LIKELY:
        looks.append(look_at(detector, first.photo, _CLOSEST))
    return max(looks, key=lambda look: _merit(look, 2))
