"""`evaluate`, `rescore`, `fit` and `agreement` on a labelled set, repeated up to many photos.

python benchmarks/tables.py DATA/captions-dev --photos 1000 10000 100000
"""

import argparse
import json
import tempfile
from pathlib import Path

import polars as pl
from tabulate import tabulate

from detect import COMMAND, timed
from maincharacter import recognize, write_people


def repeat(people: pl.DataFrame, coco: dict, photos: int, folder: Path) -> None:
    copies = range(-(-photos // len(coco["images"])))
    renamed = (people.with_columns(photo=f"{copy}/" + pl.col("photo")) for copy in copies)
    write_people(pl.concat(renamed), folder / "people.csv")
    images = [
        {**image, "id": f"{copy}/{image['id']}", "file_name": f"{copy}/{image['file_name']}"}
        for copy in copies
        for image in coco["images"]
    ]
    boxes = [
        {**box, "image_id": f"{copy}/{box['image_id']}"}
        for copy in copies
        for box in coco["annotations"]
    ]
    for annotator in "ab":
        (folder / f"{annotator}.json").write_text(
            json.dumps({**coco, "images": images, "annotations": boxes})
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photos", type=int, nargs="+", default=[1000, 10_000, 100_000])
    options = parser.parse_args()
    people = recognize(options.data / "photos")
    coco = json.loads((options.data / "labels.json").read_bytes())
    rows = []
    for photos in options.photos:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            repeat(people, coco, photos, folder)
            table, first, second = folder / "people.csv", folder / "a.json", folder / "b.json"
            jobs = {
                "evaluate": [table, first],
                "rescore": [table, "--out", folder / "new.csv"],
                "fit": [table, first, "--out", folder / "profile.json"],
                "agreement": [first, second],
            }
            seconds = {job: timed(*COMMAND, job, *arguments)[0] for job, arguments in jobs.items()}
            rows.append({"Photos": photos, "CSV MB": table.stat().st_size / 1e6, **seconds})
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
