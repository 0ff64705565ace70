"""Time the report command on a collection made by repeating a table, and give the page's size.

    python benchmarks/report_size.py people.csv PHOTOS labels.json [--sizes 10000 100000]

The report has a labelled sample, four folders crossed with 40 years, and the export. The time is
also given against that of reading the table. `--keep DIR` keeps the reports.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from maincharacter import draw_sample, read_labels, read_people, write_people, write_sample
from maincharacter.labels import Labels, write_labels

GROUPS, YEARS, LABELLED = 4, 40, 1000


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


def prepare(options: argparse.Namespace, people: pl.DataFrame, size: int, folder: Path) -> None:
    copies = copies_of(people["photo"].unique(maintain_order=True), size)
    table = repeated(people, copies)
    write_people(table, folder / "people.csv")
    for name, copy in copies.rows():
        (link := folder / "photos" / copy).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to((options.photos / name).resolve())
    years = 1980 + pl.int_range(pl.len()).shuffle(0) % YEARS
    copies.select(photo="copy", year=years).write_csv(folder / "metadata.csv")
    write_sample(sample := draw_sample(table, LABELLED), folder / "sample.csv")
    drawn = copies.filter(pl.col("copy").is_in(sample.rows["photo"].implode()))
    labels = read_labels(options.labels)
    many = Labels.of(repeated(labels.reviews, drawn), repeated(labels.people, drawn))
    write_labels(many, folder / "labels.csv")


def time_report(size: int, folder: Path) -> None:
    command = "report people.csv labels.csv --sample sample.csv --metadata metadata.csv"
    command += " --group-by folder --group-by year --out report.html --export tables"
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "maincharacter", *command.split()], cwd=folder, check=True
    )
    reported = time.perf_counter()
    read_people(folder / "people.csv")
    seconds, reading = reported - start, time.perf_counter() - reported
    megabytes = (folder / "report.html").stat().st_size / 1e6
    print(f"{size} photos: {seconds:.1f} s ({seconds / reading:.1f}x reading), {megabytes:.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    people = read_people(options.people)
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            prepare(options, people, size, folder := (options.keep or Path(scratch)) / str(size))
            time_report(size, folder)


if __name__ == "__main__":
    main()
