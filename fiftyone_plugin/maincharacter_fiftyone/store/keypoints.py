"""An existing `Keypoints` field in place of a detector."""

import fiftyone as fo
import numpy as np
from bson import ObjectId

from maincharacter.detectors.base import KEYPOINTS, Detections
from maincharacter.detectors.openpose import MAX_SKELETONS, read_skeletons
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.photos.pixels import Photo
from maincharacter_fiftyone.store import frames
from maincharacter_fiftyone.store.collection import Document, Photos

_LAYOUTS = (len(KEYPOINTS), 18, 25)


class KeypointsField:
    """Skeletons in the order of COCO-17, or of OpenPose's COCO-18 or BODY_25.

    A point is unseen if it is NaN or has confidence 0. Photos are named by their sample ids.
    """

    weights = "none"
    kind = "keypoints"

    def __init__(self, photos: Photos, field: str) -> None:
        if field not in photos.dataset.get_field_schema(embedded_doc_type=fo.Keypoints):
            raise MainCharacterError(f"{photos.dataset.name} has no Keypoints field {field!r}")
        self.name = f"field:{field}"
        self._photos, self._field = photos, field

    def detect(self, photo: Photo) -> Detections:
        sample = self._photos.only([ObjectId(photo.name)])
        found = next(sample.find({self._field: True, "filepath": True}), {})
        if not found.get(self._field):
            raise UnreadablePhoto(f"the field {self._field} is not set")
        skeletons = found[self._field].get("keypoints") or []
        orientation = frames.ignored_orientation(found["filepath"])
        try:
            if len(skeletons) > MAX_SKELETONS:
                raise ValueError(f"more than the limit of {MAX_SKELETONS} people")
            people = [_coco17(skeleton, photo, orientation) for skeleton in skeletons]
        except (ValueError, TypeError) as error:
            raise UnreadablePhoto(f"{self._field}: {error}") from error
        return Detections.from_keypoints(np.reshape(people, (-1, len(KEYPOINTS), 3)))


def _coco17(skeleton: Document, photo: Photo, orientation: int) -> np.ndarray:
    points = np.array(skeleton.get("points") or [], float).reshape(-1, 2)
    if len(points) not in _LAYOUTS:
        raise ValueError(f"expected 17, 18 or 25 points per person, got {len(points)}")
    if (np.abs(points) > 3).any():
        raise ValueError("expected points as shares of the photo, got pixels")
    confidence = np.array(skeleton.get("confidence") or [1] * len(points), float)
    if len(confidence) != len(points) or (confidence > 1).any():
        raise ValueError("expected a confidence from 0 to 1 for each point")
    values = np.c_[frames.to_pixels(points, photo.size, orientation)[0], confidence]
    values[~(values[:, 2] > 0) | np.isnan(values).any(axis=1)] = 0
    if len(points) == len(KEYPOINTS):
        return values
    return read_skeletons([values]).keypoints.sum(axis=0)  # zeros if no point is seen
