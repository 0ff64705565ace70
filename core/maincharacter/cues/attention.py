"""How much DINOv2 attends to each person when it sums up the whole photo."""

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats
from maincharacter.base.columns import number
from maincharacter.cues.anatomy import body_box, heads_in_photo
from maincharacter.cues.appearance import VIEW_SIZE
from maincharacter.cues.base import CueSet, Parameters, Values, split_columns
from maincharacter.cues.maps import mean_within
from maincharacter.detectors.base import Detections
from maincharacter.models.dino import load, look_at
from maincharacter.photos.pixels import Photo, resize

_SIZE, _GRID, MAPS = 224, 16, 6
COLUMNS = {
    f"attention_{region}_{index}": number(
        f"DINOv2's attention map {index} on the {region}; 1 is an even spread over the photo", 3
    )
    for region in ("head", "body")
    for index in range(1, MAPS + 1)
}


def attention_maps(photo: Photo) -> Floats:
    """`(6, 16, 16)`: the class token's attention in the last layer, on the photo made square."""
    _, attention = look_at(resize(photo.view(VIEW_SIZE), (_SIZE, _SIZE)))
    return attention.reshape(MAPS, _GRID, _GRID) * _GRID**2


def _measure(photo: Photo, people: Detections, _: Parameters) -> Values:
    head = boxes.scaled(heads_in_photo(people, photo.width, photo.height)[0], 1.5)
    body = boxes.scaled(body_box(people, photo.size), 0.7)
    maps = attention_maps(photo)
    found = np.hstack([mean_within(maps, region, photo.size) for region in (head, body)])
    return split_columns(list(COLUMNS), found)


CUE_SET = CueSet(
    "attention", COLUMNS, _measure, costly=True, how=lambda _: "dinov2-small", prepare=load
)
