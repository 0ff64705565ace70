"""One self-contained HTML page about a collection, and tidy tables for R and SPSS."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.accuracy import evaluate
from maincharacter.evaluation.agreement import agreement
from maincharacter.labels import Labels
from maincharacter.labels.sampling import Sample
from maincharacter.labels.variables import Codebook
from maincharacter.report.export import check_export_folder, write_export
from maincharacter.report.galleries import Photos, galleries
from maincharacter.report.metadata import Groups
from maincharacter.report.page import SIGNATURE, render
from maincharacter.report.prose import describe
from maincharacter.report.study import Study
from maincharacter.report.tables import estimates

__all__ = ["Report", "write_report"]


@dataclass(frozen=True)
class Report:
    """What was written.

    Attributes:
        missing_pictures: gallery photos whose files were not found.
        sample_photos: the labelled photos that correct the figures; 0 if they are uncorrected.
        notices: what the top of the page warns of.
        estimates: the rows of the export's `estimates.csv`.
    """

    path: Path
    photos: int
    pictures: int
    missing_pictures: int
    sample_photos: int
    notices: list[str]
    estimates: pl.DataFrame = field(repr=False)


def write_report(
    people: pl.DataFrame,
    out: str | os.PathLike[str],
    *,
    photos: Photos = (),
    labels: Labels | None = None,
    expert: str | None = None,
    sample: Sample | None = None,
    codebook: Codebook = (),
    groups: Groups | None = None,
    metadata: str | os.PathLike[str] | None = None,
    group_by: Sequence[str] = (),
    cross: Sequence[str] = (),
    title: str | None = None,
    export: str | os.PathLike[str] | None = None,
) -> Report:
    """Write the report of a people table. Only an earlier report is ever overwritten.

    Args:
        photos: where the galleries find the files: a folder, several, or a function from a photo's
            name to its path or None. A file is used only if its content hash is the table's.
        labels: adds accuracy, the wrong cases, and agreement if annotators overlap.
        expert: the annotator who is the truth; by default the majority.
        sample: the random sample whose labels correct the figures; by default the photos that
            came by the route `random blind`.
        codebook: the researcher's own variables.
        groups: what to compare, as `{"year": {"a.jpg": 1990, ...}, ...}`; by default subfolders.
        metadata: a sheet with a row for each photo, all of which reaches the export.
        group_by: columns to compare by, of the metadata or the table, or `folder`.
        cross: two such columns, to compare the groups of the first within those of the second.
        export: a folder for the tidy tables, the charts, a codebook, and scripts for R and SPSS.
    """
    out = Path(out)
    _check_target(out)
    if export is not None:
        check_export_folder(Path(export))
    study = Study.of(
        people,
        labels=labels,
        expert=expert,
        sample=sample,
        codebook=codebook,
        groups=groups,
        metadata=metadata,
        group_by=[group_by] if isinstance(group_by, str) else group_by,
        cross=cross,
    )
    evaluation = reliability = None
    if (labels := study.labels) is not None and study.labelled is not None:
        evaluation = evaluate(study.labelled.table, labels, expert=expert)
        if labels.reviews["photo"].is_duplicated().any():
            reliability = agreement(labels, codebook=codebook)
    shown, methods = galleries(study, photos), describe(study, reliability)
    page = render(study, shown, evaluation, reliability, methods, title)
    if export is not None:
        write_export(study, methods, Path(export))
    with replacing(out) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    found = [case.picture is not None for gallery in shown for case in gallery.cases]
    return Report(
        out,
        study.collection.readable.height,
        sum(found),
        len(found) - sum(found),
        len(study.design.photos),
        study.notices(),
        estimates(study),
    )


def _check_target(out: Path) -> None:
    with naming_failures(out):
        if out.is_file():
            with out.open("rb") as file:
                if SIGNATURE.encode() in file.read(256):
                    return
        if out.exists():
            raise MainCharacterError(f"{out}: exists and is not a report; name a new file")
