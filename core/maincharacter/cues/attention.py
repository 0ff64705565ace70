"""What DINOv2 makes of each person: how much it attends to them, and its features of them."""

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats
from maincharacter.base.columns import number
from maincharacter.cues.anatomy import body_box, heads_in_photo
from maincharacter.cues.appearance import VIEW_SIZE
from maincharacter.cues.base import CueSet, Parameters, Values, split_columns
from maincharacter.cues.maps import mean_within
from maincharacter.detectors.base import Look
from maincharacter.models import DATA_FOLDER
from maincharacter.models.dino import load, look_at
from maincharacter.models.layers import dense, load_weights
from maincharacter.photos.pixels import Photo, resize

PROJECTION = DATA_FOLDER / "features-patch.npz"
_PATCH, _GRID, _MAPS = 14, 20, 6  # about 20 x 20 patches, in the photo's own shape
COLUMNS = {
    f"attention_{region}_{index}": number(
        f"DINOv2's attention map {index} on the {region}; 1 is an even spread over the photo", 3
    )
    for region in ("head", "body")
    for index in range(1, _MAPS + 1)
}
PATCH_NAMES = [f"patch_feature_{index}" for index in range(1, 13)]  # older tables have none


def patch_maps(photo: Photo) -> Floats:
    """`(6 + 384, rows, columns)`: the class token's last attention, and the patch features."""
    shape = np.clip(photo.width / photo.height, 1 / 16, 16) ** np.array([0.5, -0.5])
    columns, rows = np.round(_GRID * shape).astype(int).tolist()
    view = photo.view(max(VIEW_SIZE, _PATCH * max(columns, rows)))
    features, attention = look_at(resize(view, (_PATCH * columns, _PATCH * rows)))
    return np.vstack([attention * rows * columns, features[1:].T]).reshape(-1, rows, columns)


def on_people(maps: Floats, head: Floats, body: Floats, size: Floats) -> tuple[Floats, Floats]:
    """`(n, 12)` attention and `(n, 768)` features, each first of the head and then of the body."""
    regions = boxes.scaled(head, 1.5), boxes.scaled(body, 0.7)
    means = [mean_within(maps, region, size) for region in regions]
    return np.hstack([m[:, :_MAPS] for m in means]), np.hstack([m[:, _MAPS:] for m in means])


def _measure(look: Look, _: Parameters) -> Values:
    photo, people = look.photo, look.people
    head, body = heads_in_photo(people, photo.width, photo.height)[0], body_box(people, photo.size)
    attention, features = on_people(patch_maps(photo), head, body, photo.size)
    reduced = dense(features, load_weights(PROJECTION), "reduce")
    return split_columns([*COLUMNS, *PATCH_NAMES], np.hstack([attention, reduced]))


CUE_SET = CueSet(
    "attention",
    COLUMNS
    | dict.fromkeys(PATCH_NAMES, number("A learned summary of DINOv2's view of the person", 2)),
    _measure,
    costly=True,
    how=lambda _: "dinov2-small",
    prepare=load,
)
