"""Draw contact sheets of a random sample of people, for labelling the coding variables blind.

    python benchmarks/coding_sheets.py people.csv PHOTOS OUT --count 75

Each person appears twice: marked in the whole frame, and enlarged. The sheets show no predicted
value. OUT/sample.csv has a row for each, with empty columns for the labels.
"""

import argparse
from pathlib import Path

import polars as pl
from PIL import Image, ImageDraw, ImageOps

from maincharacter import read_people
from maincharacter.base.columns import CORNERS, MAIN, box_names
from maincharacter.cues.coding import VARIABLES
from maincharacter.formats.draw import draw_rectangles
from maincharacter.methods.base import DETECTION_PARAMETERS
from maincharacter.photos import Source
from maincharacter.photos.pixels import open_photo

ACROSS, DOWN, FRAME, CROP, HEIGHT = 3, 5, 330, 230, 270


def tile(person: dict, photos: Path) -> Image.Image:
    x1, y1, x2, y2 = (person[name] for name in box_names("head"))
    with open_photo(Source(person["photo"], photos / person["photo"])) as photo:
        frame = draw_rectangles(photo, [(MAIN, x1, y1, x2, y2)], FRAME)
        whole = draw_rectangles(photo, [], max(photo.width, photo.height))
    side, x, y = max(x2 - x1, y2 - y1), (x1 + x2) / 2, (y1 + y2) / 2
    crop = whole.crop((x - 2 * side, y - 1.3 * side, x + 2 * side, y + 3.4 * side))
    both = Image.new("RGB", (FRAME + CROP + 20, HEIGHT + 10), "white")
    both.paste(ImageOps.pad(frame, (FRAME, HEIGHT), color="white"))
    both.paste(crop.resize((CROP, HEIGHT)), (FRAME + 4, 0))
    return both


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("people", "photos", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--count", type=int, default=75)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # By the detector's confidence, so that the sample does not depend on a method.
    confident = pl.col("confidence") >= DETECTION_PARAMETERS["min_confidence"].default
    everyone = read_people(options.people).filter(confident)
    sample = everyone.sample(options.count, seed=options.seed, shuffle=True)
    options.out.mkdir(parents=True)
    for page, people in enumerate(sample.iter_slices(ACROSS * DOWN)):
        sheet = Image.new("RGB", (ACROSS * (FRAME + CROP + 20), DOWN * (HEIGHT + 10)), "white")
        for at, person in enumerate(people.iter_rows(named=True)):
            picture = tile(person, options.photos)
            number = str(page * ACROSS * DOWN + at + 1)
            ImageDraw.Draw(picture).text(
                (FRAME + 8, 0), number, "yellow", font_size=24, stroke_width=2, stroke_fill="black"
            )
            sheet.paste(picture, (at % ACROSS * picture.width, at // ACROSS * picture.height))
        sheet.save(options.out / f"sheet-{page + 1}.png", compress_level=1)
    x1, y1, x2, y2 = (pl.col(f"head_{corner}") for corner in CORNERS)
    sample.select(
        "photo",
        x=((x1 + x2) / 2).round().cast(pl.Int64),
        y=((y1 + y2) / 2).round().cast(pl.Int64),
        **dict.fromkeys(VARIABLES, pl.lit(None)),
    ).write_csv(options.out / "sample.csv")


if __name__ == "__main__":
    main()
