"""The operators: forms around the package's functions."""

from typing import Any

import fiftyone as fo
import fiftyone.operators as foo
from fiftyone.operators import types

from maincharacter.errors import MainCharacterError
from maincharacter.methods import DEFAULT_METHOD, METHODS, get_method
from maincharacter.methods.profile import Profile
from maincharacter.table.framing import BOXES, FACE
from maincharacter_fiftyone.actions.compute import computing
from maincharacter_fiftyone.actions.correcting import import_labels
from maincharacter_fiftyone.actions.jobs import Job
from maincharacter_fiftyone.actions.tuning import rescoring
from maincharacter_fiftyone.app import markdown
from maincharacter_fiftyone.app.forms import (
    Context,
    Operator,
    choice,
    choices,
    only_given,
    path_input,
    paths_given,
    result_input,
    switch,
)
from maincharacter_fiftyone.evaluation import evaluate_main_characters
from maincharacter_fiftyone.store.fields import (
    DEFAULT_FIELD,
    Fields,
    groupable_fields,
    label_fields,
    result_fields,
)
from maincharacter_fiftyone.store.following import watch
from maincharacter_fiftyone.store.runs import Settings


class Compute(Operator):
    about = ("compute_main_characters", "Compute main characters", "Mark everyone as main or side")

    def form(self, ctx: Context, inputs: Any) -> None:
        inputs.str("label_field", label="Label field", default=DEFAULT_FIELD)
        label_field = ctx.params.get("label_field") or DEFAULT_FIELD
        Fields(label_field).check(ctx.dataset)
        earlier = Settings.load(ctx.dataset, label_field)
        if cues_for := ctx.params.get("cues_for"):  # the panel has chosen them
            inputs.message("cues", markdown.plain(f"Adds the cues that {cues_for} needs."))
        else:
            _method_inputs(inputs, earlier)
        _box_input(inputs, earlier)
        if theirs := label_fields(ctx.dataset):
            choice(inputs, "detections_field", "Also write role and score on these boxes", theirs)
        if poses := list(ctx.dataset.get_field_schema(embedded_doc_type=fo.Keypoints)):
            choice(inputs, "keypoints_field", "Score this Keypoints field, not the pixels", poses)
        switch(inputs, "keypoints", "Also write the skeletons")
        if earlier:
            switch(inputs, "overwrite", "Do finished samples again, as other settings require")
            switch(inputs, "overwrite_edits", _DISCARD)

    def work(self, ctx: Context, given: dict[str, Any]) -> Job[Any]:
        names = ("detector", "size", "keypoints_field", "keypoints", "cues_for", "num_workers")
        names += ("box", "detections_field", "overwrite", "overwrite_edits")  # type: ignore[assignment]
        options = only_given(given, *names) | _scoring(given)
        return computing(ctx.target_view(), given.get("label_field", DEFAULT_FIELD), **options)


class Rescore(Operator):
    about = ("rescore_main_characters", "Rescore main characters", "Give roles from stored cues")

    def form(self, ctx: Context, inputs: Any) -> None:
        earlier = Settings.load(ctx.dataset, result_input(ctx, inputs).label)
        if "parameters" in ctx.params:  # the panel has chosen them
            label = _scoring(ctx.params)["profile"].label
            inputs.message("tuned", markdown.plain(f"Profile: {label}"))
        else:
            _method_inputs(inputs, earlier)
            _box_input(inputs, earlier)
        switch(inputs, "overwrite_edits", _DISCARD)

    def work(self, ctx: Context, given: dict[str, Any]) -> Job[Any]:
        options = only_given(given, "box", "overwrite_edits") | _scoring(given)
        return rescoring(ctx.target_view(), given.get("label_field", DEFAULT_FIELD), **options)


class Import(Operator):
    about = (
        "import_labels",
        "Import labels",
        "A COCO, Label Studio or CSV file of people's labels",
    )

    def form(self, ctx: Context, inputs: Any) -> None:
        result_input(ctx, inputs)
        path_input(inputs, "paths", "Label file", required=True)
        inputs.str("field", label="New field", description="By default, named after the annotator")
        inputs.str("main_label", label="The label of main characters, if it is not main")

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        options = only_given(given, "label_field", "field", "main_label") | paths_given(
            given, "paths"
        )
        return markdown.plain(import_labels(ctx.target_view(), **options))


class Follow(foo.Operator):
    """Starts by itself, so that counts and patches follow the edits made in the App."""

    config = foo.OperatorConfig("follow_main_characters", unlisted=True, on_dataset_open=True)

    def execute(self, ctx: Context) -> None:
        if ctx.dataset is not None and result_fields(ctx.dataset):
            watch(ctx.dataset)


class Evaluate(Operator):
    about = ("evaluate_main_characters", "Evaluate main characters", "Compare with an expert")

    def form(self, ctx: Context, inputs: Any) -> None:
        result_input(ctx, inputs)
        if not _label_inputs(ctx, inputs, required=True):
            raise MainCharacterError("evaluation needs a Detections field with people's labels")
        inputs.str(
            "eval_key", label="Evaluation key", description="By default, named after the field"
        )

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        options = only_given(given, *_LABEL_OPTIONS, "eval_key")
        return markdown.figures(evaluate_main_characters(ctx.target_view(), **options))


class Report(Operator):
    about = ("report_main_characters", "Write a main character report", "One HTML file to share")

    def form(self, ctx: Context, inputs: Any) -> None:
        result_input(ctx, inputs)
        path_input(inputs, "out", "HTML file", required=True)
        inputs.str("title", label="Title")
        choices(inputs, "group_by", "Compare photos by", groupable_fields(ctx.dataset))
        choices(inputs, "cross", "Cross these two", groupable_fields(ctx.dataset))
        path_input(inputs, "metadata", "Sheet with a row for each photo, for the export")
        _label_inputs(ctx, inputs, required=False)
        path_input(inputs, "sample", "The random sample that was labelled, for corrected estimates")
        path_input(inputs, "codebook", "Codebook of your own variables")
        path_input(inputs, "export", "Folder for tidy tables, charts and their codebook")

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        # It is slow to import.
        from maincharacter_fiftyone.actions.report import report_main_characters

        options = only_given(given, *_LABEL_OPTIONS, "group_by", "cross", "title")
        options |= paths_given(given, "out", "metadata", "sample", "codebook", "export")
        report = report_main_characters(ctx.target_view(), **options)
        return markdown.plain(
            "\n".join([f"Wrote {report.path}, of {report.photos:,} photos.", *report.notices])
        )


_LABEL_OPTIONS = ("label_field", "gt_field", "annotator_fields", "main_label")
_DISCARD = "Discard people's corrections"


def _scoring(given: dict[str, Any]) -> dict[str, Any]:
    """The `method` or the `profile`. With only its own method, a field keeps its tuned profile."""
    if "parameters" in given:
        return {"profile": Profile(given.get("method", DEFAULT_METHOD), given["parameters"])}
    return paths_given(given, "profile") or only_given(given, "method")


def _method_inputs(inputs: Any, earlier: Settings | None) -> None:
    view, present = types.Dropdown(), earlier.profile.method if earlier else None
    for name in METHODS:
        label = f"{name}, as it is set now" if name == present else name
        view.add_choice(name, label=label, description=get_method(name).summary)
    inputs.enum(
        "method", view.values(), label="Method", default=present or DEFAULT_METHOD, view=view
    )
    inputs.str("profile", label="Profile", description="A profile's path, in place of the method")


def _box_input(inputs: Any, earlier: Settings | None) -> None:
    choice(inputs, "box", "Boxes around the", list(BOXES), default=earlier.box if earlier else FACE)


def _label_inputs(ctx: Context, inputs: Any, required: bool) -> bool:
    if fields := label_fields(ctx.dataset):
        choice(inputs, "gt_field", "The expert's field", fields, required=required)
        choices(inputs, "annotator_fields", "Other annotators' fields", fields)
        inputs.str("main_label", label="The label of main characters, if it is not main")
    return bool(fields)
