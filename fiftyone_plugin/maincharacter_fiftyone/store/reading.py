"""From samples back to the core's tables. Photos are named by their sample ids."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import fiftyone as fo
import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS, UNREADABLE
from maincharacter.errors import MainCharacterError
from maincharacter.labels import Labels
from maincharacter.labels.base import require_roles, role_of
from maincharacter.photos.finding import common_folder
from maincharacter.table.columns import codebook, user_columns, with_absent
from maincharacter.table.upgrades import upgraded
from maincharacter_fiftyone.store import edits, frames, record
from maincharacter_fiftyone.store.collection import Document, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, OUR_CODES, Fields, is_free
from maincharacter_fiftyone.store.following import opened

ABOUT_REVIEW = {"clear": bool, "ground_truth": bool, "route": str}
VOTES = ("votes", "voters")
_PHOTOS_PER_READ = 1000  # one long parse would hold polars' threads while the App waits


def people_table(samples: Samples, label_field: str = DEFAULT_FIELD) -> pl.DataFrame:
    """The table that `maincharacter detect` writes, with people's corrections and a `sample_id`.

    Unprocessed samples are left out.
    """
    photos, fields = opened(samples, label_field)
    failed = {fields["status"]: UNREADABLE}
    failures = [
        (str(found["_id"]), UNREADABLE, found.get("error"))
        for found in photos.find({"error": f"${fields['error']}"}, failed)
    ]
    columns = dict.fromkeys(("photo", "status", "error"), pl.String)
    table = pl.concat(
        [
            stored_rows(photos, fields).drop(edits.LABEL_ID),
            pl.DataFrame(failures, columns, orient="row"),
        ],
        how="diagonal",
    ).sort("photo", maintain_order=True)
    theirs = user_columns(table)
    ours = [name for name in codebook() if name in table and name not in theirs]
    return table.select(pl.selectors.by_name(*ours, *theirs)).with_columns(
        pl.col("photo").replace_strict(photo_names(photos)),
        sample_id="photo",
        table_photos=pl.col("photo").n_unique().cast(pl.Int64),
    )


def stored_rows(photos: Photos, fields: Fields) -> pl.DataFrame:
    """What `edits.rows` gives, for the photos that have results."""
    parts = photos.matching(fields.has_cues).chunks(_PHOTOS_PER_READ)
    tables = [edits.rows(part.find(edits.projection(fields)), fields) for part in parts]
    if not tables:
        raise MainCharacterError(f"none of these samples has results in {fields.label}")
    table = pl.concat(tables, how="diagonal_relaxed")
    return table.with_columns(table_photos=pl.col("photo").n_unique().cast(pl.Int64))


def stored_cues(photos: Photos, fields: Fields) -> pl.DataFrame:
    """Only the cues of at least one photo, which is all that a method reads."""
    read = record.projection(fields.record, [record.CUES])
    tables = [
        record.unpack(((str(found["_id"]), found) for found in some.find(read)), [record.CUES])
        for some in photos.chunks(_PHOTOS_PER_READ)
    ]
    return with_absent(upgraded(pl.concat(tables, how="diagonal_relaxed")), ["error"])


def photo_names(photos: Photos) -> dict[str, str]:
    """Each sample's path below the deepest common folder; with its id, if two share a file."""
    paths = {str(found["_id"]): Path(found["filepath"]) for found in photos.find({"filepath": 1})}
    root, uses = common_folder(list({p.parent for p in paths.values()})), Counter(paths.values())
    return {
        sample: path.relative_to(root).as_posix() + (f" ({sample})" if uses[path] > 1 else "")
        for sample, path in paths.items()
    }


def labelled_rows(
    photos: Photos, fields: Fields, names: Sequence[str], main_label: str | None
) -> tuple[pl.DataFrame, Labels, dict[str, str]]:
    """The rows of the photos that the first of the fields `names` labels, the fields' labels of
    them, and each photo's sample id. Photos have the command's names, and so its intervals.
    """
    labels = read_label_fields(photos, names, main_label)
    compared = photos.matching({names[0]: {"$ne": None}} | fields.has_cues)
    if not compared.ids:
        raise MainCharacterError(f"no labelled sample has results in {fields.label}")
    named = photo_names(compared)
    people = stored_rows(compared, fields).with_columns(pl.col("photo").replace_strict(named))
    labels = labels.filter(pl.col("photo").is_in(list(named))).renamed("photo", named)
    return people, labels, {name: sample for sample, name in named.items()}


def read_label_fields(
    photos: Photos, names: Sequence[str], main_label: str | None = None
) -> Labels:
    """Each `Detections` field as one annotator. None means unreviewed, and an empty list nobody.

    A field's `clear` and `route` attributes are read too, a box's `votes` and `voters`, and the
    text attributes of both as the values of variables.
    """
    known = photos.dataset.get_field_schema(embedded_doc_type=fo.Detections)
    reviews: list[Document] = []
    people: list[Document] = []
    for name in dict.fromkeys(names):
        if name not in known:
            raise MainCharacterError(f"{photos.dataset.name} has no Detections field {name!r}")
        words = set()
        for found in photos.find({name: True, "filepath": True}, {name: {"$ne": None}}):
            labels, key = found[name], {"photo": str(found["_id"]), "annotator": name}
            about = {n: _if(kind, labels.get(n)) for n, kind in ABOUT_REVIEW.items()}
            reviews.append(key | about | {"width": 1, "height": 1, "codes": codes_of(labels)})
            orientation = frames.ignored_orientation(found["filepath"])
            for label in labels.get("detections") or []:
                words.add(word := label.get("label") or "")
                if role := role_of(word, main_label):
                    box = label.get("bounding_box") or ()
                    people.append(
                        key
                        | {n: _if(int, label.get(n)) for n in VOTES}
                        | {"id": str(label["_id"]), "role": role, "codes": codes_of(label)}
                        | {"box": box if len(box) == 4 else [np.nan] * 4, "turn": orientation}
                    )
        try:
            require_roles(words, main_label)
        except MainCharacterError as error:
            raise MainCharacterError(
                f"{name}: {error}".replace("--main-label", "main_label")
            ) from error
    if not reviews:
        raise MainCharacterError(f"none of these samples has labels in {' or '.join(names)}")
    boxes, turns = ([person.pop(part) for person in people] for part in ("box", "turn"))
    for person, corners in zip(
        people, frames.to_corners(boxes, (1, 1), turns).tolist(), strict=True
    ):
        person.update(zip(CORNERS, corners, strict=True))
    return Labels.of(reviews, people)


def codes_of(label: Document) -> Document:
    """The text attributes of people's labels, which may be the values of variables."""
    return {
        name: value
        for name, value in label.items()
        if isinstance(value, str)
        and name not in ABOUT_REVIEW
        and (name in OUR_CODES or is_free(name))
    }


def _if(kind: type, value: object) -> object:
    return value if isinstance(value, kind) else None
