"""The core's evaluation, stored as a FiftyOne evaluation run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from bson import ObjectId
from fiftyone.utils.eval.detection import DetectionEvaluation, DetectionEvaluationConfig

from maincharacter.base.columns import MAIN, NOBODY, OK
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.accuracy import Evaluation, evaluate
from maincharacter.evaluation.agreement import Agreement, agreement
from maincharacter_fiftyone.store import looks
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Document, Photos, Samples
from maincharacter_fiftyone.store.edits import LABEL_ID
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.reading import labelled_rows, photo_names, read_label_fields

_COUNTED = ("tp", "fp", "fn")


# Stored runs name these two classes, so they must keep their names and this module.
class MainCharacterEvaluationConfig(DetectionEvaluationConfig):
    @property
    def method(self) -> str:
        return "maincharacter"


class MainCharacterEvaluation(DetectionEvaluation):
    """Only main is a class, so that FiftyOne's precision, recall and F1 are the core's."""


def default_key(label_field: str, gt_field: str) -> str:
    return f"eval_{gt_field}" if label_field == DEFAULT_FIELD else f"eval_{label_field}_{gt_field}"


def evaluate_main_characters(
    samples: Samples,
    gt_field: str,
    label_field: str = DEFAULT_FIELD,
    *,
    annotator_fields: Sequence[str] = (),
    eval_key: str | None = None,
    main_label: str | None = None,
) -> Evaluation:
    """Measure the method's roles, without corrections, against an expert's field.

    Args:
        annotator_fields: other people's labels, who are measured too and give the votes.
        eval_key: the evaluation run to write; by default `eval_<gt_field>`.
        main_label: the label that marks main characters, if it is not `main`.
    """
    photos, fields = opened(samples, label_field)
    if gt_field == label_field:
        raise MainCharacterError(f"{label_field} cannot be measured against itself")
    people, labels, ids = labelled_rows(photos, fields, [gt_field, *annotator_fields], main_label)
    result = evaluate(people.drop(LABEL_ID), labels, expert=gt_field)
    compared = photos.only(list(map(ObjectId, ids.values())))
    ours = people.select("photo", "person", label_id=LABEL_ID)
    matches = result.matches.join(ours, ["photo", "person"], "left", maintain_order="left")
    matches = matches.with_columns(pl.col("photo").replace_strict(ids))
    looks.colour(photos.dataset, gt_field, looks.LABELLED)
    view = photos.view().exists(gt_field).match({fields["status"]: {"$in": [OK, NOBODY]}})
    _save_run(
        view, compared, fields, gt_field, eval_key or default_key(label_field, gt_field), matches
    )
    lacking = {
        "labelled photos without results": photos.count({gt_field: {"$ne": None}}) - len(ids)
    }
    return replace(result, left_out=result.left_out | {k: n for k, n in lacking.items() if n})


def label_agreement(
    samples: Samples, annotator_fields: Sequence[str], *, main_label: str | None = None
) -> tuple[Agreement, list[str]]:
    """The agreement between label fields, and the disputed samples' ids, the worst first."""
    photos = Photos.of(samples)
    result = agreement(read_label_fields(photos, annotator_fields, main_label))
    ids = [dispute.photo for dispute in result.disputes]
    names = photo_names(photos.only(list(map(ObjectId, ids)))) if ids else {}
    disputes = [replace(dispute, photo=names[dispute.photo]) for dispute in result.disputes]
    return replace(result, disputes=disputes), ids


def _save_run(
    view: Samples, photos: Photos, fields: Fields, gt_field: str, key: str, matches: pl.DataFrame
) -> None:
    run = MainCharacterEvaluationConfig(fields.label, gt_field, classwise=True).build()
    _check_key(photos.dataset, run, key)
    try:
        run.register_run(view, key)
        run.register_samples(view, key)
    except ValueError as error:
        raise MainCharacterError(str(error)) from error
    _mark(photos, {fields.label: ("label_id", "id"), gt_field: ("id", "label_id")}, key, matches)

    outcome = pl.col("outcome")
    wanted, chosen = outcome.is_in(["tp", "fn"]), outcome.is_in(["tp", "fp"])
    rows = matches.filter(wanted | chosen).select(
        truth=pl.when(wanted).then(pl.lit(MAIN)),
        predicted=pl.when(chosen).then(pl.lit(MAIN)),
        iou=None,
        confidence=pl.when(chosen).then("score"),
        truth_id=pl.when(wanted).then("id"),
        predicted_id=pl.when(chosen).then("label_id"),
    )
    run.save_run_results(view, key, run.generate_results(view, rows.rows(), key, classes=[MAIN]))
    run.add_fields_to_sidebar_group(view, key, omit_fields=(fields.label, gt_field))


def _check_key(dataset: Any, run: Any, key: str) -> None:
    """An evaluation replaces its own earlier run, and nothing else."""
    if key not in dataset.list_evaluations():
        schema = dataset.get_field_schema(flat=True)
        for path in run.get_fields(dataset, key, include_custom_metrics=False):
            if path in schema:
                raise MainCharacterError(f"the evaluation {key} would overwrite the field {path}")


def _mark(
    photos: Photos, id_columns: dict[str, tuple[str, str]], key: str, matches: pl.DataFrame
) -> None:
    """Give each label its outcome and its partner's id, and each sample its counts."""
    marks = {
        field: {
            own: {key: outcome, f"{key}_id": other or ""}
            for own, other, outcome in matches.select(*columns, "outcome").iter_rows()
        }
        for field, columns in id_columns.items()
    }
    counts: dict[tuple[str, str], int] = defaultdict(int)
    for photo, outcome in matches.select("photo", "outcome").iter_rows():
        counts[photo, outcome] += 1

    def paths(sample: Document) -> Document:
        return {f"{key}_{name}": counts[str(sample["_id"]), name] for name in _COUNTED} | {
            f"{field}.detections.{index}.{name}": value
            for field, by_id in marks.items()
            for index, label in enumerate((sample.get(field) or {}).get("detections") or [])
            for name, value in by_id.get(str(label["_id"]), {}).items()
        }

    for part in photos.chunks(PHOTOS_PER_WRITE):
        part.update(
            {f"{field}.detections._id": True for field in marks},
            lambda found: {sample["_id"]: paths(sample) for sample in found},
        )
