"""Typical, uncertain and wrong cases, with small pictures where the photos can be found."""

import base64
import io
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL.Image import Image

from maincharacter.base.columns import CORNERS, MAIN
from maincharacter.base.parallel import ordered_map
from maincharacter.cues.coding import VARIABLES
from maincharacter.cues.frame import frame_of
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.formats.draw import Rectangle, draw_rectangles
from maincharacter.methods.explain import explain
from maincharacter.photos.finding import Source, is_skipped_folder
from maincharacter.photos.picture import Frame, framed
from maincharacter.photos.pixels import Photo, content_hash, opened
from maincharacter.report.collection import Collection
from maincharacter.report.labelled import Labelled
from maincharacter.report.study import Study
from maincharacter.table.columns import shown, with_absent
from maincharacter.table.corrections import model_view

MAX_CASES, _PICTURE_SIDE = 12, 640
_MAX_PICTURE_BYTES = 150_000  # three full galleries then take at most 7.2 MB of the page
_MAX_SUBFOLDERS = 500

PathLike = str | os.PathLike[str]
Photos = PathLike | Sequence[PathLike] | Callable[[str], PathLike | None]


@dataclass(frozen=True)
class Case:
    """`photo` is a row of the collection's photos; `labelled` lie in a picture of `size`."""

    photo: dict[str, Any]
    mains: int
    sides: int
    picture: str | None
    coding: str
    why: str
    labelled: list[Rectangle]
    size: tuple[float, ...]


@dataclass(frozen=True)
class Gallery:
    title: str
    rule: str
    cases: list[Case]


def likely_folders(table: Path) -> list[Path]:
    """Where a table's photos usually are: beside it, in the working folder, or one level down."""
    places = list(dict.fromkeys([table.absolute().parent, Path.cwd()]))
    for place in places[:]:
        with suppress(OSError), os.scandir(place) as entries:
            folders = (e.name for e in entries if e.is_dir() and not is_skipped_folder(e.name))
            places += [place / name for name in sorted(islice(folders, _MAX_SUBFOLDERS))]
    return places


def galleries(study: Study, photos: Photos) -> list[Gallery]:
    collection = study.collection
    content = pl.coalesce("content_hash", "photo")

    def gallery(title: str, rule: str, ranked: pl.DataFrame, labelled: Labelled | None) -> Gallery:
        table = collection.table.filter(pl.col("photo").is_in(ranked["photo"].implode()))
        table = model_view(table) if labelled else table
        rows = ranked.iter_rows(named=True)
        cases = ordered_map(lambda row: _case(row, table, labelled, photos), rows)
        return Gallery(title, rule, list(cases))

    def first(ranked: pl.DataFrame, most: int = MAX_CASES) -> pl.DataFrame:
        return ranked.filter(content.is_first_distinct()).head(most)

    # A small collection gives a third of its photos to each, or both would show them all.
    few = min(max(1, collection.readable.filter(pl.col("people") > 0).height // 3), MAX_CASES)
    doubted = collection.readable.filter(pl.col("certainty") < 1)
    uncertain = first(doubted.sort("certainty", maintain_order=True), few)
    typical = first(
        _typical(collection).join(uncertain, on=content, how="anti", maintain_order="left"), few
    )
    found = [
        gallery(
            "Typical",
            "Nearest to the collection's medians in the number of people and of main characters, "
            "and in the size and place of the main characters' faces.",
            typical,
            None,
        ),
        gallery("Uncertain", "The photos that the model was least sure of.", uncertain, None),
    ]
    if study.labelled is not None:
        rule = (
            "Where the model differs most from the labels. Green and red are the model's. The "
            "boxes that the annotator drew are dashed in yellow for main, and in white for side."
        )
        found.append(
            gallery("Wrong", rule, first(_wrong(collection, study.labelled)), study.labelled)
        )
    return found


def _typical(collection: Collection) -> pl.DataFrame:
    faces = ("face_x", "face_y", "face_height")
    mains = collection.people.filter(role=MAIN).group_by("photo").agg(pl.col(faces).mean())
    photos = collection.readable.join(mains, on="photo", maintain_order="left")
    traits = pl.col("people", "main_characters", *faces)
    oddness = pl.sum_horizontal(((traits - traits.median()) / traits.std()).fill_nan(0) ** 2)
    return photos.sort(oddness, maintain_order=True)


def _wrong(collection: Collection, labelled: Labelled) -> pl.DataFrame:
    _, extra, missed = labelled.confusion.astype(int).T
    total = pl.col("extra") + pl.col("missed")
    photos = collection.readable.with_columns(extra=extra, missed=missed).filter(total > 0)
    return photos.sort(total, descending=True, maintain_order=True)


def _case(
    photo: dict[str, Any], table: pl.DataFrame, labelled: Labelled | None, photos: Photos
) -> Case:
    is_of_photo = pl.col("photo") == photo["photo"]
    people = with_absent(shown(table.filter(is_of_photo)), ["score"])
    mains = people.filter(role=MAIN).sort("score", descending=True, nulls_last=True)
    lead, why = mains.row(0, named=True) if mains.height else {}, ""
    if lead.get("profile"):
        with suppress(MainCharacterError):  # of a method that this release does not have
            why = explain(lead)
    frame = frame_of(photo)
    drawn = [] if labelled is None else _upright(labelled.view.people.filter(is_of_photo), frame)
    return Case(
        photo,
        mains.height,
        people.height - mains.height,
        _picture(photo, _upright(people, frame), _files(photo["photo"], photos)),
        ", ".join(lead[name] for name in VARIABLES if lead.get(name)),
        why,
        drawn,
        tuple(np.nan_to_num(frame.size).tolist()),
    )


def _upright(people: pl.DataFrame, frame: Frame) -> list[Rectangle]:
    corners = frame.boxes_to_picture(people.select(CORNERS).cast(pl.Float64).to_numpy())
    return [(role, *box) for role, box in zip(people["role"], corners.tolist(), strict=True)]


def _files(name: str, photos: Photos) -> Iterable[Path]:
    if callable(photos):
        return [] if (file := photos(name)) is None else [Path(file)]
    folders = [photos] if isinstance(photos, str | os.PathLike) else photos
    return (Path(folder, name) for folder in folders)


def _picture(
    photo: dict[str, Any], rectangles: list[Rectangle], files: Iterable[Path]
) -> str | None:
    """The first of `files` that is this very photo, drawn on, as a data address."""
    for file in files if photo["content_hash"] and photo["width"] else ():
        # A name with a null character raises ValueError.
        with suppress(UnreadablePhoto, ValueError), opened(Source(photo["photo"], file)) as data:
            if content_hash(data) == photo["content_hash"]:
                picture = framed(Photo(photo["photo"], data), frame_of(photo))
                return _data_address(draw_rectangles(picture, rectangles, _PICTURE_SIDE))
    return None


def _data_address(picture: Image) -> str:
    for quality in (75, 40, 5):
        picture.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        if buffer.tell() <= _MAX_PICTURE_BYTES:
            break
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
