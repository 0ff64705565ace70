"""The learned method: a calibrated probability for each person, and what it is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats
from maincharacter.base.columns import number
from maincharacter.base.parallel import one_blas_thread
from maincharacter.cues import features
from maincharacter.cues.base import Cues, Parameters
from maincharacter.cues.repeats import Repeats
from maincharacter.detectors.base import KINDS
from maincharacter.methods.base import (
    DETECTION_PARAMETERS,
    Decision,
    Examples,
    Method,
    Parameter,
    score_beside,
)
from maincharacter.methods.company import RELATION_TERMS, relations
from maincharacter.methods.features import Features, Scene, as_inputs, own_features
from maincharacter.methods.network import HEADS, explained, members, with_context
from maincharacter.models import DATA_FOLDER
from maincharacter.models.layers import Weights, load_weights, outputs, standardised

TERMS = {
    "size": "the size of the body and head",
    "place": "the place in the frame",
    "sharpness": "focus",
    "colour": "colour and contrast",
    "gaze": "facing the viewer, and being faced by others",
    "visibility": "how clearly and fully the body shows, and its posture",
    "company": "the others in the photo",
    "appearance": "what the detector's network saw of the head and body",
}
RIVAL_IOU = 0.15  # heads that overlap more are most often one head, placed in two ways
_BLOCK_PAIRS = 1 << 12  # the network's arrays then stay in the processor's cache
_PULL, _BIAS_PULL = 30.0, 8.0  # the inverse variances of the prior around the start, in `_fit`


@dataclass(frozen=True)
class Odds:
    """The log-odds of being main are `base`, that of the average candidate, plus the `parts`.

    Attributes:
        parts: `(n,)` for each term.
        person: `(n,)` log-odds that the detection is a person, and not a pattern or a thing.
    """

    base: float
    parts: dict[str, Floats]
    person: Floats


def model_file(method: str, kind: str) -> Path:
    return DATA_FOLDER / f"{method}-{kind}.npz"


def learned_odds(cues: Cues) -> Odds:
    scene = cues.once(Scene)
    seen = [("appearance", column) for column in cues.optional(features.ROLE_NAMES).T]
    weights = load_weights(model_file("learned", cues.kind))
    return network_odds(scene, own_features(scene) + seen, weights)


def network_odds(scene: Scene, inputs: Features, weights: Weights) -> Odds:
    """What the networks with these weights make of the inputs, by the terms that they explain."""
    values, terms = standardised(as_inputs(inputs), weights), [term for term, _ in inputs]
    networks, related = members(weights), list(RELATION_TERMS) * HEADS
    terms += ["company"] * (len(networks[0]["usual_context"]) - len(related)) + related
    names = list(dict.fromkeys(terms))
    to_term = np.equal.outer(terms, names) / len(networks)
    parts, person = np.zeros((len(values), len(names))), np.zeros(len(values))
    with one_blas_thread:
        for rows in scene.groups.blocks(_BLOCK_PAIRS):
            block = values[rows], relations(scene, rows), 1 - np.eye(rows.shape[1])
            for network in networks:
                joined = with_context(*block, network, np).reshape(rows.size, -1)
                found, split = explained(joined, network)
                parts[rows.ravel()] += split @ to_term
                person[rows.ravel()] += found[:, 1] / len(networks)
    base = np.mean([outputs(np.zeros(len(terms)), network)[0] for network in networks])
    return Odds(float(base), dict(zip(names, parts.T, strict=True)), person)


def _judge(odds_of: Callable[[Cues], Odds], cues: Cues, parameters: Parameters) -> Decision:
    odds = cues.once(odds_of)
    terms = {
        f"why_{term}": part * parameters[f"{term}_weight"] for term, part in odds.parts.items()
    }
    log_odds = odds.base + parameters["bias"] + np.sum(list(terms.values()), axis=0)
    decision = choose(cues, log_odds, odds.person, parameters)
    decision.details.update(terms)
    return decision


def rivals(cues: Cues) -> Repeats:
    """The detections of which only the likeliest counts."""
    return Repeats(cues.box("head"), cues.groups, RIVAL_IOU)


def choose(cues: Cues, log_odds: Floats, person: Floats, parameters: Parameters) -> Decision:
    """The set with the best expected F1.

    Over a collection, naming a person raises the expected F1 exactly when their probability is
    above half that F1, which is the threshold. A photo that shows anyone also has a lead.
    """
    groups, score, repeats = cues.groups, probability(log_odds), cues.once(rivals)
    distinct = repeats.best(score * (person > 0)) & (person > 0)
    counted = cues.confident(parameters) & distinct
    likely = (score > parameters["threshold"]) & distinct
    lead = counted & (groups.rank(np.where(counted, score, -1.0)) == 0) & ~groups.any(likely)
    main = likely | lead
    chosen, expected = groups.sum(main), groups.sum(score * distinct)
    expected_f1 = 2 * groups.sum(score * main) / np.maximum(chosen + expected, 1e-9)
    # What was taken for a thing may yet be a person, so it counts against an empty photo.
    nobody = np.exp(groups.sum(np.log1p(-score) * repeats.best(score)))
    certainty = np.where(chosen > 0, expected_f1, nobody)
    return Decision(score, main, counted | main, cues.box("head"), certainty)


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


def _fit(
    odds_of: Callable[[Cues], Odds],
    cues: Cues,
    examples: Examples,
    training_sets: list[Bools],
    start: Parameters,
) -> list[dict[str, float]]:
    """Logistic regression on the terms, within their bounds and pulled toward the start."""
    from scipy.optimize import minimize

    odds = cues.upright.once(odds_of)
    names = [*(f"{term}_weight" for term in odds.parts), "bias"]
    known, origin = _parameters(dict.fromkeys(odds.parts, "")), np.array([start[n] for n in names])
    inputs = np.column_stack([*odds.parts.values(), np.ones(len(cues))])
    pull = np.array([_PULL] * len(odds.parts) + [_BIAS_PULL])

    def loss(weights: Floats, x: Floats, is_main: Bools) -> tuple[float, Floats]:
        log_odds, moved = odds.base + x @ weights, weights - origin
        value = (np.logaddexp(0, log_odds) - is_main * log_odds).sum() + pull @ moved**2 / 2
        return value, (probability(log_odds) - is_main) @ x + pull * moved

    bounds, fitted = [(known[name].low, known[name].high) for name in names], []
    for rows in (rows & examples.known for rows in training_sets):
        data = inputs[rows], examples.main[rows]
        best = minimize(loss, origin, data, "L-BFGS-B", jac=True, bounds=bounds)
        fitted.append(dict(zip(names, best.x.round(3).tolist(), strict=True)))
    return fitted


def probability(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))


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
    odds_of: Callable[[Cues], Odds],
    models: tuple[Path, ...],
    needs: tuple[str, ...] = (),
) -> Method:
    """A method that weighs and adds the log-odds that `odds_of` gives for each of `terms`."""
    reasons = {
        f"why_{term}": number(f"Log-odds of being main due to {what}", 3)
        for term, what in terms.items()
    }
    return Method(
        name,
        summary,
        partial(_judge, odds_of),
        _rule,
        _parameters(terms),
        reasons,
        needs,
        (*(model_file(name, kind) for kind in KINDS), *models),
        partial(_fit, odds_of),
        training="press, crowd and archive photographs (model-labelled), and photographs of "
        "Flickr30k with labels derived from their captions",
    )


METHOD = sum_of_terms(
    "learned",
    "A small network that weighs size, place, sharpness, colour, gaze and the others in the photo",
    TERMS,
    learned_odds,
    (features.PROJECTIONS["role"],),
)
