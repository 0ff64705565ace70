"""The method of Seker et al., as their program has it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats, ratio
from maincharacter.base.columns import number, text, whole
from maincharacter.cues.anatomy import HEAD_POINTS, facial_rectangle, seen_points
from maincharacter.cues.base import Cues, Parameters, Values
from maincharacter.cues.sharpness import SETTINGS
from maincharacter.detectors.base import LEFT_EAR, LEFT_EYE, NOSE, RIGHT_EAR, RIGHT_EYE, Detections
from maincharacter.methods.base import (
    DETECTION_PARAMETERS,
    Decision,
    Examples,
    Method,
    Parameter,
    score_beside,
)

_TERMS = {"area": "size", "sharpness": "sharpness", "position": "place"}
_TRIALS = 600
_PULL = 8.0  # moving a parameter over its whole range must win four more right answers
_SURE_MARGIN = 0.25  # a runner-up this far from the threshold leaves no doubt


@dataclass(frozen=True)
class _Faces:
    """All that does not depend on the weights and thresholds."""

    box: Floats
    takes_part: Bools
    counted: Bools
    all_gated: Bools
    is_pair: Bools
    relative: dict[str, Floats]
    details: Values


def decide(cues: Cues, parameters: Parameters) -> Decision:
    faces = _faces(cues, parameters)
    parts, score, threshold, leads, main = _rank(cues, faces, parameters)
    margin = np.where(faces.counted & ~leads, np.abs(score - threshold) / _SURE_MARGIN, 1.0)
    absent = np.where(faces.takes_part, 0.0, np.nan)
    return Decision(
        score=score + absent,
        main=main,
        shown=faces.takes_part,
        box=faces.box,
        certainty=np.where(faces.all_gated, 0.0, np.minimum(-cues.groups.max(-margin), 1.0)),
        details={f"why_{term}": parts[cue] + absent for cue, term in _TERMS.items()}
        | faces.details,
    )


def fit(
    cues: Cues, examples: Examples, training_sets: list[Bools], start: Parameters
) -> list[dict[str, float]]:
    """Try seeded weights and thresholds. F1 decides, with a slight pull toward the start."""
    cues = cues.upright
    names = [name for name, parameter in METHOD.parameters.items() if parameter.tunable]
    origin, top = np.array([(start[name], METHOD.parameters[name].high) for name in names]).T
    random = np.random.default_rng(0)
    steps = random.normal(size=(_TRIALS, len(names))) * np.linspace(0, 0.35, _TRIALS)[:, None]
    trials = np.clip(origin + steps * top, 0, top).round(2)
    trials[0] = origin
    sets = np.array(training_sets) & examples.known
    wanted = (sets & examples.main).sum(axis=1) * examples.wanted_per_found
    faces, merits = _faces(cues, start), []
    for trial in trials:
        *_, main = _rank(cues, faces, dict(zip(names, trial, strict=True)))
        chosen, hits = sets[:, main].sum(axis=1), sets[:, main & examples.main].sum(axis=1)
        distance = (((trial - origin) / top) ** 2).sum()
        merits.append((2 * hits - _PULL * distance) / np.maximum(chosen + wanted, 1))
    return [
        dict(zip(names, trials[best].tolist(), strict=True)) for best in np.argmax(merits, axis=0)
    ]


def _rule(is_main: pl.Expr, parameters: Parameters) -> pl.Expr:
    usual, pair = parameters["threshold"], parameters["pair_threshold"]
    score, gate = score_beside(usual, pair), pl.col("gate").cast(pl.String)
    over = f"over the threshold of {usual:g}, or {pair:g} between two people"
    all_gated = pl.col("all_gated") == 1
    waived = pl.when(all_gated).then(pl.lit("everyone is gated, so the gate is ignored, and "))
    return waived.otherwise(pl.lit("")) + (
        pl.when(gate.is_not_null() & ~all_gated)
        .then(pl.format('the gate "{}" sets the score to 0', gate))
        .when(~is_main)
        .then(pl.format(f"the score of {{}} is not {over}", score))
        .when(pl.col("score").is_in([0.0, 1.0]))
        .then(pl.lit("the score is the photo's highest"))
        .otherwise(pl.format(f"the score of {{}} is {over}", score))
    )


def _rank(
    cues: Cues, faces: _Faces, parameters: Parameters
) -> tuple[dict[str, Floats], Floats, Floats, Bools, Bools]:
    """Each cue's part of the score, the score, its threshold, who leads, and who is main."""
    parts = {cue: parameters[f"{cue}_weight"] * values for cue, values in faces.relative.items()}
    total = np.sum(list(parts.values()), axis=0)
    best = cues.groups.max(total)
    score = ratio(total, best)
    threshold = np.where(faces.is_pair, parameters["pair_threshold"], parameters["threshold"])
    leads = faces.counted & (total == best)
    main = leads | (faces.counted & (score > threshold))
    return {cue: ratio(part, best) for cue, part in parts.items()}, score, threshold, leads, main


def _faces(cues: Cues, parameters: Parameters) -> _Faces:
    fixed = [(name, parameters[name]) for name, p in METHOD.parameters.items() if not p.tunable]
    return cues.once(_measure_faces, *fixed)


def _measure_faces(cues: Cues, *fixed: tuple[str, float]) -> _Faces:
    groups, parameters = cues.groups, dict(fixed)
    box = facial_rectangle(cues.people, cues.size, parameters["visibility"])
    takes_part = cues.confident(parameters) & ~np.isnan(box[:, 0])
    if cues.kind != "keypoints":  # there, the authors' program takes all that OpenPose gives
        takes_part &= cues.repeats.best(cues["confidence"] * takes_part)
    raw = {
        "area": np.floor(boxes.area(box)),
        "sharpness": cues["sharpness"],
        "position": np.hypot(*cues.size.T) / 2 - np.hypot(*(boxes.centre(box) - cues.size / 2).T),
    }
    gates = {} if cues.kind == "face" else _gates(cues.people, parameters)
    gate = np.select([~takes_part, *gates.values()], ["", *gates], "")
    gaze = takes_part & (gate == "")
    all_gated = ~groups.any(gaze)
    counted = np.where(all_gated, takes_part, gaze)
    relative = {cue: groups.relative(np.where(counted, raw[cue], 0.0)) for cue in raw}
    absent = np.where(takes_part, 0.0, np.nan)
    details = {
        **{f"{cue}_score": relative[cue] + absent for cue in raw},
        "area": raw["area"],
        "position": raw["position"],
        "gaze": gaze + absent,
        "gate": gate,
        "all_gated": all_gated + absent,
    }
    return _Faces(
        box, takes_part, counted, all_gated, groups.sum(takes_part) == 2, relative, details
    )


def _gates(people: Detections, parameters: Parameters) -> dict[str, Bools]:
    """Who each reason for a gaze of 0 applies to."""
    seen = seen_points(people, parameters["visibility"])[:, HEAD_POINTS]
    x, confidence = people.keypoints[:, HEAD_POINTS, 0], people.keypoints[:, HEAD_POINTS, 2]
    eyes, ears = seen[:, [LEFT_EYE, RIGHT_EYE]], seen[:, [LEFT_EAR, RIGHT_EAR]]
    eye_gap, ear_gap = x[:, LEFT_EYE] - x[:, RIGHT_EYE], x[:, LEFT_EAR] - x[:, RIGHT_EAR]
    mean_confidence = (confidence * seen).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    too_wide = ears.all(axis=1) & (ear_gap > parameters["max_ear_ratio"] * eye_gap)
    return {
        "facing away": ~seen[:, NOSE] | ~eyes.any(axis=1),
        "low confidence": mean_confidence < parameters["min_head_confidence"],
        "two people joined": eyes.all(axis=1) & ((eye_gap < 0) | too_wide),
    }


METHOD = Method(
    "paper",
    "Seker et al.: a weighted sum of face area, sharpness and position, gated by gaze",
    decide,
    _rule,
    {
        "area_weight": Parameter(3.5, 0, 10, "Weight of the facial rectangle's area"),
        "sharpness_weight": Parameter(3.0, 0, 10, "Weight of its sharpness"),
        "position_weight": Parameter(1.2, 0, 10, "Weight of its nearness to the centre"),
        "threshold": Parameter(0.92, 0, 1, "Main above this share of the best score"),
        "pair_threshold": Parameter(0.86, 0, 1, "The same, for photos of exactly two"),
        "min_head_confidence": Parameter(0.45, 0, 1, "Gate: mean head keypoint confidence", False),
        "max_ear_ratio": Parameter(50, 1, 1000, "Gate: ear distance over eye distance", False),
        "visibility": Parameter(
            SETTINGS["visibility"], 0, 1, "A keypoint is seen from here", False
        ),
        "canny_low": Parameter(SETTINGS["canny_low"], 0, 2000, "Canny's lower threshold", False),
        "canny_high": Parameter(SETTINGS["canny_high"], 0, 2000, "Canny's upper threshold", False),
        "halve_above": Parameter(SETTINGS["halve_above"], 2, 1e6, "Wider photos are halved", False),
        **DETECTION_PARAMETERS,
    },
    {
        **{
            f"why_{term}": number(f"The part of the score due to {cue}")
            for cue, term in _TERMS.items()
        },
        "area": whole("Area of the facial rectangle in pixels"),
        "position": number("Half the diagonal less the face's distance from the centre, pixels", 2),
        **{
            f"{cue}_score": number(f"The {cue} times gaze, over the photo's highest")
            for cue in _TERMS
        },
        "gaze": whole("0 if the person is gated, else 1"),
        "gate": text("Why the person is gated: facing away, low confidence or two people joined"),
        "all_gated": whole("1 if everyone in the photo is gated, so that the gate was ignored"),
    },
    needs=("sharpness",),
    fit=fit,
    references=("Seker et al. Automatic Main Character Recognition for Photographic Studies.",),
)
