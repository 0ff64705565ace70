"""What a method is: a pure, vectorised function from cues to scores and roles."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from maincharacter.base.arrays import Bools, Floats
from maincharacter.base.columns import Column
from maincharacter.cues.base import Cues, Parameters, Values
from maincharacter.detectors.base import SURE_FACE, SURE_POSE


@dataclass(frozen=True)
class Parameter:
    """A weight or threshold. `fit` adapts the `tunable` ones, and interfaces offer sliders."""

    default: float
    low: float
    high: float
    meaning: str
    tunable: bool = True


DETECTION_PARAMETERS = {
    "min_confidence": Parameter(SURE_POSE, 0.05, 1, "Pose detections below this are weak", False),
    "min_face_confidence": Parameter(SURE_FACE, 0.05, 1, "Faces below this are weak", False),
}


@dataclass(frozen=True)
class Decision:
    """A method's verdict on `n` candidates.

    Attributes:
        score: `(n,)`, from 0 to 1; NaN for a candidate that took no part.
        main: `(n,)`.
        shown: `(n,)`, the main and side characters; the others are weak.
        box: `(n, 4)` facial rectangles, finite for all who are shown.
        certainty: `(n,)`, the same for all rows of a photo.
        details: an `(n,)` array for each of the method's own columns.
    """

    score: Floats
    main: Bools
    shown: Bools
    box: Floats
    certainty: Floats
    details: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Examples:
    """Labels of `n` candidates. `known` leaves out ties; `wanted_per_found` adds misses."""

    main: Bools
    known: Bools
    wanted_per_found: float


# Gives fitted parameters for each `(n,)` mask of training rows, from the starting parameters.
Fitter = Callable[[Cues, Examples, list[Bools], Parameters], list[dict[str, float]]]
# Gives the clause that names the deciding rule, from whether each row is main and its columns.
Rule = Callable[[pl.Expr, Parameters], pl.Expr]


def score_beside(*thresholds: float) -> pl.Expr:
    """The score as text, to two decimals unless that would look like one of the thresholds."""
    score = pl.col("score")
    is_near = pl.any_horizontal((score - threshold).abs() < 0.01 for threshold in thresholds)
    return pl.when(is_near).then(score).otherwise(score.round(2)).cast(pl.String)


@dataclass(frozen=True)
class Method:
    """`needs` names the costly cue sets that `judge` reads, and `models` its shipped files.

    Columns named `why_<term>` explain the score: see `maincharacter.methods.explain`.
    `training` names what its models learned from, and `references` the work that it builds on.
    """

    name: str
    summary: str
    judge: Callable[[Cues, Parameters], Decision]
    rule: Rule
    parameters: dict[str, Parameter]
    columns: dict[str, Column] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    models: tuple[Path, ...] = ()
    fit: Fitter | None = None
    training: str = ""
    references: tuple[str, ...] = ()

    def decide(self, cues: Cues, parameters: Parameters) -> Decision:
        """The verdict on the upright pictures, with its boxes in the files' own frames."""
        decision = self.judge(cues.upright, parameters)
        if cues.upright is cues:
            return decision
        return replace(decision, box=cues.frame.boxes_to_file(decision.box))
