"""The labelled sets that nothing was trained on, their tables, and the looser matching rule."""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from maincharacter import Engine
from maincharacter.base import boxes
from maincharacter.base.columns import CORNERS
from maincharacter.photos import find_photos

SETS = ("press-dev", "scenes-dev", "captions-dev")


def new_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", choices=("yolo", "face"), default="yolo")
    parser.add_argument("--keep", type=Path, help="a folder for the tables, to detect only once")
    return parser


def table_of(
    options: argparse.Namespace, name: str, cues_for: tuple[str, ...] = ()
) -> pl.DataFrame:
    """A set's table by the default method. A kept one may have more cues than were asked for."""
    kept = options.keep and options.keep / f"{name}.{options.detector}.parquet"
    if kept and kept.exists():
        return pl.read_parquet(kept)
    engine = Engine(detector=options.detector, cues_for=cues_for)
    people = pl.concat(engine.run(find_photos([options.data / name / "photos"])))
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        people.write_parquet(kept)
    return people


def labelled_people(folder: Path) -> pl.DataFrame:
    """`photo`, a box, `main` and any attributes. A box around a head is enlarged by half."""
    labels = json.loads((folder / "labels.json").read_bytes())
    names = {photo["id"]: photo["file_name"] for photo in labels["images"]}
    main = next(kind["id"] for kind in labels["categories"] if kind["name"] == "main")
    growth = 1.5 if labels["info"]["boxes"] == "head" else 1
    return pl.DataFrame(
        [
            {"photo": names[person["image_id"]], "main": person["category_id"] == main}
            | grown_box(person["bbox"], growth)
            | person.get("attributes", {})
            for person in labels["annotations"]
        ],
        infer_schema_length=None,
    )


def viewed_faces(folder: Path) -> pl.DataFrame:
    """People's labels of every face: `photo`, its box enlarged by half, `pose` and `looked_at`."""
    return pl.DataFrame(
        {"photo": photo, "pose": face["pose"], "looked_at": float(face["looked_at"])}
        | grown_box(face["bbox"], 1.5)
        for photo, faces in json.loads((folder / "gaze.json").read_bytes()).items()
        for face in faces
    )


def grown_box(bbox: list[float], growth: float) -> dict[str, float]:
    x, y, width, height = bbox
    corners = boxes.scaled(np.array([x, y, x + width, y + height], np.float64), growth)
    return dict(zip(CORNERS, corners.tolist(), strict=True))


def with_found(labelled: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    """The labelled people, each beside the person who is them by the looser rule, or nulls.

    The middle of that person's rectangle lies in the labelled box, one to one. Their columns get
    the prefix `found_`.
    """
    found: list[int | None] = [None] * labelled.height
    by_photo = people.select("photo", *CORNERS).with_row_index().partition_by("photo", as_dict=True)
    for photo, wanted in labelled.with_row_index().partition_by("photo", as_dict=True).items():
        if (some := by_photo.get(photo)) is None:
            continue
        box, middle = wanted[CORNERS].to_numpy()[:, None], boxes.centre(some[CORNERS].to_numpy())
        apart = (np.abs(middle - boxes.centre(box)) / (boxes.extent(box) / 2)).max(axis=2)
        for row, column in zip(
            *linear_sum_assignment(np.where(apart <= 1, apart, 1e6)), strict=True
        ):
            if apart[row, column] <= 1:
                found[wanted["index"][int(row)]] = some["index"][int(column)]
    return labelled.hstack(
        people[pl.Series(found, dtype=pl.UInt32)].select(pl.all().name.prefix("found_"))
    )


def looser_f1(people: pl.DataFrame, labelled: pl.DataFrame) -> float:
    chosen, wanted = people.filter(role="main"), labelled.filter("main")
    return 2 * with_found(wanted, chosen)["found_role"].count() / (chosen.height + wanted.height)
