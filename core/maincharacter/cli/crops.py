"""`maincharacter crops`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command
from maincharacter.cli.search import add_table_and_photos


def register(commands: Commands) -> None:
    summary = "write a picture of each main character, and contact sheets of them"
    parser = add_command(commands, "crops", summary, run)
    add_table_and_photos(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="a folder of its own"
    )
    parser.add_argument(
        "--box", choices=("face", "head", "body"), default="body", help="default: body"
    )
    parser.add_argument(
        "--padding",
        type=float,
        default=0.1,
        metavar="SHARE",
        help="the margin on every side, as a share of the box (default: 0.1)",
    )
    parser.add_argument("--side", action="store_true", help="crop the side characters too")


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.crops import write_crops
    from maincharacter.formats.people import read_people

    print(
        write_crops(
            read_people(options.people),
            options.photos,
            options.out,
            box=options.box,
            padding=options.padding,
            side_characters=options.side,
            progress=not options.quiet,
        )
    )
