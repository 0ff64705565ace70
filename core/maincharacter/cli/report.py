"""`maincharacter report`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_label_options
from maincharacter.errors import MainCharacterError


def register(commands: Commands) -> None:
    summary = "write a table's figures, charts and cases as one HTML file"
    parser = add_command(commands, "report", summary, run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    add_label_options(parser, count="*")
    parser.add_argument("--out", type=Path, required=True, metavar="report.html")
    parser.add_argument(
        "--photos",
        type=Path,
        metavar="DIR",
        help="the folder that detect was given (default: look near the table and here)",
    )
    parser.add_argument(
        "--group-by",
        action="append",
        metavar="COLUMN",
        help="compare photos by this column, not by subfolder; may be repeated",
    )
    parser.add_argument(
        "--metadata",
        type=Path,
        metavar="table.csv",
        help="the table with that column, and one named photo or filename (default: people.csv)",
    )
    parser.add_argument("--title", help="the report's heading")
    parser.add_argument(
        "--export",
        type=Path,
        metavar="DIR",
        help="also write tidy tables, a codebook, and scripts for R and SPSS",
    )


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.parquet import is_parquet
    from maincharacter.formats.people import read_people
    from maincharacter.labels import read_labels
    from maincharacter.report import write_report
    from maincharacter.report.collection import columns_read
    from maincharacter.report.galleries import likely_folders
    from maincharacter.report.groups import read_groups

    if options.metadata and not options.group_by:
        raise MainCharacterError("--metadata needs --group-by, to name the column to compare by")
    if options.group_by and is_parquet(options.metadata or options.people):
        raise MainCharacterError("--group-by reads its column from a CSV: name one with --metadata")
    if options.photos and not options.photos.is_dir():
        raise MainCharacterError(f"{options.photos}: no such folder")
    people = read_people(options.people, columns_read())
    metadata = options.metadata or options.people
    names = people["photo"].unique(maintain_order=True)
    report = write_report(
        people,
        options.out,
        photos=options.photos or likely_folders(options.people),
        labels=read_labels(options.labels, options.main_label) if options.labels else None,
        expert=options.expert,
        groups=read_groups(metadata, options.group_by, names) if options.group_by else None,
        title=options.title,
        export=options.export,
    )
    print(f"Report: {report.path} ({report.photos} photos, {report.pictures} pictures)")
    if report.missing_pictures:
        print(
            f"No picture for {report.missing_pictures} cases: their files were not found, or have "
            "changed. Name their folder with --photos."
        )
    if options.export:
        print(f"Tables and codebook: {options.export}")
