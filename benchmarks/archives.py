"""Turned, mounted and very long copies of a set's photos, against the photos themselves.

python benchmarks/archives.py DATA [--set press-dev] [--photos 300] [--detector face]
"""

import io
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from tabulate import tabulate

import scans
from maincharacter import Engine
from maincharacter.base import boxes
from maincharacter.base.columns import CORNERS
from maincharacter.cues.coding import VARIABLES
from maincharacter.photos import Source
from maincharacter.photos.picture import Frame
from measured import new_parser

_SAME_IOU = 0.5


def leads_of_copies(
    engine: Engine, files: list[Path], change: Callable[..., scans.Scan]
) -> list[pl.DataFrame]:
    """The main characters of each photo's copy, saved as a JPEG, with boxes as in the photo."""
    frames: dict[str, Frame] = {}

    def source(file: Path) -> Source:
        random = np.random.default_rng(zlib.crc32(file.name.encode()))
        copy, frames[file.name] = change(Image.open(file).convert("RGB"), random)
        copy.save(content := io.BytesIO(), "JPEG", quality=95)
        return Source(file.name, content.getvalue())

    leads = pl.concat(engine.run(map(source, files))).filter(role="main")
    by_photo = ((leads.filter(photo=name), frame) for name, frame in frames.items())
    return [
        some.with_columns(
            pl.DataFrame(frame.boxes_to_picture(some[CORNERS].to_numpy()), CORNERS, orient="row")
        )
        for some, frame in by_photo
    ]


def agreement(one: pl.DataFrame, other: pl.DataFrame) -> tuple[bool, bool, bool]:
    """Whether `other` has a lead, the same leads, and the same leads with the same codes."""
    same = boxes.iou(one[CORNERS].to_numpy()[:, None], other[CORNERS].to_numpy()) > _SAME_IOU
    is_same = one.height == other.height and same.any(axis=1).all()
    codes = list(VARIABLES)
    is_alike = is_same and (not one.height or one[codes].equals(other[same.argmax(axis=1)][codes]))
    return other.height > 0, is_same, is_alike


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--set", default="press-dev")
    parser.add_argument("--photos", type=int, default=300, help="at most so many, evenly spaced")
    options = parser.parse_args()
    engine = Engine(detector=options.detector)
    files = sorted((options.data / options.set / "photos").iterdir())
    files = files[:: -(-len(files) // options.photos)]
    people = pl.concat(engine.run(Source(file.name, file) for file in files))
    plain = [people.filter(photo=file.name, role="main") for file in files]
    changes = {
        "Only saved again": lambda photo, _: (photo, Frame.whole(np.array(photo.size))),
        "Turned": scans.turned,
        "Mounted": scans.mounted,
        "In a 4:1 picture": scans.long,
    }
    rows = [
        [
            name,
            *np.mean(list(map(agreement, plain, leads_of_copies(engine, files, change))), axis=0),
        ]
        for name, change in changes.items()
    ]
    print(
        tabulate(
            rows, ["Copy", "Has a lead", "Same leads", "Same leads and codes"], "github", ".1%"
        )
    )
    area = (pl.col("picture_x2") - pl.col("picture_x1")) * (
        pl.col("picture_y2") - pl.col("picture_y1")
    )
    for done, rule in {
        "turned": pl.col("turned") > 0,
        "trimmed": area < pl.col("width") * pl.col("height"),
    }.items():
        names = people.filter(rule)["photo"].unique(maintain_order=True)
        print(f"Of the {len(files)} photos themselves, {len(names)} were {done}:", *names)


if __name__ == "__main__":
    main()
