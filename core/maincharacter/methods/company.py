"""Features that judge a person in relation to the others in the photo."""

import numpy as np

from maincharacter import boxes
from maincharacter.arrays import Floats, Ints
from maincharacter.methods.features import Scene


def company_features(scene: Scene, first_look: Floats | None = None) -> list[Floats]:
    """`(n,)` features, in which each of the others counts as much as the detector trusts them.

    Given the probabilities of a `first_look`, the others count by those. A person's own
    probability is then left out, so that their size or place is not put down to their company.
    """
    blocks = scene.groups.blocks(1 << 16)
    values = np.concatenate(
        [_compare(scene, first_look, rows).reshape(rows.size, -1) for rows in blocks]
    )
    features = np.empty_like(values)
    features[np.concatenate([rows.ravel() for rows in blocks])] = values
    return list(features.T)


def _compare(scene: Scene, first_look: Floats | None, rows: Ints) -> Floats:
    """`(photos, people, features)`. Pairs are indexed (photo, person, other)."""

    def pair(values: Floats) -> tuple[Floats, Floats]:
        return values[rows][:, :, None], values[rows][:, None]

    own, weight = pair(scene.confidence if first_look is None else first_look)
    weight = weight * (1 - np.eye(rows.shape[1]))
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
    rival = others**4 / (np.sum(others**4, axis=2, keepdims=True) + 1e-6)

    strongest = [
        same_head * weight, covered * weight, covering * weight,
        others, others * alike, others * near, others * alike * near,
    ]  # fmt: skip
    counts = [
        others, others * (larger > 0), others * (larger_head > 0), others * alike,
        others * (larger < -0.5), others * np.maximum(other_turn * toward, 0),
    ]  # fmt: skip
    if first_look is None:
        ahead = weight > own
        strongest += [same_head * ahead, np.minimum(covered, covering) * ahead, weight - own]
        counts.append(others * ahead)
    with_rival = [
        larger, np.abs(larger), larger_head, np.log1p(apart),
        np.abs(offset[..., 1]) / (side + other_side), -turn * toward, other_turn * toward,
        (other_body[..., 3] - body[..., 3]) / (side + other_side),
    ]  # fmt: skip
    return np.stack(
        [
            *(value.max(axis=2) for value in strongest),
            *(np.log1p(value.sum(axis=2)) for value in counts),
            *((value * rival).sum(axis=2) for value in with_rival),
        ],
        axis=2,
    )
