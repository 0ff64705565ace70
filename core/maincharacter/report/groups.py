"""Which group each photo is in, and which groups are compared with each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from maincharacter.base.arrays import Ints
from maincharacter.errors import MainCharacterError
from maincharacter.report.order import in_order, timeline

MAX_GROUPINGS, MAX_GROUPS, MAX_CROSSED_GROUPS, MAX_LINES = 5, 30, 600, 8
POOLED = "(smaller groups)"
TIMES = " \N{MULTIPLICATION SIGN} "


@dataclass(frozen=True)
class Grouping:
    """Build one with `Grouping.of` or `Grouping.crossed`.

    Attributes:
        values: each photo's group before any pooling, or null.
        number: each photo's place in `labels`, or -1.
        peers: for each label; a group is compared with the others that have its number.
        years: by label, its place on the time axis, if it has one.
        pooled: the values that share the group `POOLED`.
        parts: the two groupings that it crosses, and `cells` each label's label in both.
    """

    name: str
    values: pl.Series
    labels: list[str]
    number: Ints
    peers: Ints
    years: dict[str, float] = field(default_factory=dict)
    pooled: list[str] = field(default_factory=list)
    note: str = ""
    parts: tuple["Grouping", ...] = ()
    cells: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, values: pl.Series) -> Self:
        values = _in_one_spelling(values)
        years: dict[str, float] = {}
        if time := timeline(values.drop_nulls().unique().to_list()):
            values, years = values.replace(time.periods), time.years
        others = [value for value in by_frequency(values) if value not in years]
        pooled = others[MAX_GROUPS - 1 :] if len(others) > MAX_GROUPS else []
        kept = [*years, *in_order(others[: len(others) - len(pooled)])]
        places = dict.fromkeys(pooled, len(kept)) | {label: at for at, label in enumerate(kept)}
        labels = [*kept, POOLED] if pooled else kept
        number = np.array([places.get(value, -1) for value in values], np.int64)
        note, peers = time.note if time else "", np.zeros(len(labels), np.int64)
        return cls(name, values, labels, number, peers, years, in_order(pooled), note)

    @classmethod
    def crossed(cls, first: "Grouping", second: "Grouping") -> Self:
        """The groups of the first, compared within each group of the second. Time comes second."""
        if first.years and not second.years:
            first, second = second, first
        has_both = (first.number >= 0) & (second.number >= 0)
        both = (second.number * len(first.labels) + first.number)[has_both]
        found, inverse = np.unique(both, return_inverse=True)
        number = np.full(len(has_both), -1)
        number[has_both] = inverse
        within, own = np.divmod(found, max(len(first.labels), 1))
        cells = [(first.labels[a], second.labels[b]) for a, b in zip(own, within, strict=True)]
        labels = [TIMES.join(cell) for cell in cells]
        values = pl.Series([*labels, None], dtype=pl.String).gather(number)
        peers = np.unique(within, return_inverse=True)[1]
        name = first.name + TIMES + second.name
        return cls(name, values, labels, number, peers, parts=(first, second), cells=cells)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.number[self.number >= 0], minlength=len(self.labels))


def by_frequency(values: pl.Series) -> list[str]:
    counts = values.drop_nulls().rename("value").value_counts()
    return counts.sort("count", "value", descending=[True, False])["value"].to_list()


def _in_one_spelling(values: pl.Series) -> pl.Series:
    """Values that differ only in letter case or spacing, in the most common of their spellings."""
    values = values.str.replace_all(r"\s+", " ").str.normalize("NFC")
    spellings, first = by_frequency(values), dict[str, str]()
    return values.replace({word: first.setdefault(word.casefold(), word) for word in spellings})


def make_groupings(columns: Mapping[str, pl.Series], cross: Sequence[str] = ()) -> list[Grouping]:
    """A grouping for each column, and one of two crossed: as named, or a short one with time."""
    if len(columns) > MAX_GROUPINGS:
        raise MainCharacterError(f"expected at most {MAX_GROUPINGS} groupings, got {len(columns)}")
    found = {name: Grouping.of(name, values) for name, values in columns.items()}
    if cross:
        if len(set(cross)) != 2 or len(cross) != 2:
            raise MainCharacterError(f"expected two columns to cross, got {', '.join(cross)}")
        crossed = Grouping.crossed(*(found[name] for name in cross))
        if len(crossed.labels) > MAX_CROSSED_GROUPS:
            raise MainCharacterError(
                f"{crossed.name} has {len(crossed.labels)} groups, and the limit is "
                f"{MAX_CROSSED_GROUPS}; put the values into wider bands"
            )
        return [*found.values(), crossed]
    times = [each for each in found.values() if len(each.years) > 1]
    lines = [
        each for each in found.values() if not each.years and 1 < len(each.labels) <= MAX_LINES
    ]
    if times and lines and len(times[0].labels) * len(lines[0].labels) <= MAX_CROSSED_GROUPS:
        return [*found.values(), Grouping.crossed(lines[0], times[0])]
    return list(found.values())


def strata_of(photos: pl.Series, columns: Mapping[str, pl.Series]) -> dict[str, str | None]:
    """Each photo's groups in all the columns as one name, with dates grouped as a report does."""
    groups = [pl.lit(Grouping.of(name, values).values) for name, values in columns.items()]
    return dict(
        zip(photos, pl.select(pl.concat_str(groups, separator=TIMES)).to_series(), strict=True)
    )
