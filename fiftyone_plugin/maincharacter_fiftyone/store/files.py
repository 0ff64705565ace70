"""Whether each sample's file is still the photo that its results are of, and where it is now."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fiftyone as fo
import polars as pl
from bson import ObjectId

from maincharacter.base.parallel import ordered_map
from maincharacter.photos.finding import Source
from maincharacter.photos.identity import Changes, compare, current_hash
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.fields import Fields

GONE = "the file is gone"


@dataclass
class File:
    """A sample's file. `stamp` is its size and time, and None if it is not there."""

    sample: Document
    stamp: str | None
    content_hash: str | None

    @property
    def name(self) -> str:
        return str(self.sample["_id"])

    @property
    def path(self) -> Path:
        return Path(self.sample["filepath"])

    @property
    def has_changed(self) -> bool:
        stored = self.sample.get("content_hash")
        return bool(stored and self.content_hash) and self.content_hash != stored

    @property
    def is_gone(self) -> bool:
        """Whether it has results, and is not there."""
        return self.stamp is None and bool(self.sample.get("rows"))


def _files(photos: Photos, fields: Fields, read: Document, hash_new: bool = False) -> list[File]:
    """A file is read only if its size or time has changed."""
    stored = {part: f"${fields.record}.{part}" for part in ("content_hash", "stamp")}
    files = []
    for sample in photos.find({"filepath": True, **stored, **read}):
        stamp = _stamp(sample["filepath"])
        is_same = stamp is not None and stamp == sample.get("stamp")
        files.append(File(sample, stamp, sample.get("content_hash") if is_same else None))
    doubtful = [
        file
        for file in files
        if file.stamp and not file.content_hash and (hash_new or file.sample.get("content_hash"))
    ]
    for file, found in zip(doubtful, _hashes(file.path for file in doubtful), strict=True):
        file.content_hash = found
    return files


def checked_files(
    photos: Photos, fields: Fields, read: Document, hash_new: bool = False
) -> list[File]:
    """The files, with the `read` parts of their samples, which note what is gone or back.

    With `hash_new`, those without results get their hashes too.
    """
    about = {"error": f"${fields['error']}", "rows": f"${fields.record}.rows", "metadata": True}
    files = _files(photos, fields, read | about, hash_new)
    notes: dict[ObjectId, Document] = {}
    for file in files:
        paths, error = {}, file.sample.get("error")
        if file.is_gone != (error == GONE):
            paths[fields["error"]] = GONE if file.is_gone else None
        if file.has_changed:
            paths |= {"metadata": None} if file.sample.get("metadata") else {}
        elif (
            file.sample.get("rows") and file.content_hash and file.stamp != file.sample.get("stamp")
        ):
            paths[f"{fields.record}.stamp"] = file.stamp
        if paths:
            notes[file.sample["_id"]] = paths
    photos.set(notes)
    return files


def follow_folder(
    dataset: Any, fields: Fields, paths: list[str], prune: bool, must_overlap: bool
) -> Changes | None:
    """Make the dataset's samples those of the files at `paths`. Moved files keep their samples.

    If they `must_overlap` and no sample is of these files, nothing changes, and it gives None.
    """
    photos = Photos(dataset)
    files = {file.sample["filepath"]: file for file in _files(photos, fields, {})}
    found = {path: files[path].content_hash if path in files else None for path in paths}
    if any(path not in found or file.has_changed for path, file in files.items()):
        new = [path for path in paths if path not in files]
        found |= zip(new, _hashes(map(Path, new)), strict=True)
    stored = {path: file.sample.get("content_hash") for path, file in files.items()}
    changes = compare(_table(stored), _table(found))
    if must_overlap and files and len(changes.gone) == len(files):
        return None
    moves = {old: new for old, new in (changes.moved | changes.changed).items() if old != new}
    # A sample whose name another photo has taken must not be given that photo's results.
    moves |= {old: f"{old} (gone)" for old in changes.gone if old in found}
    photos.set({files[old].sample["_id"]: {"filepath": new} for old, new in moves.items()})
    if prune and (gone := [old for old in changes.gone if old in found or not files[old].stamp]):
        dataset.delete_samples([files[old].name for old in gone])
    dataset.add_samples([fo.Sample(path, media_type="image") for path in changes.new])
    return changes


def _stamp(path: str) -> str | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _hashes(paths: Iterable[Path]) -> Iterable[str | None]:
    return ordered_map(current_hash, (Source(path.name, path) for path in paths))


def _table(hashes: dict[str, str | None]) -> pl.DataFrame:
    return pl.DataFrame(
        list(hashes.items()), {"photo": pl.String, "content_hash": pl.String}, orient="row"
    )
