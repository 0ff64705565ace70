"""The learned method: a calibrated probability for each person, and what it is made of."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats
from maincharacter.base.columns import number
from maincharacter.base.parallel import one_blas_thread
from maincharacter.cues.anatomy import seen_points
from maincharacter.cues.base import Cues, Parameters
from maincharacter.detectors.base import KINDS, RIGHT_SHOULDER
from maincharacter.methods.base import (
    DETECTION_PARAMETERS,
    Decision,
    Examples,
    Method,
    Parameter,
    score_beside,
)
from maincharacter.methods.company import company_features
from maincharacter.methods.features import Features, Scene, own_features
from maincharacter.methods.network import Ensemble
from maincharacter.models import DATA_FOLDER

LOOKS = ("first", "second")
TERMS = {
    "size": "the size of the body and head",
    "place": "the place in the frame",
    "sharpness": "focus",
    "colour": "colour and contrast",
    "gaze": "facing the viewer",
    "visibility": "how clearly and fully the body shows, and its posture",
    "company": "the others in the photo",
}
_PLAINLY_A_PERSON, _FEW = 0.5, 0.25
_BLOCK_ROWS = 512  # the networks' arrays then stay in the processor's cache
_PULL, _BIAS_PULL = 30.0, 8.0  # the inverse variances of the prior around the start, in `_fit`

Split = Callable[[Cues], tuple[float, Floats]]


def model_file(kind: str, look: str) -> Path:
    return DATA_FOLDER / f"learned-{kind}-{look}.npz"


def first_features(scene: Scene) -> Features:
    return own_features(scene) + company_features(scene)


def second_features(scene: Scene, first: Features, first_log_odds: Floats) -> Features:
    """The second look also knows what the first thought of the others."""
    return first + company_features(scene, probability(first_log_odds))


def as_inputs(features: Features) -> Floats:
    return np.array([values for _, values in features]).T


def log_odds_parts(cues: Cues) -> tuple[float, Floats]:
    """The log-odds of the average candidate, and what each of `TERMS` adds, `(n, terms)`."""
    scene, (first, second) = Scene(cues), (_model(cues.kind, look) for look in LOOKS)
    features, blocks = first_features(scene), -(-len(cues) // _BLOCK_ROWS)
    with one_blas_thread:
        glance = [first.predict(block) for block in np.array_split(as_inputs(features), blocks)]
        features = second_features(scene, features, np.concatenate(glance))
        to_term = np.array([[term == name for name in TERMS] for term, _ in features], np.float64)
        explained = [second.explain(b) for b in np.array_split(as_inputs(features), blocks)]
        return explained[0][0], np.concatenate([parts @ to_term for _, parts in explained])


def _decide(terms: dict[str, str], split: Split, cues: Cues, parameters: Parameters) -> Decision:
    base, parts = cues.once(split)
    parts = parts * [parameters[f"{term}_weight"] for term in terms]
    reasons = {f"why_{term}": part for term, part in zip(terms, parts.T, strict=True)}
    return choose(cues, base + parameters["bias"] + parts.sum(axis=1), parameters, reasons)


def choose(
    cues: Cues, log_odds: Floats, parameters: Parameters, reasons: dict[str, Floats]
) -> Decision:
    """The set with the best expected F1.

    Over a collection, naming a person raises the expected F1 exactly when their probability is
    above half that F1, which is the threshold. A photo that surely has people also has a lead.
    """
    groups, score = cues.groups, probability(log_odds)
    # A few faint detections, none of which looks like a subject, are things and not people.
    peopled = cues.once(plainly_peopled) | (groups.sum(score) >= _FEW)
    distinct = cues.repeats.best(score)
    confident = cues.confident(parameters) & peopled & distinct
    likely = (score > parameters["threshold"]) & distinct
    contenders = np.where(confident, score, -1.0)
    lead = confident & (groups.rank(contenders) == 0) & ~groups.any(likely)
    main = likely | lead
    chosen = groups.sum(main)
    expected_f1 = 2 * groups.sum(score * main) / np.maximum(chosen + groups.sum(score), 1e-9)
    nobody = np.exp(groups.sum(np.log1p(-score)))
    return Decision(
        score,
        main,
        confident | main,
        cues.box("head"),
        np.where(chosen > 0, expected_f1, nobody),
        reasons,
    )


def _rule(is_main: pl.Expr, parameters: Parameters) -> pl.Expr:
    threshold = parameters["threshold"]
    score, over = score_beside(threshold), f"over the threshold of {threshold:g}"
    return (
        pl.when(~is_main)
        .then(pl.format(f"the probability of {{}} is not {over} and someone is likelier", score))
        .when(pl.col("score") > threshold)
        .then(pl.format(f"the probability of {{}} is {over}", score))
        .otherwise(pl.format(f"the likeliest, at {{}}, in a photo where nobody is {over}", score))
    )


def plainly_peopled(cues: Cues) -> Bools:
    """Whether the photo has a confident detection with a face, a head or a shoulder."""
    has_top = seen_points(cues.people)[:, : RIGHT_SHOULDER + 1].any(axis=1) | (cues.kind == "face")
    return cues.groups.any(has_top & (cues["confidence"] >= _PLAINLY_A_PERSON))


def _fit(
    terms: dict[str, str],
    split: Split,
    cues: Cues,
    examples: Examples,
    training_sets: list[Bools],
    start: Parameters,
) -> list[dict[str, float]]:
    """Logistic regression on the terms, pulled toward the starting weights, by Newton's method."""
    base, parts = cues.once(split)
    names, known = [*(f"{term}_weight" for term in terms), "bias"], _parameters(terms)
    inputs = np.c_[parts, np.ones(len(parts))]
    origin, low, high = np.array([(start[n], known[n].low, known[n].high) for n in names]).T
    pull = np.array([_PULL] * len(terms) + [_BIAS_PULL])
    fitted = []
    for rows in training_sets:
        x, target, weights = (
            inputs[rows & examples.known],
            examples.main[rows & examples.known],
            origin,
        )
        for _ in range(40):
            score = probability(base + x @ weights)
            curvature = (x.T * (score * (1 - score))) @ x + np.diag(pull)
            step = np.linalg.solve(curvature, x.T @ (score - target) + pull * (weights - origin))
            weights = weights - step / max(1, 4 * np.abs(step).max())  # short steps cannot diverge
        fitted.append(dict(zip(names, weights.clip(low, high).round(3).tolist(), strict=True)))
    return fitted


def probability(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))


@cache
def _model(kind: str, look: str) -> Ensemble:
    return Ensemble.load(model_file(kind, look))


def _parameters(terms: dict[str, str]) -> dict[str, Parameter]:
    return {
        **{
            f"{term}_weight": Parameter(1.0, 0, 3, f"Weight of {what}")
            for term, what in terms.items()
        },
        "bias": Parameter(0.0, -5, 5, "Added to everyone's log-odds"),
        "threshold": Parameter(0.45, 0, 1, "Main above this probability"),
        **DETECTION_PARAMETERS,
    }


def sum_of_terms(
    name: str,
    summary: str,
    terms: dict[str, str],
    split: Split,
    models: tuple[Path, ...],
    needs: tuple[str, ...] = (),
) -> Method:
    """A method that weighs and adds the log-odds that `split` gives for each of `terms`."""
    reasons = {
        f"why_{term}": number(f"Log-odds of being main due to {what}", 3)
        for term, what in terms.items()
    }
    decide, fit = partial(_decide, terms, split), partial(_fit, terms, split)
    return Method(name, summary, decide, _rule, _parameters(terms), reasons, needs, models, fit)


METHOD = sum_of_terms(
    "learned",
    "A small network that weighs size, place, sharpness, colour, gaze and the others in the photo",
    TERMS,
    log_odds_parts,
    tuple(model_file(kind, look) for kind in KINDS for look in LOOKS),
)
