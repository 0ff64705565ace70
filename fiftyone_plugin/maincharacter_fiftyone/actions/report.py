"""The core's HTML report, of a dataset or view."""

import os
from collections.abc import Sequence
from pathlib import Path

from maincharacter.labels.sampling import Sample, read_sample
from maincharacter.labels.variables import Codebook
from maincharacter.report import Report, write_report
from maincharacter_fiftyone.actions.correcting import variables_of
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
    cross: Sequence[str] = (),
    metadata: PathLike | None = None,
    sample: Sample | PathLike | None = None,
    codebook: Codebook | PathLike = (),
    title: str | None = None,
    export: PathLike | None = None,
) -> Report:
    """Write the report, with people's corrections. Without `gt_field`, the majority is the truth.

    Args:
        group_by: sample fields to compare photos by, or columns of `metadata` or of the table; by
            default, subfolders.
        cross: two of those, to compare the groups of the first within those of the second.
        metadata: a sheet with a row for each photo.
        sample: the random sample that the labels are of, for corrected estimates.
        export: a folder for tidy tables and their codebook.
    """
    photos = Photos.of(samples)
    group_by = [group_by] if isinstance(group_by, str) else group_by
    groupable = groupable_fields(photos.dataset)
    own = [name for name in dict.fromkeys([*group_by, *cross]) if name in groupable]
    people = people_table(samples, label_field).drop("sample_id")
    names = photo_names(photos)
    values = {f"group{index}": f"${field}" for index, field in enumerate(own)}
    found = {names[str(d["_id"])]: d for d in photos.find({"filepath": True, **values})}
    labelled = [*([gt_field] if gt_field else []), *annotator_fields]
    labels = read_label_fields(photos, labelled, main_label) if labelled else None
    groups = {
        field: {name: d[key] for name, d in found.items() if d.get(key) is not None}
        for field, key in zip(own, values, strict=True)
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
        sample=sample if isinstance(sample, Sample | None) else read_sample(sample),
        codebook=variables_of(codebook),
        metadata=metadata,
        group_by=[name for name in group_by if name not in own],
        cross=cross,
    )
