"""`maincharacter rescore`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_method_options


def register(commands: Commands) -> None:
    summary = "apply another method or profile to a table, without opening the photos"
    parser = add_command(commands, "rescore", summary, run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    parser.add_argument("--out", type=Path, required=True, metavar="new.csv", help="a new file")
    add_method_options(parser, default="the table's")


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.people import naming_table, read_people, write_people
    from maincharacter.jobs.summary import Summary
    from maincharacter.table.corrections import review_counts
    from maincharacter.table.scoring import profile_for, rescore

    people = read_people(options.people)
    profile = profile_for(people, options.method, options.profile)
    with naming_table(options.people):
        people = rescore(people, profile)
    write_people(people, options.out, like=options.people)
    print(Summary().add(people))
    if any(counts := review_counts(people)):
        print(
            f"People's word is kept: {counts.reviewed} photos reviewed, {counts.changed} changed."
        )
    print(f"Table: {options.out} (profile {profile.label})")
