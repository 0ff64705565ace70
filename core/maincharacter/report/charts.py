"""The numbers behind the histograms and heat maps, which the page draws as SVG."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.report.collection import Collection

_COARSE, _FINE, _FINE_FROM = 9, 18, 500  # multiples of three, so that cells end on the thirds


@dataclass(frozen=True)
class Histogram:
    title: str
    bars: dict[str, int]


@dataclass(frozen=True)
class HeatMap:
    """`shares[row][column]` of the `people` of one role have their face's middle in that cell."""

    role: str
    people: int
    shares: list[list[float]]


def histograms(collection: Collection) -> list[Histogram]:
    photos = collection.readable
    found = [
        _counts("People in a photo", photos["people"], 9),
        _counts("Main characters in a photo", photos["main_characters"], 5),
    ]
    if len(certainty := photos["certainty"].drop_nulls().drop_nans()):
        tenths = np.bincount((certainty.clip(0, 0.95) * 10).cast(pl.Int64), minlength=10)
        bars = {f"{tenth / 10:.1f}": int(count) for tenth, count in enumerate(tenths)}
        found.append(Histogram("The method's certainty, in tenths", bars))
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


def _counts(title: str, values: pl.Series, last: int) -> Histogram:
    counts = np.bincount(values.clip(0, last).to_numpy(), minlength=last + 1)
    labels = [*map(str, range(last)), f"{last}+"]
    return Histogram(title, dict(zip(labels, counts.tolist(), strict=True)))
