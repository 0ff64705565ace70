"""How a photo comes to be reviewed: why it was chosen, and whether a prediction is shown."""

import hashlib
import heapq
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from maincharacter.base.columns import UNREADABLE
from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import as_csv, find_sheet
from maincharacter.labels.names import join_names

RANDOM, LEAST_CERTAIN, SELECTED = "random", "least-certain", "selected"
STRATIFIED = "stratified"  # at random, but with unequal chances that only the sample file has
BLIND, PRE_ANNOTATED = "blind", "pre-annotated"
UNBIASED = f"{RANDOM} {BLIND}"
NO_STRATUM = "(no group)"
_COLUMNS: dict[str, type[pl.DataType]] = {
    "photo": pl.String,
    "draw": pl.Int64,
    "stratum": pl.String,
    "stratum_photos": pl.Int64,
    "probability": pl.Float64,
    "seed": pl.String,
    "content_hash": pl.String,
}


@dataclass(frozen=True)
class Sample:
    """Photos drawn at random.

    Attributes:
        rows: a row per photo, in the order drawn. All but `photo` may be null: `draw` numbers the
            photos of a `stratum` from 1, `stratum_photos` is how many it was drawn from, and
            `probability` the photo's chance.
    """

    rows: pl.DataFrame

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        """From rows that have at least `photo`."""
        absent = {name: pl.lit(None) for name in _COLUMNS if name not in rows}
        rows = rows.with_columns(**absent).select(*_COLUMNS).cast(pl.Schema(_COLUMNS))
        return cls(rows.sort("draw", nulls_last=True, maintain_order=True))

    @property
    def selection(self) -> str:
        """The first word of its photos' route."""
        return RANDOM if self.rows["probability"].n_unique() == 1 else STRATIFIED

    def found_among(self, photos: pl.DataFrame) -> pl.Series:
        """For each row, its `photo` among `photos` by `content_hash`, else by name; or null."""
        names = self.rows["photo"].to_list()
        hashes = self.rows["content_hash"].to_list()
        if "content_hash" not in photos:
            photos = photos.with_columns(content_hash=pl.lit(None, pl.String))
        free = dict(photos.select("photo", "content_hash").rows())
        found: list[str | None] = [None] * len(names)

        def claim(choice: Callable[[str, str | None], str | None]) -> None:
            for at, (name, content) in enumerate(zip(names, hashes, strict=True)):
                if found[at] is None and (chosen := choice(name, content)) in free:
                    found[at] = chosen
                    del free[chosen]

        claim(lambda name, content: name if content in (None, free.get(name)) else None)
        copies = defaultdict(list)
        for name in sorted(free, reverse=True):
            copies[free[name]].append(name)
        claim(lambda _, content: copies[content].pop() if content and copies[content] else None)
        left = [name for name, photo in zip(names, found, strict=True) if photo is None]
        joined = join_names(left, photos["photo"], "the sample", typed=True) if left else {}
        claim(lambda name, _: joined.get(name, name))
        return pl.Series("photo", found, pl.String)


def draw_sample(
    people: pl.DataFrame, n: int, *, strata: Mapping[str, object] | None = None, seed: int = 0
) -> Sample:
    """`n` of the readable photos of a table. A larger `n` keeps the photos of a smaller one.

    Args:
        strata: each photo's group. Groups get equal numbers, as far as they have the photos.
    """
    if n < 1:
        raise MainCharacterError(f"expected a sample of at least one photo, got {n}")
    if "status" in people:
        people = people.filter(pl.col("status").ne_missing(UNREADABLE))
    if "content_hash" not in people:
        people = people.with_columns(content_hash=pl.lit(None, pl.String))
    photos = people.group_by("photo").agg(pl.col("content_hash").drop_nulls().first()).sort("photo")
    if not photos.height:
        raise MainCharacterError("the results have no readable photos to draw from")
    # By content, so that the draw depends neither on folders' names nor on the table's order.
    content = pl.coalesce("content_hash", "photo")
    photos = photos.with_columns(key=pl.format("{}/{}", content, content.cum_count().over(content)))
    order = pl.DataFrame({"key": shuffled(photos["key"], seed)})
    photos = order.join(photos, on="key", maintain_order="left")
    groups = [
        None
        if strata is None
        else NO_STRATUM
        if (given := strata.get(name)) is None
        else str(given)
        for name in photos["photo"]
    ]
    photos = photos.with_columns(stratum=pl.Series(groups, dtype=pl.String)).with_columns(
        draw=pl.int_range(1, pl.len() + 1).over("stratum"), stratum_photos=pl.len().over("stratum")
    )
    if n < (least := photos.filter(pl.col("draw") <= 2).height) and strata is not None:
        raise MainCharacterError(
            f"{photos['stratum'].n_unique()} groups need a sample of at least {least}, got {n}"
        )
    drawn = photos.sort("draw", maintain_order=True).head(n)
    drawn = drawn.with_columns(probability=pl.len().over("stratum") / pl.col("stratum_photos"))
    return Sample.of(drawn.with_columns(seed=pl.lit(str(seed))))


def write_sample(sample: Sample, path: str | os.PathLike[str]) -> None:
    """Labels rest on a sample, so only the very same one may take the place of a file."""
    path, content = Path(path), as_csv(sample.rows)
    with naming_failures(path):
        if path.exists() and (not path.is_file() or path.read_bytes() != content):
            raise MainCharacterError(f"{path}: exists already; name a new file")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_sample(path: str | os.PathLike[str]) -> Sample:
    """A file that `write_sample` wrote, also sorted or saved anew, or any with a column `photo`."""
    rows = find_sheet(Path(path), ["photo"]).read(_COLUMNS, _COLUMNS)
    rows = rows.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    rows = rows.with_columns(pl.col("photo").str.strip_prefix("./")).drop_nulls("photo")
    rows = Sample.of(rows.unique(maintain_order=True)).rows
    rows = rows.with_columns(pl.col("stratum").str.replace_all(r"\s+", " "))
    if not rows.height:
        raise MainCharacterError(f"{path}: names no photos")
    draw, chance = pl.col("draw"), pl.col("probability")
    faults = {
        "is in the sample twice": pl.col("photo").is_duplicated(),
        "has a probability that is not above 0 and at most 1": ~chance.is_between(0, 1, "right"),
        "has a draw that is not from 1 to stratum_photos": (draw < 1)
        | (draw > pl.col("stratum_photos")),
        "has the same draw as another photo": draw.is_not_null()
        & pl.struct("stratum", "draw").is_duplicated(),
    }
    for message, is_wrong in faults.items():
        if (wrong := rows.filter(is_wrong)).height:
            raise MainCharacterError(f"{path}: {wrong['photo'][0]} {message}")
    return Sample(rows)


def shuffled(names: Iterable[str], seed: int, purpose: str = "order") -> list[str]:
    """A seeded order, in which adding names does not reorder the others."""
    return sorted(
        names, key=lambda name: hashlib.sha256(f"{seed}/{purpose}/{name}".encode()).digest()
    )


def choose(
    names: Iterable[str],
    certainties: Callable[[list[str]], Iterable[tuple[float, str]]],
    random: int | None = None,
    least_certain: int = 0,
    blind: float = 0,
    seed: int = 0,
) -> dict[str, str]:
    """The routes of a random sample in random order, and then of the least certain of the others.

    With neither count it is all names, shuffled: wherever labelling stops, the sample is random.
    """
    if min(random or 0, least_certain) < 0:
        raise MainCharacterError("expected numbers of photos that are not negative")
    order = shuffled(names, seed)
    count = random if random is not None else 0 if least_certain else len(order)
    routes = plan(order[:count], RANDOM, blind, seed)
    if least_certain:
        lowest = heapq.nsmallest(least_certain, certainties(order[count:]))
        routes |= plan([name for _, name in lowest], LEAST_CERTAIN, blind, seed)
    return routes


def plan(names: Sequence[str], selection: str, blind: float, seed: int) -> dict[str, str]:
    """The route of each name, in the order given, with the share `blind` of them blind."""
    if not 0 <= blind <= 1:
        raise MainCharacterError(f"expected a blind share from 0 to 1, got {blind}")
    withheld = set(shuffled(names, seed, BLIND)[: round(blind * len(names))])
    return {name: f"{selection} {BLIND if name in withheld else PRE_ANNOTATED}" for name in names}
