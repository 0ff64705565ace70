"""`evaluate`: precision, recall, F1 and ranking, laid out as Tables I and II of Seker et al."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats
from maincharacter.base.columns import MAIN
from maincharacter.evaluation.intervals import Estimate, bootstrap
from maincharacter.evaluation.outcomes import (
    MISSES,
    Coverage,
    confusion,
    count_by_photo,
    f1_score,
    outcomes,
    photos_of,
    truth_for,
)
from maincharacter.evaluation.text import Table, as_text
from maincharacter.evaluation.units import TIE, Truth
from maincharacter.labels import Labels

METHOD, OTHER = "method", "other"


@dataclass(frozen=True)
class Row:
    """A row of Table I. `who` is `method`, `other`, or `annotator NAME`."""

    who: str
    subset: str
    photos: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    top1: Estimate | None = None
    average_precision: Estimate | None = None


@dataclass(frozen=True)
class VoteGroup:
    """A row of Table II: the people whom `votes` of `voters` chose, and how many the method did."""

    votes: int
    voters: int
    people: int
    chosen: int
    share: Estimate


@dataclass(frozen=True)
class Evaluation:
    """`matches` is what `outcomes` gives; `f1_difference` is the method less the other."""

    truth: str
    table_1: list[Row]
    table_2: list[VoteGroup]
    misses: dict[str, int]
    left_out: dict[str, int]
    coverage: Coverage
    f1_difference: Estimate | None
    matches: pl.DataFrame = field(repr=False)

    @property
    def overall(self) -> Row:
        """The method on all photos."""
        return self.table_1[0]

    def to_dict(self) -> dict[str, Any]:
        headline = {f.name: getattr(self.overall, f.name).value for f in fields(Row)[3:]}
        details = asdict(replace(self, matches=pl.DataFrame()))
        return {
            "photos": self.overall.photos,
            **headline,
            **{k: v for k, v in details.items() if k != "matches"},
        }

    def tables(self) -> list[Table]:
        """For display; every interface shows these."""
        first = Table(
            f"Table I: accuracy against {self.truth}, with 95% intervals",
            ["Who", "Subset", "Photos", "Precision", "Recall", "F1", "Top-1", "Average precision"],
            [[str(getattr(row, f.name) or "") for f in fields(Row)] for row in self.table_1],
        )
        second = Table(
            "Table II: people by how many annotators chose them",
            ["Chosen by", "People", "Chosen by the method", "Share"],
            [
                [f"{g.votes} of {g.voters}", str(g.people), str(g.chosen), str(g.share)]
                for g in self.table_2
            ],
        )
        return [first, second]

    def notes(self) -> list[str]:
        notes = [
            "Missed main characters: " + ", ".join(f"{n} {kind}" for kind, n in self.misses.items())
        ]
        if self.f1_difference:
            notes.append(
                f"F1 of the method less the other, on the same photos: {self.f1_difference}"
            )
        notes += [f"Left out: {count} {what}" for what, count in self.left_out.items()]
        for kind, names in vars(self.coverage).items():
            if names:
                more = ", ..." if len(names) > 3 else ""
                notes.append(
                    f"Left out: {len(names)} photos {kind.replace('_', ' ')} "
                    f"({', '.join(names[:3])}{more})"
                )
        return notes

    def __str__(self) -> str:
        return as_text(self.tables(), self.notes())


def evaluate(
    people: pl.DataFrame,
    labels: Labels,
    *,
    expert: str | None = None,
    other: pl.DataFrame | None = None,
    intervals: bool = True,
) -> Evaluation:
    """Measure results against the expert's labels, or else the majority's.

    Args:
        other: a second result to compare with; only the photos that both have are used.
        intervals: whether to compute the bootstrap intervals.
    """
    if other is not None:
        shared = photos_of(other).filter(~pl.col("unreadable"))
        people = people.join(shared, on="photo", how="semi", maintain_order="left")
    truth, coverage = truth_for(people, labels, expert)
    photos = truth.photos.height
    results = {METHOD: outcomes(people, truth)} | (
        {} if other is None else {OTHER: outcomes(other, truth)}
    )
    matches, subsets = results[METHOD], _subsets(truth)

    table_1 = [
        _row(who, name, subset, confusion(rows, photos), intervals, _ranking(rows, subset))
        for name, subset in subsets.items()
        for who, rows in results.items()
    ]
    annotators = truth.reviews["annotator"].unique(maintain_order=True)
    if len(annotators) > 1:
        table_1 += _annotator_rows(
            truth, [name for name in annotators if name != expert], subsets, intervals
        )
    ties = {"people on whom the annotators are tied": truth.people.filter(role=TIE).height}
    return Evaluation(
        truth=expert
        or (annotators[0] if len(annotators) == 1 else "the majority of the annotators"),
        table_1=table_1,
        table_2=_vote_groups(matches, photos, intervals),
        misses={kind: matches.filter(miss=kind).height for kind in MISSES},
        left_out={what: count for what, count in (dict(labels.left_out) | ties).items() if count},
        coverage=coverage,
        f1_difference=None
        if other is None
        else f1_difference(matches, results[OTHER], photos, intervals),
        matches=matches,
    )


def f1_difference(
    first: pl.DataFrame, second: pl.DataFrame, photos: int, intervals: bool = True
) -> Estimate:
    """F1 of the first outcomes less the second's. Both see the same resamples."""
    one, two = confusion(first, photos), confusion(second, photos)
    return bootstrap(photos, lambda w: (f1_score(w @ one) - f1_score(w @ two))[:, None], intervals)[
        0
    ]


def _subsets(truth: Truth) -> dict[str, Bools]:
    photos = truth.photos
    subsets = {
        "all": np.ones(photos.height, bool),
        "clear": photos["clear"].fill_null(False).to_numpy(),
    }
    for route in photos["route"].drop_nulls().unique().sort():
        subsets[route] = photos["route"].eq_missing(route).to_numpy()
    return {name: subset for name, subset in subsets.items() if subset.any()}


def _row(
    who: str,
    name: str,
    subset: Bools,
    counts: Floats,
    intervals: bool,
    ranking: Callable[[Floats], list[Floats]] | None = None,
) -> Row:
    counts = counts[subset]

    def statistics(weights: Floats) -> Floats:
        totals = weights @ counts
        tp, fp, fn = totals.T
        return np.stack(
            [
                tp / (tp + fp),
                tp / (tp + fn),
                f1_score(totals),
                *(ranking(weights) if ranking else ()),
            ],
            axis=1,
        )

    return Row(who, name, len(counts), *bootstrap(len(counts), statistics, intervals))


def _ranking(rows: pl.DataFrame, subset: Bools) -> Callable[[Floats], list[Floats]]:
    """Top-1 accuracy and average precision, as functions of the photos' weights."""
    wanted = count_by_photo(rows, len(subset), main=pl.col("truth") == MAIN)[subset, 0]
    ranked = rows.filter(pl.col("role").is_not_null(), pl.col("outcome") != TIE).sort(
        "score", "role", descending=[True, False], nulls_last=True, maintain_order=True
    )
    first = ranked.filter(pl.col("photo_number").is_first_distinct())
    led_right = count_by_photo(first, len(subset), right=pl.col("outcome") == "tp")[subset, 0]

    ranked = ranked.filter(subset[ranked["photo_number"].to_numpy()])
    photo = (np.cumsum(subset) - 1)[ranked["photo_number"].to_numpy()]
    is_hit = ranked["truth"].eq_missing(MAIN).to_numpy()
    # People with equal scores pass a threshold together, as in scikit-learn.
    starts = np.flatnonzero(np.diff(ranked["score"].fill_null(-1).to_numpy(), prepend=np.inf))

    def statistics(weights: Floats) -> list[Floats]:
        people = weights[:, photo]
        hits, taken = (np.add.reduceat(w, starts, axis=1) for w in (people * is_hit, people))
        precision = hits.cumsum(axis=1) / np.maximum(taken.cumsum(axis=1), 1)
        return [
            weights @ led_right / (weights @ (wanted > 0)),
            (hits * precision).sum(axis=1) / (weights @ wanted),
        ]

    return statistics


def _annotator_rows(
    truth: Truth, annotators: list[str], subsets: dict[str, Bools], intervals: bool
) -> list[Row]:
    """Each annotator against the other judges of a photo, and never against their own word."""
    photos = truth.photos.height
    reviews = truth.reviews.select("photo_number", "annotator", "judge")
    judge = pl.col("judge").cast(pl.Int64)
    reviews = reviews.with_columns(others=judge.sum().over("photo_number") - judge)
    vote = judge * pl.col("main")
    ratings = truth.units.ratings.join(reviews, on=["photo_number", "annotator"])
    ratings = ratings.with_columns(lead=2 * (vote.sum().over("unit") - vote) - pl.col("others"))
    ratings, reviews = ratings.filter(pl.col("lead") != 0), reviews.filter(pl.col("others") > 0)
    chosen, wanted = pl.col("main"), pl.col("lead") > 0
    rows = []
    for annotator in annotators:
        saw = count_by_photo(reviews, photos, saw=pl.col("annotator") == annotator)[:, 0] > 0
        counts = count_by_photo(
            ratings.filter(annotator=annotator),
            photos,
            tp=chosen & wanted,
            fp=chosen & ~wanted,
            fn=~chosen & wanted,
        )
        rows += [
            _row(f"annotator {annotator}", name, subset & saw, counts, intervals)
            for name, subset in subsets.items()
            if (subset & saw).any()
        ]
    return rows


def _vote_groups(matches: pl.DataFrame, photos: int, intervals: bool) -> list[VoteGroup]:
    groups = (
        matches.select("voters", "votes")
        .drop_nulls()
        .unique()
        .sort("voters", "votes", descending=True)
        .rows()
    )
    if not groups:
        return []
    counts = np.hstack(
        [
            count_by_photo(
                matches.filter(voters=voters, votes=votes),
                photos,
                people=pl.col("votes").is_not_null(),
                chosen=pl.col("role") == MAIN,
            )
            for voters, votes in groups
        ]
    )

    def shares(weights: Floats) -> Floats:
        totals = weights @ counts
        return totals[:, 1::2] / totals[:, ::2]

    totals = counts.sum(axis=0).astype(int).reshape(-1, 2).tolist()
    return [
        VoteGroup(votes, voters, people, chosen, share)
        for (voters, votes), (people, chosen), share in zip(
            groups, totals, bootstrap(photos, shares, intervals), strict=True
        )
    ]
