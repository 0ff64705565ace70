"""Every method's F1, top-1 accuracy and speed on captions-dev and scenes-dev, as a Markdown table.

    python benchmarks/methods.py DATA --keep .cache/methods

Each set is measured once, with the cues of all methods, and rescored with each. Speed is timed
apart, with only the method's own cues, on all cores and with the models loaded.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import polars as pl
from tabulate import tabulate

from maincharacter import Engine, evaluate, read_labels, recognize, rescore
from maincharacter.detectors import Detector, load_detector
from maincharacter.labels import Labels
from maincharacter.methods import METHODS
from maincharacter.photos import Source, find_photos

SETS = ("captions-dev", "scenes-dev")
_ROUNDS = 3


def measured(folder: Path, keep: Path | None, detector: str) -> pl.DataFrame:
    """The cues of all methods. With `keep` they are stored, and read from there the next time."""
    stored = keep and keep / f"{folder.name}.{detector}.parquet"
    if stored and stored.exists():
        return pl.read_parquet(stored)
    people = recognize(folder / "photos", detector=detector, cues_for=METHODS, progress=True)
    if stored:
        stored.parent.mkdir(parents=True, exist_ok=True)
        people.write_parquet(stored)
    return people


def labels_of(folder: Path) -> tuple[Labels, Labels]:
    """The labels of all photos, and of those with several people."""
    labels = read_labels([folder / "labels.json"])
    photos = json.loads((folder / "labels.json").read_bytes())["images"]
    several = [photo["file_name"] for photo in photos if photo["several"]]
    return labels, labels.filter(pl.col("photo").is_in(several))


def speeds(sources: list[Source], detector: Detector) -> dict[str, str]:
    """Photos a second: the median of some rounds that take the methods in turn, and their range."""
    engines = {method: Engine(method, detector=detector) for method in METHODS}
    rates: dict[str, list[float]] = {method: [] for method in METHODS}
    for engine in engines.values():
        list(engine.run(sources[:4]))
    for _ in range(_ROUNDS):
        for method, engine in engines.items():
            started = time.perf_counter()
            list(engine.run(sources))
            rates[method].append(len(sources) / (time.perf_counter() - started))
    return {m: f"{np.median(r):.1f} ({min(r):.1f} to {max(r):.1f})" for m, r in rates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for the cues, to measure only once")
    parser.add_argument("--timed", type=int, default=48, help="photos of each set to time, or 0")
    parser.add_argument("--detector", choices=("yolo", "face"), default="yolo")
    options = parser.parse_args()
    rows = []
    for folder in (options.data / name for name in SETS):
        people = measured(folder, options.keep, options.detector)
        everything, several = labels_of(folder)
        sources = list(find_photos([folder / "photos"]))[: options.timed]
        rates = speeds(sources, load_detector(options.detector)) if sources else {}
        for method in METHODS:
            scored = rescore(people, method=method)
            overall = evaluate(scored, everything).overall
            rows.append(
                {
                    "Set": folder.name,
                    "Method": f"`{method}`",
                    "F1": overall.f1,
                    "Top-1": overall.top1,
                    "Top-1, several people": evaluate(scored, several).overall.top1,
                }
                | ({"Photos a second": rates[method]} if rates else {})
            )
    print(tabulate(rows, "keys", "github"))


if __name__ == "__main__":
    main()
