"""Ranking main characters by words, or by their likeness to one of them."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter.base.arrays import Floats
from maincharacter.base.columns import CORNERS, MAIN
from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.formats.cutting import PhotoFiles, file_finder
from maincharacter.models import siglip
from maincharacter.photos.finding import Source
from maincharacter.photos.pixels import content_hash, opened
from maincharacter.search.embedding import Embedding
from maincharacter.search.vectors import VectorFile

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Leads:
    """The embedded main characters of a table. Keep it to search many times.

    Attributes:
        people: their rows.
        vectors: `(n, 768)`, each of length 1.
        problems: `photo: cause` for the photos that were left out.
    """

    people: pl.DataFrame
    vectors: Floats
    problems: list[str]
    file: VectorFile

    def search(
        self, text: str | None = None, like: PathLike | None = None, person: int | None = None
    ) -> pl.DataFrame:
        """`photo`, `person`, `similarity` and the box of every lead, the most similar first.

        Args:
            like: a photo's name in the table, or any photo's file.
            person: whom in it; by default the main character with the highest score.
        """
        check_query(text, like, person)
        query = siglip.embed_text(text or "") if like is None else self._example(like, person)
        similarity = pl.Series("similarity", self.vectors @ query, pl.Float64)
        found = self.people.select("photo", "person", similarity, *CORNERS)
        return found.sort("similarity", descending=True, maintain_order=True).with_columns(
            pl.col("similarity").round(4)
        )

    def _example(self, like: PathLike, person: int | None) -> Floats:
        file, rows = Path(like), self.people.with_row_index("_row")
        if (there := rows.filter(photo=file.as_posix())).is_empty():
            if not file.is_file():
                raise MainCharacterError(
                    f"{like}: neither a file, nor a photo of the table with a main character"
                )
            try:
                with opened(source := Source(file.name, file)) as data:
                    there = rows.filter(content_hash=content_hash(data))
            except UnreadablePhoto as error:
                raise MainCharacterError(f"{like}: {error}") from error
            if there.is_empty():
                (found,) = Engine().run([source])
                if (error_text := found["error"][0]) is not None:
                    raise MainCharacterError(f"{like}: {error_text}")
                lead = _chosen(found.filter(role=MAIN), like, person)
                return embed_leads(lead, lambda _: file, vectors=self.file.path).vectors[0]
        return self.vectors[_chosen(there, like, person)["_row"][0]]


def embed_leads(
    people: pl.DataFrame,
    photos: PhotoFiles,
    *,
    vectors: PathLike | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Leads:
    """Embed the table's main characters, except those whose vectors are kept already.

    Args:
        photos: the folder that `detect` was given, or a function from a photo's name to its file.
        vectors: the file that keeps the vectors; by default one in the user's cache folder.
    """
    file, find, leads = VectorFile(vectors), file_finder(photos), people.filter(role=MAIN)
    if leads.is_empty():
        raise MainCharacterError("the table has no main characters")
    work = Embedding(leads, file)
    work.run(find, progress, workers)
    matrix, found = file.read(work.keys)
    if not found.any():
        raise MainCharacterError(f"no photo could be embedded, such as {work.problems[0]}")
    if not found.all():
        leads, matrix = leads.filter(found), matrix[np.flatnonzero(found)]
    return Leads(leads, matrix, sorted(work.problems), file)


def check_query(text: str | None, like: PathLike | None, person: int | None) -> None:
    """Refuse a query before the costly work."""
    if (text is None) == (like is None):
        raise MainCharacterError("give either words or a photo to search by")
    if text is not None:
        siglip.tokens(text)
        if person is not None:
            raise MainCharacterError("a person's number goes with a photo, not with words")


def _chosen(leads: pl.DataFrame, like: PathLike, person: int | None) -> pl.DataFrame:
    chosen = leads if person is None else leads.filter(person=person)
    if chosen.is_empty():
        whom = "" if person is None else f" with the number {person}"
        raise MainCharacterError(f"{like}: has no main character{whom}")
    return chosen.sort("score", descending=True, nulls_last=True).head(1)
