"""The report's figures. Each is a ratio of two sums over photos, which are what is resampled."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from maincharacter.base.arrays import Floats
from maincharacter.base.columns import MAIN
from maincharacter.evaluation.intervals import Estimate, bootstrap
from maincharacter.evaluation.outcomes import count_by_photo
from maincharacter.report.collection import CATEGORIES, Collection

MIN_PHOTOS = 5  # fewer give no interval: resampling them says next to nothing
FEW_PHOTOS = 30  # fewer that all agree may do so by chance, which resampling cannot see
MAX_GROUPS = 30
_MAX_OTHER_VALUES = 3
POOLED = "(smaller groups)"
_TITLES = {"expression": "Apparent expression", "distance": "Social distance"}


@dataclass(frozen=True)
class Measure:
    """`top` and `bottom` are `(photos,)`; the figure is the sum of one over that of the other."""

    label: str
    top: Floats
    bottom: Floats
    is_share: bool = True


@dataclass(frozen=True)
class Topic:
    title: str
    meaning: str
    measures: list[Measure]


@dataclass(frozen=True)
class Figure:
    """`count` is what it is a share or mean of. `difference` is from all the other groups."""

    label: str
    estimate: Estimate
    count: int
    is_share: bool
    difference: Estimate | None = None


@dataclass(frozen=True)
class Comparison:
    """`figures`: by topic and then by measure, a figure for each group."""

    name: str
    sizes: dict[str, int]
    pooled: int
    ungrouped: int
    figures: dict[str, dict[str, list[Figure]]]


def overview(collection: Collection) -> Topic:
    photos = collection.readable
    people, mains = (photos[name].to_numpy() * 1.0 for name in ("people", "main_characters"))
    everyone, occupied = np.ones(photos.height), 1.0 * (people > 0)
    sized = collection.people.filter(role=MAIN).drop_nulls("face_height")
    number = sized["photo_number"].to_numpy()
    heights = np.bincount(number, sized["face_height"].to_numpy(), photos.height) * 1.0
    measures = [
        Measure("Photos with people", occupied, everyone),
        Measure("People per photo with people", people, occupied, False),
        Measure("Main characters per photo with people", mains, occupied, False),
        Measure("Exactly one main character, of photos with people", 1.0 * (mains == 1), occupied),
        Measure(
            "Height of a main character's face, as a share of the frame",
            heights,
            np.bincount(number, minlength=photos.height) * 1.0,
        ),
    ]
    return Topic("Photos", "", [measure for measure in measures if measure.bottom.any()])


def coded_topics(collection: Collection, role: str) -> list[Topic]:
    """The shares of each value among the people of one role, for the variables that have values."""
    people, photos = collection.people, collection.readable.height
    return [
        _shares(people.filter(role=role), photos, people[name])
        for name in CATEGORIES
        if name in people and people[name].count()
    ]


def affect_topics(collection: Collection) -> list[Topic]:
    photos, name = collection.readable, "group_affect"
    if name not in photos or not photos[name].count():
        return []
    return [_shares(photos, photos.height, photos[name])]


def _shares(rows: pl.DataFrame, photos: int, found: pl.Series) -> Topic:
    """Values that only `found` has, as after a person's corrections, follow the known ones."""
    name, variable = found.name, CATEGORIES[found.name]
    others = [value for value in _by_frequency(found) if value not in variable.values]
    values = [*variable.values, *others[:_MAX_OTHER_VALUES]]
    tests = {f"is_{at}": pl.col(name) == value for at, value in enumerate(values)}
    known, *counts = count_by_photo(rows, photos, known=pl.col(name).is_not_null(), **tests).T
    return Topic(
        _TITLES.get(name, name.replace("_", " ").capitalize()),
        variable.meaning,
        [Measure(value, top, known) for value, top in zip(values, counts, strict=True)],
    )


def estimate(topics: list[Topic]) -> list[list[Figure]]:
    """For each topic, the figures of the whole collection."""
    if not (measures := [measure for topic in topics for measure in topic.measures]):
        return [[] for _ in topics]
    sums = _as_matrix(measures)
    estimates = iter(bootstrap(len(sums), lambda weights: _ratios(weights @ sums)))

    def figure(measure: Measure) -> Figure:
        found = _if_sound(next(estimates), _as_matrix([measure]))
        return Figure(measure.label, found, int(measure.bottom.sum()), measure.is_share)

    return [list(map(figure, topic.measures)) for topic in topics]


def compare(name: str, groups: pl.Series, topics: list[Topic]) -> Comparison:
    """Each measure in each group, and its difference from the others. Ungrouped photos stay out."""
    largest = _by_frequency(groups)
    kept = sorted(largest[: MAX_GROUPS - (len(largest) > MAX_GROUPS)], key=_natural_order)
    pooled = len(largest) - len(kept)
    labels = [*kept, POOLED] if pooled else kept
    if len(labels) < 2:
        return Comparison(name, dict.fromkeys(labels, groups.count()), 0, groups.null_count(), {})
    grouped = groups.is_not_null().arg_true().to_numpy()
    number = groups.drop_nulls().replace_strict(kept, range(len(kept)), default=len(kept))
    order = grouped[np.argsort(number.to_numpy(), kind="stable")]
    counts = np.bincount(number.to_numpy())
    spans = [slice(*ends) for ends in pairwise([0, *np.cumsum(counts)])]
    measures = [(topic.title, measure) for topic in topics for measure in topic.measures]
    sums = _as_matrix([measure for _, measure in measures])[order]

    def statistics(weights: Floats) -> Floats:
        within = np.stack([weights[:, span] @ sums[span] for span in spans], axis=1)
        own, others = _ratios(within), _ratios(within.sum(axis=1, keepdims=True) - within)
        return np.stack([own, own - others], axis=3).swapaxes(1, 2).reshape(len(weights), -1)

    estimates = iter(bootstrap(len(sums), statistics))
    figures: dict[str, dict[str, list[Figure]]] = {}
    for title, measure in measures:
        parts = _as_matrix([measure])[order]
        row = figures.setdefault(title, {}).setdefault(measure.label, [])
        for label, span in zip(labels, spans, strict=True):
            inside, outside = parts[span], np.delete(parts, span, axis=0)
            own = _if_sound(next(estimates), inside)
            difference = _if_sound(next(estimates), inside, outside)
            row.append(Figure(label, own, int(inside[:, 1].sum()), measure.is_share, difference))
    photos = dict(zip(labels, counts.tolist(), strict=True))
    return Comparison(name, photos, pooled, groups.null_count(), figures)


def _by_frequency(values: pl.Series) -> list[str]:
    counts = values.drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=[True, False])["value"].to_list()


def _as_matrix(measures: list[Measure]) -> Floats:
    return np.stack([part for m in measures for part in (m.top, m.bottom)], axis=1)


def _ratios(sums: Floats) -> Floats:
    return sums[..., ::2] / sums[..., 1::2]


def _if_sound(found: Estimate, *samples: Floats) -> Estimate:
    """Without its interval where resampling these `(photos, 2)` sums would claim too much."""
    for sample in samples:
        ratios = _ratios(sample[sample[:, 1] > 0])
        if len(ratios) < MIN_PHOTOS or (len(ratios) < FEW_PHOTOS and np.ptp(ratios) == 0):
            return Estimate(found.value)
    return found if (found.high or 0) - (found.low or 0) > 1e-9 else Estimate(found.value)


def _natural_order(label: str) -> tuple[str, str]:
    """Sorts `day 2` before `day 10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()), label
