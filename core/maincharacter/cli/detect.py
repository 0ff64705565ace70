"""`maincharacter detect`"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from maincharacter.cli.options import (
    Commands,
    add_command,
    add_engine_options,
    engine_settings,
    make_engine,
)
from maincharacter.errors import MainCharacterError
from maincharacter.photos.finding import find_photos, is_url

if TYPE_CHECKING:
    from maincharacter.engine import Engine


def register(commands: Commands) -> None:
    parser = add_command(commands, "detect", "mark everyone in the photos as main or side", run)
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="photos, folders of them, or a URL"
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="people.csv",
        help="the table, as CSV or a .parquet folder; an existing one is continued",
    )
    add_engine_options(parser)
    parser.add_argument(
        "--keypoints", type=Path, metavar="DIR", help="OpenPose JSON files, in place of a detector"
    )
    parser.add_argument(
        "--draw", type=Path, metavar="DIR", help="write copies with the rectangles drawn"
    )
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="work on a running Ray cluster: auto, or HOST:PORT"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.draw import claim_folder, draw_all
    from maincharacter.formats.parquet import is_parquet
    from maincharacter.formats.people import read_people
    from maincharacter.jobs.batch import detect_to_csv

    if is_parquet(options.out):
        return _run_on_archive(options)
    if options.ray is not None or any(map(is_url, options.paths)):
        raise MainCharacterError("--ray and URLs need Parquet results: give --out people.parquet")
    sources = list(find_photos(options.paths))
    if not sources:
        raise MainCharacterError(f"{', '.join(options.paths)}: no photos found")
    engine = make_engine(options)
    if options.draw:
        claim_folder(options.draw, sources)
    _show(options, engine, detect_to_csv(engine, sources, options.out, not options.quiet))
    if options.draw:
        people = read_people(options.out, only=("error", "content_hash"))
        for problem in draw_all(people, sources, options.draw, not options.quiet):
            print(problem, file=sys.stderr)
        print(f"Drawn photos: {options.draw}")


def _run_on_archive(options: argparse.Namespace) -> None:
    from maincharacter.jobs.job import detect_to_parquet

    if options.draw or options.keypoints:
        raise MainCharacterError("--draw and --keypoints need CSV results: give --out people.csv")
    settings, progress = engine_settings(options), not options.quiet
    _show(options, *detect_to_parquet(options.paths, options.out, settings, options.ray, progress))


def _show(options: argparse.Namespace, engine: "Engine", summary: object) -> None:
    print(summary)
    print(f"Table: {options.out} (method {engine.profile.method}, detector {engine.detector.name})")
