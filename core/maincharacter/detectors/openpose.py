"""OpenPose: its JSON files, and pyopenpose where the user has built it."""

import json
import threading
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from maincharacter.detectors.base import KEYPOINTS, Detections
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.models.downloads import file_sha256, models_folder
from maincharacter.photos.pixels import Photo, short_hash

MAX_JSON_BYTES = 16 << 20
MAX_SKELETONS = 2000
# Where each COCO-17 point lies in BODY_25 and in COCO-18.
_TO_COCO17 = {
    25: [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11],
    18: [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10],
}
_MAX_OPENPOSE_SIDE = 3000


def read_skeletons(skeletons: list[Any]) -> Detections:
    """People from OpenPose's x, y, confidence numbers, flat or in threes."""
    if len(skeletons) > MAX_SKELETONS:
        raise ValueError(f"more than the limit of {MAX_SKELETONS} people")
    keypoints = np.zeros((len(skeletons), len(KEYPOINTS), 3))
    for index, skeleton in enumerate(skeletons):
        values = np.array(skeleton, dtype=np.float64)
        if values.size not in (75, 54):
            raise ValueError(f"expected 75 (BODY_25) or 54 (COCO-18) numbers, got {values.size}")
        if not (np.abs(values) < 1e6).all():
            raise ValueError("a keypoint is not a number, or is far outside any photo")
        keypoints[index] = values.reshape(-1, 3)[_TO_COCO17[values.size // 3]]
    return Detections.from_keypoints(keypoints)


class KeypointFiles:
    """A folder of `<stem>_keypoints.json`, flat or with the subfolders of the photos."""

    name = "openpose-json"
    weights = "none"
    kind = "keypoints"

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise MainCharacterError(f"{folder}: not a folder of keypoint files")
        self._folder = folder
        self._owners: dict[str, str] = {}
        self._shared: set[str] = set()

    def expect(self, names: list[str]) -> None:
        """Learn all photos of a run, so that a file which could be two photos' serves neither."""
        for name in names:
            file = str(self._file(name))
            if self._owners.setdefault(file, name) != name:
                self._shared.add(file)

    def detect(self, photo: Photo) -> Detections:
        file = self._file(photo.name)
        if str(file) in self._shared:
            raise UnreadablePhoto(f"keypoints {file.name}: several photos have that file stem")
        try:
            if file.stat().st_size > MAX_JSON_BYTES:
                raise ValueError(f"larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
            people = read_skeletons(
                [
                    person[
                        "pose_keypoints_2d" if "pose_keypoints_2d" in person else "pose_keypoints"
                    ]
                    for person in json.loads(file.read_bytes())["people"]
                ]
            )
            if len(people) and np.abs(people.keypoints[..., :2]).max() <= 1:
                raise ValueError("expected pixels, got 0 to 1 (use OpenPose's --keypoint_scale 0)")
            return people
        except OSError as error:
            raise UnreadablePhoto(f"keypoints {file.name}: {error.strerror}") from error
        except KeyError as error:
            raise UnreadablePhoto(f"keypoints {file.name}: it has no {error}") from error
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise UnreadablePhoto(f"keypoints {file.name}: {error}") from error

    def _file(self, photo_name: str) -> Path:
        name = PurePosixPath(photo_name)
        nested = self._folder / name.with_name(f"{name.stem}_keypoints.json")
        return nested if nested.exists() else self._folder / nested.name


class OpenPose:
    """pyopenpose, with OpenPose's `models` folder as `openpose` in our models folder."""

    name = "openpose"
    kind = "keypoints"

    def __init__(self) -> None:
        pyopenpose = _import_pyopenpose()
        folder = models_folder() / "openpose"
        body_25 = folder / "pose" / "body_25" / "pose_iter_584000.caffemodel"
        self.weights = short_hash(file_sha256(body_25))
        self._library = pyopenpose
        self._lock = threading.Lock()
        try:
            self._wrapper = pyopenpose.WrapperPython()
            self._wrapper.configure({"model_folder": str(folder), "render_pose": 0})
            self._wrapper.start()
        except RuntimeError as error:
            raise MainCharacterError(f"OpenPose cannot start: {error}") from error

    def detect(self, photo: Photo) -> Detections:
        view = photo.view(min(max(photo.width, photo.height), _MAX_OPENPOSE_SIDE))
        pixels = view[..., ::-1].copy()  # needs a name: the binding keeps only its address
        datum = self._library.Datum()
        datum.cvInputData = pixels
        datums = self._library.VectorDatum([datum])
        try:
            with self._lock:
                if not self._wrapper.emplaceAndPop(datums):
                    raise RuntimeError("it gave no result")
            if (found := datums[0].poseKeypoints) is None:
                return read_skeletons([])
            return read_skeletons(list(found * [*photo.size / view.shape[1::-1], 1]))
        except (RuntimeError, ValueError) as error:
            raise UnreadablePhoto(f"OpenPose failed: {error}") from error


def _import_pyopenpose() -> Any:
    """A build has it in the package `openpose`, except on Windows."""
    try:
        from openpose import pyopenpose
    except ImportError as in_package:
        try:
            import pyopenpose
        except ImportError as alone:
            raise MainCharacterError(
                f"pyopenpose is not importable ({in_package}; {alone}). Build OpenPose 1.7 with "
                "its Python API and pybind11 2.12 or later, and put build/python on PYTHONPATH; "
                "or pass its JSON files with --keypoints."
            ) from alone
    return pyopenpose
