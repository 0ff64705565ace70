"""Ghosh and Dhall's baselines, which name one person by a single cue."""

from collections.abc import Callable

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats
from maincharacter.cues.anatomy import seen_points
from maincharacter.cues.base import Cues, Parameters
from maincharacter.detectors.base import NOSE
from maincharacter.methods.base import DETECTION_PARAMETERS, Decision, Method

GHOSH_AND_DHALL = (
    "Ghosh and Dhall. Role of Group Level Affect to Find the Most Influential Person in Images."
)


def name_one(cues: Cues, score: Floats, shown: Bools) -> Decision:
    """The best of each photo's `shown` is main, and its lead over the next is the certainty."""
    groups = cues.groups
    rank = groups.rank(np.where(shown, score, -1))
    main = shown & (rank == 0)
    lead = groups.sum(np.select([main, shown & (rank == 1)], [score, -score]))
    return Decision(np.where(shown, score, np.nan), main, shown, cues.box("head"), lead)


def one_named(is_main: pl.Expr, what: str) -> pl.Expr:
    """The rule of a method that names the one person with `what`."""
    who = pl.when(is_main).then(pl.lit("this person")).otherwise(pl.lit("someone else"))
    return pl.format(f"{{}} has {what}", who)


def _baseline(
    name: str, summary: str, merit: Callable[[Cues], Floats], needs: tuple[str, ...] = ()
) -> Method:
    def decide(cues: Cues, parameters: Parameters) -> Decision:
        shown = cues.confident(parameters) & cues.repeats.best(cues["confidence"])
        return name_one(cues, cues.groups.relative(np.where(shown, merit(cues), 0.0)), shown)

    return Method(
        name,
        f"Baseline: {summary}",
        decide,
        lambda is_main, _: one_named(is_main, summary),
        DETECTION_PARAMETERS,
        needs=needs,
        references=(GHOSH_AND_DHALL,),
    )


def _nearness(cues: Cues) -> Floats:
    """From 0 in a corner to 1 in the centre. The head's middle stands in for an unseen nose."""
    seen = seen_points(cues.people)[:, [NOSE]]
    nose = np.where(seen, cues.people.keypoints[:, NOSE, :2], boxes.centre(cues.box("head")))
    return (1 - np.hypot(*(2 * nose - cues.size).T) / np.hypot(*cues.size.T)).clip(0)


CENTER = _baseline("center", "the face whose nose is nearest the centre", _nearness)
SALIENCY = _baseline(
    "saliency", "the most salient face", lambda cues: cues["saliency"], ("saliency",)
)
LARGEST = _baseline("largest", "the largest face", lambda cues: boxes.area(cues.box("head")))
