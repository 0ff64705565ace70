"""Whether a picture is worth another look, judged from the pose model's features at the first."""

import numpy as np

from maincharacter.base.arrays import Floats
from maincharacter.detectors.base import Look
from maincharacter.models import DATA_FOLDER
from maincharacter.models.layers import load_weights, outputs, standardised

MODEL = DATA_FOLDER / "doubt.npz"
# The first four are for people after 0 to 3 quarter turns. Then come tiny people, and none at all.
UPRIGHT, FAR, EMPTY = 0, 4, 5


def summary(look: Look) -> Floats:
    """The mean and the peak of each channel of the coarser maps."""
    flat = [maps.reshape(len(maps), -1) for maps in (look.maps[1], *look.maps[3:])]
    return np.concatenate([part for maps in flat for part in (maps.mean(axis=1), maps.max(axis=1))])


def chances(look: Look) -> Floats:
    """`(6,)` probabilities of what the picture is, for a look that has maps."""
    weights = load_weights(MODEL)
    merits = outputs(standardised(summary(look), weights), weights)
    odds = np.exp(merits - merits.max())
    return odds / odds.sum()
