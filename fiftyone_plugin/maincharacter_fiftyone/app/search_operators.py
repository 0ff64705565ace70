"""The operators for searching, and for coding a variable from examples."""

from typing import Any

from maincharacter_fiftyone.actions.correcting import add_codebook
from maincharacter_fiftyone.actions.jobs import Job
from maincharacter_fiftyone.actions.search import coding, embedding
from maincharacter_fiftyone.app import markdown
from maincharacter_fiftyone.app.forms import (
    Context,
    Operator,
    choices,
    only_given,
    path_input,
    paths_given,
    result_input,
)
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, label_fields


class Embed(Operator):
    about = ("embed_main_characters", "Embed main characters", "Make them searchable")

    def form(self, ctx: Context, inputs: Any) -> None:
        result_input(ctx, inputs)
        inputs.message("cost", "Each is embedded once. The first run downloads a model of 813 MB.")

    def work(self, ctx: Context, given: dict[str, Any]) -> Job[Any]:
        field = given.get("label_field", DEFAULT_FIELD)
        return embedding(ctx.target_view(), field, given.get("num_workers"))


class AddCodebook(Operator):
    about = ("add_codebook", "Add a codebook", "Offer your own variables in the Annotate tab")

    def form(self, ctx: Context, inputs: Any) -> None:
        result_input(ctx, inputs)
        path_input(inputs, "codebook", "Codebook file", required=True)

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        options = only_given(given, "label_field") | paths_given(given, "codebook")
        names = add_codebook(ctx.dataset, **options)
        return markdown.plain(f"Open a photo and its Annotate tab to code {', '.join(names)}.")


class Code(Operator):
    about = ("code_main_characters", "Code a variable", "Learn it from the people whom you coded")

    def form(self, ctx: Context, inputs: Any) -> None:
        fields = result_input(ctx, inputs)
        own = [name for name in fields.variables if not name.startswith("model_")]
        inputs.str(
            "variable",
            label="Variable",
            description=markdown.plain(
                f"An attribute of the people, such as {own[0] if own else 'uniform'}"
            ),
            default=own[0] if len(own) == 1 else None,
            required=True,
        )
        if theirs := label_fields(ctx.dataset):
            choices(inputs, "annotator_fields", "Also learn from these fields", theirs)
        path_input(inputs, "codebook", "Codebook file, to check the values against")

    def work(self, ctx: Context, given: dict[str, Any]) -> Job[Any]:
        options = only_given(given, "variable", "label_field", "annotator_fields", "num_workers")
        return coding(ctx.target_view(), **options, **paths_given(given, "codebook"))
