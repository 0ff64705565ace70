"""Rescoring the common photo quickly: nobody corrected it, and the same people stay shown.

Its labels are not read at all. They are what its rows give, so only the cells that differ are sent.
"""

import polars as pl
from bson import ObjectId

from maincharacter.methods.profile import Profile
from maincharacter.table.columns import per_photo
from maincharacter.table.scoring import rescore
from maincharacter_fiftyone.store import documents, record
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.fields import Fields


def rescore_in_place(photos: Photos, fields: Fields, box: str, profile: Profile) -> Photos:
    """Gives the photos that it could not do."""
    done: set[ObjectId] = set()

    def changes(found: list[Document]) -> dict[ObjectId, Document]:
        done.difference_update(sample["_id"] for sample in found)  # as when one is read again
        plain = {str(sample["_id"]): sample for sample in found if sample["is_plain"]}
        paths = _paths(plain, fields, box, profile) if plain else {}
        changed = {plain[name]["_id"]: of_photo for name, of_photo in paths.items()}
        done.update(changed)
        return changed

    is_plain = [
        {"$eq": [f"${fields.record}.box", box]},
        f"${fields.label}",
        {"$not": fields.is_corrected},
    ]
    read = {"is_plain": {"$and": is_plain}, "orientation": f"${fields.record}.orientation"}
    photos.update(record.projection(fields.record) | read, changes)
    return photos.only([sample for sample in photos.ids or () if sample not in done])


def _paths(
    samples: dict[str, Document], fields: Fields, box: str, profile: Profile
) -> dict[str, Document]:
    before = record.unpack(samples.items())
    after = rescore(before, profile)
    shape = pl.concat_str(pl.col("person").fill_null(0), pl.col("role").is_null()).str.join()
    shapes = (table.group_by("photo").agg(shape=shape) for table in (before, after))
    alike = pl.concat(shapes).filter(pl.struct("photo", "shape").is_duplicated())["photo"].implode()
    before, after = (table.filter(pl.col("photo").is_in(alike)) for table in (before, after))
    if after.is_empty() or not record.part_of(before, record.CUES).equals(
        record.part_of(after, record.CUES)
    ):
        return {}
    paths = {
        name: {
            f"{fields.record}.{part}": value
            for part, value in stored.items()
            if value != samples[name].get(part)
        }
        for name, stored in record.pack(after, [record.RESULTS]).items()
    }
    for name, certainty, main in per_photo(after)["photo", "certainty", "main_characters"].rows():
        paths[name] |= {fields["certainty"]: certainty, fields["main"]: main}
    turns = {name: sample["orientation"] for name, sample in samples.items()}
    old, new = (
        documents.label_values(t, turns, box, fields.variables, fields.numbers)
        for t in (before, after)
    )
    both = pl.concat([old, new], how="diagonal_relaxed")
    old, new = both.head(old.height), both.tail(new.height)
    places = new.select("photo", index=pl.int_range(pl.len()).over("photo"))
    reshaped: set[str] = set()
    for column in new:
        name, was = column.name, old[column.name]
        cells = places.with_columns(value=column).filter(column.ne_missing(was))
        is_watched = name in fields.watched
        for label in (fields.detections, *[f"{fields.record}.written"] * is_watched):
            path = pl.concat_str(pl.lit(f"{label}."), "index", pl.lit(f".{name}"))
            for photo, key, value in cells.select("photo", path, "value").iter_rows():
                paths[photo][key] = value
        if is_watched:  # `written` has no empty values, and keeps its own in order
            reshaped.update(new["photo"].filter(column.is_null() != was.is_null()))
    return {name: of_photo for name, of_photo in paths.items() if name not in reshaped}
