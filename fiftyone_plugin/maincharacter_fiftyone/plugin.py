"""FiftyOne's entry point. It runs anew for each request, so all else is in the installed package.

`fiftyone plugins download` copies this folder without installing anything. FiftyOne hides a
plugin that fails to load, so then an operator of the same name says what is missing.
"""

from typing import Any

import fiftyone.operators as foo
from fiftyone.operators import types

_MISSING = (
    "The Python package maincharacter is not installed where FiftyOne runs ({}). In a checkout of "
    'the project, run `pip install ".[fiftyone]"`, and restart the App.'
)


def register(plugin: Any) -> None:
    try:
        from maincharacter_fiftyone.operators import all_operators
    except ModuleNotFoundError as error:
        plugin.register(_explaining(_MISSING.format(error)))
    else:
        for operator in all_operators():
            plugin.register(operator)


def _explaining(message: str) -> type:
    class NotInstalled(foo.Operator):
        config = foo.OperatorConfig("compute_main_characters", label="Compute main characters")

        def resolve_input(self, ctx: Any) -> Any:
            inputs = types.Object()
            inputs.view("missing", types.Error(label=message), invalid=True, error_message=message)
            return types.Property(inputs)

        def execute(self, ctx: Any) -> None:
            raise ModuleNotFoundError(message)

    return NotInstalled
