"""The photos of a dataset or view, read and written in bulk. All raw MongoDB access is here.

A view only chooses photos. Their documents are read whole from the dataset, so a view that hides
some detections can neither lose them nor leave them out of a figure.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import fiftyone as fo
from bson import ObjectId
from pymongo import UpdateOne

from maincharacter.errors import MainCharacterError

Document = dict[str, Any]
Samples = Any  # a dataset or view; FiftyOne ships no types

_IDS_PER_QUERY = 50_000  # MongoDB refuses a command of over 16 MB
_MODIFIED = "last_modified_at"
_ATTEMPTS = 5


@dataclass(frozen=True)
class Photos:
    """`ids` is None for all images of the dataset; `chosen_by` is the view that gave them."""

    dataset: Any
    ids: tuple[ObjectId, ...] | None = None
    chosen_by: Samples = None

    @classmethod
    def of(cls, samples: Samples) -> Self:
        """Of a grouped collection, all image slices."""
        cls.check(samples)
        if not samples.view()._stages:
            return cls(samples._dataset)
        if samples._is_dynamic_groups:
            return cls.of(samples.flatten())
        is_grouped = samples.media_type == "group"
        flat = samples.select_group_slices(media_type="image") if is_grouped else samples
        return cls(samples._dataset, tuple(flat.values("_id")), flat)

    @staticmethod
    def check(samples: Samples) -> None:
        if samples._is_patches:
            raise MainCharacterError(
                "main characters are found in whole photos, and this view holds patches: "
                "remove its patches stage"
            )
        source = samples._dataset if samples._is_dynamic_groups else samples
        is_grouped = source.media_type == "group"
        kinds = (
            set((source.group_media_types or {}).values()) if is_grouped else {source.media_type}
        )
        if samples._is_generated or (kinds and not kinds & {"image", "mixed", None}):
            raise MainCharacterError(
                f"expected photos, got {'frame' if 'image' in kinds else min(kinds)} samples. For "
                "video, make a dataset of its frames: to_frames(sample_frames=True).clone()"
            )

    def only(self, ids: Sequence[ObjectId]) -> Self:
        return type(self)(self.dataset, tuple(ids))

    def matching(self, condition: Document) -> Self:
        return self.only([found["_id"] for found in self.find({"_id": True}, condition)])

    def has(self, condition: Document) -> bool:
        return any(self.aggregate({"$match": condition}, {"$limit": 1}, {"$project": {"_id": 1}}))

    def chunks(self, size: int) -> Iterator[Self]:
        ids = self.matching({}).ids if self.ids is None else self.ids
        assert ids is not None
        return (self.only(ids[start : start + size]) for start in range(0, len(ids), size))

    def __len__(self) -> int:
        return len(self.matching({}) if self.ids is None else self.ids)

    def view(self) -> Samples:
        """These photos as a flat view."""
        if self.chosen_by is not None:
            return self.chosen_by
        flat = self.dataset.view()
        if flat.media_type == "group":
            flat = flat.select_group_slices(media_type="image")
        return flat if self.ids is None else flat.select(list(map(str, self.ids)))

    def revision(self) -> tuple[Any, ...]:
        """A value that changes with the choice of photos, and whenever any sample does."""
        newest = self._collection.find_one({}, {_MODIFIED: True}, sort=[(_MODIFIED, -1)]) or {}
        count = self._collection.estimated_document_count()
        return self._collection.name, self.ids, newest.get(_MODIFIED), count

    def aggregate(self, *stages: Document) -> Iterator[Document]:
        """A `$group` may give one key several times, since many ids take several queries."""
        parts = [self] if self.ids is None else self.chunks(_IDS_PER_QUERY)
        for part in parts:
            chosen = {} if part.ids is None else {"_id": {"$in": part.ids}}
            match = {"$match": {"_media_type": "image", **chosen}}
            yield from self._collection.aggregate([match, *stages], batchSize=_IDS_PER_QUERY)

    def find(self, projection: Document, condition: Document | None = None) -> Iterator[Document]:
        return self.aggregate({"$match": condition or {}}, {"$project": projection})

    def update(
        self,
        projection: Document,
        changes: Callable[[list[Document]], Mapping[ObjectId, Document]],
        unread: Sequence[str] = (),
    ) -> None:
        """Read the photos, and set the paths that `changes` gives, atomically for each photo.

        A photo that someone else saved in between is read again, so their change is never lost.
        """
        pending = self
        stages: list[Document] = [{"$project": {**projection, _MODIFIED: True}}]
        stages += [{"$unset": list(unread)}] if unread else []
        for _ in range(_ATTEMPTS):
            found = list(pending.aggregate(*stages))
            seen = {document["_id"]: document.get(_MODIFIED) for document in found}
            changed, now = changes(found), datetime.now(UTC)
            if not changed:
                return
            written = self._collection.bulk_write(
                [
                    UpdateOne(
                        {"_id": key, _MODIFIED: seen[key]}, {"$set": paths | {_MODIFIED: now}}
                    )
                    for key, paths in changed.items()
                ],
                ordered=False,
            )
            fo.Sample._reload_docs(self._collection.name, sample_ids=list(changed))
            if written.matched_count == len(changed):
                return
            pending = self.only(list(changed)).matching({_MODIFIED: {"$ne": now}})
        raise MainCharacterError("something else keeps changing these samples; try again later")

    @property
    def _collection(self) -> Any:
        return self.dataset._sample_collection
