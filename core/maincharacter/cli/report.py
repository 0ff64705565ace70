"""`maincharacter report`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_label_options
from maincharacter.cli.study_options import add_codebook_option, add_group_options, codebook_of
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
        "--sample",
        type=Path,
        metavar="sample.csv",
        help="the random sample whose labels correct the figures for the model's errors",
    )
    add_codebook_option(parser)
    add_group_options(parser, "compare photos by this column, not by subfolder")
    parser.add_argument(
        "--cross",
        nargs=2,
        default=(),
        metavar="COLUMN",
        help="compare the groups of the first column within each group of the second",
    )
    parser.add_argument("--title", help="the report's heading")
    parser.add_argument(
        "--export",
        type=Path,
        metavar="DIR",
        help="also write the estimates, tidy tables, SVG charts, and scripts for R and SPSS",
    )


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.people import read_people
    from maincharacter.labels import read_labels
    from maincharacter.labels.sampling import read_sample
    from maincharacter.report import write_report
    from maincharacter.report.collection import columns_read
    from maincharacter.report.galleries import likely_folders

    if options.photos and not options.photos.is_dir():
        raise MainCharacterError(f"{options.photos}: no such folder")
    report = write_report(
        read_people(options.people, columns_read(), theirs=True),
        options.out,
        photos=options.photos or likely_folders(options.people),
        labels=read_labels(options.labels, options.main_label) if options.labels else None,
        expert=options.expert,
        sample=read_sample(options.sample) if options.sample else None,
        codebook=codebook_of(options),
        metadata=options.metadata,
        group_by=options.group_by,
        cross=options.cross,
        title=options.title,
        export=options.export,
    )
    print(f"Report: {report.path} ({report.photos} photos, {report.pictures} pictures)")
    if report.sample_photos:
        print(f"Its estimates are corrected by {report.sample_photos} labelled photos.")
    else:
        print("Its figures are not corrected for the model's errors: see maincharacter sample.")
    for notice in report.notices:
        print(notice)
    if report.missing_pictures:
        print(
            f"No picture for {report.missing_pictures} cases: their files were not found, or have "
            "changed. Name their folder with --photos."
        )
    if options.export:
        print(f"Estimates, tables and charts: {options.export}")
