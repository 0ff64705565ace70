"""Measure the costly cues of the captions training sets, for `affect.py`.

    python training/affect_corpus.py DATA .cache/corpus/yolo .cache/affect

The detections are those that `corpus.py` stored. The top three faces get all 384 DINOv2
features, since the projection that shortens them is yet to be fitted.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from tqdm import tqdm

from corpus import read_labels, read_pixels
from maincharacter.base.parallel import ordered_map
from maincharacter.cues import Cues, cue_columns, get_cue_set
from maincharacter.cues.embedding import head_features, shortlist
from maincharacter.detectors.base import Look
from maincharacter.photos.pixels import Photo
from maincharacter.table.columns import to_table
from maincharacter.table.scoring import candidates_of

SETS = ("captions-train", "captions-train-224")
CUE_SETS = ("expression", "saliency")


def measure(photo: Photo, candidates: pl.DataFrame) -> pl.DataFrame:
    """The candidates with the costly cues, and `features` that are NaN outside the top three."""
    people = Cues(candidates).people
    for cue_set in map(get_cue_set, CUE_SETS):
        values = cue_set.measure(Look(photo, people), {})
        values[cue_set.stamp_column] = np.full(len(people), cue_set.stamp({}), object)
        candidates = candidates.hstack(to_table(values, cue_columns(cue_set)))
    features = np.full((len(people), 384), np.nan, np.float32)
    if len(rows := shortlist(photo, people)):
        features[rows] = head_features(photo, people[rows])
    return candidates.with_columns(features=features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in SETS:
        people = pl.read_parquet(options.corpus / f"{name}.plain.cues.parquet")
        by_photo = candidates_of(people).partition_by("photo", as_dict=True)
        jobs = (
            (Photo(key, Image.fromarray(read_pixels(options.data / name, photo))), by_photo[key,])
            for photo, _ in read_labels(options.data / name)
            if (key := f"{name}/plain/{photo['file_name']}",) in by_photo
        )
        tables = tqdm(ordered_map(lambda job: measure(*job), jobs), name, len(by_photo))
        pl.concat(tables).write_parquet(options.out / f"{name}.parquet")


if __name__ == "__main__":
    main()
