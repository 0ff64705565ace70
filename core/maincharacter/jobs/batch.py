"""The main job: a folder of photos to a CSV, continuing where an earlier run stopped."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from tqdm import tqdm

from maincharacter.base.columns import NOBODY, UNREADABLE
from maincharacter.base.parallel import ordered_map
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.jobs.resumable import ResumableCsv, sole_writer
from maincharacter.photos import Source
from maincharacter.photos.pixels import content_hash, opened
from maincharacter.table.columns import per_photo

_FAILURES_NAMED = 5


@dataclass
class Summary:
    """Counts of one run. `failures` has the first few, as `photo: cause`."""

    done_before: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    people: int = 0
    main_characters: int = 0
    failures: list[str] = field(default_factory=list)

    def add(self, table: pl.DataFrame) -> int:
        """Count a table's photos, and return how many they are."""
        photos = per_photo(table)
        self.statuses.update(photos["status"])
        self.people += int(photos["people"].sum())
        self.main_characters += int(photos["main_characters"].sum())
        failed = photos.filter(status=UNREADABLE).head(_FAILURES_NAMED - len(self.failures))
        self.failures += [f"{photo}: {error}" for photo, error in failed["photo", "error"].rows()]
        return photos.height

    def __str__(self) -> str:
        lines = [
            f"{self.statuses.total()} photos: {self.main_characters} main and "
            f"{self.people - self.main_characters} side characters, "
            f"{self.statuses[NOBODY]} photos with nobody, {self.statuses[UNREADABLE]} unreadable.",
            *(f"  {failure}" for failure in self.failures),
        ]
        if self.statuses[UNREADABLE] > len(self.failures):
            lines.append("  The error column has the causes of the others.")
        if self.done_before:
            lines.append(f"{self.done_before} photos were in the table already.")
        return "\n".join(lines[-1:] if self.done_before and not self.statuses else lines)


def detect_to_csv(
    engine: Engine, sources: list[Source], out: Path, progress: bool = True
) -> Summary:
    """Add the photos that `out` lacks. Those that were unreadable are tried again."""
    summary = Summary()
    engine.expect(sources)
    with sole_writer(out):
        file = ResumableCsv(out, engine.score([Measurement("sample")]))
        done = _still_valid(file, sources, engine, progress)
        summary.done_before = len(done)
        # An unfinished photo goes first, so that its rows stay together.
        to_do = sorted(
            (s for s in sources if s.name not in done), key=lambda s: not file.is_unfinished(s.name)
        )
        with tqdm(total=len(sources), initial=len(done), unit="photo", disable=not progress) as bar:
            for table in engine.run(to_do):
                file.append(table)
                bar.update(summary.add(table))
    return summary


def _still_valid(
    file: ResumableCsv, sources: Iterable[Source], engine: Engine, progress: bool
) -> set[str]:
    """The photos whose rows stand. Their hashes keep another folder from passing for this one."""
    known = [source for source in sources if source.name in file.stored]
    hashes = ordered_map(current_hash, known, engine.workers)
    bar = tqdm(
        hashes, "Checking", len(known), leave=False, unit="photo", delay=1, disable=not progress
    )
    retry = set()
    for source, found in zip(known, bar, strict=True):
        stored = file.stored[source.name]
        if stored.failed:
            retry.add(source.name)
        else:
            check_same_photo(file.path, source.name, stored.content_hash, found)
    if retry:
        file.forget(retry)
    return {s.name for s in known if s.name not in retry and not file.is_unfinished(s.name)}


def check_same_photo(out: Path, name: str, stored_hash: str, found_hash: str | None) -> None:
    """A photo that cannot be read just now keeps its rows."""
    if found_hash and stored_hash not in ("", found_hash):
        raise MainCharacterError(
            f"{out}: its rows for {name} are of another photo by that name, "
            "or the photo has changed since. Name a new file with --out."
        )


def current_hash(source: Source) -> str | None:
    try:
        with opened(source) as data:
            return content_hash(data)
    except UnreadablePhoto:
        return None
