"""`maincharacter code`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_label_options
from maincharacter.cli.search import add_embedding_options, add_table_and_photos, embedding_settings
from maincharacter.cli.study_options import add_codebook_option, codebook_of
from maincharacter.errors import MainCharacterError


def register(commands: Commands) -> None:
    summary = "learn a variable from the main characters that people coded, and fill in the rest"
    parser = add_command(commands, "code", summary, run)
    add_table_and_photos(parser)
    add_label_options(parser, count="*")
    parser.add_argument(
        "--variable", required=True, metavar="NAME", help="in the labels, or a column of the table"
    )
    add_codebook_option(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="coded.csv", help="a new file")
    add_embedding_options(parser)


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.people import read_people, write_people
    from maincharacter.labels import read_labels
    from maincharacter.search.coding import code_variable

    if options.out.exists():  # said now, and not after the embedding
        raise MainCharacterError(f"{options.out}: exists already; name a new file")
    coded = code_variable(
        read_people(options.people),
        read_labels(options.labels, options.main_label) if options.labels else None,
        options.variable,
        options.photos,
        codebook=codebook_of(options),
        expert=options.expert,
        **embedding_settings(options),
    )
    write_people(coded.people, options.out, like=options.people)
    print(f"{coded}\nTable: {options.out}")
