"""Options for a study's codebook and groups."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from maincharacter.labels.variables import Codebook


def add_codebook_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--codebook",
        type=Path,
        metavar="FILE",
        help="your own variables: a sheet with the columns variable, describes and values",
    )


def codebook_of(options: argparse.Namespace) -> "Codebook":
    from maincharacter.labels.variables import read_codebook

    return read_codebook(options.codebook) if options.codebook else ()


def add_group_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--group-by",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{purpose}: one of the metadata or the table, or folder; may be repeated",
    )
    parser.add_argument(
        "--metadata",
        type=Path,
        metavar="table.csv",
        help="a sheet about the photos, with a column named photo or filename",
    )
