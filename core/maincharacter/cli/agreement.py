"""`maincharacter agreement`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import (
    Commands,
    add_command,
    add_json_option,
    add_label_options,
    show,
)
from maincharacter.cli.study_options import add_codebook_option, codebook_of


def register(commands: Commands) -> None:
    parser = add_command(commands, "agreement", "measure how far annotators agree", run)
    add_label_options(parser, expert=False)
    parser.add_argument(
        "--model", type=Path, metavar="people.csv", help="count these results as one more annotator"
    )
    add_codebook_option(parser)
    add_json_option(parser)


def run(options: argparse.Namespace) -> None:
    from maincharacter.evaluation.agreement import agreement
    from maincharacter.evaluation.outcomes import READS
    from maincharacter.formats.people import read_people
    from maincharacter.labels import read_labels

    model = read_people(options.model, READS, theirs=True) if options.model else None
    labels = read_labels(options.labels, options.main_label)
    show(agreement(labels, model=model, codebook=codebook_of(options)), options)
