"""Keeping what derives from the labels true after edits, of which FiftyOne tells nobody."""

import logging
import threading
import time
from datetime import datetime, timedelta
from typing import Any

from cachetools import LRUCache

from maincharacter.base.columns import MAIN, NOBODY, OK, SIDE
from maincharacter.errors import MainCharacterError
from maincharacter_fiftyone.store import person_boxes, private, views
from maincharacter_fiftyone.store.collection import MODIFIED, PHOTOS_PER_WRITE, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields, result_fields
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.upgrades import upgrade

_PAUSE = 1.0  # seconds between two looks at a dataset that is open in the App
_LATE = timedelta(seconds=2)  # a write may arrive this long after its time stamp

_watched: LRUCache[str, threading.Thread] = LRUCache(4)
_starting = threading.Lock()


def update_main_characters(samples: Samples, label_field: str = DEFAULT_FIELD) -> None:
    """Bring the counts and the saved patches in line with labels that a script has edited.

    Every other function does this too, and an open App does it within seconds.
    """
    opened(samples, label_field)


def opened(samples: Samples, label_field: str) -> tuple[Photos, Fields]:
    """The photos and the fields of results that exist, in today's form and up to date."""
    photos = Photos.of(samples)
    if label_field not in result_fields(photos.dataset):
        raise MainCharacterError(
            f"{photos.dataset.name} has no main characters in a field {label_field!r}: "
            "compute them first"
        )
    upgrade(photos.dataset, fields := Fields.at(photos.dataset, label_field))
    follow(photos, fields)
    return photos, fields


def follow(photos: Photos, fields: Fields) -> None:
    people = fields.count(MAIN, SIDE)
    true = {
        fields["main"]: fields.leads.to_mongo(),
        fields["people"]: people.to_mongo(),
        fields["status"]: (people > 0).if_else(OK, NOBODY).to_mongo(),
    }
    has_labels = fields.has_cues | {fields.label: {"$ne": None}}
    is_stale = {"$ne": [list(true.values()), [f"${path}" for path in true]]}
    for part in photos.matching(has_labels | {"$expr": is_stale}).chunks(PHOTOS_PER_WRITE):
        part.update(
            true, lambda found: {s["_id"]: {p: s[p] for p in true} for s in found}, quietly=True
        )
    settings = Settings.load(photos.dataset, fields.label)
    if settings and settings.detections_field:
        edited = photos.matching(has_labels | {"$expr": fields.is_edited})
        person_boxes.mark(edited, fields, settings.detections_field, quietly=True)
    views.drop_stale_patches(photos.dataset, fields)


def watch(dataset: Any) -> None:
    """Follow the edits of a dataset for as long as it is among the last few that the App opened."""
    key = private.dataset_id(dataset)
    with _starting:
        if key not in _watched or not _watched[key].is_alive():
            _watched[key] = threading.Thread(target=_watching, args=(dataset, key), daemon=True)
            _watched[key].start()


def _watching(dataset: Any, key: str) -> None:
    everything, seen = Photos(dataset), datetime.min + _LATE
    while key in _watched:
        try:
            newest = everything.last_modified()
            time.sleep(_PAUSE)
            # Once the writes pause: a long run of ours leaves nothing to follow.
            if newest and seen != newest == everything.last_modified():
                recent = everything.matching({MODIFIED: {"$gte": seen - _LATE}})
                for label in result_fields(dataset):
                    follow(recent, Fields.at(dataset, label))
                seen = newest
        except Exception as error:  # as while the App reloads the schema, or deletes the dataset
            logging.getLogger(__name__).debug("Cannot follow the edits: %s", error)
            if dataset.deleted:
                return
            time.sleep(10 * _PAUSE)
