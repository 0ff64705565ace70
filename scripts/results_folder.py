"""Name the folder in RESULTS that belongs to PHOTOS, so that a second run continues the first.

    python scripts/results_folder.py PHOTOS RESULTS

Each result folder notes where its photos were. If they are no longer there, and PHOTOS holds most
of them, the whole folder has been moved or renamed, and its results follow.
"""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from maincharacter import MainCharacterError, read_people
from maincharacter.base.parallel import ordered_map
from maincharacter.photos import find_photos
from maincharacter.photos.identity import current_hash

NOTE = "photo-folder.txt"


def results_of(photos: Path, results: Path) -> Path:
    places = {
        note.parent: Path(os.fsdecode(note.read_bytes()))
        for note in sorted(results.glob(f"*/{NOTE}"))
    }
    noted = (folder for folder, place in places.items() if place == photos)
    moved = (
        folder for folder, place in places.items() if not place.exists() and _is_of(folder, photos)
    )
    checksum = subprocess.check_output(["cksum"], input=bytes(photos)).split()[0].decode()
    own = results / f"{photos.name}-{checksum}"
    while own in places:  # its photos have moved on, and others have taken their place
        own = own.with_name(f"{own.name}-new")
    folder = next(noted, None) or (own if own.exists() else next(moved, own))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / NOTE).write_bytes(bytes(photos))
    return folder


def _is_of(folder: Path, photos: Path) -> bool:
    try:
        stored = set(read_people(folder / "people.csv", only=())["content_hash"])
    except MainCharacterError:
        return False
    return 2 * len(stored & _hashes(photos)) > len(stored)


@cache
def _hashes(photos: Path) -> set[str | None]:
    return set(ordered_map(current_hash, find_photos([photos])))


if __name__ == "__main__":
    print(results_of(Path(sys.argv[1]), Path(sys.argv[2])).name)
