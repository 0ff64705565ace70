"""Copies of photos with their facial rectangles drawn: green for main, red for side."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import polars as pl
from PIL import Image, ImageDraw
from tqdm import tqdm

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.files import naming_failures, replacing
from maincharacter.base.parallel import ordered_map
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.photos.finding import DRAWN_MARKER, Source, find_photos
from maincharacter.photos.pixels import Photo, open_photo
from maincharacter.table.columns import shown

COLOURS = {MAIN: "#00c853", SIDE: "#ff1744"}
MAX_SIDE = 2048
_SIGNATURE = b"drawn by maincharacter "

Rectangle = tuple[str, float, float, float, float]  # role, x1, y1, x2, y2


def draw_rectangles(
    photo: Photo, rectangles: Iterable[Rectangle], max_side: int = MAX_SIDE
) -> Image.Image:
    """The upright photo, no larger than `max_side`. Main is also thicker, for the colour-blind."""
    image = Image.fromarray(photo.view(min(max_side, max(photo.width, photo.height))))
    pen, scale = ImageDraw.Draw(image), image.width / photo.width
    for role, x1, y1, x2, y2 in sorted(rectangles, reverse=True):  # main last, so on top
        line = max(1, round(max(image.size) / 400)) * (2 if role == MAIN else 1)
        low = min(x1, x2) * scale - line, min(y1, y2) * scale - line
        high = max(x1, x2) * scale + line, max(y1, y2) * scale + line
        pen.rectangle((low, high), outline=COLOURS[role], width=line)
    return image


def claim_folder(folder: Path, sources: list[Source]) -> None:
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
    """Write a JPEG for each readable photo, and return why any others were not written."""
    rectangles = shown(people).group_by("photo").agg(pl.struct("role", *CORNERS))
    row_of = {name: row for row, name in enumerate(rectangles["photo"])}
    readable = people.filter(pl.col("error").is_null()).unique("photo")
    hashes = dict(readable.select("photo", "content_hash").rows())

    def draw(source: Source) -> str | None:
        found = rectangles[row_of[source.name], 1] if source.name in row_of else []
        try:
            _write_copy(
                source, [tuple(person.values()) for person in found], hashes[source.name], folder
            )
        except UnreadablePhoto as error:
            return f"{source.name}: not drawn: {error}"
        return None

    wanted = [source for source in sources if source.name in hashes]
    bar = tqdm(
        ordered_map(draw, wanted), "Drawing", len(wanted), unit="photo", disable=not progress
    )
    return [problem for problem in bar if problem]


def _write_copy(
    source: Source, rectangles: list[Rectangle], content_hash: str, folder: Path
) -> None:
    is_jpeg = source.name.lower().endswith((".jpg", ".jpeg"))
    target = folder / (source.name if is_jpeg else f"{source.name}.jpg")
    comment = (
        _SIGNATURE + hashlib.sha256(repr((content_hash, rectangles)).encode()).hexdigest().encode()
    )
    try:
        with target.open("rb") as file:
            start = file.read(1024)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise UnreadablePhoto(f"{target}: {error.strerror}") from error
    else:
        if comment in start:
            return
        if _SIGNATURE not in start:
            raise UnreadablePhoto(f"{target} exists and is not one of our copies")
    with open_photo(source) as photo, replacing(target) as scratch:
        draw_rectangles(photo, rectangles).save(scratch, "JPEG", quality=90, comment=comment)
