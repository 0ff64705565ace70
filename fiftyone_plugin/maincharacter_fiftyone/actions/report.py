"""The core's HTML report, of a dataset or view."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from maincharacter.errors import MainCharacterError
from maincharacter.labels.sampling import Sample
from maincharacter.labels.variables import Codebook
from maincharacter.report import Report, write_report
from maincharacter_fiftyone.store.collection import Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, groupable_fields
from maincharacter_fiftyone.store.reading import people_table, photo_names, read_label_fields

PathLike = str | os.PathLike[str]


def report_main_characters(
    samples: Samples,
    out: PathLike,
    label_field: str = DEFAULT_FIELD,
    *,
    gt_field: str | None = None,
    annotator_fields: Sequence[str] = (),
    main_label: str | None = None,
    group_by: Sequence[str] = (),
    sample: Sample | PathLike | None = None,
    codebook: Codebook | PathLike = (),
    title: str | None = None,
    export: PathLike | None = None,
    **options: Any,
) -> Report:
    """Write the report, with people's corrections. Without `gt_field`, the majority is the truth.

    Args:
        group_by: sample fields to compare photos by; by default, subfolders.
        sample: the random sample that the labels are of, for corrected estimates.
        export: a folder for tidy tables and their codebook.
        options: the others of `maincharacter.report.write_report`.
    """
    photos = Photos.of(samples)
    group_by = [group_by] if isinstance(group_by, str) else group_by
    for field in set(group_by) - set(groupable_fields(photos.dataset)):
        raise MainCharacterError(f"expected a text, number or class field to group by, got {field}")
    people = people_table(samples, label_field).drop("sample_id")
    names = photo_names(photos)
    values = {f"group{index}": f"${field}" for index, field in enumerate(group_by)}
    found = {names[str(d["_id"])]: d for d in photos.find({"filepath": True, **values})}
    labelled = [*([gt_field] if gt_field else []), *annotator_fields]
    labels = read_label_fields(photos, labelled, main_label) if labelled else None
    groups = {
        field: {name: sample[key] for name, sample in found.items() if sample.get(key) is not None}
        for field, key in zip(group_by, values, strict=True)
    }
    return write_report(
        people,
        out,
        photos=lambda name: Path(found[name]["filepath"]),
        labels=labels and labels.renamed("photo", names),
        expert=gt_field,
        groups=groups or None,
        title=title or photos.dataset.name,
        export=export,
        **options,
    )
