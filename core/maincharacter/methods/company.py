"""How each person stands to each of the others in the photo."""

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Ints
from maincharacter.methods.features import Scene

# The term that each of the relations explains.
RELATION_TERMS = (*["size"] * 3, *["place"] * 2, *["gaze"] * 2, "visibility", *["company"] * 4)


def relations(scene: Scene, rows: Ints) -> Floats:
    """`(photos, person, other, relations)` for `(photos, people)` rows, each about -2 to 2."""

    def pair(values: Floats) -> tuple[Floats, Floats]:
        gathered = values[rows]
        return gathered[:, :, None], gathered[:, None]

    (head, other_head), (body, other_body) = pair(scene.head_middle), pair(scene.body)
    (side, other_side), (face, other_face) = pair(scene.body_side), pair(scene.head_side)
    (turn, other_turn), (sure, other_sure) = pair(scene.turn), pair(scene.confidence)
    across, down = head[..., 0] - other_head[..., 0], head[..., 1] - other_head[..., 1]
    apart = np.sqrt(across**2 + down**2) / (face + other_face)
    larger_head, toward = np.log(other_face / face), np.sign(across)
    shared, sides = boxes.overlap(body, other_body), side + other_side
    found = [
        2 * np.log(other_side / side), 2 * larger_head, 2 * np.abs(larger_head) - 1,
        3 * down / sides, 3 * (other_body[..., 3] - body[..., 3]) / sides,
        -3 * turn * toward, 3 * other_turn * toward,
        3 * (other_sure - sure),
        2 * np.log1p(apart) - 2, 3 * np.exp(-9 * apart**2),
        3 * shared / side**2, 3 * shared / other_side**2,
    ]  # fmt: skip
    return np.stack(found, axis=-1).clip(-4, 4)
