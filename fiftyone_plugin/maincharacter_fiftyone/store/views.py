"""Saved views for the usual questions."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import fiftyone as fo
from fiftyone import ViewField as F
from fiftyone.core.utils import to_slug

from maincharacter.base.columns import MAIN, OK
from maincharacter_fiftyone import PANEL
from maincharacter_fiftyone.store.collection import Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields

PATCHES = "Main character patches"
WORKSPACE = "Main characters"


def questions(samples: Samples, fields: Fields) -> dict[str, tuple[str, Samples]]:
    """Each view by its name, with its description."""
    has_people = samples.match({fields["status"]: OK})
    return {
        "One lead": ("Exactly one main character", samples.match(fields.leads == 1)),
        "Shared lead": ("Two or more main characters", samples.match(fields.leads > 1)),
        "Nobody": ("Processed, and without a person", samples.match(fields.is_empty)),
        "Least certain": ("Doubtful photos first", has_people.sort_by(fields["certainty"])),
    }


def save_views(dataset: Any, fields: Fields) -> None:
    """A view of the user's by one of the names stays."""
    patches = Photos(dataset).view().filter_labels(fields.label, F("label") == MAIN)
    views = questions(dataset, fields)
    views[PATCHES] = ("A tile for each main character", patches.to_patches(fields.label))
    taken = {to_slug(name) for name in dataset.list_saved_views()}
    for name, (description, view) in views.items():
        if to_slug(_name(name, fields)) not in taken:
            dataset.save_view(_name(name, fields), view, description)
    if to_slug(WORKSPACE) not in map(to_slug, dataset.list_workspaces()):
        dataset.save_workspace(WORKSPACE, beside_the_grid())


def beside_the_grid() -> Any:
    """The App's layout with the panel open."""
    panels = (fo.Panel(type="Samples", pinned=True), fo.Panel(type=PANEL))
    sides = [fo.Space(children=[panel], active_child=panel.component_id) for panel in panels]
    return fo.Space(children=sides, orientation="horizontal", sizes=[0.55, 0.45])


def refreshing(steps: Iterable[int], dataset: Any, fields: Fields) -> Iterator[int]:
    """The steps, and then the patches are dropped. They are a copy, which FiftyOne makes anew."""
    try:
        yield from steps
    finally:
        if dataset.has_saved_view(name := _name(PATCHES, fields)):
            for stage in dataset._get_saved_view_doc(name).view_stages:
                copy = (dict(json.loads(stage)["kwargs"]).get("_state") or {}).get("name")
                if copy and fo.dataset_exists(copy):
                    fo.load_dataset(copy).delete()


def _name(question: str, fields: Fields) -> str:
    return question if fields.label == DEFAULT_FIELD else f"{question} ({fields.label})"
