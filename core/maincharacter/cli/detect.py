"""`maincharacter detect`"""

import argparse
import sys
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_engine_options, engine_settings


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
    parser.add_argument(
        "--prune", action="store_true", help="take out the rows of photos that are gone"
    )
    parser.add_argument(
        "--redo", action="store_true", help="detect all photos again, keeping corrections"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def run(options: argparse.Namespace) -> int:
    from maincharacter.jobs.job import detect

    summary = detect(
        options.paths,
        options.out,
        draw=options.draw,
        prune=options.prune,
        redo=options.redo,
        ray=options.ray,
        progress=not options.quiet,
        **engine_settings(options),
    )
    print(summary)
    device = f", on {summary.device}" if summary.device and not options.ray else ""
    print(f"Table: {options.out} (method {summary.method}, detector {summary.detector}{device})")
    if options.draw:
        print(f"Drawn photos: {options.draw}")
    if summary.read_nothing:
        print("maincharacter: no photo could be read", file=sys.stderr)
    return int(summary.read_nothing)
