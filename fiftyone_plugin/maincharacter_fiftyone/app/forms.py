"""What every operator shares: running with progress, and the inputs of its form."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import fiftyone.operators as foo
from fiftyone.operators import types

from maincharacter.errors import MainCharacterError
from maincharacter_fiftyone.actions.jobs import Job
from maincharacter_fiftyone.app import markdown
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import Fields, result_fields

Context = Any  # FiftyOne's ExecutionContext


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

    def work(self, ctx: Context, given: dict[str, Any]) -> Job[Any] | str:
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
        had = colours(ctx.dataset)
        try:
            result = self.work(ctx, given)
            if isinstance(result, Job):
                yield from _reporting(ctx, result)
                result = markdown.plain(result.result())
        except MainCharacterError as error:
            if not is_watched:
                raise
            yield _output(ctx, types.Error(label=markdown.plain(error)))
            return
        if not ctx.delegated:
            yield _output(ctx, types.Header(label=self.about[1], description=result))
            yield ctx.ops.reload_dataset()
            if (now := colours(ctx.dataset)) != had:
                yield ctx.trigger("set_color_scheme", now)


def colours(dataset: Any) -> dict[str, Any] | None:
    """What to send when they have changed, since an open App keeps its old ones."""
    scheme = dataset.app_config.color_scheme
    return scheme and {"color_by": scheme.color_by, "fields": list(scheme.fields or ())}


def _reporting(ctx: Context, job: Job[Any]) -> Iterator[Any]:
    done = 0
    for count in job.steps:
        done += count
        progress = {"progress": done / job.total, "label": f"{done:,} of {job.total:,} {job.unit}"}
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


def paths_given(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {k: Path(v).expanduser().absolute() for k, v in only_given(given, *names).items()}


def path_input(inputs: Any, name: str, label: str, required: bool = False) -> None:
    view = types.View(componentsProps={"field": {"inputProps": {"aria-label": label}}})
    about = {"label": label, "description": "A path on the App's machine"}
    inputs.str(name, **about, required=required, view=view)


def result_input(ctx: Context, inputs: Any) -> Fields:
    if not (fields := result_fields(ctx.dataset)):
        raise MainCharacterError("this dataset has no main characters yet: compute them first")
    choice(inputs, "label_field", "Results", fields, default=fields[0])
    return Fields.at(ctx.dataset, ctx.params.get("label_field") or fields[0])


def choice(inputs: Any, name: str, label: str, values: list[str], **options: Any) -> None:
    inputs.enum(name, values, label=label, view=_dropdown(values), **options)


def choices(inputs: Any, name: str, label: str, values: list[str]) -> None:
    inputs.list(name, types.String(), label=label, view=_dropdown(values, multiple=True))


def _dropdown(values: Iterable[str], **options: Any) -> Any:
    return types.Dropdown(choices=[types.Choice(value, label=value) for value in values], **options)


def switch(inputs: Any, name: str, label: str) -> None:
    inputs.bool(name, label=label, default=False, view=types.CheckboxView())
