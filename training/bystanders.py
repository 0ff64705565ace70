"""Training photos with more bystanders, made by moving people's cues from one photo to another.

The captions sets hold only photos with a nameable subject, so a third clear figure in them is
usually a subject too. In other collections it is not. Here the leads of other photos are added,
much smaller than this photo's leads, and count as side: by size they are not the most salient.
"""

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.cues import Cues
from maincharacter.cues.appearance import MEASURES
from maincharacter.cues.base import KEYPOINT_NAMES
from maincharacter.methods.features import Scene

_COUNTS = (1, 1, 2, 2, 3, 5, 8)
_BOXES = ("head", "body", "face")
_X = [f"{box}_x{end}" for box in _BOXES for end in (1, 2)] + KEYPOINT_NAMES[0::3]
_Y = [f"{box}_y{end}" for box in _BOXES for end in (1, 2)] + KEYPOINT_NAMES[1::3]
_OF_THE_PHOTO = ["photo", "width", "height", "fold", *(f"photo_{name}" for name in MEASURES)]


def with_bystanders(candidates: pl.DataFrame, photos: int) -> pl.DataFrame:
    """Copies of some `photos` of `candidates`, which has `votes` and `fold`, with people added."""
    random, scene = np.random.default_rng(0), Scene(Cues(candidates))
    leads = np.flatnonzero((candidates["votes"].to_numpy() > 0.5) & (scene.confidence > 0.5))
    leads = leads[np.argsort(scene.body_side[leads], kind="stable")]
    _, smallest = np.unique(scene.groups.photo[leads], return_index=True)
    hosts = random.choice(leads[smallest], min(photos, len(smallest)), replace=False)
    host = np.repeat(hosts, random.choice(_COUNTS, len(hosts)))
    fold = candidates["fold"].to_numpy()
    donor = np.empty_like(host)
    for index in np.unique(fold):
        donor[fold[host] == index] = random.choice(
            leads[fold[leads] == index], (fold[host] == index).sum()
        )

    scale = np.minimum(
        random.uniform(0.25, 0.65, len(host)) * scene.body_side[host] / scene.body_side[donor],
        0.75 * scene.head_side[host] / scene.head_side[donor],
    )
    sides = boxes.extent(scene.body[donor]) * scale[:, None]
    room = scene.cues.size[host] - sides
    corner = random.uniform(0, 1, room.shape) * room
    placed = np.c_[corner, corner + sides]
    in_view = boxes.overlap(placed, scene.body[host]) < 0.4 * boxes.area(placed)
    fits = in_view & (room.min(axis=1) > 0) & (sides.max(axis=1) > 0.1 * scene.unit[host])
    shift = corner - scene.body[donor, :2] * scale[:, None]

    added = (
        candidates[donor]
        .with_columns(
            *candidates[host].select(_OF_THE_PHOTO),
            pl.col(_X) * scale + shift[:, 0],
            pl.col(_Y) * scale + shift[:, 1],
            confidence=pl.col("confidence") * random.uniform(0.7, 1, len(host)),
            person=1000 + pl.int_range(pl.len()),
            votes=0.0,
        )
        .filter(fits)
    )
    both = pl.concat([candidates.join(added, on="photo", how="semi", maintain_order="left"), added])
    renamed = pl.col("photo").str.replace(r"/([^/]*)$", "+bystanders/$1")
    return both.with_columns(renamed).sort("photo", "person")
