"""The corpus as training examples: candidates with their labels, for one kind of detector."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from augment import moved
from corpus import CODES, corners
from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.base.columns import CORNERS, box_names
from maincharacter.base.matching import Figures, match
from maincharacter.cues import Cues
from maincharacter.cues.anatomy import VISIBILITY, head_rectangle
from maincharacter.cues.base import KEYPOINT_NAMES, split_columns
from maincharacter.detectors.base import Detections

FOLDS = 5
MOST_PEOPLE = 24  # a copy's less confident candidates are left out
_SAME_HEAD_IOU, _PLAINLY_A_PERSON = 0.4, 0.5


@dataclass(frozen=True)
class Examples:
    """Candidates, and the main characters among the labels of their copies.

    Beside its cues a candidate has `votes`, its share of the votes for main; `real`, whether it is
    a person; `looked_at`, its share of the viewers' time; the `CODES`; and `fold`. `real`,
    `looked_at` and the codes are null where they are unknown.
    """

    cues: Cues
    pooled: Floats | None
    wanted: pl.DataFrame

    def rows_of(self, pattern: str) -> Bools:
        return self.cues.table["photo"].str.contains(pattern).to_numpy()


def fold_of(photos: pl.Series) -> Ints:
    """All copies of a photo are in one fold."""
    return np.array([zlib.crc32(name.split("/")[-1].encode()) % FOLDS for name in photos])


def load_examples(data: Path, corpus: Path, kind: str) -> Examples:
    folder = corpus / ("face" if kind == "face" else "yolo")
    stems = [str(file).removesuffix(".labels.parquet") for file in folder.glob("*.labels.parquet")]
    stems = sorted(stem for stem in stems if not stem.endswith(("turn", "far")))
    table, labels, photos = (
        pl.concat([pl.read_parquet(f"{stem}.{part}.parquet") for stem in stems], how="diagonal")
        for part in ("cues", "labels", "photos")
    )
    photos = photos.with_row_index("photo_number").with_columns(fold=fold_of(photos["photo"]))
    table = table.filter(pl.col("person").is_not_null()).with_row_index("row")
    table = table.join(photos, "photo", maintain_order="left")
    labels = labels.join(photos, "photo", maintain_order="left")
    # People whom no caption mentions have no box, so some windows are not as empty as they seem.
    is_peopled = (pl.col("confidence") >= (0.7 if kind == "face" else _PLAINLY_A_PERSON)) & (
        pl.max_horizontal(KEYPOINT_NAMES[2:21:3]).fill_null(1) >= VISIBILITY
    )
    table = table.filter(
        pl.col("person") <= MOST_PEOPLE,
        ~(pl.col("photo").str.contains("empty") & is_peopled.any().over("photo")),
    )
    if kind == "keypoints":
        table = table.filter(
            pl.col("confidence") >= 0.2, pl.max_horizontal(KEYPOINT_NAMES[2::3]) >= VISIBILITY
        )
    table = _labelled(table, labels, _faces_looked_at(data, photos))
    pooled = None
    if kind == "pose":
        pooled = np.vstack([np.load(f"{stem}.pooled.npy") for stem in stems])[table["row"]]
    cues = Cues(_as_openpose(table) if kind == "keypoints" else table)
    return Examples(cues, pooled, labels.filter(pl.col("votes") >= 0.5))


def _labelled(table: pl.DataFrame, labels: pl.DataFrame, faces: pl.DataFrame) -> pl.DataFrame:
    cues = Cues(table)
    person, face = (_partners(cues, some) for some in (labels, faces))
    middle, filled = boxes.centre(cues.box("body")), cues.box("filled")
    middle = np.where(np.isnan(middle), boxes.centre(cues.box("head")), middle)
    outside = ((middle < filled[:, :2]) | (middle > filled[:, 2:])).any(axis=1)
    return table.with_columns(
        *labels.select("votes", *CODES)[person], faces["looked_at"][face]
    ).with_columns(
        real=pl.when(pl.col("votes").is_not_null()).then(1.0).when(pl.Series(outside)).then(0.0),
        votes=pl.col("votes").fill_null(0),
    )


def _partners(cues: Cues, labels: pl.DataFrame) -> pl.Series:
    """Each candidate's row of the labels. A second detection of a head shares that of the first."""
    partner = match(Figures.of(cues.table), Figures.of(labels), 0.7 * cues["confidence"])
    heads = cues.box("head")
    for rows in cues.groups.blocks():
        same = (
            boxes.iou(heads[rows][:, :, None], heads[rows][:, None]) * (partner[rows] >= 0)[:, None]
        )
        nearest = partner[np.take_along_axis(rows, same.argmax(axis=2), axis=1)]
        shares = (partner[rows] < 0) & (same.max(axis=2) > _SAME_HEAD_IOU)
        partner[rows] = np.where(shares, nearest, partner[rows])
    return pl.Series(partner).replace(-1, None)


def _faces_looked_at(data: Path, photos: pl.DataFrame) -> pl.DataFrame:
    gaze, found = json.loads((data / "press-train/gaze.json").read_bytes()), []
    for copy in photos.to_dicts():
        if copy["photo"].startswith("press") and (faces := gaze.get(copy["photo"].split("/")[-1])):
            scale, shift = ([copy[f"{part}_x"], copy[f"{part}_y"]] for part in ("scale", "shift"))
            for box, face in zip(moved(corners(faces), scale, shift).tolist(), faces, strict=True):
                found.append((copy["photo_number"], *box, float(face["looked_at"])))
    return pl.DataFrame(found, ["photo_number", *CORNERS, "looked_at"], orient="row")


def _as_openpose(candidates: pl.DataFrame) -> pl.DataFrame:
    """Pose detections as OpenPose would give them: the seen keypoints, and no box or confidence."""
    cues, random = Cues(candidates), np.random.default_rng(0)
    points = cues.people.keypoints * (cues.people.keypoints[..., 2:] >= VISIBILITY)
    # OpenPose's confidences are lower than YOLO's and say less, so half of the photos get such.
    lowered = random.integers(2, size=len(cues.groups.sizes))[cues.groups.photo, None]
    points[..., 2] *= 1 - lowered * random.uniform(0.05, 0.4, points.shape[:2])
    people = Detections.from_keypoints(points)
    head, estimated = head_rectangle(people, cues.size)
    return candidates.with_columns(
        detector_kind=pl.lit("keypoints"),
        confidence=people.confidence,
        head_estimated=estimated,
        **split_columns(KEYPOINT_NAMES, points.reshape(len(points), -1)),
        **split_columns(box_names("body"), people.body),
        **split_columns(box_names("head"), head),
    )
