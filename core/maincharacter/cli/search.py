"""`maincharacter search`"""

import argparse
from pathlib import Path
from typing import Any

from maincharacter.cli.options import Commands, add_command
from maincharacter.errors import MainCharacterError

_HEADER = "photo,person,similarity,x1,y1,x2,y2"
_SHOWN = 5


def register(commands: Commands) -> None:
    summary = "rank the main characters by words, or by likeness to a photo's"
    parser = add_command(commands, "search", summary, run)
    add_table_and_photos(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="hits.csv")
    query = parser.add_mutually_exclusive_group(required=True)
    query.add_argument("--text", help='English words, such as "a surgeon"')
    query.add_argument("--like", metavar="PHOTO", help="a photo's name in the table, or any file")
    parser.add_argument(
        "--person", type=int, help="whom in that photo (default: the one with the highest score)"
    )
    parser.add_argument("--top", type=int, metavar="N", help="write only the best N (default: all)")
    add_embedding_options(parser)


def add_table_and_photos(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("people", type=Path, metavar="people.csv")
    parser.add_argument(
        "--photos", type=Path, required=True, metavar="DIR", help="the folder that detect was given"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")


def add_embedding_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vectors",
        type=Path,
        metavar="FILE",
        help="where the vectors are kept (default: in the user's cache folder)",
    )
    parser.add_argument("--workers", type=int, help="photos at a time (default: one per core)")


def embedding_settings(options: argparse.Namespace) -> dict[str, Any]:
    return {"vectors": options.vectors, "workers": options.workers, "progress": not options.quiet}


def run(options: argparse.Namespace) -> None:
    from maincharacter.base.files import replacing
    from maincharacter.formats.cutting import left_out
    from maincharacter.formats.people import read_people
    from maincharacter.formats.spreadsheet import as_csv
    from maincharacter.search.finding import check_query, embed_leads

    if options.top is not None and options.top < 1:
        raise MainCharacterError(f"expected at least 1 for --top, got {options.top}")
    _check_replaceable(options.out)
    query = options.text, options.like, options.person
    check_query(*query)
    leads = embed_leads(read_people(options.people), options.photos, **embedding_settings(options))
    hits = leads.search(*query)[: options.top]
    with replacing(options.out) as scratch:
        scratch.write_bytes(as_csv(hits))
    for photo, person, similarity in hits.select("photo", "person", "similarity")[:_SHOWN].rows():
        print(f"{similarity:6.3f}  {photo}, person {person}")
    ranked = (
        f"{hits.height:,} of {leads.people.height:,} main characters, best first: {options.out}"
    )
    print(ranked, *left_out(leads.problems), sep="\n")


def _check_replaceable(path: Path) -> None:
    """Earlier hits may be replaced, unless someone has added a column to them."""
    from maincharacter.base.files import naming_failures

    if path.exists():
        with naming_failures(path), path.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(200).rstrip() != _HEADER:
                raise MainCharacterError(
                    f"{path}: exists, and holds more than hits; name a new file"
                )
