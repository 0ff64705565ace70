"""`maincharacter evaluate`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import (
    Commands,
    add_command,
    add_json_option,
    add_label_options,
    show,
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", "measure a table against people's labels", run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    add_label_options(parser)
    parser.add_argument(
        "--compare", type=Path, metavar="other.csv", help="a second table, for a paired comparison"
    )
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    from maincharacter.evaluation.accuracy import evaluate
    from maincharacter.evaluation.outcomes import READS
    from maincharacter.formats.people import read_people
    from maincharacter.labels import read_labels

    people = read_people(options.people, READS)
    other = read_people(options.compare, READS) if options.compare else None
    labels = read_labels(options.labels, options.main_label)
    show(evaluate(people, labels, expert=options.expert, other=other), options)
