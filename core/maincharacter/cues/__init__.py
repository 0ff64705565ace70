"""Cues: raw numbers per person, stored with every result so that methods never need pixels."""

from importlib import import_module

from maincharacter.base.columns import Column, text
from maincharacter.cues.base import CUE_VERSION, Cues, CueSet
from maincharacter.errors import MainCharacterError

__all__ = ["CUE_SETS", "CUE_VERSION", "CueSet", "Cues", "cue_columns", "get_cue_set"]

# In the order of their columns.
CUE_SETS = (
    "expression",
    "embedding",
    "attention",
    "saliency",
    "sharpness",
    "features",
    "appearance",
    "geometry",
    "frame",
)


def get_cue_set(name: str) -> CueSet:
    if name not in CUE_SETS:
        raise MainCharacterError(f"expected cues from {', '.join(CUE_SETS)}, got {name}")
    return import_module(f"maincharacter.cues.{name}").CUE_SET


def cue_columns(cue_set: CueSet) -> dict[str, Column]:
    """The set's columns, and the one that says how it was measured."""
    meaning = f"How the {cue_set.name} cues were measured, and their version; empty if not"
    return cue_set.columns | {cue_set.stamp_column: text(meaning)}
