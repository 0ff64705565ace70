"""Cutting people out of the photos that a table was made of."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.base.columns import CORNERS
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.photos.finding import Source
from maincharacter.photos.pixels import Photo, content_hash, opened
from maincharacter.table.framing import quarter_turns, within_picture

# The folder that `detect` was given, or a function from a photo's name to its file.
PhotoFiles = str | os.PathLike[str] | Callable[[str], Path]
_NAMED = 5


def regions(people: pl.DataFrame, corners: Floats) -> pl.DataFrame:
    """What to cut for each row: `photo`, `content_hash`, the corners, and the `turns` to make."""
    known = pl.col("content_hash") if "content_hash" in people else pl.lit(None, pl.String)
    return people.select("photo", content_hash=known).with_columns(
        **dict(zip(CORNERS, within_picture(people, corners).T, strict=True)),
        turns=quarter_turns(people),
    )


def file_finder(photos: PhotoFiles) -> Callable[[str], Path]:
    if callable(photos):
        return photos
    if not (folder := Path(photos)).is_dir():
        raise MainCharacterError(f"{photos}: no such folder")

    def find(name: str) -> Path:
        """A name that is not UTF-8 is in the table with `%XX` for its odd bytes."""
        plain = folder / name
        return plain if os.path.lexists(plain) else folder / unquote(name, errors="surrogateescape")

    return find


@contextmanager
def same_photo(file: Path, expected_hash: str | None) -> Iterator[Photo]:
    """The open photo, if it is still the one that the table describes."""
    with opened(Source(file.name, file)) as data:
        if expected_hash not in (None, content_hash(data)):
            raise UnreadablePhoto("it has changed since its people were found")
        yield Photo(file.name, data)


def cut(photo: Photo, corners: ArrayLike, turns: int = 0, shorter_side: float = math.inf) -> Pixels:
    """A box's upright pixels. A large photo is decoded only as finely as `shorter_side` needs."""
    box = np.asarray(corners, float).reshape(2, 2)
    fineness = min(1.0, shorter_side / max(np.ptp(box, axis=0).min(), 1))
    pixels = photo.at_least(math.ceil(photo.size.max() * fineness))
    size = np.array(pixels.shape[1::-1])
    box = (np.sort(box, axis=0) * size / photo.size).round().astype(int)
    low = np.clip(box[0], 0, size - 1)
    (left, top), (right, bottom) = low, np.clip(box[1], low + 1, size)
    return np.rot90(pixels[top:bottom, left:right], -turns)


def left_out(problems: list[str]) -> list[str]:
    """Lines about the photos that could not be cut."""
    if not problems:
        return []
    more = [f"  and {len(problems) - _NAMED:,} more"] if len(problems) > _NAMED else []
    return [
        f"Left out {len(problems):,} photo(s). If files were moved or edited, detect them again.",
        *(f"  {problem}" for problem in problems[:_NAMED]),
        *more,
    ]
