"""The accurate method: the mean of the learned one and a network that also has DINOv2's view."""

import numpy as np

from maincharacter.base.arrays import Floats
from maincharacter.cues import attention
from maincharacter.cues.base import Cues
from maincharacter.methods import learned
from maincharacter.methods.features import Features, Scene, own_features
from maincharacter.models.layers import load_weights


def attention_features(scene: Scene, density: Floats) -> Features:
    """The logarithm of each map's density on a person, alone and against the photo's mean."""
    logarithms = np.log(density.T + 0.05)
    return [("attention", f) for each in logarithms for f in (each, scene.against_others(each)[1])]


def accurate_odds(cues: Cues) -> learned.Odds:
    scene, plain = cues.once(Scene), cues.once(learned.learned_odds)
    inputs = own_features(scene) + attention_features(scene, cues.matrix(list(attention.COLUMNS)))
    inputs += [("appearance", column) for column in cues.optional(attention.PATCH_NAMES).T]
    weights = load_weights(learned.model_file("accurate", cues.kind))
    other = learned.network_odds(scene, inputs, weights)
    parts = {term: (part + plain.parts.get(term, 0)) / 2 for term, part in other.parts.items()}
    return learned.Odds((plain.base + other.base) / 2, parts, plain.person)


METHOD = learned.sum_of_terms(
    "accurate",
    "The learned method with DINOv2's view of each person added: better, and several times slower",
    learned.TERMS
    | {
        "appearance": "what the networks saw of the head and body",
        "attention": "DINOv2's attention",
    },
    accurate_odds,
    (*learned.METHOD.models, attention.PROJECTION),
    needs=("attention",),
)
