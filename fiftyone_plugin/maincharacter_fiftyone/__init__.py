"""Browse, filter, tune and evaluate main characters in FiftyOne."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maincharacter_fiftyone.compute import compute_main_characters as compute_main_characters
    from maincharacter_fiftyone.compute import load_main_characters as load_main_characters
    from maincharacter_fiftyone.evaluation import (
        evaluate_main_characters as evaluate_main_characters,
    )
    from maincharacter_fiftyone.evaluation import label_agreement as label_agreement
    from maincharacter_fiftyone.label_studio import load_from_label_studio as load_from_label_studio
    from maincharacter_fiftyone.label_studio import send_to_label_studio as send_to_label_studio
    from maincharacter_fiftyone.model import MainCharacterModel as MainCharacterModel
    from maincharacter_fiftyone.reading import people_table as people_table
    from maincharacter_fiftyone.report import report_main_characters as report_main_characters
    from maincharacter_fiftyone.tuning import fit_main_characters as fit_main_characters
    from maincharacter_fiftyone.tuning import rescore_main_characters as rescore_main_characters

PLUGIN = "@maincharacter/maincharacter"
PANEL = "main_characters"

# Imported on first use: the command loads this package for its help, and FiftyOne takes seconds.
_HOMES = {
    "MainCharacterModel": "model",
    "compute_main_characters": "compute",
    "evaluate_main_characters": "evaluation",
    "fit_main_characters": "tuning",
    "label_agreement": "evaluation",
    "load_from_label_studio": "label_studio",
    "load_main_characters": "compute",
    "send_to_label_studio": "label_studio",
    "people_table": "reading",
    "report_main_characters": "report",
    "rescore_main_characters": "tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if home := _HOMES.get(name):
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
