"""The core's HTML report, of a dataset or view."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from maincharacter.errors import MainCharacterError
from maincharacter.report import Report, write_report
from maincharacter_fiftyone.store.collection import Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields, groupable_fields
from maincharacter_fiftyone.store.reading import people_table, photo_names, read_label_fields

_EDITS = "A person edited the results of {} photo(s). The report has the method's roles there."


def report_main_characters(
    samples: Samples,
    out: str | os.PathLike[str],
    label_field: str = DEFAULT_FIELD,
    *,
    gt_field: str | None = None,
    annotator_fields: Sequence[str] = (),
    main_label: str | None = None,
    group_by: Sequence[str] = (),
    title: str | None = None,
    export: str | os.PathLike[str] | None = None,
) -> Report:
    """Write the report of the method's results. Without `gt_field`, the majority is the truth.

    Args:
        group_by: sample fields to compare photos by; by default, subfolders.
        export: a folder for tidy tables and their codebook.
    """
    photos = Photos.of(samples)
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
    if warning := edits_left_out(photos, label_field):
        logging.getLogger(__name__).warning(warning)
    return write_report(
        people,
        out,
        photos=lambda name: Path(found[name]["filepath"]),
        labels=labels and labels.renamed("photo", names),
        expert=gt_field,
        groups=groups or None,
        title=title or photos.dataset.name,
        export=export,
    )


def edits_left_out(photos: Photos, label_field: str) -> str:
    """What to tell someone who expects their corrections in the report; empty if there are none."""
    edited = len(photos.matching({"$expr": Fields(label_field).is_edited}))
    return _EDITS.format(edited) if edited else ""
