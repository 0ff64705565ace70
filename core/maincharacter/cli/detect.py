"""`maincharacter detect`"""

import argparse
import sys
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_engine_options, make_engine
from maincharacter.errors import MainCharacterError
from maincharacter.photos import find_photos


def register(commands: Commands) -> None:
    parser = add_command(commands, "detect", "mark everyone in the photos as main or side", run)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="photos, or folders of them")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="people.csv",
        help="the table; an existing one is continued",
    )
    add_engine_options(parser)
    parser.add_argument(
        "--keypoints", type=Path, metavar="DIR", help="OpenPose JSON files, in place of a detector"
    )
    parser.add_argument(
        "--draw", type=Path, metavar="DIR", help="write copies with the rectangles drawn"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def run(options: argparse.Namespace) -> None:
    from maincharacter.batch import detect_to_csv
    from maincharacter.draw import claim_folder, draw_all
    from maincharacter.people_csv import read_people

    sources = list(find_photos(options.paths))
    if not sources:
        raise MainCharacterError(f"{', '.join(options.paths)}: no photos found")
    engine = make_engine(options)
    if options.draw:
        claim_folder(options.draw, sources)
    print(detect_to_csv(engine, sources, options.out, not options.quiet))
    print(f"Table: {options.out} (method {engine.profile.method}, detector {engine.detector.name})")
    if options.draw:
        people = read_people(options.out, only=("error", "content_hash"))
        for problem in draw_all(people, sources, options.draw, not options.quiet):
            print(problem, file=sys.stderr)
        print(f"Drawn photos: {options.draw}")
