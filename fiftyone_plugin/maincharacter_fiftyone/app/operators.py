"""The operators: forms around the package's functions."""

from pathlib import Path
from typing import Any

import fiftyone as fo
from fiftyone.operators import types

from maincharacter.errors import MainCharacterError
from maincharacter.methods import DEFAULT_METHOD, METHODS, get_method
from maincharacter.methods.profile import Profile, choose_profile
from maincharacter_fiftyone.actions.compute import Job, computing
from maincharacter_fiftyone.actions.tuning import rescoring
from maincharacter_fiftyone.app import markdown
from maincharacter_fiftyone.app.forms import (
    Context,
    Operator,
    choice,
    choices,
    only_given,
    result_input,
    switch,
)
from maincharacter_fiftyone.evaluation import evaluate_main_characters
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import (
    DEFAULT_FIELD,
    Fields,
    groupable_fields,
    label_fields,
)
from maincharacter_fiftyone.store.runs import Settings


class Compute(Operator):
    about = ("compute_main_characters", "Compute main characters", "Mark everyone as main or side")

    def form(self, ctx: Context, inputs: Any) -> None:
        inputs.str("label_field", label="Label field", default=DEFAULT_FIELD)
        label_field = ctx.params.get("label_field") or DEFAULT_FIELD
        Fields(label_field).check(ctx.dataset)
        earlier = Settings.load(ctx.dataset, label_field)
        _method_inputs(inputs, earlier.profile.method if earlier else DEFAULT_METHOD)
        if poses := list(ctx.dataset.get_field_schema(embedded_doc_type=fo.Keypoints)):
            choice(inputs, "keypoints_field", "Score this Keypoints field, not the pixels", poses)
        switch(inputs, "keypoints", "Also write the skeletons")
        if earlier:
            switch(inputs, "overwrite", "Do finished samples again, as other settings require")
            switch(inputs, "overwrite_edits", "Replace labels that a person edited")

    def work(self, ctx: Context, given: dict[str, Any]) -> Job:
        names = ("detector", "size", "keypoints_field", "keypoints", "overwrite", "overwrite_edits")
        options = only_given(
            given, "profile" if "profile" in given else "method", *names, "num_workers"
        )
        return computing(ctx.target_view(), given.get("label_field", DEFAULT_FIELD), **options)


class Rescore(Operator):
    about = ("rescore_main_characters", "Rescore main characters", "Give roles from stored cues")

    def form(self, ctx: Context, inputs: Any) -> None:
        result_input(ctx, inputs)
        if "parameters" in ctx.params:  # the panel has chosen them
            inputs.message("tuned", markdown.plain(f"Profile: {_profile(ctx.params).label}"))
        else:
            _method_inputs(inputs, DEFAULT_METHOD)
        switch(inputs, "overwrite_edits", "Replace labels that a person edited")

    def work(self, ctx: Context, given: dict[str, Any]) -> Job:
        field, edits = given.get("label_field", DEFAULT_FIELD), given.get("overwrite_edits", False)
        return rescoring(ctx.target_view(), field, _profile(given), edits)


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
        inputs.str("out", label="HTML file", description="On the App's machine", required=True)
        inputs.str("title", label="Title")
        choices(inputs, "group_by", "Compare photos by", groupable_fields(ctx.dataset))
        _label_inputs(ctx, inputs, required=False)
        inputs.str("export", label="Folder for tidy tables and their codebook")

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        # It is slow to import.
        from maincharacter_fiftyone.actions.report import edits_left_out, report_main_characters

        paths: dict[str, Any] = {
            k: Path(v).expanduser().absolute()
            for k, v in only_given(given, "out", "export").items()
        }
        options = only_given(given, *_LABEL_OPTIONS, "group_by", "title")
        report = report_main_characters(ctx.target_view(), **options | paths)
        edits = edits_left_out(
            Photos.of(ctx.target_view()), given.get("label_field", DEFAULT_FIELD)
        )
        return markdown.plain(f"Wrote {report.path}, of {report.photos:,} photos. {edits}")


_LABEL_OPTIONS = ("label_field", "gt_field", "annotator_fields", "main_label")


def _profile(given: dict[str, Any]) -> Profile:
    if given.get("profile"):
        return choose_profile(None, given["profile"])
    return Profile(given.get("method", DEFAULT_METHOD), given.get("parameters") or {})


def _method_inputs(inputs: Any, default: str) -> None:
    view = types.Dropdown()
    for name in METHODS:
        view.add_choice(name, label=name, description=get_method(name).summary)
    inputs.enum("method", view.values(), label="Method", default=default, view=view)
    inputs.str("profile", label="Profile", description="A profile's path, in place of the method")


def _label_inputs(ctx: Context, inputs: Any, required: bool) -> bool:
    if fields := label_fields(ctx.dataset):
        choice(inputs, "gt_field", "The expert's field", fields, required=required)
        choices(inputs, "annotator_fields", "Other annotators' fields", fields)
        inputs.str("main_label", label="The label of main characters, if it is not main")
    return bool(fields)
