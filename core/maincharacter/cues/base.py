"""What a set of cues is, and the view of stored cues that methods read."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from maincharacter.base.arrays import Bools, Floats, Groups
from maincharacter.base.columns import Column, box_names
from maincharacter.cues.repeats import Repeats
from maincharacter.detectors.base import KEYPOINTS, Detections, Look
from maincharacter.photos.picture import Frame

CUE_VERSION = 2  # of the table's layout; each `CueSet` has a version of its own
KEYPOINT_NAMES = [f"{point}_{part}" for point in KEYPOINTS for part in ("x", "y", "c")]
FRAME_NAMES = ["turned", *box_names("picture")]

Parameters = Mapping[str, float]
Result = TypeVar("Result")
Values = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class CueSet:
    """Cues that are measured together.

    Attributes:
        measure: gives an `(n,)` array per column, for a look with `n > 0` people. NaN means that
            a cue does not apply to a person. It is called from several threads at once.
        version: raised whenever the meaning of one of its cues changes.
        costly: whether it is measured only for the methods that need it.
        how: the model or settings by which it is measured, where its name does not say all.
        is_free: whether a costly set costs next to nothing on this look, and is measured anyway.
        prepare: loads the set's models before a run, so that a missing one is a single error.
    """

    name: str
    columns: dict[str, Column]
    measure: Callable[[Look, Parameters], Values]
    version: int = 1
    costly: bool = False
    how: Callable[[Parameters], str] | None = None
    is_free: Callable[[Look], bool] | None = None
    prepare: Callable[[], object] | None = None

    @property
    def stamp_column(self) -> str:
        return f"{self.name}_cues"

    def stamp(self, parameters: Parameters) -> str:
        """What `stamp_column` holds once the set has been measured with these parameters."""
        return f"{self.how(parameters) if self.how else self.name} {self.version}"


class Cues:
    """The candidates of whole photos as arrays; `groups` says which rows share a photo.

    Coordinates are the table's, in the file's own frame. Methods read `upright` instead.
    """

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self._remembered: dict[Hashable, Any] = {}
        self.kind: str = table["detector_kind"][0]
        self.groups = Groups(table["photo"].rle().struct.field("len").to_numpy())

    def once(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """`compute(self, *arguments)`, remembered, so that trying other weights is quick."""
        if (key := (compute, *arguments)) not in self._remembered:
            self._remembered[key] = compute(self, *arguments)
        return self._remembered[key]

    def __len__(self) -> int:
        return self.table.height

    def __getitem__(self, name: str) -> Floats:
        return self.table[name].to_numpy().astype(np.float64, copy=False)

    def matrix(self, names: list[str]) -> Floats:
        return np.stack([self[name] for name in names], axis=1)

    def optional(self, names: list[str]) -> Floats:
        """The `matrix` of cues that a table may lack, with NaN in their place."""
        has_all = set(names) <= set(self.table.columns)
        return self.matrix(names) if has_all else np.full((len(self), len(names)), np.nan)

    def box(self, prefix: str) -> Floats:
        """`(n, 4)`: the `head`, `body` or `face` box."""
        return self.matrix(box_names(prefix))

    @cached_property
    def size(self) -> Floats:
        """`(n, 2)` width and height of each person's photo."""
        return self.matrix(["width", "height"])

    @cached_property
    def people(self) -> Detections:
        keypoints = np.nan_to_num(self.matrix(KEYPOINT_NAMES)).reshape(len(self), -1, 3)
        return Detections(self["confidence"], keypoints, self.box("body"), self.box("face"))

    @cached_property
    def frame(self) -> Frame:
        """Where each row's picture lies. Where the table does not say, it is the whole file."""
        stored, whole = self.optional(FRAME_NAMES), np.c_[np.zeros((len(self), 3)), self.size]
        known = np.where(np.isnan(stored).any(axis=1, keepdims=True), whole, stored)
        return Frame(known[:, 1:], known[:, 0])

    @property
    def upright(self) -> "Cues":
        """The cues as if each file held only its picture, upright."""
        return self.once(_upright) or self

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(self.box("head"), self.groups)

    def confident(self, parameters: Parameters) -> Bools:
        """The detections that count as people by themselves. OpenPose has filtered its own."""
        cut = {"pose": parameters["min_confidence"], "face": parameters["min_face_confidence"]}
        return self["confidence"] >= cut.get(self.kind, 0.0)


def _upright(cues: Cues) -> Cues | None:
    if (frame := cues.frame).is_whole(cues.size):
        return None
    names = [name for name in KEYPOINT_NAMES if not name.endswith("_c")]
    points = frame.points_to_picture(cues.matrix(names).reshape(len(cues), -1, 2))
    moved = split_columns(
        [*names, "width", "height"], np.c_[points.reshape(len(cues), -1), frame.size]
    )
    for box in ("head", "body", "face"):
        moved |= split_columns(box_names(box), frame.boxes_to_picture(cues.box(box)))
    return Cues(cues.table.drop(FRAME_NAMES).with_columns(pl.DataFrame(moved).get_columns()))


def split_columns(names: list[str], matrix: Floats) -> Values:
    return dict(zip(names, matrix.T, strict=True))
