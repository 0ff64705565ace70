"""A vector for each main character: SigLIP's, of the body with some of its surroundings."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from tqdm import tqdm

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats
from maincharacter.base.columns import CORNERS
from maincharacter.base.parallel import check_workers, ordered_map, timed_batches
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.formats.cutting import PhotoFiles, cut, file_finder, regions, same_photo
from maincharacter.models import siglip
from maincharacter.search.vectors import VectorFile
from maincharacter.table.framing import BODY, padded, person_boxes

_MARGIN, _NARROWEST = 0.15, 0.75  # SigLIP stretches a picture to a square


class Embedding:
    """The work of embedding `people`. `keys` name their vectors by the photo's content and the box.

    Attributes:
        total: how many people have no vector yet.
        problems: `photo: cause` for each photo that `steps` could not read.
    """

    def __init__(self, people: pl.DataFrame, vectors: VectorFile) -> None:
        if "content_hash" not in people or people["content_hash"].is_null().all():
            raise MainCharacterError("expected a table with the content_hash that detect writes")
        key = pl.concat_str("content_hash", pl.col(CORNERS).cast(pl.Int64), "turns", separator=" ")
        wanted = regions(people, _surroundings(people)).with_columns(key=key)
        self.keys: list[str] = wanted["key"].fill_null("").to_list()
        unread = wanted.filter(pl.col("key").is_null())["photo"].unique()  # someone was typed in
        self._lacking = wanted.filter(~vectors.has(self.keys)).drop_nulls("key")
        self._lacking = self._lacking.unique("key", maintain_order=True)
        self._vectors = vectors
        self.total = self._lacking.height
        self.problems = [f"{name}: detect could not read it" for name in unread]

    def steps(self, photos: PhotoFiles, workers: int | None = None) -> Iterator[int]:
        """Does it, and yields how many people each step did. What a step did is kept."""
        find = file_finder(photos)
        check_workers(workers)

        def embed(rows: pl.DataFrame) -> tuple[int, list[tuple[str, Floats]]]:
            name = rows["photo"][0]
            try:
                with same_photo(find(name), rows["content_hash"][0]) as photo:
                    crops = [
                        cut(photo, corners, turns, siglip.SIDE)
                        for *corners, turns in rows.select(*CORNERS, "turns").rows()
                    ]
            except UnreadablePhoto as error:
                self.problems.append(f"{name}: {error}")
                return rows.height, []
            return rows.height, list(zip(rows["key"], map(siglip.embed_image, crops), strict=True))

        by_photo = (rows for _, rows in self._lacking.group_by("photo", maintain_order=True))
        for batch in timed_batches(ordered_map(embed, by_photo, workers), 256, 1.0):
            self._vectors.write(vector for _, found in batch for vector in found)
            yield sum(count for count, _ in batch)

    def run(self, photos: PhotoFiles, progress: bool = False, workers: int | None = None) -> None:
        shown = progress and self.total > 0
        with tqdm(desc="Embedding", total=self.total, unit="person", disable=not shown) as bar:
            for count in self.steps(photos, workers):
                bar.update(count)


def _surroundings(people: pl.DataFrame) -> Floats:
    around = padded(person_boxes(people, BODY), _MARGIN)
    sides = boxes.extent(around)
    half = np.maximum(sides, _NARROWEST * sides[:, ::-1]) / 2
    return np.hstack([boxes.centre(around) - half, boxes.centre(around) + half])
