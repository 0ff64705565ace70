"""`maincharacter fit`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import (
    Commands,
    add_command,
    add_json_option,
    add_label_options,
    add_method_options,
    show,
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "fit", "adapt the table's method to your labels", run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    add_label_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="profile.json")
    add_method_options(parser, default="the table's")
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    from maincharacter.evaluation.fitting import fit
    from maincharacter.formats.people import read_people
    from maincharacter.labels import read_labels

    people, labels = read_people(options.people), read_labels(options.labels, options.main_label)
    result = fit(
        people, labels, method=options.method, profile=options.profile, expert=options.expert
    )
    result.profile.save(options.out)
    show(result, options)
