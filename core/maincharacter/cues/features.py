"""What the default pose model's inner layers saw at each head and body, in a few numbers."""

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats
from maincharacter.base.columns import number
from maincharacter.cues.anatomy import body_box, heads_in_photo
from maincharacter.cues.base import CueSet, Parameters, Values, split_columns
from maincharacter.cues.maps import mean_within
from maincharacter.detectors.base import Look
from maincharacter.models import DATA_FOLDER
from maincharacter.models.layers import dense, load_weights

# Each projection was trained with the model that reads its columns.
PROJECTIONS = {use: DATA_FOLDER / f"features-{use}.npz" for use in ("role", "coding")}
ROLE_NAMES = [f"role_feature_{index}" for index in range(1, 13)]
CODING_NAMES = [f"coding_feature_{index}" for index in range(1, 9)]


def pooled(look: Look) -> Floats:
    """`(n, 2 * channels)`: the mean of every map on the head, and then on the body's middle."""
    photo, people = look.photo, look.people
    head = boxes.scaled(heads_in_photo(people, photo.width, photo.height)[0], 1.2)
    regions = np.vstack([head, boxes.scaled(body_box(people, photo.size), 0.6)])
    means = np.hstack([mean_within(maps, regions, np.array(look.span)) for maps in look.maps])
    return np.hstack(np.split(means, 2))


def _measure(look: Look, _: Parameters) -> Values:
    found = pooled(look)
    reduced = [dense(found, load_weights(file), "reduce") for file in PROJECTIONS.values()]
    return split_columns(ROLE_NAMES + CODING_NAMES, np.hstack(reduced))


CUE_SET = CueSet(
    "features",
    {
        name: number(f"A learned summary of the detector's view of the person, for {use}", 2)
        for use, names in {"the role": ROLE_NAMES, "the coding variables": CODING_NAMES}.items()
        for name in names
    },
    _measure,
    costly=True,
    is_free=lambda look: bool(look.maps),
)
