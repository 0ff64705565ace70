"""Run a detector over the training sets, plain and altered, and keep all that training needs.

python training/corpus.py DATA .cache/corpus --detector yolo
python training/corpus.py DATA .cache/corpus --detector face
"""

import argparse
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from augment import Copy, altered
from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Pixels
from maincharacter.base.columns import CORNERS, box_names
from maincharacter.base.parallel import one_blas_thread
from maincharacter.cues.features import pooled
from maincharacter.detectors import Detections, load_detector
from maincharacter.detectors.doubt import summary
from maincharacter.detectors.looks import look_at
from maincharacter.engine import Engine
from maincharacter.photos import Source
from maincharacter.photos.pixels import Photo

# Each variant is a list of steps, with the share of the set's photos that get it.
VARIANTS = {
    "yolo": {
        "press-train": {
            "plain": 1, "flip+grey": 1, "flip+crop": 1, "crop+grey+fade+blur": 1, "crop+fade": 1,
            "flip+close": 0.5, "flip+wide": 0.25, "beside+flip": 0.2,
            "turn": 0.7, "flip+grey+fade+turn": 0.5, "far": 0.3,
            "crop+turn": 1, "flip+crop+grey+blur+turn": 0.6,
        },
        "captions-train": {
            "plain": 1, "flip+grey": 1, "flip+crop": 1, "crop+grey+fade+blur": 1, "flip+wide": 0.3,
            "empty": 1, "flip+grey+fade+empty": 1, "pattern": 1, "pattern+fade": 1,
            "turn": 1, "flip+grey+turn": 1, "far": 0.5,
        },
        "captions-train-224": {
            "plain": 1, "flip+crop+grey+fade": 0.6, "empty": 0.7, "turn": 0.7,
            "pattern": 0.7, "empty+repeat": 0.5,
        },
    },
    "face": {
        "press-train": {"plain": 1, "flip+crop+grey+fade": 1, "flip+crop": 0.6},
        "captions-train": {"plain": 1, "flip+crop+grey+fade": 1, "empty": 1, "pattern": 0.6},
        "captions-train-224": {"plain": 1},
    },
}  # fmt: skip
CODES = ("contact", "angle", "distance")
_MIN_SIDE, _CLOSE_ZOOM = 64, 1.54


def read_labels(folder: Path) -> Iterator[tuple[dict, list[dict]]]:
    """Each photo's entry with those of its people."""
    labels = json.loads((folder / "labels.json").read_bytes())
    people = defaultdict(list)
    for person in labels["annotations"]:
        people[person["image_id"]].append(person)
    return ((photo, people[photo["id"]]) for photo in labels["images"])


def read_pixels(folder: Path, photo: dict) -> Pixels:
    image = Image.open(folder / "photos" / photo["file_name"]).convert("RGB")
    return np.asarray(image.resize((photo["width"], photo["height"]), Image.Resampling.BICUBIC))


def corners(people: list[dict]) -> Floats:
    x, y, width, height = np.array([person["bbox"] for person in people]).reshape(-1, 4).T
    return np.c_[x, y, x + width, y + height]


class Recorder:
    """A detector that takes one look, and keeps the features that the table has no room for."""

    def __init__(self, name: str) -> None:
        self._detector = found = load_detector(name)
        self.name, self.weights, self.kind = found.name, found.weights, found.kind
        self.pooled: list[Floats] = []
        self.summaries: list[Floats] = []

    def detect(self, photo: Photo) -> Detections:
        look = look_at(self._detector, photo, _CLOSE_ZOOM if "close/" in photo.name else 1)
        if look.maps:
            self.summaries.append(summary(look))
            if len(look.people):
                self.pooled.append(pooled(look))
        return look.people


def copies(folder: Path, variant: str, share: float) -> Iterator[tuple[str, Copy, list[dict]]]:
    for photo, people in read_labels(folder):
        key = f"{folder.name}/{variant}/{photo['file_name']}"
        random = np.random.default_rng(zlib.crc32(key.encode()))
        if random.random() >= share:
            continue
        everyone = corners(people)
        leads = everyone[[np.mean(person["votes"]) >= 0.5 for person in people]]
        if folder.name.startswith("press"):  # heads, which need room; of a body, half is enough
            leads = boxes.scaled(leads, 2.5)
        else:
            leads[:, 3] = boxes.centre(leads)[:, 1]
        copy = Copy(read_pixels(folder, photo), np.array([0, 0, photo["width"], photo["height"]]))
        for step in variant.split("+"):
            copy = altered(step, copy, everyone, leads, random)
        if copy.size.min() >= _MIN_SIDE:
            yield key, copy, people


def measure(engine: Engine, folder: Path, variant: str, share: float, out: Path) -> None:
    """Write the variant's cues, its features, a row for each copy, and the moved labels."""
    recorder, measured, photos, labels = engine.detector, [], [], []
    recorder.pooled, recorder.summaries = [], []
    for key, copy, people in copies(folder, variant, share):
        measured.append(engine.measure(Source(key, np.ascontiguousarray(copy.pixels))))
        photos.append((key, copy.quarters, *map(float, np.r_[copy.scale, copy.shift, copy.filled])))
        placed = copy.boxes(corners(people))
        inside = boxes.clipped(placed, copy.size)
        visible = (boxes.area(inside) > 0.3 * boxes.area(placed)) & copy.filled.any()
        for row in np.flatnonzero(visible):
            codes = map(people[row].get("attributes", {}).get, CODES)
            labels.append((key, *inside[row].tolist(), np.mean(people[row]["votes"]), *codes))
    stem = f"{out}/{folder.name}.{variant}"
    engine.tabulate(measured).write_parquet(f"{stem}.cues.parquet")
    if recorder.summaries:
        np.save(f"{stem}.pooled.npy", np.vstack(recorder.pooled).astype(np.float16))
        np.save(f"{stem}.summaries.npy", np.array(recorder.summaries, np.float16))
    about = ["photo", "quarters", "scale_x", "scale_y", "shift_x", "shift_y", *box_names("filled")]
    pl.DataFrame(photos, about, orient="row").write_parquet(f"{stem}.photos.parquet")
    schema = {"photo": pl.String} | dict.fromkeys([*CORNERS, "votes"], pl.Float64)
    schema |= dict.fromkeys(CODES, pl.String)
    pl.DataFrame(labels, schema, orient="row").write_parquet(f"{stem}.labels.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--detector", choices=VARIANTS, required=True)
    options = parser.parse_args()
    engine = Engine("largest", detector=Recorder(options.detector))
    out = options.out / options.detector
    out.mkdir(parents=True, exist_ok=True)
    for name, variants in VARIANTS[options.detector].items():
        for variant, share in variants.items():
            if not (out / f"{name}.{variant}.labels.parquet").exists():
                with one_blas_thread:
                    measure(engine, options.data / name, variant, share, out)
                print(name, variant, flush=True)


if __name__ == "__main__":
    main()
