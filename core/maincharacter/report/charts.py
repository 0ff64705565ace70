"""The numbers and shapes behind the charts, which `templates/charts.svg` draws."""

from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, log10

import numpy as np
import polars as pl

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.evaluation.estimation import MIN_PHOTOS
from maincharacter.report.collection import Collection
from maincharacter.report.figures import Figure
from maincharacter.report.groups import MAX_LINES, Grouping
from maincharacter.report.wording import distinct

_COARSE, _FINE, _FINE_FROM = 9, 18, 500  # multiples of three, so that cells end on the thirds
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 396, 8, 178  # a trend's plot within its picture


@dataclass(frozen=True)
class Histogram:
    name: str
    title: str
    bars: dict[str, int]


@dataclass(frozen=True)
class HeatMap:
    """`shares[row][column]` of the `people` of one role have their face's middle in that cell."""

    role: str
    people: int
    shares: list[list[float]]


@dataclass(frozen=True)
class Axis:
    """From 0 to `top`. `ticks` are labels by their share of the way."""

    top: float
    ticks: dict[float, str]


@dataclass(frozen=True)
class Line:
    """SVG paths: through the estimates, a dot on each, their intervals, and the raw figures."""

    label: str
    path: str
    dots: str
    band: str
    raw: str


@dataclass(frozen=True)
class Trend:
    """`across` and `up` are labels by their position."""

    lines: list[Line]
    across: dict[float, str]
    up: dict[float, str]


def histograms(collection: Collection) -> list[Histogram]:
    photos = collection.readable
    found = [
        _counts("People in a photo", photos["people"], 9),
        _counts("Main characters in a photo", photos["main_characters"], 5),
    ]
    if len(certainty := photos["certainty"].drop_nulls().drop_nans()):
        tenths = np.bincount((certainty.clip(0, 0.95) * 10).cast(pl.Int64), minlength=10)
        bars = {f"{tenth / 10:.1f}": int(count) for tenth, count in enumerate(tenths)}
        found.append(Histogram("certainty", "The model's certainty, in tenths", bars))
    return found


def heat_maps(collection: Collection) -> list[HeatMap]:
    placed = collection.people.drop_nulls(["face_x", "face_y"])
    cells = _FINE if placed.filter(role=MAIN).height >= _FINE_FROM else _COARSE
    maps = []
    for role in (MAIN, SIDE):
        if (people := placed.filter(role=role)).height:
            points = people.select("face_y", "face_x").to_numpy()
            counts, _ = np.histogramdd(points, cells, [(0, 1), (0, 1)])
            maps.append(HeatMap(role, people.height, (counts / people.height).tolist()))
    return maps


def axis(figures: list[Figure]) -> Axis:
    """A round scale that holds the figures with their intervals."""
    ends = [end for f in figures for end in (f.raw, f.estimate.value, f.estimate.high) if end]
    step = _round_step(max(ends, default=1) / 5)
    steps = ceil(round(max(ends, default=1) / step, 6))
    factor, sign = (100, "%") if figures[0].measure.in_percent else (1, "")
    ticks = {at / steps: f"{round(at * step * factor, 6):g}{sign}" for at in range(steps + 1)}
    return Axis(steps * step, ticks)


def trend(grouping: Grouping, figures: list[Figure]) -> Trend | None:
    """A line over time, or one for each group that is crossed with time; None without time."""
    time = grouping.parts[1] if grouping.parts else grouping
    names = grouping.parts[0].labels if grouping.parts else [""]
    cells = grouping.cells or [("", label) for label in grouping.labels]
    placed = [
        (name, time.years[when], figure)
        for (name, when), figure in zip(cells, figures, strict=True)
        if when in time.years
    ]
    if len(time.years) < 2 or len(names) > MAX_LINES or not placed:
        return None
    scale = axis([figure for *_, figure in placed])
    first, last = min(time.years.values()), max(time.years.values())

    def x(year: float) -> float:
        return round(_LEFT + 10 + (_RIGHT - _LEFT - 20) * (year - first) / (last - first or 1), 1)

    lines = [
        _line(short, [(x(year), figure) for of, year, figure in placed if of == name], scale.top)
        for name, short in zip(names, distinct(names, 50), strict=True)
    ]
    across: dict[float, str] = {}
    for label, year in _round_years(time.years).items():
        if x(year) - max(across, default=-99) >= 8 * len(label) + 8:
            across[x(year)] = label
    up = {_height(share, 1): label for share, label in scale.ticks.items()}
    return Trend(lines, across, up)


def _round_years(years: dict[str, float]) -> dict[str, float]:
    """Round years to label a long axis with; a short one has its groups' own labels."""
    first, last = min(years.values()), max(years.values())
    if last - first < 8 or len(years) <= 5:
        return years
    step = round(_round_step((last - first) / 7))
    return {str(year): year for year in range(ceil(first / step) * step, floor(last) + 1, step)}


def _line(label: str, points: list[tuple[float, Figure]], top: float) -> Line:
    def joined(values: list[tuple[float, float | None]]) -> list[str]:
        return [f"{x},{_height(value, top)}" for x, value in values if value is not None]

    values = joined([(x, figure.estimate.value) for x, figure in points])
    raw = joined(
        [
            (x, figure.raw)
            for x, figure in points
            if figure.labelled is not None and figure.count >= MIN_PHOTOS
        ]
    )
    bands = []
    for has_interval, run in groupby(points, lambda point: point[1].estimate.low is not None):
        if has_interval:
            ends = [(x, figure.estimate) for x, figure in run]
            if len(ends) == 1:  # a bar, since a band needs two
                ends = [(round(ends[0][0] + side, 1), ends[0][1]) for side in (-3, 3)]
            outline = [(x, e.high) for x, e in ends] + [(x, e.low) for x, e in reversed(ends)]
            bands.append(f"M{' '.join(joined(outline))}Z")
    path, raw_path = (f"M{' '.join(some)}" if some else "" for some in (values, raw))
    return Line(label, path, "".join(f"M{point}h.01" for point in values), "".join(bands), raw_path)


def _height(value: float, top: float) -> float:
    return round(_BOTTOM - (_BOTTOM - _TOP) * value / top, 1)


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * 0.999999)


def _counts(title: str, values: pl.Series, last: int) -> Histogram:
    counts = np.bincount(values.clip(0, last).to_numpy(), minlength=last + 1)
    labels = [*map(str, range(last)), f"{last}+"]
    return Histogram(values.name, title, dict(zip(labels, counts.tolist(), strict=True)))
