"""`agreement`: how far annotators, and the model as one more, agree on roles and variables."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base.arrays import Floats, Ints
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.intervals import Estimate, bootstrap
from maincharacter.evaluation.outcomes import complete, f1_score, photos_of
from maincharacter.evaluation.text import Table, as_text
from maincharacter.evaluation.units import align, join_units, numbered
from maincharacter.labels.base import CODE, KEY, Labels
from maincharacter.labels.variables import PHOTO, Codebook, Variable, with_ours
from maincharacter.table.columns import twin
from maincharacter.table.corrections import model_view

MODEL = "model"
_READINGS = {0.8: "reliable (0.8 or more)", 0.667: "for tentative conclusions only (0.667 to 0.8)"}
_DISPUTES_SHOWN = 10


@dataclass(frozen=True)
class Pair:
    """Two annotators, over the people in the photos that both reviewed."""

    first: str
    second: str
    people: int
    cohen_kappa: float | None
    f1: float | None


@dataclass(frozen=True)
class Dispute:
    """`disagreement`: how many of its people two annotators differ on, on average."""

    photo: str
    disputed_people: int
    disagreement: float


@dataclass(frozen=True)
class Reliability:
    """A variable's alpha, over the `units`, people or photos, that at least two coded."""

    variable: str
    describes: str
    units: int
    alpha: Estimate


@dataclass(frozen=True)
class Agreement:
    """Over the photos that at least two reviewed. Fleiss' kappa needs one number of annotators,
    so it covers the people who have the most common number, `fleiss_annotators`.
    """

    annotators: list[str]
    photos: int
    people: int
    alpha: Estimate
    fleiss_kappa: float | None
    fleiss_annotators: int
    variables: list[Reliability]
    pairs: list[Pair]
    disputes: list[Dispute]
    left_out: dict[str, int]

    @property
    def reading(self) -> str:
        return _reading(self.alpha, "everyone has the same role")

    def to_dict(self) -> dict[str, Any]:
        return {"krippendorff_alpha": self.alpha.value, "reading": self.reading, **asdict(self)}

    def tables(self) -> list[Table]:
        """For display; every interface shows these."""
        return [
            Table(
                f"Agreement of {len(self.annotators)} annotators on {self.people} people "
                f"in {self.photos} photos",
                ["Statistic", "Value", "Reading"],
                [
                    ["Krippendorff's alpha", str(self.alpha), self.reading],
                    [
                        "Fleiss' kappa",
                        str(Estimate(self.fleiss_kappa)),
                        f"people with {self.fleiss_annotators} annotators",
                    ],
                ],
            ),
            Table(
                "Agreement on variables",
                ["Variable", "Coded twice", "Krippendorff's alpha", "Reading"],
                [
                    [
                        v.variable,
                        f"{v.units} {'photos' if v.describes == PHOTO else 'people'}",
                        str(v.alpha),
                        _reading(
                            v.alpha, "all values are alike" if v.units else "one person coded it"
                        ),
                    ]
                    for v in self.variables
                ],
            ),
            Table(
                "Pairs",
                ["First", "Second", "People", "Cohen's kappa", "F1"],
                [
                    [
                        p.first,
                        p.second,
                        str(p.people),
                        str(Estimate(p.cohen_kappa)),
                        str(Estimate(p.f1)),
                    ]
                    for p in self.pairs
                ],
            ),
            Table(
                f"Most disputed of {len(self.disputes)} photos",
                ["Photo", "Disputed people", "Disagreement"],
                [
                    [d.photo, str(d.disputed_people), f"{d.disagreement:.2f}"]
                    for d in self.disputes[:_DISPUTES_SHOWN]
                ],
            ),
        ]

    def notes(self) -> list[str]:
        return [f"Left out: {count} {what}" for what, count in self.left_out.items()]

    def __str__(self) -> str:
        return as_text(self.tables(), self.notes())


def agreement(
    labels: Labels,
    *,
    model: pl.DataFrame | None = None,
    codebook: Codebook = (),
    intervals: bool = True,
) -> Agreement:
    """On a photo that someone reviewed, a person whom they did not draw counts as side.

    Args:
        model: a people table, whose method counts as one more annotator on the labelled photos.
        codebook: variables to measure besides contact, angle and distance.
    """
    variables = with_ours(codebook)
    # A review that settles two others has seen them, so it is no independent opinion.
    settles = pl.col("ground_truth").fill_null(False)
    labels = labels.filter(~settles | ((~settles).sum().over("photo") < 2)).coded(variables)
    people, reviews = (
        _in_one_frame(labels) if model is None else _with_model(labels, model, variables)
    )
    counts = reviews.group_by("photo", maintain_order=True).len()
    photos = counts.filter(pl.col("len") > 1).with_row_index("photo_number")
    if not photos.height:
        raise MainCharacterError(
            "agreement needs photos that two annotators reviewed, and there are none"
        )
    reviews = numbered(reviews, photos)
    joined = join_units(numbered(people, photos), reviews)
    ratings = joined.ratings
    units = ratings.group_by("unit", maintain_order=True).agg(
        pl.col("photo_number").first(), votes=pl.col("main").sum(), voters=pl.len()
    )
    photo, votes, voters = (
        units[name].to_numpy().astype(np.int64) for name in ("photo_number", "votes", "voters")
    )

    unlike_pairs = 2 * votes * (voters - votes) / (voters - 1)
    parts = (unlike_pairs > 0, unlike_pairs / voters)
    disputes, shares = (np.bincount(photo, part, photos.height) for part in parts)
    of_photos = reviews.with_columns(unit="photo_number")
    coded = [(v, of_photos if v.describes == PHOTO else joined.people) for v in variables]
    common = int(np.bincount(voters, minlength=1).argmax())
    disputed = photos.select("photo", people=disputes.astype(np.int64), share=shares)
    disputed = disputed.filter(pl.col("people") > 0)
    alone = {"photos with one annotator": counts.height - photos.height}
    return Agreement(
        annotators=reviews["annotator"].unique(maintain_order=True).to_list(),
        photos=photos.height,
        people=units.height,
        alpha=_alpha(ratings, "main", intervals)[1],
        fleiss_kappa=_fleiss(votes[voters == common], common),
        fleiss_annotators=common,
        variables=[
            Reliability(v.name, v.describes, *_alpha(rows, CODE + v.name, intervals))
            for v, rows in coded
            if CODE + v.name in rows
        ],
        pairs=_pairs(ratings),
        disputes=[
            Dispute(*row)
            for row in disputed.sort("share", descending=True, maintain_order=True).rows()
        ],
        left_out={what: count for what, count in (dict(labels.left_out) | alone).items() if count},
    )


def _reading(alpha: Estimate, why_undefined: str) -> str:
    if (value := alpha.value) is None:
        return f"undefined, since {why_undefined}"
    readings = (words for low, words in _READINGS.items() if value >= low)
    return next(readings, "unreliable (below 0.667)")


def _alpha(ratings: pl.DataFrame, column: str, intervals: bool) -> tuple[int, Estimate]:
    """The number of units with two or more values, and Krippendorff's nominal alpha of those."""
    given = ratings.select("photo_number", "unit", value=pl.selectors.by_name(column)).drop_nulls()
    given = given.with_columns(voters=pl.len().over("unit"), alike=pl.len().over("unit", "value"))
    if not (given := given.filter(pl.col("voters") > 1)).height:
        return 0, Estimate(None)
    photo, value = (given[name].rank("dense").to_numpy() - 1 for name in ("photo_number", "value"))
    unlike = np.bincount(photo, (given["voters"] - given["alike"]) / (given["voters"] - 1))
    counts = np.zeros((len(unlike), value.max() + 1))
    np.add.at(counts, (photo, value), 1)

    def alpha(weights: Floats) -> Floats:
        of_value = weights @ counts
        total = of_value.sum(axis=1)
        expected = (total**2 - (of_value**2).sum(axis=1)) / (total - 1)
        return (1 - weights @ unlike / expected)[:, None]

    return given["unit"].n_unique(), bootstrap(len(unlike), alpha, intervals)[0]


def _in_one_frame(labels: Labels) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All annotators' boxes of a photo at the largest size that any of them states."""
    sized = labels.reviews.drop_nulls(["width", "height"]).sort("width", maintain_order=True)
    frames = sized.unique("photo", keep="last")
    labels = labels.in_frames(frames.filter(pl.col("width") != 1))
    drawn = labels.reviews.join(labels.people, on=KEY, how="semi")
    if (mixed := drawn.filter(pl.col("width").eq_missing(1).n_unique().over("photo") > 1)).height:
        raise MainCharacterError(
            f"{mixed['photo'][0]}: some boxes are in pixels and some in percent, and no file "
            "gives the photo's size"
        )
    return labels.people, labels.reviews


def _with_model(
    labels: Labels, model: pl.DataFrame, variables: list[Variable]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    if MODEL in labels.annotators:
        raise MainCharacterError(f"an annotator is named {MODEL} already; rename that file")
    photos = photos_of(model).filter(~pl.col("unreadable"))
    labels = align(labels, photos)
    name = pl.lit(MODEL).alias("annotator")
    rows = model_view(model)
    codes = {
        CODE + variable.name: variable.spelled(rows[column], rows["photo"])
        for variable in variables
        if (column := variable.column_of(rows, twin("")))
        if CODE + variable.name in (*labels.people.columns, *labels.reviews.columns)
    }
    rows = complete(rows).with_columns(name, **codes)
    of_photos = rows.group_by("photo", maintain_order=True).agg(
        pl.selectors.by_name("annotator", *codes).drop_nulls().first()
    )
    seen = photos.select("photo").join(
        labels.reviews, on="photo", how="semi", maintain_order="left"
    )
    return (
        pl.concat([labels.people, rows.filter(pl.col("role").is_not_null())], how="diagonal"),
        pl.concat(
            [labels.reviews, seen.join(of_photos, on="photo", maintain_order="left")],
            how="diagonal",
        ),
    )


def _fleiss(votes: Ints, voters: int) -> float | None:
    if not 0 < votes.sum() < len(votes) * voters:
        return None
    share = votes.mean() / voters
    disagreement = (votes * (voters - votes)).mean() / (voters * (voters - 1))
    return float(1 - disagreement / (share * (1 - share)))


def _pairs(ratings: pl.DataFrame) -> list[Pair]:
    one, two = pl.col("main"), pl.col("main_right")
    cells = (
        ratings.join(ratings, on="unit")
        .filter(pl.col("annotator") < pl.col("annotator_right"))
        .group_by("annotator", "annotator_right")
        .agg(
            both=(one & two).sum(),
            first=(one & ~two).sum(),
            second=(~one & two).sum(),
            neither=(~one & ~two).sum(),
        )
        .sort("annotator", "annotator_right")
    )
    pairs = []
    for first, second, *counts in cells.rows():
        both, only_first, only_second, neither = counts
        total = sum(counts)
        by_chance = (both + only_first) * (only_first + neither) + (both + only_second) * (
            only_second + neither
        )
        kappa = 2 * (both * neither - only_first * only_second) / by_chance if by_chance else None
        f1 = float(f1_score(np.array(counts[:3]))) if counts[3] < total else None
        pairs.append(Pair(first, second, total, kappa, f1))
    return pairs
