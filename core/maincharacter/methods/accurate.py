"""The accurate method: the learned one, corrected by where DINOv2 looks."""

import json
from functools import cache
from typing import Any

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, ratio
from maincharacter.cues import attention
from maincharacter.cues.anatomy import body_box
from maincharacter.cues.base import Cues
from maincharacter.methods import learned
from maincharacter.models import DATA_FOLDER

MODEL = DATA_FOLDER / "accurate.json"


def with_contrasts(cues: Cues, values: Floats, log_odds: Floats) -> Floats:
    """`(n, k)` values, then each less its mean over the photo's likely main characters."""
    weight = learned.probability(log_odds)[:, None]
    return np.hstack(
        [values, values - ratio(cues.groups.sum(values * weight), cues.groups.sum(weight))]
    )


def attention_features(cues: Cues, log_odds: Floats) -> Floats:
    """The logarithms of each map's density on a person, and of their share of all attention."""
    density = cues.matrix(list(attention.COLUMNS))
    area = boxes.area(body_box(cues.people, cues.size)) / cues.size.prod(axis=1)
    share = density[:, attention.MAPS :].mean(axis=1) * area
    return with_contrasts(cues, np.log(np.c_[density + 0.05, share + 0.003]), log_odds)


def log_odds_parts(cues: Cues) -> tuple[float, Floats]:
    model, (base, parts) = _model(), cues.once(learned.log_odds_parts)
    correction = (attention_features(cues, base + parts.sum(axis=1)) - model["mean"]) @ model[
        "weights"
    ]
    return model["slope"] * base + model["shift"], np.c_[model["slope"] * parts, correction]


@cache
def _model() -> dict[str, Any]:
    return json.loads(MODEL.read_bytes())


METHOD = learned.sum_of_terms(
    "accurate",
    "The learned method with DINOv2's attention added: a little better, and several times slower",
    learned.TERMS | {"attention": "DINOv2's attention"},
    log_odds_parts,
    (*learned.METHOD.models, MODEL),
    needs=("attention",),
)
