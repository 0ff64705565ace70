"""The learned method on a labelled set as it is, turned grey and enlarged, with its calibration.

python benchmarks/robustness.py DATA/captions-dev [--detector face] [--keep FOLDER]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from maincharacter import Engine, evaluate, read_labels, write_people
from maincharacter.base.columns import CORNERS
from maincharacter.photos import Source

CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "plain": lambda image: image,
    "grey": lambda image: image.convert("L"),
    "enlarged": lambda image: image.resize((image.width * 3, image.height * 3)),
}


def calibration_error(matches: pl.DataFrame, bins: int = 10) -> float:
    """Over the people shown: the mean gap between score and share of mains, in equal-width bins."""
    shown = matches.filter(pl.col("role").is_not_null())
    score, is_main = shown["score"].to_numpy(), shown["truth"].eq_missing("main").to_numpy()
    gaps = np.bincount(np.minimum(score * bins, bins - 1).astype(int), score - is_main)
    return float(np.abs(gaps).sum() / len(score))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", default="yolo")
    parser.add_argument("--size", type=int)
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=list(CHANGES))
    parser.add_argument(
        "--keep", type=Path, help="write the tables here, boxes at the labels' size"
    )
    options = parser.parse_args()
    engine = Engine(detector=options.detector, size=options.size)
    labels = read_labels(options.data / "labels.json")
    files = sorted((options.data / "photos").iterdir())
    for name in options.changes:
        sources = (
            Source(file.name, CHANGES[name](Image.open(file).convert("RGB"))) for file in files
        )
        people = pl.concat(engine.run(sources))
        result = evaluate(people, labels)
        error = calibration_error(result.matches)
        print(f"{name:9} F1 {result.overall.f1}  calibration error {error:.3f}")
        if options.keep:
            shrunk = people.with_columns(pl.col(CORNERS) / (3 if name == "enlarged" else 1))
            write_people(shrunk, options.keep / f"{name}.csv")


if __name__ == "__main__":
    main()
