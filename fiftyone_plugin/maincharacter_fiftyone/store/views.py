"""Saved views for the usual questions."""

from collections.abc import Iterable
from typing import Any

import fiftyone as fo
from fiftyone import ViewField as F
from fiftyone.core.utils import to_slug

from maincharacter.base.columns import MAIN, OK
from maincharacter_fiftyone import PANEL
from maincharacter_fiftyone.store import private
from maincharacter_fiftyone.store.collection import (
    MODIFIED,
    PHOTOS_PER_WRITE,
    Document,
    Photos,
    Samples,
)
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


def renew_nobody(dataset: Any, fields: Fields) -> None:
    """Save that view anew if it is ours, since format 1 had the record elsewhere."""
    description, view = questions(dataset, fields)["Nobody"]
    name = _name("Nobody", fields)
    if (
        dataset.has_saved_view(name)
        and dataset.get_saved_view_info(name)["description"] == description
    ):
        dataset.save_view(name, view, description, overwrite=True)


def drop_stale_patches(dataset: Any, fields: Fields) -> None:
    """The saved patches are a copy, which FiftyOne makes anew if it is gone.

    One that agrees with the labels stays, since someone may be editing in it.
    """
    if not dataset.has_saved_view(name := _name(PATCHES, fields)):
        return
    for copy in private.copies_behind(dataset, name):
        newer = Photos(dataset).matching({MODIFIED: {"$gte": copy.created_at}})
        if any(_differ(copy, part, fields) for part in newer.chunks(PHOTOS_PER_WRITE)) or (
            len(copy) != dataset.sum(fields["main"])
        ):
            copy.delete()


def _differ(copy: Any, photos: Photos, fields: Fields) -> bool:
    def essence(labels: Iterable[Document]) -> Document:
        mains = (label for label in labels if label.get("label") == MAIN)
        return {m["_id"]: {k: v for k, v in m.items() if v not in (None, [], {})} for m in mains}

    found = photos.find({"labels": f"${fields.detections}"})
    labels = (label for sample in found for label in sample.get("labels") or ())
    return essence(labels) != essence(private.patches_of(copy, photos.ids or (), fields.label))


def _name(question: str, fields: Fields) -> str:
    return question if fields.label == DEFAULT_FIELD else f"{question} ({fields.label})"
