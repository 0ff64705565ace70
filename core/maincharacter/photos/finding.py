"""Finding photos, and the names by which results know them."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from maincharacter.errors import MainCharacterError
from maincharacter.photos.kinds import Skipped, photos_among
from maincharacter.photos.kinds import is_photo_name as is_photo_name

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

# Marks a folder of our drawn copies, which must never be taken for photos to score.
DRAWN_MARKER = ".maincharacter-drawn"
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})

Content: TypeAlias = "Path | bytes | Callable[[], bytes] | NDArray[Any] | Image"
Listing: TypeAlias = dict[str, bool]  # whether each entry of a folder is a folder


@dataclass(frozen=True)
class Source:
    """A photo to process: its name in the results, and a file, encoded bytes or RGB pixels.

    A callable is called on a worker thread, and may raise `UnreadablePhoto`.
    """

    name: str
    content: Content


def is_url(path: str) -> bool:
    return "://" in path


def is_skipped_folder(name: str) -> bool:
    """Hidden and system folders hold thumbnails and deleted files."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def printable(name: str) -> str:
    """A file name as valid Unicode: bytes that are not UTF-8 become `%XX`."""
    return "".join(f"%{ord(c) - 0xDC00:02X}" if "\udc80" <= c <= "\udcff" else c for c in name)


def find_photos(
    paths: Iterable[str | os.PathLike[str]], skipped: Skipped | None = None
) -> Iterator[Source]:
    """The photos in the given files and folders, in a stable order.

    Names are relative to the folder given. With several paths they are relative to the deepest
    folder that holds them all, so that equal file names stay apart. `skipped` counts the rest.
    """
    given = absolute(paths)
    root = common_folder(given) if given else Path()
    return (Source(printable(key), root / key) for key in photos_below(root, given, skipped))


def absolute(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each path once, with its links left as they are. One that is not there is refused."""
    given = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))  # noqa: PTH100
    for path in given:
        if not path.exists() and not path.is_symlink():
            raise MainCharacterError(f"{path}: no such file or folder")
    return given


def photos_below(root: Path, given: list[Path], skipped: Skipped | None = None) -> Iterator[str]:
    """The photos in the `given` files and folders, by their paths from `root`."""
    known = set(given)
    for path in given:
        if known.isdisjoint(path.parents):
            name = path.relative_to(root).as_posix()
            if path.is_dir():
                prefix = "" if path == root else f"{name}/"
                keys = walk(partial(_listing, path), Skipped() if skipped is None else skipped)
                yield from ((prefix + key).rstrip("/") or "." for key in keys)
            else:
                yield name


def walk(
    list_folder: Callable[[str], Listing | None], skipped: Skipped, below: str = ""
) -> Iterator[str]:
    """The photos of a folder or a URL, depth first and by name.

    Args:
        list_folder: lists `below`, which is empty or ends in a slash. A folder that it cannot list
            is given as a photo: reading it fails again, which gives it a row with the cause.
        skipped: counts the other files.
    """
    if (listing := list_folder(below)) is None:
        yield below
    elif not (below and DRAWN_MARKER in listing):
        names = sorted(listing)
        photos = set(photos_among([name for name in names if not listing[name]], skipped))
        for name in names:
            if name in photos:
                yield below + name
            elif listing[name] and not is_skipped_folder(name):
                yield from walk(list_folder, skipped, f"{below}{name}/")


def common_folder(paths: list[Path]) -> Path:
    """The deepest folder that holds all of the absolute `paths`."""
    try:
        common = Path(os.path.commonpath(paths))
    except ValueError as error:
        raise MainCharacterError("the photos of one run must be on one drive") from error
    return common if common.is_dir() else common.parent


def _listing(top: Path, below: str) -> Listing | None:
    folder = top / below
    if any(folder.resolve() == (top / above).resolve() for above in Path(below).parents):
        return {}  # a link back to a folder that we are inside
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries}
    except OSError:
        return None
