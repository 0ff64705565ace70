"""Embedding the main characters, finding them by words or example, and coding a variable."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from bson import ObjectId
from cachetools import LRUCache, cached
from fiftyone import ViewField as F

from maincharacter.base.columns import MAIN
from maincharacter.errors import MainCharacterError
from maincharacter.formats.cutting import left_out
from maincharacter.labels.variables import Codebook
from maincharacter.models import siglip
from maincharacter.search.coding import PROBABILITY, Coded, Coding
from maincharacter.search.embedding import Embedding
from maincharacter.search.vectors import VectorFile
from maincharacter.table.columns import twin
from maincharacter.table.corrections import settled
from maincharacter.table.framing import FACE
from maincharacter_fiftyone.actions.correcting import variables_of
from maincharacter_fiftyone.actions.jobs import Job, Progress
from maincharacter_fiftyone.similarity import LeadIndex, LeadSimilarityConfig
from maincharacter_fiftyone.store import looks, private, views
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Photos, Samples
from maincharacter_fiftyone.store.edits import LABEL_ID
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, is_free
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.reading import read_label_fields, stored_rows
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.writing import Writer

FOUND = 100


def brain_key(label_field: str) -> str:
    return f"{label_field}_similarity"


def embed_main_characters(
    samples: Samples,
    label_field: str = DEFAULT_FIELD,
    *,
    num_workers: int | None = None,
    progress: Progress = None,
) -> LeadIndex:
    """Add the main characters to the similarity index `<label_field>_similarity`.

    Only those without a vector are embedded, so a second call finishes an interrupted one.
    """
    embedding(samples, label_field, num_workers).run(progress)
    return index_of(Photos.of(samples).dataset, label_field)


def embedding(samples: Samples, label_field: str, num_workers: int | None = None) -> Job[str]:
    photos, fields = opened(samples, label_field)
    dataset, key = photos.dataset, brain_key(label_field)
    if (
        dataset.has_brain_run(key)
        and dataset.get_brain_info(key).config.method != LeadSimilarityConfig.method
    ):
        raise MainCharacterError(
            f"{dataset.name} has a brain run {key} that is not ours: rename it"
        )
    leads = stored_rows(photos, fields).filter(pl.col(LABEL_ID).is_not_null(), role=MAIN)
    if leads.is_empty():
        raise MainCharacterError("these samples have no main characters")
    vectors, files = VectorFile(), _files(photos)
    work = Embedding(leads, vectors)

    def saved() -> str:
        done = leads.select("photo", LABEL_ID, key=pl.Series(work.keys)).filter(
            vectors.has(work.keys)
        )
        problems = _named(work.problems, files)
        if done.is_empty():
            raise MainCharacterError(f"no photo could be embedded, such as {problems[0]}")
        entries: list[Sequence[str]] = list(done.rows())
        if photos.ids is not None and has_index(dataset, label_field):
            redone = set(map(str, photos.ids))
            entries += [e for e in index_of(dataset, label_field).entries if e[0] not in redone]
        run = LeadSimilarityConfig(patches_field=label_field, supports_prompts=True).build()
        run.register_run(dataset, key, overwrite=True, cleanup=False)
        run.save_run_results(
            dataset, key, LeadIndex(dataset, run.config, key, entries=entries, backend=run)
        )
        return "\n".join(
            [f"{len(entries):,} main characters can be searched.", *left_out(problems)]
        )

    return Job(work.total, work.steps(files, num_workers), saved, "people")


def has_index(dataset: Any, label_field: str) -> bool:
    return dataset.has_brain_run(brain_key(label_field))


def index_of(dataset: Any, label_field: str) -> LeadIndex:
    if not has_index(dataset, label_field):
        raise MainCharacterError("the main characters are not embedded yet: embed them first")
    key = brain_key(label_field)
    return _loaded(dataset, key, dataset.get_brain_info(key).timestamp)


def find_main_characters(
    samples: Samples,
    text: str | None = None,
    label_field: str = DEFAULT_FIELD,
    *,
    like: str | Sequence[str] | None = None,
    k: int = FOUND,
) -> Samples:
    """A view of the `k` main characters who best fit the words, or are most `like` an example.

    `like` has the ids of samples or of labels. Photos come best first, with only these people.
    """
    if (text is None) == (like is None):
        raise MainCharacterError("give either words or an example to search by")
    photos = Photos.of(samples)
    index = index_of(photos.dataset, label_field)
    query = (
        siglip.embed_text(text) if text is not None else [like] if isinstance(like, str) else like
    )
    rows, _ = index.ranked(query, k, photos)
    best = list(dict.fromkeys(index.sample_ids[rows].tolist()))
    labels = list(map(ObjectId, index.label_ids[rows].tolist()))
    return (
        Photos(photos.dataset)
        .view()
        .select(best, ordered=True)
        .filter_labels(label_field, F("_id").is_in(labels))
    )


def code_main_characters(
    samples: Samples,
    variable: str,
    label_field: str = DEFAULT_FIELD,
    *,
    annotator_fields: Sequence[str] = (),
    codebook: Codebook | str | os.PathLike[str] = (),
    num_workers: int | None = None,
    progress: Progress = None,
) -> Coded:
    """Learn an attribute from the main characters that people coded, and fill in the rest.

    The examples are its values in `label_field`, and those in the `annotator_fields`.
    """
    return coding(samples, variable, label_field, annotator_fields, codebook, num_workers).run(
        progress
    )


def coding(
    samples: Samples,
    variable: str,
    label_field: str = DEFAULT_FIELD,
    annotator_fields: Sequence[str] = (),
    codebook: Codebook | str | os.PathLike[str] = (),
    num_workers: int | None = None,
) -> Job[Coded]:
    photos, fields = opened(samples, label_field)
    fields.check(dataset := photos.dataset)
    if not is_free(variable):
        raise MainCharacterError(
            f"{variable} is not free as an attribute; name a variable of your own"
        )
    if dataset.get_field(f"{fields.detections}.{variable}") is None and photos.has(
        {f"{fields.detections}.{variable}": {"$type": "string"}}
    ):
        fields = fields.declare(dataset, variables=[variable])  # a script has set it undeclared
    labels = read_label_fields(photos, annotator_fields) if annotator_fields else None
    before, files = stored_rows(photos, fields).drop(LABEL_ID), _files(photos)
    work = Coding(before, labels, variable, VectorFile(), variables_of(codebook))

    def written() -> Coded:
        work.embedding.problems[:] = _named(work.embedding.problems, files)
        coded = work.result()
        name, probability = coded.variable, coded.variable + PROBABILITY
        changed = fields.declare(dataset, variables=[name, twin(name), probability])
        looks.offer(dataset, changed, {name: coded.examples})
        settings = Settings.load(dataset, label_field)
        writer = Writer(photos, changed, settings.box if settings else FACE)
        columns = ["photo", "person", "corrected", name, twin(name), probability]
        was, now = (_with_all(table, columns) for table in (before, coded.people))
        for part in photos.matching(fields.has_cues).chunks(PHOTOS_PER_WRITE):
            writer.rewrite(part, lambda rows: _filled(rows, was, now))
        views.drop_stale_patches(dataset, changed)
        return coded

    return Job(work.embedding.total, work.embedding.steps(files, num_workers), written, "people")


def _with_all(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    absent = [pl.lit(None, pl.String).alias(name) for name in names if name not in table]
    return table.with_columns(absent).select(pl.selectors.by_name(names))


def _filled(rows: pl.DataFrame, was: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
    """The rows with the cells of `now`, except where someone has changed them since they `was`."""
    key = ["photo", "person"]
    present = _with_all(rows, now.columns)
    was, now = (present.select(key).join(t, key, "left", maintain_order="left") for t in (was, now))
    cells = [
        now[name].zip_with(present[name].eq_missing(was[name]), present[name].cast(now[name].dtype))
        for name in now.columns[len(key) :]
    ]
    return settled(rows.with_columns(cells))


@cached(
    LRUCache(2),
    lambda dataset, *run: (private.dataset_id(dataset), *run),
    condition=threading.Condition(),
)
def _loaded(dataset: Any, key: str, _saved_at: object) -> LeadIndex:
    dataset.clear_cache()  # another process may have saved it
    return dataset.load_brain_results(key)


def _files(photos: Photos) -> Callable[[str], Path]:
    paths = {
        str(found["_id"]): Path(found["filepath"]) for found in photos.find({"filepath": True})
    }
    return paths.__getitem__


def _named(problems: list[str], files: Callable[[str], Path]) -> list[str]:
    """With each sample's file in place of its id."""
    parts = (problem.partition(":") for problem in problems)
    return [f"{files(sample)}:{cause}" for sample, _, cause in parts]
