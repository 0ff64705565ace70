"""The inputs of the learned model, derived from cues and grouped by the term that they explain.

All are ratios, so none depends on the file's resolution or on left and right.
"""

from functools import cached_property

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, ratio
from maincharacter.cues import Cues
from maincharacter.cues.anatomy import body_box, seen_points
from maincharacter.detectors.base import (
    LEFT_EAR,
    LEFT_EYE,
    LEFT_SHOULDER,
    NOSE,
    RIGHT_EAR,
    RIGHT_EYE,
    RIGHT_SHOULDER,
)

Features = list[tuple[str, Floats]]  # the term that each explains, and its value for each person
_SURE_CONFIDENCE = 0.6


class Scene:
    """The candidates of some photos, with the measures that several features share."""

    def __init__(self, cues: Cues) -> None:
        self.cues, self.groups = cues, cues.groups
        self.confidence = cues["confidence"]
        self.head, self.body = cues.box("head"), body_box(cues.people, cues.size)
        self.head_middle = boxes.centre(self.head)
        self.unit = np.sqrt(cues.size.prod(axis=1))
        # In units of the photo, so that the floors below mean the same at any resolution.
        self.head_side = np.maximum(boxes.extent(self.head).max(axis=1), 0.004 * self.unit)
        self.body_side = np.maximum(np.sqrt(boxes.area(self.body)), 0.01 * self.unit)
        self.seen = seen_points(cues.people)

    def against_others(self, value: Floats) -> list[Floats]:
        """A value against the photo's highest and its mean. Doubtful detections count less."""
        doubt = np.log(np.clip(self.confidence / _SURE_CONFIDENCE, 0.01, 1))
        weight = self.confidence**2 + 1e-6
        best = self.groups.max(value + doubt) - self.groups.max(doubt)
        return [value - best, value - self.groups.sum(value * weight) / self.groups.sum(weight)]

    def log_cue(self, name: str, floor: float = 1.0) -> Floats:
        return np.log(self.cues[name] + floor)

    @cached_property
    def turn(self) -> Floats:
        """Where the nose points, from -1 (to the photo's left) to 1; 0 if it is not seen."""
        points = self.cues.people.keypoints
        ears = points[:, [LEFT_EAR, RIGHT_EAR]]
        between = ratio((ears[..., 0] * ears[..., 2]).sum(axis=1), ears[..., 2].sum(axis=1))
        known = self.seen[:, NOSE] & (ears[..., 2].sum(axis=1) > 0)
        return np.where(known, np.clip((points[:, NOSE, 0] - between) / self.head_side, -1, 1), 0)


def as_inputs(features: Features) -> Floats:
    return np.array([values for _, values in features]).T


def own_features(scene: Scene) -> Features:
    by_term = {
        "size": _size(scene),
        "place": _place(scene),
        "sharpness": _sharpness(scene),
        "colour": _colour(scene),
        "gaze": _gaze(scene),
        "visibility": _visibility(scene),
    }
    return [(term, feature) for term, features in by_term.items() for feature in features]


def _size(scene: Scene) -> list[Floats]:
    width, height = np.log(np.maximum(boxes.extent(scene.body) / scene.cues.size, 0.01)).T
    body, head = np.log(scene.body_side / scene.unit), np.log(scene.head_side / scene.unit)
    mass = scene.body_side**2 * (scene.confidence + 1e-3)
    compared = [part for value in (body, head, height) for part in scene.against_others(value)]
    return [body, head, width, height, *compared, mass / scene.groups.sum(mass)]


def _place(scene: Scene) -> list[Floats]:
    frame = np.tile(scene.cues.size, 2)
    head, body = scene.head / frame, scene.body / frame
    (head_x, head_y), (body_x, body_y) = (boxes.centre(box).T - 0.5 for box in (head, body))
    distance = np.hypot(body_x, body_y)
    mass = boxes.area(body) * scene.confidence + 1e-6
    crowd_x = scene.groups.sum(body_x * mass) / scene.groups.sum(mass)
    margins = [np.minimum(body[:, 0], 1 - body[:, 2]), body[:, 1], 1 - body[:, 3]]
    return [
        np.abs(head_x), head_y, np.abs(body_x), body_y, distance,
        np.abs(body_x - crowd_x),
        np.maximum(body[:, 0] - 0.5, 0.5 - body[:, 2]),
        np.log(np.minimum(head[:, 0], 1 - head[:, 2]).clip(0) + 0.02),
        np.log(head[:, 1] + 0.02),
        *(np.log(margin + 0.02) for margin in margins),
        *scene.against_others(-3 * np.abs(body_x)),
        *scene.against_others(-3 * distance),
        *scene.against_others(3 * body[:, 3]),
        scene.against_others(-3 * head_y)[1],
        np.log(frame[:, 0] / frame[:, 1]).clip(-0.7, 0.7),
    ]  # fmt: skip


def _sharpness(scene: Scene) -> list[Floats]:
    regions = ("head", "body", "around", "photo")
    head, body, around, photo = (scene.log_cue(f"{region}_edges") for region in regions)
    # Blur takes fine detail away sooner than edges, so their ratio tells focus from texture.
    focus = [scene.log_cue(f"{r}_detail") - scene.log_cue(f"{r}_edges") for r in regions]
    return [
        head - photo, body - photo, body - around, around - photo,
        *(part - focus[3] for part in focus[:3]),
        *scene.against_others(head),
        *scene.against_others(body),
        *scene.against_others(3 * focus[0]),
        *scene.against_others(3 * focus[1]),
    ]  # fmt: skip


def _colour(scene: Scene) -> list[Floats]:
    cues = scene.cues
    body, around, photo = (
        scene.log_cue(f"{r}_saturation", 10) for r in ("body", "around", "photo")
    )
    contrast = [scene.log_cue(f"{region}_contrast", 5) for region in ("head", "body", "photo")]
    light = [scene.log_cue(f"{region}_brightness", 20) for region in ("head", "body", "photo")]
    standing_out = np.abs(cues["body_brightness"] - cues["around_brightness"])
    return [
        body - around, body - photo, *scene.against_others(body),
        *scene.against_others(scene.log_cue("colour_difference", 5)),
        contrast[0] - contrast[2], contrast[1] - contrast[2],
        scene.against_others(contrast[0])[1], scene.against_others(contrast[1])[1],
        light[0] - light[2], light[1] - light[2], scene.against_others(light[0])[1],
        standing_out / (cues["photo_contrast"] + 10),
    ]  # fmt: skip


def _gaze(scene: Scene) -> list[Floats]:
    x, confidence = scene.cues.people.keypoints[..., 0], scene.cues.people.keypoints[..., 2]

    def gap(left: int, right: int) -> Floats:
        both = scene.seen[:, left] & scene.seen[:, right]
        return np.where(both, np.clip((x[:, left] - x[:, right]) / scene.head_side, -3, 3), 0)

    eyes, ears = (
        np.sort(confidence[:, pair], axis=1).T
        for pair in ([LEFT_EYE, RIGHT_EYE], [LEFT_EAR, RIGHT_EAR])
    )
    face = confidence[:, [NOSE, LEFT_EYE, RIGHT_EYE]].mean(axis=1)
    inward = np.tanh(5 * (0.5 - scene.head_middle[:, 0] / scene.cues.size[:, 0]))
    return [
        confidence[:, NOSE], *eyes, *ears, *scene.against_others(2 * face),
        np.log(1.003 - face.clip(0, 1)),
        np.abs(scene.turn), scene.turn * inward,
        gap(LEFT_EYE, RIGHT_EYE), gap(LEFT_SHOULDER, RIGHT_SHOULDER),
        scene.cues["head_estimated"],
    ]  # fmt: skip


def _visibility(scene: Scene) -> list[Floats]:
    """How sure the detection is, how much of the body shows, and its posture."""
    points = scene.cues.people.keypoints
    # Shoulders, elbows, wrists, hips, knees and ankles, as (n, 6, left and right).
    x, y, confidence = np.moveaxis(points[:, 5:].reshape(len(points), 6, 2, 3), 3, 0)
    seen = scene.seen[:, 5::2] & scene.seen[:, 6::2]
    sure = np.log((scene.confidence + 0.01) / (1.01 - scene.confidence.clip(0, 1)))
    width, height = np.log(boxes.extent(scene.body) / scene.unit[:, None] + 0.01).T

    def span(first: int, second: int, length: Floats) -> Floats:
        return np.where(
            seen[:, first] & seen[:, second], np.clip(length / scene.head_side, -8, 8), 0
        )

    return [
        scene.confidence, sure, *scene.against_others(sure),
        *confidence.mean(axis=2).T,
        *scene.against_others(3 * confidence[:, :3].mean(axis=(1, 2))),
        np.log(1.003 - confidence[:, 0].mean(axis=1).clip(0, 1)),
        width - height,
        np.log(scene.head_side / scene.body_side),
        (scene.head_middle[:, 1] - scene.body[:, 1]) / scene.body_side,
        span(0, 2, (y[:, 0] - y[:, 2]).max(axis=1)),  # a raised hand
        span(0, 2, np.abs(x[:, 2] - x[:, 0]).max(axis=1)),  # a reach
        span(0, 3, np.abs((x[:, 0] - x[:, 3]).mean(axis=1))),  # a lean
        span(0, 3, (y[:, 3] - y[:, 0]).mean(axis=1)),  # the torso, short on a child
        span(3, 4, (y[:, 4] - y[:, 3]).min(axis=1)),  # a bent knee
        span(5, 5, np.abs(x[:, 5, 0] - x[:, 5, 1])),  # a stride
    ]  # fmt: skip
