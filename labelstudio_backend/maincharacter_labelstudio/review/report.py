"""Figures of a project's reviews, route by route. `pull` and the backend's page show them."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from maincharacter.evaluation.accuracy import Row, evaluate
from maincharacter.evaluation.agreement import Reliability, agreement
from maincharacter.evaluation.intervals import Estimate
from maincharacter.evaluation.outcomes import photos_of
from maincharacter.evaluation.text import Table, as_text
from maincharacter.evaluation.units import TIE, align
from maincharacter.labels import Labels
from maincharacter.labels.sampling import STRATIFIED, UNBIASED
from maincharacter.labels.variables import Codebook
from maincharacter_labelstudio.review.corrections import ACTIONS
from maincharacter_labelstudio.review.disputes import disputes
from maincharacter_labelstudio.review.reviews import Reviews

_MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1"}
_PHOTOS_NAMED = 3


@dataclass(frozen=True)
class RouteFigures:
    """`alpha` needs photos with two annotators, and the rest the model's results.

    Attributes:
        ties: the people on whose role the annotators are tied, whom `accuracy` leaves out.
        against: the model against each annotator alone, if there are several.
    """

    route: str
    photos: int
    alpha: Estimate | None
    ties: int
    accuracy: Row | None
    against: dict[str, Row]


@dataclass(frozen=True)
class Report:
    """`work` has a row for each annotator and route, and `disputed` the photos with a tie."""

    routes: list[RouteFigures]
    variables: list[Reliability]
    work: list[dict[str, Any]]
    disputed: list[str]
    left_out: dict[str, int]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def tables(self) -> list[Table]:
        measures = _MEASURES if any(route.accuracy for route in self.routes) else {}
        counted = ("annotator", "route", "photos", *ACTIONS)
        return [
            Table(
                "Routes, with 95% intervals",
                [
                    *("Route", "Photos", "Annotators' alpha", "Tied people"),
                    *(f"Model's {m}" for m in measures.values()),
                ],
                [
                    [r.route, str(r.photos), str(r.alpha or ""), str(r.ties)]
                    + [str(getattr(r.accuracy, name, "")) for name in measures]
                    for r in self.routes
                ],
            ),
            Table(
                "What the annotators did, in boxes",
                [name.capitalize() for name in counted],
                [[str(row[name]) for name in counted] for row in self.work],
            ),
            Table(
                "The model against each annotator",
                ["Route", "Annotator", "Photos", "Precision", "Recall", "F1"],
                [
                    [
                        r.route,
                        annotator,
                        str(row.photos),
                        *(str(getattr(row, m)) for m in _MEASURES),
                    ]
                    for r in self.routes
                    for annotator, row in r.against.items()
                ],
            ),
            Table(
                "The annotators' agreement on variables",
                ["Variable", "Of each", "Coded twice", "Alpha"],
                [[v.variable, v.describes, str(v.units), str(v.alpha)] for v in self.variables],
            ),
        ]

    def notes(self) -> list[str]:
        notes = [f"Only the route '{UNBIASED}' estimates the accuracy on the collection."]
        if any(route.route.startswith(STRATIFIED) for route in self.routes):
            notes[0] += " A stratified sample does so in report --sample, which weights it."
        elif all(route.route != UNBIASED for route in self.routes):
            notes[0] += " No photo has come by it yet: see setup --blind."
        if ties := sum(route.ties for route in self.routes if route.accuracy):
            notes.append(
                f"The model's figures by route leave out the {ties} tied people, who are the hard "
                "ones. Those against each annotator count them."
            )
        if self.disputed:
            named = ", ".join(self.disputed[:_PHOTOS_NAMED])
            more = ", ..." if len(self.disputed) > _PHOTOS_NAMED else ""
            notes.append(
                f"{len(self.disputed)} photos have a tie ({named}{more}). To settle them, run "
                "maincharacter label-studio adjudicate."
            )
        if lost := sum(row["not comparable"] for row in self.work):
            notes.append(
                f"The boxes of {lost} reviews are not counted: their predictions are gone."
            )
        return notes + [f"Left out: {count} {what}" for what, count in self.left_out.items()]

    def __str__(self) -> str:
        return as_text(self.tables(), self.notes())


def report(
    reviews: Reviews,
    people: pl.DataFrame | None = None,
    expert: str | None = None,
    codebook: Codebook = (),
) -> Report:
    """Routes are never pooled: choosing by certainty and showing predictions both bias figures.

    Args:
        people: the model's results on the reviewed photos, for its accuracy.
        expert: the annotator who is the truth, in place of the majority.
    """
    labels, left_out = reviews.labels, dict(reviews.labels.left_out)
    accuracy: dict[str, Row] = {}
    against: dict[str, dict[str, Row]] = {}
    if people is not None:
        results = photos_of(people)
        readable = results.filter(~pl.col("unreadable"))["photo"]
        usable = align(labels, results).filter(pl.col("photo").is_in(readable.implode()))
        if lacking := len(reviews.tasks) - usable.reviews["photo"].n_unique():
            left_out["photos without a result, from the model's figures"] = lacking
        accuracy = _by_route(people, usable, expert)
        annotators = sorted({annotator for annotator, _ in reviews.work})
        for annotator in annotators if len(annotators) > 1 else ():
            against[annotator] = _by_route(people, usable.filter(pl.col("annotator") == annotator))
    tied = disputes(labels, codebook)
    ties = Counter[str]()
    for photo, route in labels.reviews.select("photo", "route").unique().rows():
        ties[route] += 0 if expert else sum(about.role == TIE for about in tied.get(photo, ()))
    routes = []
    for route in sorted(ties, key=lambda name: (name != UNBIASED, name)):
        part = labels.filter(pl.col("route") == route)
        photos = part.reviews["photo"].n_unique()
        alpha = agreement(part).alpha if has_overlap(part) else None
        each = {annotator: rows[route] for annotator, rows in against.items() if route in rows}
        routes.append(RouteFigures(route, photos, alpha, ties[route], accuracy.get(route), each))
    variables = (
        agreement(labels, codebook=codebook).variables if codebook and has_overlap(labels) else []
    )
    work = [
        {"annotator": annotator, "route": route}
        | {name: counts[name] for name in ("photos", *ACTIONS, "not comparable")}
        for (annotator, route), counts in reviews.work.items()
    ]
    return Report(routes, variables, work, [] if expert else list(tied), left_out)


def has_overlap(labels: Labels) -> bool:
    """Whether two annotators reviewed the same photo."""
    return labels.reviews["photo"].is_duplicated().any()


def _by_route(people: pl.DataFrame, labels: Labels, expert: str | None = None) -> dict[str, Row]:
    rows = evaluate(people, labels, expert=expert).table_1 if labels.reviews.height else []
    return {row.subset: row for row in rows if row.who == rows[0].who}
