"""Measure the cues of the captions training sets, plain and augmented, for `learned.py`.

python training/corpus.py DATA .cache/corpus --detector yolo
python training/corpus.py DATA .cache/corpus --detector face
"""

import argparse
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from PIL import Image
from tqdm import tqdm

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Pixels
from maincharacter.engine import Engine
from maincharacter.photos import Source

# A variant is a list of steps. The full-size photos are few, and alone true in sharpness.
VARIANTS = {
    "yolo": {
        "captions-train": [
            "plain", "flip", "grey", "flip+grey+fade+blur", "crop", "flip+crop+grey+fade",
            "flip+shrink", "flip+crop+enlarge",
            "empty", "flip+empty", "grey+fade+empty", "flip+crop+empty",
        ],
        "captions-train-224": [
            "plain", "flip", "crop", "flip+crop", "crop+grey", "flip+grey+fade",
            "empty", "flip+grey+fade+empty",
        ],
    },
    "face": {
        "captions-train": ["plain", "flip+grey+fade", "empty"],
        "captions-train-224": ["plain", "empty"],
    },
}  # fmt: skip
MIN_SIDE = 64


def labelled_photos(folder: Path) -> Iterator[tuple[str, Pixels, Floats, Floats]]:
    """Each photo's name, pixels at the labelled size, body boxes and shares of the votes."""
    labels = json.loads((folder / "labels.json").read_bytes())
    people = defaultdict(list)
    for person in labels["annotations"]:
        x, y, width, height = person["bbox"]
        people[person["image_id"]].append([x, y, x + width, y + height, np.mean(person["votes"])])
    for photo in labels["images"]:
        image = Image.open(folder / "photos" / photo["file_name"]).convert("RGB")
        image = image.resize((photo["width"], photo["height"]), Image.Resampling.BICUBIC)
        rows = np.array(people[photo["id"]])
        yield photo["file_name"], np.asarray(image), rows[:, :4], rows[:, 4]


def augment(
    step: str, pixels: Pixels, bodies: Floats, is_main: Floats, random: np.random.Generator
) -> tuple[Pixels, Floats]:
    size = np.array(pixels.shape[1::-1])
    match step:
        case "flip":
            return pixels[:, ::-1], boxes.mirrored(bodies, size[0])
        case "grey":
            return np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)] * 3), bodies
        case "fade":  # an old print: less contrast, a tint and grain
            tone = 128 + (pixels - 128.0) * random.uniform(0.6, 1.1) + random.uniform(-20, 20)
            tone += random.uniform(0, 15) * random.integers(2) * np.array([1, 0, -1])
            tone += random.normal(0, random.uniform(0, 4), (*pixels.shape[:2], 1))
            return tone.clip(0, 255).astype(np.uint8), bodies
        case "blur":
            return cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.5)), bodies
        case "shrink" | "enlarge":
            factor = random.uniform(0.4, 0.8) if step == "shrink" else random.uniform(1.5, 3)
            image = Image.fromarray(pixels).resize(tuple((size * factor).astype(int)))
            return np.asarray(image), bodies * factor
        case "crop":  # closer, with the main characters' upper halves still inside
            kept = bodies[is_main > 0]
            low = np.minimum(kept[:, :2].min(axis=0), 0.25 * size)
            high = np.maximum([kept[:, 2].max(), boxes.centre(kept)[:, 1].max()], 0.75 * size)
            window = np.r_[
                random.uniform(0, 1, 2) * low, size - random.uniform(0, 1, 2) * (size - high)
            ]
            return _cut(pixels, bodies, window)
        case "empty":
            return _cut(pixels, bodies, _empty_window(size, bodies, random))
    return pixels, bodies


def _empty_window(size: Floats, bodies: Floats, random: np.random.Generator) -> Floats:
    """The largest of some windows that touch no labelled person.

    They are shaped like photos, or the model would know an empty one by its shape.
    """
    sides = random.permutation([1, random.uniform(0.66, 0.8)]) * random.uniform(0, 1, (300, 1))
    sides *= size.max()
    corner = random.uniform(0, 1, sides.shape) * (size - sides)
    windows = np.c_[corner, corner + sides]
    free = (sides < size).all(axis=1) & ~boxes.overlap(windows[:, None], bodies).any(axis=1)
    return windows[(sides[:, 0] * free).argmax()] if free.any() else np.array([0, 0, 1, 1])


def _cut(pixels: Pixels, bodies: Floats, window: Floats) -> tuple[Pixels, Floats]:
    x1, y1, x2, y2 = window.astype(int)
    pixels = pixels[y1:y2, x1:x2]
    return pixels, boxes.clipped(bodies - [x1, y1, x1, y1], np.array(pixels.shape[1::-1]))


def measure(engine: Engine, folder: Path, variant: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The cues and the labels of one variant of a set."""
    labels = []

    def sources() -> Iterator[Source]:
        for name, pixels, bodies, votes in labelled_photos(folder):
            key = f"{folder.name}/{variant}/{name}"
            random = np.random.default_rng(zlib.crc32(key.encode()))
            for step in variant.split("+"):
                pixels, bodies = augment(
                    step, np.ascontiguousarray(pixels), bodies, votes > 0.5, random
                )
            if min(pixels.shape[:2]) < MIN_SIDE:
                continue
            rows = np.c_[bodies, votes][boxes.area(bodies) > 0]
            labels.extend((key, *row) for row in rows.tolist())
            yield Source(key, np.ascontiguousarray(pixels))

    cues = pl.concat(engine.run(tqdm(sources(), f"{folder.name} {variant}", mininterval=30)))
    schema = {"photo": pl.String} | dict.fromkeys(["x1", "y1", "x2", "y2", "votes"], pl.Float64)
    return cues, pl.DataFrame(labels, schema, orient="row")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--detector", choices=VARIANTS, required=True)
    options = parser.parse_args()
    engine = Engine("paper", detector=options.detector)
    out = options.out / options.detector
    out.mkdir(parents=True, exist_ok=True)
    for name, variants in VARIANTS[options.detector].items():
        for variant in variants:
            if not (labels_file := out / f"{name}.{variant}.labels.parquet").exists():
                cues, labels = measure(engine, options.data / name, variant)
                cues.write_parquet(out / f"{name}.{variant}.cues.parquet")
                labels.write_parquet(labels_file)


if __name__ == "__main__":
    main()
