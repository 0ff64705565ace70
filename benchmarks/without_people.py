"""How often a main character is found in pictures without people, and in three crops of each.

    python benchmarks/without_people.py FOLDER [--detector face]

Of the sizes of one wallpaper in a folder named `images`, only the first is taken.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from PIL import Image

from maincharacter import Engine
from maincharacter.photos import Source

_CROPS = ((0, 0, 1, 1), (0, 0.1, 0.5, 0.7), (0.35, 0, 0.7, 1), (0.5, 0.4, 1, 1))
_MIN_SIDE = 600  # smaller files are previews


def pictures(folder: Path) -> Iterator[Source]:
    files = (file for file in folder.rglob("*") if file.suffix in (".jpg", ".png", ".webp"))
    first = {
        file.parent if file.parent.name.startswith("images") else file: file
        for file in sorted(files, reverse=True)
    }
    for file in first.values():
        if min((image := Image.open(file)).size) >= _MIN_SIDE:
            image.thumbnail((1280, 1280))
            for index, shares in enumerate(_CROPS):
                window = [share * side for share, side in zip(shares, image.size * 2, strict=True)]
                yield Source(f"{file.relative_to(folder)}#{index}", image.crop(window))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--detector", default="yolo")
    options = parser.parse_args()
    people = pl.concat(Engine(detector=options.detector).run(pictures(options.folder)))
    led = people.filter(role="main")["photo"].unique(maintain_order=True)
    print(*led, sep="\n")
    print(f"{len(led)} of {people['photo'].n_unique()} pictures have a main character")
    print(f"{people.filter(role='side').height} side characters are shown")


if __name__ == "__main__":
    main()
