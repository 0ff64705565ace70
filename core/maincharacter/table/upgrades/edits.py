"""Telling hand edits from the model's word, in a table that stored only the final one.

The scores say which roles the method gave. Its boxes and coding values follow from the keypoints.
"""

import numpy as np
import polars as pl

from maincharacter.base import columns
from maincharacter.base.columns import CORNERS, MAIN, SIDE, WEAK, box_names
from maincharacter.cues.anatomy import VISIBILITY, facial_rectangle
from maincharacter.cues.base import KEYPOINT_NAMES, Cues
from maincharacter.cues.expression import EXPRESSIONS, NAMES
from maincharacter.table.columns import (
    CORRECTABLE,
    first_of,
    is_detected,
    twin,
    user_columns,
    with_absent,
)
from maincharacter.table.upgrades.coding import coding_of_version_1

_GEOMETRY = {
    *("width", "height", "confidence", "head_estimated", "detector_kind", *KEYPOINT_NAMES),
    *(name for box in ("head", "body", "face") for name in box_names(box)),
}
# Besides the columns that are wanted of a table, its edits are recognised from these.
READS = (*_GEOMETRY, "profile", "method", "gaze", "all_gated", *NAMES)
_ROUNDING = 5e-5  # of a stored score


def with_model_word(people: pl.DataFrame, rows: pl.Expr, is_old: pl.Expr) -> pl.DataFrame:
    """The table with the twins of its correctable columns filled in for `rows`."""
    theirs = set(user_columns(people))
    names = [n for group in CORRECTABLE.values() for n in group if n in people and n not in theirs]
    unknown = {name for name in names if twin(name) not in people}
    people = with_absent(people, ["person", "candidates", *columns.REVIEW, *map(twin, names)])
    detected = is_detected(people)
    words = {name: pl.col(name) for name in names} | {"role": _model_role(people)}
    if people.height and set(people.columns) >= _GEOMETRY:
        cues = Cues(people)
        words |= _model_boxes(cues)
        for values in coding_of_version_1(cues):
            words[values.name] = pl.when(is_old).then(pl.lit(values)).otherwise(values.name)
    if "expression" in names and set(NAMES) <= set(people.columns):
        likeliest = {
            e: pl.col(n) == pl.max_horizontal(NAMES)
            for e, n in zip(EXPRESSIONS, NAMES, strict=True)
        }
        stands = pl.any_horizontal(
            is_top & (pl.col("expression") == e) for e, is_top in likeliest.items()
        )
        words["expression"] = pl.when(stands).then("expression").otherwise(first_of(likeliest))
    people = people.with_columns(
        pl.when(rows if name in unknown or name == "role" else is_old)
        .then(pl.when(detected).then(words[name]))
        .otherwise(twin(name))
        .alias(twin(name))
        for name in names
    )
    if "detector_kind" not in people:
        return people
    # Whether the face detector was chosen was not stored. A run that names it will keep it.
    fell_back = pl.when(is_old).then((pl.col("detector_kind") == "face").cast(pl.Int64))
    return with_absent(people, columns.RUN).with_columns(pl.coalesce("fallback", fell_back))


def _parameter(name: str, default: float) -> pl.Expr:
    return pl.col("profile").str.extract(rf" {name}=(\S+)").cast(pl.Float64).fill_null(default)


def _model_role(people: pl.DataFrame) -> pl.Expr:
    """Where rounding or deleted rows leave it open, the stored role stands."""
    method, score = pl.col("profile").str.extract("^([a-z]+)@"), pl.col("score")
    shown = is_detected(people) & score.is_not_null() & pl.col("status").ne_missing(WEAK)
    person = pl.col("person").fill_null(0)
    counted, is_pair = shown, person.filter(shown).n_unique().over("photo") == 2
    if "gaze" in people and "all_gated" in people:
        counted &= (method != "paper") | (
            pl.max_horizontal("gaze", "all_gated").cast(pl.String) == "1"
        )
    threshold = (
        pl.when(method.is_in(["learned", "accurate"]))
        .then(_parameter("threshold", 0.45))
        .when((method == "paper") & is_pair)
        .then(_parameter("pair_threshold", 0.86))
        .when(method == "paper")
        .then(_parameter("threshold", 0.92))
        .otherwise(2.0)  # the others name only the best
    )
    is_best = counted & (score == score.filter(counted).max().over("photo"))
    is_whole = person.filter(is_detected(people)).n_unique().over("photo") >= pl.col("candidates")
    leads = is_best & is_whole & (person.filter(is_best).n_unique().over("photo") == 1)
    is_open = is_best | ((score - threshold).abs() < _ROUNDING)
    is_main = (
        (counted & (score > threshold + _ROUNDING)) | leads | (is_open & (pl.col("role") == MAIN))
    )
    return first_of({MAIN: shown & is_main, SIDE: shown})


def _model_boxes(cues: Cues) -> dict[str, pl.Expr]:
    """`paper` gave its facial rectangle, and the other methods the head."""
    is_paper = cues.table["profile"].str.starts_with("paper@").fill_null(False).to_numpy()
    box = cues.box("head")
    if is_paper.any():
        visibility = cues.table.select(
            _parameter("visibility", VISIBILITY).filter(is_paper).first()
        ).item()
        faces = facial_rectangle(cues.people, cues.size, visibility).round(2)
        box = np.where(is_paper[:, None], faces, box)
    return {
        name: pl.lit(pl.Series(values, nan_to_null=True))
        for name, values in zip(CORNERS, box.T, strict=True)
    }
