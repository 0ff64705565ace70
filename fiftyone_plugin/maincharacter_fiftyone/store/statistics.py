"""What the overview shows, counted by the database in one pass, and the views behind its bars."""

import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache, cached
from fiftyone import ViewField as F

from maincharacter.base.columns import MAIN
from maincharacter_fiftyone.store.collection import Photos, Samples
from maincharacter_fiftyone.store.fields import Fields
from maincharacter_fiftyone.store.files import GONE

SCORE_BINS, COLUMNS, ROWS, MOST_LEADS = 20, 9, 6, 4


def _bin(share: Any, bins: int) -> Any:
    return (share * bins).floor().max(0).min(bins - 1)


_BOX = F("bounding_box")
_SCORE_BIN = F("confidence").exists().if_else(_bin(F("confidence"), SCORE_BINS), None)
_COLUMN = _bin(F("face_x").if_null(_BOX[0] + _BOX[2] / 2), COLUMNS)
_ROW = _bin(F("face_y").if_null(_BOX[1] + _BOX[3] / 2), ROWS)


@dataclass
class Statistics:
    """Photos by status (None: not processed), by number of leads and by profile; and people."""

    statuses: Counter[str | None] = field(default_factory=Counter)
    leads: Counter[int] = field(default_factory=Counter)
    profiles: Counter[str] = field(default_factory=Counter)
    empty: int = 0  # photos with nobody
    marked: Counter[str] = field(default_factory=Counter)  # photos by the names of `marked`
    roles: Counter[str] = field(default_factory=Counter)
    scores: Counter[tuple[str, int]] = field(default_factory=Counter)  # by role and bin
    places: Counter[tuple[int, int]] = field(default_factory=Counter)  # main, by column and row


def marked(fields: Fields) -> dict[str, Any]:
    """View expressions for the photos that people should know of."""
    return {
        "Reviewed": F(fields["reviewer"]).exists(),
        "Check again": F(fields["recheck"]).exists(),
        "File gone": F(fields["error"]) == GONE,
    }


def with_score(samples: Samples, fields: Fields, role: str, score_bin: int) -> Samples:
    return samples.filter_labels(fields.label, (F("label") == role) & (score_bin == _SCORE_BIN))


def with_place(samples: Samples, fields: Fields, column: int, row: int) -> Samples:
    is_there = (F("label") == MAIN) & (column == _COLUMN) & (row == _ROW)
    return samples.filter_labels(fields.label, is_there)


def with_leads(samples: Samples, fields: Fields, leads: int) -> Samples:
    return samples.match(fields.has_cues).match(fields.leads.min(MOST_LEADS) == leads)


@cached(
    LRUCache(4), lambda photos, fields: (photos.revision(), fields), condition=threading.Condition()
)
def statistics(photos: Photos, fields: Fields) -> Statistics:
    def when_main(value: Any) -> Any:
        return (F("label") == MAIN).if_else(value, None)

    keys = (F("label"), _SCORE_BIN, when_main(_COLUMN), when_main(_ROW))
    person = [key.to_mongo(prefix="$$this") for key in keys]
    about = F(fields["status"]), F(f"{fields.record}.profile"), fields.leads, fields.is_empty
    marks = marked(fields)
    small = {
        "photo": [part.to_mongo() for part in (*about, *marks.values())],
        "people": {"$map": {"input": f"${fields.detections}", "in": person}},
    }
    facets = {
        "photos": [{"$sortByCount": "$photo"}],
        "people": [{"$unwind": "$people"}, {"$sortByCount": "$people"}],
    }
    counted = Statistics()
    for part in photos.aggregate({"$project": small}, {"$facet": facets}):
        for group in part["photos"]:
            (status, profile, leads, is_empty, *flags), count = group["_id"], group["count"]
            counted.marked.update(
                {name: count for name, flag in zip(marks, flags, strict=True) if flag}
            )
            counted.statuses[status] += count
            if profile:
                counted.profiles[profile] += count
                counted.leads[min(leads, MOST_LEADS)] += count
                counted.empty += count * is_empty
        for group in part["people"]:
            (role, score_bin, column, row), count = group["_id"], group["count"]
            counted.roles[role] += count
            counted.scores[role, score_bin] += count
            counted.places[column, row] += count
    return counted
