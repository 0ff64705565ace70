"""Time the report command on a collection made by repeating a table, and give the page's size.

    python benchmarks/report_size.py people.csv PHOTOS [--labels labels.json] [--sizes 20 10000]

Also times the coding variables' share of rescoring. `--keep DIR` keeps the reports for reading.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from maincharacter import read_labels, read_people, rescore, write_people
from maincharacter.cues import Cues
from maincharacter.cues.coding import coding_variables
from maincharacter.labels import Labels, write_labels
from maincharacter.table.scoring import _chunks, _in_photo_order

GROUPS = 4


def copies_of(names: pl.Series, count: int) -> pl.DataFrame:
    """`count` new names in `GROUPS` subfolders, each with the `photo` that it repeats."""
    number = pl.int_range(pl.len())
    repeated = names.gather([at % len(names) for at in range(count)]).to_frame()
    group = number * GROUPS // count + 1
    return repeated.with_columns(
        copy=pl.format("group {}/{}/{}", group, number // len(names), "photo")
    )


def repeated(table: pl.DataFrame, copies: pl.DataFrame) -> pl.DataFrame:
    joined = copies.join(table, on="photo", maintain_order="left_right")
    return joined.with_columns(photo="copy").drop("copy")


def time_report(options: argparse.Namespace, people: pl.DataFrame, size: int, folder: Path) -> None:
    copies = copies_of(people["photo"].unique(maintain_order=True), size)
    write_people(repeated(people, copies), folder / "people.csv")
    for name, copy in copies.rows():
        (link := folder / "photos" / copy).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to((options.photos / name).resolve())
    command = ["report", "people.csv"]
    if options.labels:
        labels = read_labels(options.labels)
        many = Labels.of(repeated(labels.reviews, copies), repeated(labels.people, copies))
        write_labels(many, folder / "labels.csv")
        command.append("labels.csv")
    command += ["--out", "report.html", "--export", "tables"]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "maincharacter", *command], cwd=folder, check=True)
    megabytes = (folder / "report.html").stat().st_size / 1e6
    print(f"{size} photos: {time.perf_counter() - start:.1f} s, {megabytes:.2f} MB")


def time_coding(people: pl.DataFrame, rows: int) -> None:
    names = people["photo"].unique(maintain_order=True)
    table = repeated(people, copies_of(names, rows * len(names) // people.height))
    views = list(map(Cues, _chunks(_in_photo_order(table).drop_nulls("person"))))
    start = time.process_time()
    for cues in views:
        coding_variables(cues)
    coded = time.process_time()
    rescore(table)
    print(
        f"{table.height} rows: the coding variables take {coded - start:.2f} "
        f"of rescoring's {time.process_time() - coded:.2f} CPU seconds"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--labels", type=Path, nargs="+")
    parser.add_argument("--sizes", type=int, nargs="*", default=[20, 10_000])
    parser.add_argument("--rescore-rows", type=int, default=500_000)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    people = read_people(options.people)
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            time_report(options, people, size, (options.keep or Path(scratch)) / str(size))
    if options.rescore_rows:
        time_coding(people, options.rescore_rows)


if __name__ == "__main__":
    main()
