"""What a run has to do, from what is stored and what is there."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import polars as pl
from tqdm import tqdm

from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError
from maincharacter.jobs.backlog import Backlog, Entry
from maincharacter.jobs.inventory import IS_STOPGAP, lacks_cues
from maincharacter.jobs.worker import Runner, Worker
from maincharacter.photos.archive import Archive
from maincharacter.photos.identity import Changes, compare, current_hash
from maincharacter.photos.kinds import Skipped
from maincharacter.table.columns import first_of

CHANGED, FAILED, FELL_BACK, LACKS_ROWS = "changed", "failed", "fell back", "lacks rows"


@dataclass(frozen=True)
class Plan:
    """All names are the present ones, but for the keys of `renamed`.

    Attributes:
        again: the stored photos to detect again, each with the reason.
        cut: a photo that a killed run left without its last rows.
        gone: stored photos that are not there, and `pruned` those of them to take out.
        to_measure: photos whose stored detections need more cues.
        total: photos that the table will have.
        lacked: photos that it should have had, and did not.
        skipped: the files that were not taken for photos.
    """

    listed: Backlog
    changes: Changes
    renamed: dict[str, str]
    again: dict[str, str]
    cut: str | None
    gone: list[str]
    pruned: list[str]
    to_detect: Backlog
    to_measure: Backlog
    total: int
    lacked: int
    skipped: Skipped


def make_plan(
    archive: Archive,
    stored: pl.DataFrame,
    engine: Engine,
    run: Runner,
    may_be_cut: bool = False,
    prune: bool = False,
    redo: bool = False,
    progress: bool = True,
) -> Plan:
    """`stored` is the store's inventory."""
    listed = Backlog(_passing(map(Entry._make, archive.photos()), "Listing", progress))
    if not listed:
        others = f". {archive.skipped}" if archive.skipped else ""
        raise MainCharacterError(f"{archive}: no photos found{others}")
    names = pl.concat(pl.Series("photo", [e.name for e in job]) for job in listed.jobs())
    found = _hashed(listed, names, stored, run, progress)
    changes = compare(stored, found)

    renamed = {old: new for old, new in (changes.moved | changes.changed).items() if old != new}
    renamed |= _making_way(changes.gone, names, stored["photo"])
    gone = [renamed.get(name, name) for name in changes.gone]
    present = stored.filter(~pl.col("photo").is_in(changes.gone))
    if renamed:
        present = present.with_columns(pl.col("photo").replace(renamed))
    reasons = {
        FAILED: pl.col("failed"),
        CHANGED: pl.col("photo").is_in(list(changes.changed.values())),
        FELL_BACK: IS_STOPGAP & pl.col("detector").ne_missing(engine.detector.name),
        LACKS_ROWS: pl.col("found") < pl.col("candidates"),
        "asked for": pl.lit(redo),
    }
    # A photo that cannot be read just now keeps its rows.
    is_readable = pl.col("failed") | ~pl.col("photo").is_in(
        found.filter(pl.col("content_hash").is_null())["photo"].implode()
    )
    present = present.select(
        "photo",
        reason=pl.when(is_readable).then(first_of(reasons)),
        lacking=is_readable & lacks_cues(engine),
    )
    settled = present.filter(pl.col("reason").is_null())["photo"]
    again = dict(present.select("photo", "reason").drop_nulls().iter_rows())
    to_measure = present.filter(pl.col("reason").is_null() & pl.col("lacking"))["photo"]

    last = stored.tail(1).filter(pl.col("found") == pl.col("last"), reasons[LACKS_ROWS])["photo"]
    cut = renamed.get(last[0], last[0]) if may_be_cut and len(last) else None
    lost = _surely_gone(archive, stored, found, changes) if prune else []
    pruned = [renamed.get(name, name) for name in lost]
    expected = stored.select(pl.col("table_photos").max()).item() or 0
    return Plan(
        listed,
        changes,
        renamed,
        again,
        cut if cut in again else None,
        gone,
        pruned,
        to_detect=listed.select(~names.is_in(settled.implode())),
        to_measure=listed.select(names.is_in(to_measure.implode())),
        total=len(names) + len(gone) - len(pruned),
        lacked=max(0, expected - stored.height),
        skipped=archive.skipped,
    )


def _hashed(
    listed: Backlog, names: pl.Series, stored: pl.DataFrame, run: Runner, progress: bool
) -> pl.DataFrame:
    """Each photo with its hash. Those under new names are read only if a stored one is missing."""

    def hashes(wanted: pl.Series) -> pl.DataFrame:
        backlog, found = listed.select(wanted), [stored.select("photo", "content_hash").clear()]
        with _passing(None, "Checking", progress, len(backlog)) as bar:
            for table in run(Worker.hashes, backlog):
                if not isinstance(table, Entry):
                    found.append(table)
                    bar.update(table.height)
        return pl.concat(found)

    is_known = names.is_in(stored["photo"].implode())
    known = hashes(is_known)
    if stored.join(known, on=["photo", "content_hash"], how="anti").height:
        known = pl.concat([known, hashes(~is_known)])
    return names.to_frame().join(known, on="photo", how="left", maintain_order="left")


def _making_way(gone: list[str], names: pl.Series, stored: pl.Series) -> dict[str, str]:
    """Other names for the photos that are gone from a place where another one is now."""
    taken = {
        name
        for some in (names, stored)
        for name in some.filter(some.str.contains("(gone", literal=True))
    }

    def free_name(name: str) -> str:
        stem, extension = posixpath.splitext(name)
        return next(
            other for n in count(1) if (other := f"{stem} (gone {n}){extension}") not in taken
        )

    return {name: free_name(name) for name in names.filter(names.is_in(gone))}


def _surely_gone(
    archive: Archive, stored: pl.DataFrame, found: pl.DataFrame, changes: Changes
) -> list[str]:
    """Not those that a narrower path only left out, nor those in a folder that cannot be listed."""
    closed = tuple(f"{name}/" for name in found.filter(pl.col("content_hash").is_null())["photo"])
    levels = {0} | {
        old.count("/") - new.count("/")
        for old, new in changes.moved.items()
        if old.endswith(f"/{new}")
    }
    gone = stored.filter(pl.col("photo").is_in(changes.gone)).select("photo", "content_hash")

    def is_there(name: str, digest: str | None) -> bool:
        places = (archive.source(name, "../" * up + name) for up in levels)
        return name.startswith(closed) or (
            digest is not None and digest in map(current_hash, places)
        )

    return [name for name, digest in gone.iter_rows() if not is_there(name, digest)]


def _passing(
    items: Iterable[Entry] | None, step: str, progress: bool, total: int | None = None
) -> Any:
    return tqdm(items, step, total, leave=False, unit="photo", delay=1, disable=not progress)
