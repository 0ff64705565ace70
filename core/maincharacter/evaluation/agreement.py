"""`agreement`: how far annotators, and the model as one more, agree on who is main."""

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
from maincharacter.labels.base import KEY, Labels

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
    pairs: list[Pair]
    disputes: list[Dispute]
    left_out: dict[str, int]

    @property
    def reading(self) -> str:
        if (alpha := self.alpha.value) is None:
            return "undefined, since everyone has the same role"
        return next(
            (words for low, words in _READINGS.items() if alpha >= low), "unreliable (below 0.667)"
        )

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
    labels: Labels, *, model: pl.DataFrame | None = None, intervals: bool = True
) -> Agreement:
    """On a photo that someone reviewed, a person whom they did not draw counts as side.

    Args:
        model: a people table, to count as one more annotator on the labelled photos.
    """
    people, reviews = _with_model(labels, model) if model is not None else _in_one_frame(labels)
    counts = reviews.group_by("photo", maintain_order=True).len()
    photos = counts.filter(pl.col("len") > 1).with_row_index("photo_number")
    if not photos.height:
        raise MainCharacterError(
            "agreement needs photos that two annotators reviewed, and there are none"
        )
    reviews = numbered(reviews, photos)
    ratings = join_units(numbered(people, photos), reviews).ratings
    units = ratings.group_by("unit", maintain_order=True).agg(
        pl.col("photo_number").first(), votes=pl.col("main").sum(), voters=pl.len()
    )
    photo, votes, voters = (
        units[name].to_numpy().astype(np.int64) for name in ("photo_number", "votes", "voters")
    )

    unlike_pairs = 2 * votes * (voters - votes) / (voters - 1)
    parts = (unlike_pairs, votes, voters, unlike_pairs > 0, unlike_pairs / voters)
    totals = np.stack([np.bincount(photo, part, photos.height) for part in parts], axis=1)

    def alpha(weights: Floats) -> Floats:
        unlike, mains, values = (weights @ totals[:, :3]).T
        return (1 - (values - 1) * unlike / (2 * mains * (values - mains)))[:, None]

    common = int(np.bincount(voters, minlength=1).argmax())
    disputed = photos.select(
        "photo", people=totals[:, 3].astype(np.int64), share=totals[:, 4]
    ).filter(pl.col("people") > 0)
    alone = {"photos with one annotator": counts.height - photos.height}
    return Agreement(
        annotators=reviews["annotator"].unique(maintain_order=True).to_list(),
        photos=photos.height,
        people=units.height,
        alpha=bootstrap(photos.height, alpha, intervals)[0],
        fleiss_kappa=_fleiss(votes[voters == common], common),
        fleiss_annotators=common,
        pairs=_pairs(ratings),
        disputes=[
            Dispute(*row)
            for row in disputed.sort("share", descending=True, maintain_order=True).rows()
        ],
        left_out={what: count for what, count in (dict(labels.left_out) | alone).items() if count},
    )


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


def _with_model(labels: Labels, model: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    if MODEL in labels.annotators:
        raise MainCharacterError(f"an annotator is named {MODEL} already; rename that file")
    photos = photos_of(model).filter(~pl.col("unreadable"))
    labels = align(labels, photos)
    name = pl.lit(MODEL).alias("annotator")
    shown = complete(model).filter(pl.col("role").is_not_null()).with_columns(name)
    seen = photos.join(labels.reviews, on="photo", how="semi", maintain_order="left").select(
        "photo", name
    )
    return pl.concat([labels.people, shown], how="diagonal"), pl.concat(
        [labels.reviews, seen], how="diagonal"
    )


def _fleiss(votes: Ints, voters: int) -> float | None:
    from statsmodels.stats.inter_rater import fleiss_kappa

    if not 0 < votes.sum() < len(votes) * voters:
        return None
    return float(fleiss_kappa(np.stack([votes, voters - votes], axis=1)))


def _pairs(ratings: pl.DataFrame) -> list[Pair]:
    from sklearn.metrics import cohen_kappa_score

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
        total, varies = sum(counts), max(counts[0], counts[3]) < sum(counts)
        kappa = (
            float(cohen_kappa_score([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=counts))
            if varies
            else None
        )
        f1 = float(f1_score(np.array(counts[:3]))) if counts[3] < total else None
        pairs.append(Pair(first, second, total, kappa, f1))
    return pairs
