"""New labels in place of a sample's old ones, with all that is people's own in those."""

from collections.abc import Mapping
from typing import Any

from bson import ObjectId

from maincharacter.base.columns import MAIN
from maincharacter.labels.base import role_of
from maincharacter_fiftyone.store import documents
from maincharacter_fiftyone.store.collection import Document
from maincharacter_fiftyone.store.edits import LABEL_ID
from maincharacter_fiftyone.store.fields import Fields, attributes, evaluation_marks

HIDDEN = "hidden"  # the label of a box that is nobody now, and stays for its tags or attributes


class Merger:
    """`ours` are the parts of a detection that each write replaces."""

    def __init__(self, dataset: Any, fields: Fields) -> None:
        self.ours = {"_cls", "label", "confidence", *attributes()}
        self.ours |= {*fields.variables, *fields.numbers}
        self._unimportant = {"_id", "bounding_box", *self.ours, *evaluation_marks(dataset)}

    def detections(
        self, old: list[Document], new: list[Document], unshown: Mapping[str, int | None]
    ) -> tuple[list[Document], int]:
        """The labels to store, and how many people are gone from them.

        `unshown` has, by label id, the number of each person who has no role now. An old label
        may lack our parts, unless someone edited it.
        """
        left = {str(label["_id"]): label for label in old}
        labels: list[Document] = []
        for label in new:
            was = left.pop(label.pop(LABEL_ID, ""), None) or {"_id": ObjectId()}
            labels.append({"attributes": {}, "tags": []} | self._theirs(was) | label)
        vanished = 0
        for key, label in left.items():
            word = label.get("label", MAIN) or ""
            vanished += (had_role := bool(role_of(word)))
            if not had_role and word != HIDDEN:  # a person called it something else
                labels.append(label | {"person": unshown.get(key)})
            elif any(
                label[name] not in (None, [], {}) for name in label.keys() - self._unimportant
            ):
                hidden = {"_cls": "Detection", "label": HIDDEN, "person": unshown.get(key)}
                labels.append(self._theirs(label) | hidden)
        return labels, vanished

    def _theirs(self, label: Document) -> Document:
        return {name: label[name] for name in label.keys() - self.ours}


def skeletons(container: Document, new: list[Document]) -> Document:
    theirs = {label.get("person"): label for label in container.get("keypoints") or ()}
    new = [{"_id": ObjectId(), "tags": []} | theirs.get(one["person"], {}) | one for one in new]
    return container | {"_cls": "Keypoints", "keypoints": new}


def skeleton_digest(labels: list[Document]) -> str:
    """Of what a person can edit in them."""
    return documents.digest([[label.get("label"), label.get("points")] for label in labels])
