"""Copies of photos with their facial rectangles drawn, each with its person's number."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.files import naming_failures, replacing
from maincharacter.base.parallel import ordered_map
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.photos.finding import DRAWN_MARKER, Source, find_photos, photos_below
from maincharacter.photos.pixels import Photo, open_photo

COLOURS = {MAIN: "#00c853", SIDE: "#ff1744"}
MAX_SIDE = 2048
_SIGNATURE = b"drawn by maincharacter "

_INK = {MAIN: "black", SIDE: "white"}

# Role, x1, y1, x2, y2, and if wanted the person's number.
Rectangle = tuple[str, float, float, float, float] | tuple[str, float, float, float, float, int]


def draw_rectangles(
    photo: Photo, rectangles: Iterable[Rectangle], max_side: int = MAX_SIDE
) -> Image.Image:
    """The upright photo, no larger than `max_side`.

    Main is thick and solid, and side thin and dashed, so that they differ without colour too.
    """
    image = Image.fromarray(photo.view(min(max_side, max(photo.width, photo.height))))
    pen, scale = ImageDraw.Draw(image), image.width / photo.width
    thin = max(1, round(max(image.size) / 400))
    font = ImageFont.load_default(max(11, max(image.size) // 60))
    for role, x1, y1, x2, y2, *person in sorted(rectangles, key=lambda r: r[0] == MAIN):
        line = thin * (3 if role == MAIN else 1)
        left, top = min(x1, x2) * scale - line, min(y1, y2) * scale - line
        right, bottom = max(x1, x2) * scale + line, max(y1, y2) * scale + line
        # The dark edge and gaps keep a line visible on a background of its own brightness.
        pen.rectangle((left - 1, top - 1, right + 1, bottom + 1), outline="black", width=line + 1)
        if role == MAIN:
            pen.rectangle((left, top, right, bottom), outline=COLOURS[role], width=line)
        else:
            _dash(pen, (left, top, right, bottom), image.size, line)
        for number in filter(None, person):
            text = f"{number} {role}" if role == MAIN else str(number)
            _, _, width, height = font.getbbox(text)
            x = min(max(left - 1, 0), image.width - width - 4)
            y = top - height - 4 if top > height + 4 else min(bottom, image.height - height - 4)
            pen.rectangle(
                (x, y, x + width + 4, y + height + 3), "white" if role == MAIN else "black"
            )
            pen.text((x + 2, y), text, _INK[role], font)
    return image


def _dash(
    pen: ImageDraw.ImageDraw, box: tuple[float, ...], size: tuple[int, int], line: int
) -> None:
    left, top, right, bottom = (
        int(min(max(v, -line), size[at % 2] + line)) for at, v in enumerate(box)
    )
    dash = 3 * line + 3
    for x in range(left, right, dash * 3 // 2):
        for y in (top, bottom - line + 1):
            pen.rectangle((x, y, min(x + dash - 1, right), y + line - 1), COLOURS[SIDE])
    for y in range(top, bottom, dash * 3 // 2):
        for x in (left, right - line + 1):
            pen.rectangle((x, y, x + line - 1, min(y + dash - 1, bottom)), COLOURS[SIDE])


def claim_folder(folder: Path, sources: Iterable[Source]) -> None:
    """Mark `folder` as one of drawn copies, unless it holds photos that are not ours."""
    marker, real = folder / DRAWN_MARKER, folder.resolve()
    parents = {source.content.parent for source in sources if isinstance(source.content, Path)}
    holds_input = any(parent.resolve().is_relative_to(real) for parent in parents)
    if holds_input or (
        folder.is_dir() and not marker.exists() and next(find_photos([folder]), None)
    ):
        raise MainCharacterError(f"{folder}: holds photos already; name a new folder for --draw")
    with naming_failures(folder):
        folder.mkdir(parents=True, exist_ok=True)
        marker.touch()


def draw_all(
    people: pl.DataFrame, sources: list[Source], folder: Path, progress: bool = True
) -> list[str]:
    """Bring `folder` up to date, and return why any readable photos were not drawn.

    The copy of a photo that has moved is moved too, and that of one which is gone is deleted.
    """
    photos = (
        people.filter(pl.col("error").is_null())
        .sort("person")
        .group_by("photo")
        .agg(
            pl.col("content_hash").drop_nulls().first(),
            pl.struct("role", *CORNERS, "person").filter(pl.col("role").is_not_null()),
        )
    )
    rows = {name: row for row, name in enumerate(photos["photo"])}

    def drawing(source: Source) -> tuple[list[Any], bytes]:
        _, content_hash, found = photos.row(rows[source.name])
        rectangles = [tuple(person.values()) for person in found]
        digest = hashlib.sha256(repr((content_hash, rectangles)).encode()).hexdigest()
        return rectangles, _SIGNATURE + digest.encode()

    wanted = {_target(folder, source.name): source for source in sources if source.name in rows}
    comments = {target: drawing(source)[1] for target, source in wanted.items()}
    with naming_failures(folder):
        due = _tidy(folder, comments)

    def draw(target: Path) -> str | None:
        source = wanted[target]
        if target.exists():
            return f"{source.name}: {target} exists and is not one of our copies"
        try:
            with open_photo(source) as photo, replacing(target) as scratch:
                drawn = draw_rectangles(photo, drawing(source)[0])
                drawn.save(scratch, "JPEG", quality=90, comment=comments[target])
        except UnreadablePhoto as error:
            return f"{source.name}: {error}"
        return None

    bar = tqdm(
        ordered_map(draw, due), "Drawing", len(due), unit="photo", disable=not (progress and due)
    )
    return [problem for problem in bar if problem]


def _target(folder: Path, name: str) -> Path:
    return folder / (name if name.lower().endswith((".jpg", ".jpeg")) else f"{name}.jpg")


def _tidy(folder: Path, comments: dict[Path, bytes]) -> list[Path]:
    """Leave only those of our copies that are as `comments` has them. Returns the ones to draw."""
    due, spare = dict(comments), defaultdict(list)
    for file in (folder / name for name in photos_below(folder, [folder])):
        if not file.is_file() or not (comment := _comment_of(file)):
            continue
        if comments.get(file) == comment:
            del due[file]
        else:
            spare[comment].append(file)
    vacated = {parent for files in spare.values() for file in files for parent in file.parents}
    for target, comment in list(due.items()):
        if spare[comment] and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            spare[comment].pop().rename(target)
            del due[target]
    for file in (file for files in spare.values() for file in files):
        file.unlink()
    for below in sorted(vacated - {folder, *folder.parents}, reverse=True):
        if not any(below.iterdir()):
            below.rmdir()
    return list(due)


def _comment_of(file: Path) -> bytes | None:
    """The mark by which one of our copies says what it shows."""
    with file.open("rb") as data:
        found = re.search(_SIGNATURE + rb"[0-9a-f]{64}", data.read(1024))
    return found[0] if found else None
