"""A picture of each main character, with a list of them and contact sheets."""

import math
import os
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
from PIL import Image, ImageDraw, ImageFont, ImageOps
from tqdm import tqdm

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.files import naming_failures, replacing
from maincharacter.base.parallel import ordered_map
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.formats.cutting import (
    PhotoFiles,
    cut,
    file_finder,
    left_out,
    regions,
    same_photo,
)
from maincharacter.formats.spreadsheet import as_csv
from maincharacter.photos.finding import DRAWN_MARKER
from maincharacter.photos.pixels import Photo
from maincharacter.table.framing import BODY, padded, person_boxes

LIST, PADDING, MAX_PADDING = "crops.csv", 0.1, 5
_SIGNATURE = b"cropped by maincharacter"
_COLUMNS, _ROWS, _TILE, _CAPTION, _GAP = 10, 10, 160, 30, 6

_Tile = tuple[dict[str, Any], Image.Image]


@dataclass
class Crops:
    """`people` has a row for each crop, with its `file`; `problems` has `photo: cause`."""

    folder: Path
    people: pl.DataFrame
    sheets: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        done = f"{self.people.height:,} crops in {self.folder}, listed in {LIST}"
        sheets = f"{len(self.sheets):,} contact sheet(s), from {self.sheets[0].name}"
        return "\n".join([f"{done}; {sheets}.", *left_out(self.problems)])


def write_crops(
    people: pl.DataFrame,
    photos: PhotoFiles,
    out: str | os.PathLike[str],
    *,
    box: str = BODY,
    padding: float = PADDING,
    side_characters: bool = False,
    progress: bool = False,
) -> Crops:
    """Write `<photo>.person-<number>.jpg` for each main character, in place of earlier crops.

    Args:
        photos: the folder that `detect` was given, or a function from a photo's name to its file.
        box: `face`, `head` or `body`.
        padding: the margin on every side, as a share of the box's width or height.
    """
    if not 0 <= padding <= MAX_PADDING:
        raise MainCharacterError(f"expected a padding from 0 to {MAX_PADDING}, got {padding}")
    folder, find = Path(out), file_finder(photos)
    chosen = people.filter(pl.col("role").is_in([MAIN, SIDE] if side_characters else [MAIN]))
    if "person" not in chosen:
        chosen = chosen.with_columns(person=pl.int_range(1, pl.len() + 1).over("photo"))
    wanted = regions(chosen, padded(person_boxes(chosen, box), padding)).hstack(
        chosen.select("person", "role", pl.selectors.by_name("score", require_all=False))
    )
    if not wanted.height:
        raise MainCharacterError("the table has no main characters to crop")
    earlier = _earlier_crops(folder)
    problems: list[str] = []

    def crop(rows: pl.DataFrame) -> list[_Tile]:
        name = rows["photo"][0]
        try:
            with same_photo(find(name), rows["content_hash"][0]) as photo:
                return [_save(photo, row, folder) for row in rows.iter_rows(named=True)]
        except UnreadablePhoto as error:
            problems.append(f"{name}: {error}")
            return []

    by_photo = (rows for _, rows in wanted.group_by("photo", maintain_order=True))
    total = wanted["photo"].n_unique()
    done = tqdm(ordered_map(crop, by_photo), "Cropping", total, unit="photo", disable=not progress)
    tiles = (tile for found in done for tile in found)
    listed: list[dict[str, Any]] = []
    sheets: list[Path] = []
    while page := list(islice(tiles, _COLUMNS * _ROWS)):
        sheets.append(folder / f"contact-sheet-{len(sheets) + 1:03}.jpg")
        _write(_contact_sheet(page), sheets[-1])
        listed += [row | {"sheet": sheets[-1].name} for row, _ in page]
    if not listed:
        raise MainCharacterError(f"no photo could be cropped, such as {problems[0]}")
    table = pl.DataFrame(listed, infer_schema_length=None).drop("content_hash", "turns", *CORNERS)
    with replacing(folder / LIST) as scratch:
        scratch.write_bytes(as_csv(table))
    with naming_failures(folder):
        for file in earlier - {*sheets, *(folder / name for name in table["file"])}:
            file.unlink()
    return Crops(folder, table, sheets, sorted(problems))


def _earlier_crops(folder: Path) -> set[Path]:
    """Our pictures in the folder, which is marked so that `detect` never takes them for photos."""
    marker = folder / DRAWN_MARKER
    with naming_failures(folder):
        folder.mkdir(parents=True, exist_ok=True)
        is_ours = marker.exists() and marker.read_bytes() == _SIGNATURE
        if not is_ours and any(not file.name.startswith(".") for file in folder.iterdir()):
            raise MainCharacterError(f"{folder}: holds other files; name a new folder for crops")
        marker.write_bytes(_SIGNATURE)
        return set(filter(_is_signed, folder.rglob("*.jpg")))


def _is_signed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIGNATURE in file.read(1024)


def _save(photo: Photo, row: dict[str, Any], folder: Path) -> _Tile:
    # A table may come from anyone: no name leads out of the folder.
    parts = PurePosixPath(row["photo"].replace("\\", "/").replace(":", "_")).parts
    name = "/".join("__" if part == ".." else part for part in parts if part.strip("/"))
    file = f"{name}.person-{row['person']}.jpg"
    image = Image.fromarray(cut(photo, [row[corner] for corner in CORNERS], row["turns"]))
    try:
        _write(image, folder / file)
    except MainCharacterError as error:  # such as a name that is too long
        raise UnreadablePhoto(str(error)) from error
    return row | {"file": file}, ImageOps.contain(image, (_TILE, _TILE), Image.Resampling.HAMMING)


def _write(image: Image.Image, path: Path) -> None:
    with replacing(path) as scratch:
        if path.exists() and not _is_signed(path):
            raise MainCharacterError(f"{path}: exists, and is not one of our crops")
        image.save(scratch, "JPEG", quality=92, comment=_SIGNATURE)


def _contact_sheet(tiles: list[_Tile]) -> Image.Image:
    width, height = _TILE + _GAP, _TILE + _CAPTION + _GAP
    columns, rows = min(len(tiles), _COLUMNS), math.ceil(len(tiles) / _COLUMNS)
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for index, (row, image) in enumerate(tiles):
        left, top = _GAP + index % _COLUMNS * width, _GAP + index // _COLUMNS * height
        sheet.paste(image, (left + (_TILE - image.width) // 2, top + _TILE - image.height))
        name = next(end for end in _endings(row["photo"]) if font.getlength(end) <= _TILE)
        caption = f"{name}\nperson {row['person']}, {row['role']}"
        pen.text((left + _TILE / 2, top + _TILE + 2), caption, "black", font, "ma", 2, "center")
    return sheet


def _endings(name: str) -> list[str]:
    name = " ".join(name.split())
    return [name, *(f"...{name[-length:]}" for length in range(36, 0, -2))]
