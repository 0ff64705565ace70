"""The main job for an archive: photos to a folder of Parquet parts, continuing an earlier run."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from maincharacter.base.extras import require_extra
from maincharacter.base.parallel import core_count
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import MainCharacterError
from maincharacter.formats.parquet import ResumableParquet
from maincharacter.jobs.backlog import Backlog, Entry
from maincharacter.jobs.batch import Summary, check_same_photo
from maincharacter.jobs.resumable import sole_writer
from maincharacter.jobs.worker import PortableEngine, Runner, Worker, sample_of
from maincharacter.photos.archive import Archive, open_archive

# Any other address has Ray start a cluster of its own, or a client, which lacks Ray Data.
_RUNNING_CLUSTER = re.compile(r"auto|([\w.-]+|\[[\da-fA-F:]+\]):\d+")
_ENDS_WORKER = "cannot process: each worker that tried it died, as when memory runs out"


def detect_to_parquet(
    paths: list[str],
    out: Path,
    settings: Mapping[str, Any],
    address: str | None = None,
    progress: bool = True,
) -> tuple[Engine, Summary]:
    """Add the photos that `out` lacks. Those that were unreadable are tried again.

    Args:
        paths: files and folders, or one fsspec URL.
        settings: the arguments of `Engine`.
        address: of a Ray cluster. Without one, this machine does the work.
    """
    if address is not None:
        require_extra("ray", "ray")
        if not _RUNNING_CLUSTER.fullmatch(address):
            raise MainCharacterError("expected auto or HOST:PORT of a running cluster after --ray")
    archive, engine = open_archive(paths), Engine(**settings)
    runner = _runner(archive, engine, settings, address)
    with sole_writer(out), runner as run:
        parts = ResumableParquet(out, sample_of(engine))
        done, to_do = plan(archive, parts, progress)
        _check_unchanged(run, done, out, progress)
        parts.forget_retried()
        summary, total = Summary(done_before=len(done)), len(done) + len(to_do)
        bar = tqdm(total=total, initial=len(done), unit="photo", disable=not progress)
        with bar, parts.appending() as append:
            for table in run(Worker.detect, to_do):
                if isinstance(table, Entry):
                    table = engine.score([Measurement(table.name, error=_ENDS_WORKER)])
                append(table)
                bar.update(summary.add(table))
    return engine, summary


def plan(archive: Archive, parts: ResumableParquet, progress: bool) -> tuple[Backlog, Backlog]:
    """The archive's photos that have their rows, and those that need them."""
    done, to_do = Backlog(), Backlog()
    with _passing_bar("Listing", progress) as bar:
        for name, key in archive.photos():
            stored = parts.stored(name)
            if stored and not stored.failed:
                done.add(Entry(name, key, stored.content_hash))
            else:
                to_do.add(Entry(name, key))
                if stored:
                    parts.retry(name)
            bar.update()
    if not done and not to_do:
        raise MainCharacterError(f"{archive}: no photos found")
    return done, to_do


def _check_unchanged(run: Runner, done: Backlog, out: Path, progress: bool) -> None:
    with _passing_bar("Checking", progress, len(done)) as bar:
        for hashes in run(Worker.hashes, done):
            for entry, found in [] if isinstance(hashes, Entry) else hashes:
                check_same_photo(out, entry.name, entry.content_hash, found)
                bar.update()


def _runner(
    archive: Archive, engine: Engine, settings: Mapping[str, Any], address: str | None
) -> AbstractContextManager[Runner]:
    if address is None:
        threads = engine.workers or core_count() * archive.threads
        return nullcontext(Worker(archive, lambda: engine, threads).run)
    from maincharacter.jobs.cluster import connect

    load = PortableEngine.of(engine, settings).load
    return connect(address, partial(Worker, archive, load, archive.threads), engine.workers)


def _passing_bar(step: str, progress: bool, total: int | None = None) -> Any:
    return tqdm(desc=step, total=total, leave=False, unit="photo", delay=1, disable=not progress)
