"""The operators for Label Studio. Its address is no input, so the token can go nowhere else."""

from typing import Any

from maincharacter_fiftyone.actions.jobs import Job
from maincharacter_fiftyone.actions.label_studio import load_from_label_studio, sending
from maincharacter_fiftyone.app import markdown
from maincharacter_fiftyone.app.forms import (
    Context,
    Operator,
    only_given,
    path_input,
    paths_given,
    result_input,
)
from maincharacter_labelstudio import require_extra
from maincharacter_labelstudio.settings import TOKEN_VARIABLE, URL_VARIABLE


class Send(Operator):
    about = ("send_to_label_studio", "Send to Label Studio", "Have people review these samples")

    def form(self, ctx: Context, inputs: Any) -> None:
        require_extra()
        result_input(ctx, inputs)
        inputs.str("title", label="Project", description="New, or made here before", required=True)
        inputs.int("least_certain", label="Only this many of the least certain", min=0)
        inputs.int("random", label="Only a random sample of this size", min=0)
        blind = {
            "label": "Share to show without boxes",
            "description": "By default as before, or 0.2",
        }
        inputs.float("blind", **blind, min=0, max=1)
        inputs.int("annotators", label="Annotators per photo", min=1)
        path_input(inputs, "codebook", "Codebook of your own variables")

    def work(self, ctx: Context, given: dict[str, Any]) -> Job[Any]:
        names = ("title", "label_field", "least_certain", "random", "blind", "annotators", "seed")
        options = only_given(given, *names, "keep_metadata") | paths_given(given, "codebook")
        return sending(ctx.target_view(), **options, **_login(ctx))


class Load(Operator):
    about = ("load_from_label_studio", "Load from Label Studio", "A field for each annotator")

    def form(self, ctx: Context, inputs: Any) -> None:
        require_extra()
        inputs.int("project", label="Project id", description="As in its address", required=True)
        inputs.str(
            "prefix", label="Start of the field names", description="By default, project<id>"
        )

    def work(self, ctx: Context, given: dict[str, Any]) -> str:
        options = only_given(given, "project", "prefix") | _login(ctx)
        return markdown.plain(load_from_label_studio(ctx.target_view(), **options))


def _login(ctx: Context) -> dict[str, Any]:
    """From the plugin's secrets. What they lack is taken from the environment."""
    return {"url": ctx.secret(URL_VARIABLE), "token": ctx.secret(TOKEN_VARIABLE)}
