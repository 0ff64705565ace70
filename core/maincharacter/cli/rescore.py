"""`maincharacter rescore`"""

import argparse
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_method_options
from maincharacter.errors import MainCharacterError


def register(commands: Commands) -> None:
    summary = "apply another method or profile to a table, without opening the photos"
    parser = add_command(commands, "rescore", summary, run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    parser.add_argument("--out", type=Path, required=True, metavar="new.csv", help="a new file")
    add_method_options(parser)


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.people import read_people, write_people
    from maincharacter.jobs.batch import Summary
    from maincharacter.methods.profile import choose_profile
    from maincharacter.table.scoring import rescore

    profile = choose_profile(options.method, options.profile)
    people = read_people(options.people)
    try:
        people = rescore(people, profile)
    except MainCharacterError as error:
        raise MainCharacterError(f"{options.people}: {error}") from error
    write_people(people, options.out)
    summary = Summary()
    summary.add(people)
    print(f"{summary}\nTable: {options.out} (method {profile.method})")
