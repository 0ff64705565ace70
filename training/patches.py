"""Keep DINOv2's maps of each training photo, from which `learned.py` reads all of its copies.

python training/patches.py DATA .cache/corpus
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from augment import moved
from corpus import read_labels, read_pixels
from maincharacter.base.arrays import Floats
from maincharacter.cues import Cues
from maincharacter.cues.anatomy import body_box
from maincharacter.cues.attention import on_people, patch_maps
from maincharacter.photos.pixels import Photo

SETS = ("press-train", "captions-train")


def dino_cues(data: Path, corpus: Path, cues: Cues) -> tuple[Floats, Floats]:
    """`on_people` for each candidate, at their place in the photo itself; NaN without its maps."""
    scale, shift = (cues.matrix([f"{part}_x", f"{part}_y"])[:, None] for part in ("scale", "shift"))
    head, body = (
        moved(box, 1 / scale, -shift / scale)
        for box in (cues.box("head"), body_box(cues.people, cues.size))
    )
    shown = cues.table.with_row_index().filter(
        ~pl.col("photo").str.contains("^[^/]*/[^/]*(pattern|empty|wide|beside)")
    )
    rows_of = dict(shown.group_by(pl.col("photo").str.split("/").list.last()).agg("index").rows())
    attention, features = (
        np.full((len(cues), 12), np.nan),
        np.full((len(cues), 768), np.nan, np.float16),
    )
    for photo, _ in (entry for name in SETS for entry in read_labels(data / name)):
        if rows := rows_of.get(photo["file_name"]):
            maps = np.load(corpus / "patches" / f"{photo['file_name']}.npy").astype(np.float32)
            size = np.array([photo["width"], photo["height"]])
            attention[rows], features[rows] = on_people(maps, head[rows], body[rows], size)
    return attention, features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus", type=Path)
    options = parser.parse_args()
    (out := options.corpus / "patches").mkdir(parents=True, exist_ok=True)
    for name in SETS:
        for photo, _ in read_labels(options.data / name):
            if not (file := out / f"{photo['file_name']}.npy").exists():
                image = Image.fromarray(read_pixels(options.data / name, photo))
                if zlib.adler32(file.name.encode()) % 3 == 0:
                    image = image.convert("L")
                np.save(file, patch_maps(Photo("", image)).astype(np.float16))


if __name__ == "__main__":
    main()
