"""Finding a print on its mount, on a scanner's bed or in a film's border.

A mount is plain, and ends in straight edges along which the picture begins. A backdrop or a sky
is plain too, but ends in the outline of what stands before it.
"""

import cv2
import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Pixels
from maincharacter.photos.picture import Frame, framed
from maincharacter.photos.pixels import Photo

_VIEW_SIZE = 416  # the detector and the cues use this view anyway
_MAX_LAYERS = 3  # such as the bed, the mount and the print's own margin
_MIN_SIDE = 24  # of the view, and of a picture in it
_PLAIN = 14  # four in five pixels of a plain side are within so many levels of its colour
_FLAT, _NEUTRAL = 2, 16  # for a lone strip: the same, and the spread of its channels
_BROKEN, _STRAIGHT, _RULED = 0.55, 0.8, 0.97  # the share of an edge along which the picture begins
_MIN_MARGIN, _MIN_REMOVED = 0.025, 0.08  # shares of a side and of the area; less is left on
_MIN_PART = 0.1  # of the largest patch; smaller ones are captions, stamps or sprocket holes
_MIN_FILLED, _MAX_MARKED = 0.5, 0.25  # the share that is not plain, inside and outside
_TOP = 1  # sides are in the order of a box's edges


def picture_rectangle(photo: Photo) -> Floats:
    """The `(4,)` picture in whole pixels of the file, which is all of it without a mount."""
    frame = Frame.whole(photo.size)
    for _ in range(_MAX_LAYERS):
        picture = framed(photo, frame)
        if (shares := _inside_mount(picture.view(_VIEW_SIZE))) is None:
            break
        frame = Frame(np.tile(frame.rectangle[:2], 2) + _snapped(picture, shares))
    return frame.rectangle


def _inside_mount(view: Pixels) -> Floats | None:
    """The rectangle within one mount, in shares of the view."""
    if min(view.shape[:2]) < _MIN_SIDE or (mount := _mount_colour(view)) is None:
        return None
    colour, unevenness = mount
    tolerance = 6 + 2 * unevenness
    plain = cv2.inRange(cv2.blur(view, (2, 2)), colour - tolerance, colour + tolerance)
    marked = (
        np.asarray(
            cv2.morphologyEx(cv2.bitwise_not(plain), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        )
        > 0
    )
    patches = cv2.connectedComponentsWithStats(marked.view(np.uint8))[2][1:].astype(np.int64)
    if not len(patches):
        return None
    patches = patches[patches[:, 4] >= _MIN_PART * patches[:, 4].max()]
    x1, y1 = patches[:, :2].min(axis=0)
    x2, y2 = (patches[:, :2] + patches[:, 2:4]).max(axis=0)
    inside = marked[y1:y2, x1:x2]
    shares = np.array([x1, y1, x2, y2]) / np.tile(view.shape[1::-1], 2)
    margins, outside = np.abs(shares - [0, 0, 1, 1]), marked.size - inside.size
    if (
        min(inside.shape) < _MIN_SIDE
        or margins.max() < _MIN_MARGIN
        or outside < _MIN_REMOVED * marked.size
        or inside.mean() < _MIN_FILLED
        or marked.sum() - inside.sum() > _MAX_MARKED * outside
    ):
        return None

    sides = (inside.T, inside, inside.T[::-1], inside[::-1])
    # A print may lie a little askew, so an edge is the fullest of its first lines.
    edges = np.array([side[: 3 + side.shape[1] // 30].mean(axis=1).max() for side in sides])
    second, first = np.sort(edges * (margins > 0))[-2:]
    # Part of an edge may be lost where the picture has the mount's colour.
    if second >= _STRAIGHT or (first >= _RULED and second >= _BROKEN):
        return shares
    # One strip alone must be what no scene is: flat, colourless, ruled, and not where a sky is.
    side = margins.argmax()
    is_strip = side != _TOP and unevenness <= _FLAT and np.ptp(colour) <= _NEUTRAL
    return shares if is_strip and sides[side][2].mean() >= _RULED else None


def _mount_colour(view: Pixels) -> tuple[Floats, float] | None:
    """The colour that most of the plain sides have, and how far those stray from it."""
    across, down = (np.arange(65) * (side - 1) // 64 for side in view.shape[1::-1])
    rims = np.array([view[down, 1], view[1, across], view[down, -2], view[-2, across]], np.int16)
    colours = np.sort(rims, axis=1)[:, 32]
    # For each side's colour, how far each side strays from it.
    stray = np.sort(np.abs(rims - colours[:, None, None]).max(axis=3), axis=2)[..., 52]
    is_plain = (stray <= _PLAIN) & (stray.diagonal()[:, None] <= _PLAIN)
    best = np.lexsort((stray.diagonal(), -is_plain.sum(axis=1)))[0]
    if not np.delete(is_plain[best], _TOP).any():  # a plain top alone is a sky
        return None
    return colours[best].astype(np.float64), float(np.median(stray[best, is_plain[best]]))


def _snapped(photo: Photo, shares: Floats) -> Floats:
    """The rectangle in pixels, each edge moved to the sharpest step near it."""
    pixels = photo.at_least(round(_VIEW_SIZE / boxes.extent(shares).min()))
    size = np.tile(pixels.shape[1::-1], 2)
    x1, y1, x2, y2 = corners = np.round(shares * size).astype(int)
    reach = 1 + 2 * size.max() // _VIEW_SIZE
    for side, lines in enumerate([pixels[y1:y2].swapaxes(0, 1), pixels[:, x1:x2]] * 2):
        if 0 < corners[side] < size[side]:
            start = max(corners[side] - reach - 1, 0)
            near = lines[start : corners[side] + reach + 1].astype(np.int16)
            corners[side] = start + 1 + np.abs(np.diff(near, axis=0)).mean(axis=(1, 2)).argmax()
    return np.round(corners / size * np.tile(photo.size, 2))
