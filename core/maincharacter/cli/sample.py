"""`maincharacter sample`"""

import argparse
from collections import Counter
from pathlib import Path

from maincharacter.cli.options import Commands, add_command
from maincharacter.cli.study_options import add_group_options
from maincharacter.errors import MainCharacterError


def register(commands: Commands) -> None:
    summary = "draw a random sample of photos to label, by which a report corrects its figures"
    parser = add_command(commands, "sample", summary, run)
    parser.add_argument("people", type=Path, metavar="people.csv")
    parser.add_argument("--n", type=int, default=200, help="how many photos (default: 200)")
    parser.add_argument("--out", type=Path, required=True, metavar="sample.csv")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives another sample")
    add_group_options(parser, "draw equal numbers from the groups of this column")


def run(options: argparse.Namespace) -> None:
    from maincharacter.formats.people import read_people
    from maincharacter.labels.sampling import draw_sample, write_sample
    from maincharacter.report.groups import strata_of
    from maincharacter.report.metadata import Metadata

    if options.metadata and not options.group_by:
        raise MainCharacterError("--metadata needs --group-by, to name the column to draw by")
    people = read_people(options.people, ["status", "content_hash"], theirs=True)
    photos = people["photo"].unique(maintain_order=True)
    metadata = Metadata.of(photos, options.metadata)
    columns = {name: metadata.values(name, people, photos) for name in options.group_by}
    strata = strata_of(photos, columns) if columns else None
    sample = draw_sample(people, options.n, strata=strata, seed=options.seed)
    write_sample(sample, options.out)

    fewer = ", which is all that could be read" if sample.rows.height < options.n else ""
    print(f"Sample: {options.out} ({sample.rows.height} photos{fewer})")
    for (name, size), count in sorted(
        Counter(sample.rows.select("stratum", "stratum_photos").drop_nulls().rows()).items()
    ):
        print(f"  {name}: {count} of {size}")
    for notice in metadata.notices():
        print(notice)
    print(f"Label them in that order, and give report the labels and --sample {options.out}.")
