"""The main job: bring a table up to date with the photos, keeping all that people wrote in it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from maincharacter.base.extras import require_extra
from maincharacter.base.parallel import core_count
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import MainCharacterError
from maincharacter.formats.draw import claim_folder, draw_all
from maincharacter.formats.people import read_part, read_people
from maincharacter.jobs.backlog import Entry
from maincharacter.jobs.inventory import check_settings, continued, lacks_cues, take_inventory
from maincharacter.jobs.likeness import check_same_collection
from maincharacter.jobs.plan import Plan, make_plan
from maincharacter.jobs.stores import Store, alike, open_store
from maincharacter.jobs.summary import Summary
from maincharacter.jobs.worker import PortableEngine, Runner, Worker, sample_of
from maincharacter.jobs.writer import Writer
from maincharacter.photos.archive import Archive, open_archive
from maincharacter.table.scoring import candidates_of, rescore

# Any other address has Ray start a cluster of its own, or a client, which lacks Ray Data.
_RUNNING_CLUSTER = re.compile(r"auto|([\w.-]+|\[[\da-fA-F:]+\]):\d+")
_ENDS_WORKER = "cannot process: each worker that tried it died, as when memory runs out"

PathLike = str | os.PathLike[str]


def detect(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    draw: PathLike | None = None,
    prune: bool = False,
    redo: bool = False,
    ray: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Summary:
    """Write the table of the photos to `out`, or continue the one that is there.

    Rows follow a photo that has moved, and a changed one is done again. Corrections and the user's
    own columns are kept throughout.

    Args:
        paths: files and folders, or one fsspec URL.
        out: a CSV, or a `.parquet`.
        draw: a folder for copies with the rectangles drawn.
        prune: take out the rows of photos that are gone.
        redo: detect all photos again, as after an upgrade that finds people better.
        ray: the address of a running cluster. Without one, this machine does the work.
        settings: the arguments of `Engine`. Those that are left out are the table's.
    """
    if ray is not None:
        require_extra("ray", "ray")
        if not _RUNNING_CLUSTER.fullmatch(ray):
            raise MainCharacterError("expected auto or HOST:PORT of a running cluster after --ray")
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    archive = open_archive([os.fspath(path) for path in given])
    with open_store(Path(out)) as store:
        stored = take_inventory(store)
        settings = continued(settings, stored)
        engine = Engine(**settings)
        check_settings(store.path, stored, engine)
        with _runner(archive, engine, settings, ray) as run:
            plan = make_plan(archive, stored, engine, run, store.may_be_cut, prune, redo, progress)
            engine.expect(archive.source(*entry) for entry in plan.listed)
            check_same_collection(store, stored.height, plan, archive, engine)
            if draw is not None:
                claim_folder(Path(draw), (archive.source(*entry) for entry in plan.listed))
            stamps = run_columns(engine, settings, plan.total)
            template = _template(store, sample_of(engine))
            rescored = _bring_in_line(store, stored, template, plan, engine)
            _work(store, template, stamps, plan, engine, run, progress)
        summary = Summary.of_run(store, plan, engine, rescored)
        if draw is not None:
            sources = [archive.source(*entry) for entry in plan.listed]
            people = read_people(store.path, only=())
            summary.not_drawn = draw_all(people, sources, Path(draw), progress)
    return summary


def run_columns(engine: Engine, settings: Mapping[str, Any], photos: int) -> list[pl.Expr]:
    """What a run knows of its rows, and the engine does not."""
    fell_back = not settings.get("detector") and engine.detector.kind == "face"
    values = {"table_photos": photos, "fallback": int(fell_back)}
    return [pl.lit(value, pl.Int64).alias(name) for name, value in values.items()]


def _runner(
    archive: Archive, engine: Engine, settings: Mapping[str, Any], address: str | None
) -> AbstractContextManager[Runner]:
    if address is None:
        threads = engine.workers or core_count() * archive.threads
        return nullcontext(Worker(archive, lambda: engine, threads).run)
    from maincharacter.jobs.cluster import connect

    load = PortableEngine.of(engine, settings).load
    return connect(address, partial(Worker, archive, load, archive.threads), engine.workers)


def _template(store: Store, sample: pl.DataFrame) -> pl.DataFrame:
    """No rows, but the columns of the run and then the others that the table has."""
    others = (columns.drop(sample.columns, strict=False) for columns in store.columns())
    return pl.concat([sample.clear(), *others], how="diagonal_relaxed").clear()


def _bring_in_line(
    store: Store, stored: pl.DataFrame, template: pl.DataFrame, plan: Plan, engine: Engine
) -> int:
    """Rename and prune, in one step. Returns how many photos it gave the roles of today's model.

    Roles of an earlier model stay for as long as nothing is added to them.
    """
    has_work = bool(plan.to_detect or plan.to_measure)
    is_stale = (pl.col("profile") != engine.profile.label) & ~lacks_cues(engine)
    stale = stored.filter(is_stale & has_work)["photo"].implode()

    def change(table: pl.DataFrame) -> pl.DataFrame:
        if (is_due := table["photo"].is_in(stale)).any():
            rows = [rescore(table.filter(is_due), engine.profile), table.filter(~is_due)]
            table = pl.concat(rows, how="diagonal_relaxed")
        if plan.renamed:
            table = table.with_columns(pl.col("photo").replace(plan.renamed))
        table = table.filter(~pl.col("photo").is_in(plan.pruned))
        return alike(table, template).with_columns(table_photos=pl.lit(plan.total, pl.Int64))

    is_other = any(dict(columns.schema) != dict(template.schema) for columns in store.columns())
    miscounted = stored["table_photos"].ne(plan.total).any()
    if plan.renamed or plan.pruned or len(stale[0]) or miscounted or (has_work and is_other):
        store.rewrite(change)
    return len(stale[0])


def _work(
    store: Store,
    template: pl.DataFrame,
    stamps: list[pl.Expr],
    plan: Plan,
    engine: Engine,
    run: Runner,
    progress: bool,
) -> None:
    measured = {entry.name for entry in plan.to_measure}
    writer = Writer(store, template, plan.again.keys() | measured, plan.cut)
    done = len(plan.listed) - len(plan.to_detect) - len(measured)
    bar = tqdm(total=len(plan.listed), initial=done, unit="photo", disable=not progress)
    with bar, writer.writing():
        for table in run(Worker.detect, plan.to_detect):
            if isinstance(table, Entry):
                table = engine.score([Measurement(table.name, error=_ENDS_WORKER)])
            writer.put(table.with_columns(stamps))
            bar.update(table["photo"].n_unique())
        for table in _measured(store, plan, run) if measured else ():
            writer.put(table.with_columns(stamps))
            bar.update(table["photo"].n_unique())


def _measured(store: Store, plan: Plan, run: Runner) -> Iterator[pl.DataFrame]:
    """New rows from the stored detections. A photo that fails keeps its old ones."""
    names = pl.Series([entry.name for entry in plan.to_measure])
    for file in store.files():
        people = read_part(file)
        people = candidates_of(people.filter(pl.col("photo").is_in(names.implode())))
        backlog = plan.to_measure.select(names.is_in(people["photo"].implode()))
        for table in run(partial(Worker.measure, stored=people), backlog):
            if not isinstance(table, Entry):
                yield table.filter(pl.col("error").is_null())
