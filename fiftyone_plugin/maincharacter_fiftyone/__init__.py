"""Browse, filter, tune and evaluate main characters in FiftyOne."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maincharacter_fiftyone.actions.compute import (
        compute_main_characters as compute_main_characters,
    )
    from maincharacter_fiftyone.actions.compute import load_main_characters as load_main_characters
    from maincharacter_fiftyone.actions.label_studio import (
        load_from_label_studio as load_from_label_studio,
    )
    from maincharacter_fiftyone.actions.label_studio import (
        send_to_label_studio as send_to_label_studio,
    )
    from maincharacter_fiftyone.actions.model import MainCharacterModel as MainCharacterModel
    from maincharacter_fiftyone.actions.report import (
        report_main_characters as report_main_characters,
    )
    from maincharacter_fiftyone.actions.tuning import fit_main_characters as fit_main_characters
    from maincharacter_fiftyone.actions.tuning import (
        rescore_main_characters as rescore_main_characters,
    )
    from maincharacter_fiftyone.evaluation import (
        evaluate_main_characters as evaluate_main_characters,
    )
    from maincharacter_fiftyone.evaluation import label_agreement as label_agreement
    from maincharacter_fiftyone.store.reading import people_table as people_table

PLUGIN = "@maincharacter/maincharacter"
PANEL = "main_characters"

# Imported on first use: the command loads this package for its help, and FiftyOne takes seconds.
_HOMES = {
    "MainCharacterModel": "actions.model",
    "compute_main_characters": "actions.compute",
    "evaluate_main_characters": "evaluation",
    "fit_main_characters": "actions.tuning",
    "label_agreement": "evaluation",
    "load_from_label_studio": "actions.label_studio",
    "load_main_characters": "actions.compute",
    "send_to_label_studio": "actions.label_studio",
    "people_table": "store.reading",
    "report_main_characters": "actions.report",
    "rescore_main_characters": "actions.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if home := _HOMES.get(name):
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
