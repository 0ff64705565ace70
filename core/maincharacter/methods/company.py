"""Features that judge a person in relation to the others in the photo."""

import numpy as np
from numpy.typing import ArrayLike

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Ints
from maincharacter.methods.features import Features, Scene


def company_features(scene: Scene, first_look: Floats | None = None) -> Features:
    """Features in which each of the others counts as much as the detector trusts them.

    Given the probabilities of a `first_look`, the others count by those. A person's own
    probability is then left out, so that their size or place is not put down to their company.
    """
    features: Features = []
    for rows in scene.groups.blocks(1 << 16):
        block = _compare(scene, first_look, rows.T)
        features = features or [(term, np.empty(len(scene.cues))) for term, _ in block]
        for (_, feature), (_, values) in zip(features, block, strict=True):
            feature[rows.T] = values
    return features


def _compare(scene: Scene, first_look: Floats | None, rows: Ints) -> Features:
    """Features of `(people, photos)` rows. Pairs are indexed (person, other, photo)."""

    def pair(values: Floats) -> tuple[Floats, Floats]:
        gathered = values[rows]
        return gathered[:, None], gathered[None]

    own, weight = pair(scene.confidence if first_look is None else first_look)
    weight = weight * (1 - np.eye(len(rows)))[..., None]
    (head, other_head), (body, other_body) = pair(scene.head), pair(scene.body)
    (side, other_side), (face, other_face) = pair(scene.body_side), pair(scene.head_side)
    offset = boxes.centre(head) - boxes.centre(other_head)
    apart = np.hypot(offset[..., 0], offset[..., 1]) / (face + other_face)
    larger, larger_head = np.log(other_side / side), np.log(other_face / face)
    shared = boxes.overlap(body, other_body)
    covered, covering = shared / side**2, shared / other_side**2
    same_head = np.exp(-((3 * apart) ** 2))
    others = weight * (1 - same_head)  # without second detections of the same person
    alike = np.exp(-((larger / 0.35) ** 2) - (larger_head / 0.4) ** 2)
    near = np.exp(-apart / 3)
    turn, other_turn = pair(scene.turn)
    toward = np.sign(offset[..., 0])
    rival = np.square(others**2)
    rival /= rival.sum(axis=1, keepdims=True) + 1e-6

    strongest = [
        same_head * weight, covered * weight, covering * weight,
        others, others * alike, others * near, others * alike * near,
    ]  # fmt: skip
    counts: list[tuple[str, ArrayLike]] = [
        ("company", 1.0),
        ("size", larger > 0),
        ("size", larger_head > 0),
        ("company", alike),
        ("size", larger < -0.5),
        ("company", np.maximum(other_turn * toward, 0)),
    ]
    if first_look is None:
        ahead = weight > own
        strongest += [same_head * ahead, np.minimum(covered, covering) * ahead, weight - own]
        counts.append(("visibility", ahead))
    with_rival = [
        ("size", larger),
        ("size", np.abs(larger)),
        ("size", larger_head),
        ("company", np.log1p(apart)),
        ("place", np.abs(offset[..., 1]) / (side + other_side)),
        ("gaze", -turn * toward),
        ("company", other_turn * toward),
        ("place", (other_body[..., 3] - body[..., 3]) / (side + other_side)),
    ]
    return [
        *(("company", value.max(axis=1)) for value in strongest),
        *((term, np.log1p((others * value).sum(axis=1))) for term, value in counts),
        *((term, (rival * value).sum(axis=1)) for term, value in with_rival),
    ]
