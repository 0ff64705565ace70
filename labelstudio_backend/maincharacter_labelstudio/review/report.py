"""Figures of a project's reviews, route by route. `pull` and the backend's page show them."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from maincharacter.base.columns import UNREADABLE
from maincharacter.evaluation.accuracy import Row, evaluate
from maincharacter.evaluation.agreement import agreement
from maincharacter.evaluation.intervals import Estimate
from maincharacter.evaluation.text import Table, as_text
from maincharacter.labels import Labels
from maincharacter.labels.sampling import UNBIASED
from maincharacter_labelstudio.review.corrections import ACTIONS
from maincharacter_labelstudio.review.reviews import Reviews

_MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1"}


@dataclass(frozen=True)
class RouteFigures:
    """`alpha` needs photos with two annotators, and `accuracy` the model's results."""

    route: str
    photos: int
    alpha: Estimate | None
    accuracy: Row | None


@dataclass(frozen=True)
class Report:
    """`work` has a row for each annotator and route."""

    routes: list[RouteFigures]
    work: list[dict[str, Any]]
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
                    "Route",
                    "Photos",
                    "Annotators' alpha",
                    *(f"Model's {m}" for m in measures.values()),
                ],
                [
                    [r.route, str(r.photos), str(r.alpha or "")]
                    + [str(getattr(r.accuracy, name, "")) for name in measures]
                    for r in self.routes
                ],
            ),
            Table(
                "What the annotators did, in boxes",
                [name.capitalize() for name in counted],
                [[str(row[name]) for name in counted] for row in self.work],
            ),
        ]

    def notes(self) -> list[str]:
        notes = [f"Only the route '{UNBIASED}' estimates the accuracy on the collection."]
        if all(route.route != UNBIASED for route in self.routes):
            notes[0] += " No photo has come by it yet: see setup --blind."
        if lost := sum(row["not comparable"] for row in self.work):
            notes.append(
                f"The boxes of {lost} reviews are not counted: their predictions are gone."
            )
        return notes + [f"Left out: {count} {what}" for what, count in self.left_out.items()]

    def __str__(self) -> str:
        return as_text(self.tables(), self.notes())


def report(
    reviews: Reviews, people: pl.DataFrame | None = None, expert: str | None = None
) -> Report:
    """Routes are never pooled: choosing by certainty and showing predictions both bias figures.

    Args:
        people: the model's results on the reviewed photos, for its accuracy.
        expert: the annotator who is the truth, in place of the majority.
    """
    labels, accuracy = reviews.labels, {}
    left_out = dict(labels.left_out)
    if people is not None:
        readable = people.filter(pl.col("status") != UNREADABLE)
        if unreadable := people.height - readable.height:
            left_out["unreadable photos, from the model's figures"] = unreadable
        if readable.height:
            rows = evaluate(people, labels, expert=expert).table_1
            accuracy = {row.subset: row for row in rows if row.who == rows[0].who}
    routes = []
    for route in sorted(set(labels.reviews["route"]), key=lambda name: (name != UNBIASED, name)):
        part = labels.filter(pl.col("route") == route)
        photos = part.reviews["photo"].n_unique()
        alpha = agreement(part).alpha if has_overlap(part) else None
        routes.append(RouteFigures(route, photos, alpha, accuracy.get(route)))
    work = [
        {"annotator": annotator, "route": route}
        | {name: counts[name] for name in ("photos", *ACTIONS, "not comparable")}
        for (annotator, route), counts in reviews.work.items()
    ]
    return Report(routes, work, left_out)


def has_overlap(labels: Labels) -> bool:
    """Whether two annotators reviewed the same photo."""
    return labels.reviews["photo"].is_duplicated().any()
