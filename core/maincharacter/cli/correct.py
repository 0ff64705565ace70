"""`maincharacter correct`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_label_options
from maincharacter.cli.study_options import add_codebook_option, codebook_of


def register(commands: Commands) -> None:
    parser = add_command(commands, "correct", "merge people's labels into a table", run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    add_label_options(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="corrected.csv", help="a new file"
    )
    add_codebook_option(parser)
    parser.add_argument(
        "--keep-undrawn",
        action="store_true",
        help="keep people whom the labels lack as side characters, and do not remove them",
    )


def run(options: argparse.Namespace) -> None:
    from maincharacter.evaluation.merging import correct
    from maincharacter.formats.people import read_people, write_people
    from maincharacter.labels import read_labels

    people, labels = read_people(options.people), read_labels(options.labels, options.main_label)
    result = correct(
        people,
        labels,
        expert=options.expert,
        keep_undrawn=options.keep_undrawn,
        codebook=codebook_of(options),
    )
    write_people(result.people, options.out, like=options.people)
    print(f"{result}\nTable: {options.out}")
