"""Every use of a name that FiftyOne keeps private. The extra is pinned to the tested releases."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import fiftyone as fo
from bson import ObjectId


def dataset_of(samples: Any) -> Any:
    return samples._dataset


def root_of(samples: Any) -> Any:
    """Of patches too, the dataset of their photos."""
    return samples._root_dataset


def dataset_id(dataset: Any) -> str:
    return str(dataset._doc.id)


def collection_of(dataset: Any) -> Any:
    """The MongoDB collection of its samples."""
    return dataset._sample_collection


def has_stages(samples: Any) -> bool:
    return bool(samples.view()._stages)


def is_patches(samples: Any) -> bool:
    return samples._is_patches


def is_generated(samples: Any) -> bool:
    return samples._is_generated


def is_dynamic_groups(samples: Any) -> bool:
    return samples._is_dynamic_groups


def reload_samples(dataset: Any, ids: Sequence[ObjectId]) -> None:
    """Bring the `Sample` objects that this process holds up to date."""
    fo.Sample._reload_docs(collection_of(dataset).name, sample_ids=list(map(str, ids)))


def add_fields(dataset: Any, fields: Mapping[str, Any]) -> None:
    """Many at once; `add_sample_field` saves the whole schema for each."""
    dataset._merge_sample_field_schema(fields)


def copies_behind(dataset: Any, saved_view: str) -> list[Any]:
    """The datasets in which FiftyOne keeps the patches of a saved view."""
    stages = map(json.loads, dataset._get_saved_view_doc(saved_view).view_stages)
    names = ((dict(stage["kwargs"]).get("_state") or {}).get("name") for stage in stages)
    copies = []
    for name in filter(None, names):
        with suppress(fo.DatasetNotFoundError):  # another thread may just have dropped it
            copies.append(fo.load_dataset(name))
    return copies


def patches_of(copy: Any, samples: Sequence[ObjectId], field: str) -> list[dict[str, Any]]:
    """The labels that such a copy has of these samples."""
    found = collection_of(copy).find({"_sample_id": {"$in": list(samples)}}, {field: True})
    return [patch[field] for patch in found]


class Neighbours:
    """The hooks by which FiftyOne Brain calls a similarity index, under names of ours."""

    def _kneighbors(self, return_dists: bool = False, **query: Any) -> tuple[list[Any], ...]:
        return self.nearest(**query)[: 2 + return_dists]  # type: ignore[attr-defined]

    @classmethod
    def _from_dict(cls, stored: dict[str, Any], *run: Any) -> Any:
        return cls.load(stored, *run)  # type: ignore[attr-defined]
