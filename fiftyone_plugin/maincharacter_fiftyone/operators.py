"""The operators: forms around the package's functions."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import fiftyone as fo
import fiftyone.operators as foo
from fiftyone.operators import types

from maincharacter.errors import MainCharacterError
from maincharacter.methods import DEFAULT_METHOD, METHODS, get_method
from maincharacter.methods.profile import Profile, choose_profile
from maincharacter_fiftyone import markdown
from maincharacter_fiftyone.collection import Photos
from maincharacter_fiftyone.compute import Job, computing
from maincharacter_fiftyone.evaluation import evaluate_main_characters
from maincharacter_fiftyone.fields import (
    DEFAULT_FIELD,
    Fields,
    groupable_fields,
    label_fields,
    result_fields,
)
from maincharacter_fiftyone.panel import MainCharactersPanel
from maincharacter_fiftyone.runs import Settings
from maincharacter_fiftyone.tuning import rescoring

Context = Any  # FiftyOne's ExecutionContext


def all_operators() -> list[type]:
    from maincharacter_fiftyone.label_studio_operators import OPERATORS  # it builds on this module

    return [Compute, Rescore, Evaluate, Report, MainCharactersPanel, *OPERATORS]


class Operator(foo.Operator):
    """Runs at once with a progress bar, or delegated. Bad input becomes a message."""

    about: ClassVar[tuple[str, str, str]]  # name, label and description

    @property
    def config(self) -> Any:
        name, label, description = self.about
        return foo.OperatorConfig(
            name,
            label=label,
            description=description,
            dynamic=True,
            execute_as_generator=True,
            allow_immediate_execution=True,
            allow_delegated_execution=True,
        )

    def form(self, ctx: Context, inputs: Any) -> None:
        raise NotImplementedError

    def work(self, ctx: Context, given: dict[str, Any]) -> Job | str:
        """A job to run, or the Markdown to show. `given` has the inputs that are filled in."""
        raise NotImplementedError

    def resolve_input(self, ctx: Context) -> Any:
        inputs = types.Object()
        try:
            inputs.view_target(ctx)
            Photos.check(ctx.target_view())
            self.form(ctx, inputs)
        except MainCharacterError as error:
            warning = types.Warning(label=markdown.plain(error))
            inputs.view("problem", warning, invalid=True, error_message=str(error))
        return types.Property(inputs, view=types.View(label=self.about[1]))

    def execute(self, ctx: Context) -> Iterator[Any]:
        given = {name: value for name, value in ctx.params.items() if value not in (None, "", [])}
        # Only the App shows an output. A script or a delegated run must see a failure as one.
        is_watched = bool(ctx.prompt_id) and not ctx.delegated
        had = result_fields(ctx.dataset)
        try:
            result = self.work(ctx, given)
            if isinstance(result, Job):
                yield from _reporting(ctx, result)
                result = markdown.plain(result.summary)
        except MainCharacterError as error:
            if not is_watched:
                raise
            yield _output(ctx, types.Error(label=markdown.plain(error)))
            return
        if not ctx.delegated:
            yield _output(ctx, types.Header(label=self.about[1], description=result))
            yield ctx.ops.reload_dataset()
            scheme = ctx.dataset.app_config.color_scheme
            if scheme and result_fields(ctx.dataset) != had:  # an open App keeps its old colours
                colours = {"color_by": scheme.color_by, "fields": list(scheme.fields)}
                yield ctx.trigger("set_color_scheme", colours)


class Compute(Operator):
    about = ("compute_main_characters", "Compute main characters", "Mark everyone as main or side")

    def form(self, ctx: Context, inputs: Any) -> None:
        inputs.str("label_field", label="Label field", default=DEFAULT_FIELD)
        label_field = ctx.params.get("label_field") or DEFAULT_FIELD
        Fields(label_field).check(ctx.dataset)
        earlier = Settings.load(ctx.dataset, label_field)
        _method_inputs(inputs, earlier.profile.method if earlier else DEFAULT_METHOD)
        if poses := list(ctx.dataset.get_field_schema(embedded_doc_type=fo.Keypoints)):
            _choice(inputs, "keypoints_field", "Score this Keypoints field, not the pixels", poses)
        _switch(inputs, "keypoints", "Also write the skeletons")
        if earlier:
            _switch(inputs, "overwrite", "Do finished samples again, as other settings require")
            _switch(inputs, "overwrite_edits", "Replace labels that a person edited")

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
        _switch(inputs, "overwrite_edits", "Replace labels that a person edited")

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
        _choices(inputs, "group_by", "Compare photos by", groupable_fields(ctx.dataset))
        _label_inputs(ctx, inputs, required=False)
        inputs.str("export", label="Folder for tidy tables and their codebook")

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        # It is slow to import.
        from maincharacter_fiftyone.report import edits_left_out, report_main_characters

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


def _reporting(ctx: Context, job: Job) -> Iterator[Any]:
    done = 0
    for count in job.steps:
        done += count
        progress = {"progress": done / job.total, "label": f"{done:,} of {job.total:,} photos"}
        if ctx.delegated:
            ctx.set_progress(**progress)
        else:
            yield ctx.ops.set_progress(**progress)


def _output(ctx: Context, view: Any) -> Any:
    outputs = types.Object()
    outputs.view("result", view)
    return ctx.ops.show_output(types.Property(outputs).to_json(), {})


def only_given(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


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


def result_input(ctx: Context, inputs: Any) -> None:
    if not (fields := result_fields(ctx.dataset)):
        raise MainCharacterError("this dataset has no main characters yet: compute them first")
    _choice(inputs, "label_field", "Results", fields, default=fields[0])


def _label_inputs(ctx: Context, inputs: Any, required: bool) -> bool:
    if fields := label_fields(ctx.dataset):
        _choice(inputs, "gt_field", "The expert's field", fields, required=required)
        _choices(inputs, "annotator_fields", "Other annotators' fields", fields)
        inputs.str("main_label", label="The label of main characters, if it is not main")
    return bool(fields)


def _choice(inputs: Any, name: str, label: str, values: list[str], **options: Any) -> None:
    inputs.enum(name, values, label=label, view=_dropdown(values), **options)


def _choices(inputs: Any, name: str, label: str, values: list[str]) -> None:
    inputs.list(name, types.String(), label=label, view=_dropdown(values, multiple=True))


def _dropdown(values: Iterable[str], **options: Any) -> Any:
    return types.Dropdown(choices=[types.Choice(value, label=value) for value in values], **options)


def _switch(inputs: Any, name: str, label: str) -> None:
    inputs.bool(name, label=label, default=False, view=types.CheckboxView())
