"""The main characters' vectors as a similarity index of FiftyOne Brain.

Stored runs name these classes, so they must keep their names and this module.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, Self

import numpy as np
from bson import ObjectId
from fiftyone.brain.similarity import Similarity, SimilarityConfig, SimilarityIndex

from maincharacter.base.arrays import Floats, Ints
from maincharacter.base.columns import MAIN
from maincharacter.errors import MainCharacterError
from maincharacter.models import siglip
from maincharacter.search.vectors import VectorFile
from maincharacter_fiftyone.store import private
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import Fields

FORMAT_VERSION = 1


class LeadSimilarityConfig(SimilarityConfig):
    method, max_k = "maincharacter", None
    supports_least_similarity, supported_aggregations = True, ("mean",)


class LeadSimilarity(Similarity):
    def initialize(self, samples: Any, brain_key: str) -> "LeadIndex":
        return LeadIndex(samples, self.config, brain_key, backend=self)


class _Words(nullcontext[None]):
    """As much of a model as Brain needs for queries in words."""

    def embed_prompts(self, prompts: Sequence[str]) -> Floats:
        return np.array(list(map(siglip.embed_text, prompts)))


class LeadIndex(private.Neighbours, SimilarityIndex):
    """`entries` are a sample id, a label id and the key of a vector in the core's file."""

    def __init__(self, *run: Any, entries: Sequence[Sequence[str]] = (), **options: Any) -> None:
        self.format, self.entries = FORMAT_VERSION, list(map(list, entries))
        super().__init__(*run, **options)

    @classmethod
    def load(cls, stored: dict[str, Any], *run: Any) -> Self:
        if stored.get("format") != FORMAT_VERSION:
            raise MainCharacterError("this index is of a later release: upgrade maincharacter")
        return cls(*run, entries=stored["entries"])

    def attributes(self) -> list[str]:
        return ["cls", "format", "entries"]

    @cached_property
    def sample_ids(self) -> Any:
        return np.array([entry[0] for entry in self.entries])

    @cached_property
    def label_ids(self) -> Any:
        return np.array([entry[1] for entry in self.entries])

    @cached_property
    def embeddings(self) -> Floats:
        vectors, found = VectorFile().read([entry[2] for entry in self.entries])
        if not found.all():
            raise MainCharacterError("this computer lacks the index's vectors: embed again")
        return vectors

    @property
    def total_index_size(self) -> int:
        return len(self.entries)

    def get_model(self) -> _Words:
        return _Words()

    def get_embeddings(
        self, sample_ids: Any = None, label_ids: Any = None, **_: Any
    ) -> tuple[Any, ...]:
        rows: Any = slice(None)
        if label_ids is not None:
            rows = self._rows(label_ids)
        elif sample_ids is not None:
            rows = np.isin(self.sample_ids, sample_ids)
        return self.embeddings[rows], self.sample_ids[rows], self.label_ids[rows]

    def cleanup(self) -> None:
        """The vectors stay, since other tables and datasets share them."""

    def nearest(
        self, query: Any, k: int | None, reverse: bool = False, **_: Any
    ) -> tuple[list[Any], ...]:
        """Brain's query in its present view: sample ids, label ids and cosine distances."""
        among = self._rows(self.current_label_ids) if self.has_view else None
        rows, similarity = self.ranked(
            query, k, Photos(private.root_of(self.samples)), among, reverse
        )
        return (
            self.sample_ids[rows].tolist(),
            self.label_ids[rows].tolist(),
            (1 - similarity).tolist(),
        )

    def ranked(
        self,
        query: Any,
        k: int | None,
        photos: Photos,
        among: Ints | None = None,
        reverse: bool = False,
    ) -> tuple[Ints, Floats]:
        """The best `k` rows and their similarity, of the people in `photos` who still are main.

        `query` is vectors, or the ids of labels or of samples.
        """
        vector = np.atleast_2d(
            query if isinstance(query, np.ndarray) else self._examples(query)
        ).mean(axis=0)
        similarity = self.embeddings @ (vector / np.linalg.norm(vector)).astype(np.float32)
        rows = np.arange(len(similarity)) if among is None else among
        if photos.ids is not None:
            chosen = set(map(str, photos.ids))
            rows = rows[[self.entries[row][0] in chosen for row in rows]]
        rows = rows[np.argsort(similarity[rows] * (1 if reverse else -1), kind="stable")]
        best: list[int] = []
        step = max(2 * (k or len(rows)), 1)
        for start in range(0, len(rows), step):
            if k is None or len(best) < k:
                best += self._standing(rows[start : start + step].tolist(), photos)
        return np.array(best[:k], np.int64), similarity[best[:k]]

    def _examples(self, ids: Sequence[str]) -> Floats:
        if not (rows := np.isin(self.label_ids, ids) | np.isin(self.sample_ids, ids)).any():
            raise MainCharacterError("the example has no main character who is embedded")
        return self.embeddings[rows]

    def _rows(self, label_ids: Any) -> Ints:
        row_of = {entry[1]: row for row, entry in enumerate(self.entries)}
        return np.array(
            [row_of[key] for key in np.atleast_1d(label_ids) if key in row_of], np.int64
        )

    def _standing(self, rows: list[int], photos: Photos) -> list[int]:
        """Those whose photo is as it was, and whom nobody has since made side."""
        fields = Fields(self.config.patches_field)
        read = {f"{fields.detections}.{part}": True for part in ("_id", "label")}
        samples = photos.only(list({ObjectId(self.entries[row][0]) for row in rows}))
        leads = {
            str(label["_id"]): sample["hash"]
            for sample in samples.find(
                read | {"hash": f"${fields.record}.content_hash"}, fields.has_cues
            )
            for label in (sample.get(fields.label) or {}).get("detections") or ()
            if label.get("label") == MAIN
        }
        return [
            row
            for row in rows
            if leads.get(self.entries[row][1]) == self.entries[row][2].split()[0]
        ]
