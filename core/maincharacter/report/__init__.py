"""One self-contained HTML page about a collection, and tidy tables for R and SPSS."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.accuracy import evaluate
from maincharacter.evaluation.agreement import agreement
from maincharacter.labels import Labels
from maincharacter.report.collection import Collection
from maincharacter.report.export import check_export_folder, write_export
from maincharacter.report.galleries import Photos, galleries
from maincharacter.report.groups import Groupings
from maincharacter.report.page import SIGNATURE, render

__all__ = ["Report", "write_report"]


@dataclass(frozen=True)
class Report:
    """What was written. `missing_pictures` counts gallery photos whose files were not found."""

    path: Path
    photos: int
    pictures: int
    missing_pictures: int


def write_report(
    people: pl.DataFrame,
    out: str | os.PathLike[str],
    *,
    photos: Photos = (),
    labels: Labels | None = None,
    expert: str | None = None,
    groups: Groupings | None = None,
    title: str | None = None,
    export: str | os.PathLike[str] | None = None,
) -> Report:
    """Write the report of a people table. Only an earlier report is ever overwritten.

    Args:
        photos: where the galleries find the files: a folder, several, or a function from a photo's
            name to its path or None. A file is used only if its content hash is the table's.
        labels: adds Tables I and II, the wrong cases, and agreement if annotators overlap.
        expert: the annotator who is the truth; by default the majority.
        groups: what to compare, as `{"year": {"a.jpg": 1990, ...}, ...}`; by default subfolders.
        export: a folder for the tidy tables, their codebook, and scripts that load them.
    """
    out = Path(out)
    _check_target(out)
    if export is not None:
        check_export_folder(Path(export))
    if expert is not None and labels is None:
        raise MainCharacterError(f"the expert {expert} is named, but no labels are given")
    collection = Collection.of(people, groups)
    evaluation = None if labels is None else evaluate(people, labels, expert=expert)
    overlap = labels is not None and labels.reviews["photo"].is_duplicated().any()
    shown = galleries(collection, evaluation, photos)
    page = render(
        collection, shown, evaluation, agreement(labels) if labels and overlap else None, title
    )
    with replacing(out) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    if export is not None:
        write_export(collection, evaluation, Path(export))
    found = [case.picture is not None for gallery in shown for case in gallery.cases]
    return Report(out, collection.photos.height, sum(found), len(found) - sum(found))


def _check_target(out: Path) -> None:
    with naming_failures(out):
        if out.is_file():
            with out.open("rb") as file:
                if SIGNATURE.encode() in file.read(256):
                    return
        if out.exists():
            raise MainCharacterError(f"{out}: exists and is not a report; name a new file")
