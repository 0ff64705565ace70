"""A photo is its content: the hash says which photo it is, and the path where it is now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from maincharacter.errors import UnreadablePhoto
from maincharacter.photos.finding import Source
from maincharacter.photos.pixels import content_hash, opened


@dataclass(frozen=True)
class Changes:
    """How the photos that are there differ from the stored ones. Those as they were are left out.

    Attributes:
        moved: the present name of each stored photo whose content is elsewhere now.
        changed: the same for each whose file has other content; mostly it keeps its name.
        new: photos that are not stored, further copies of stored ones among them.
        gone: stored photos that are not there. Another may have moved to such a name.
    """

    moved: dict[str, str]
    changed: dict[str, str]
    new: list[str]
    gone: list[str]


def current_hash(source: Source) -> str | None:
    """None for a photo that cannot be read just now."""
    try:
        with opened(source) as data:
            return content_hash(data)
    except UnreadablePhoto:
        return None


def compare(stored: pl.DataFrame, found: pl.DataFrame) -> Changes:
    """Both have a row for each `photo`, with its `content_hash`.

    A found photo without a hash is taken to be the stored one of its name.
    """
    stored, found = (table.select("photo", "content_hash") for table in (stored, found))
    stayed = stored.join(found, on="photo").filter(
        pl.col("content_hash_right").is_null()
        | (pl.col("content_hash") == pl.col("content_hash_right"))
    )
    lost, extra = (
        t.join(stayed, on="photo", how="anti", maintain_order="left") for t in (stored, found)
    )
    if not lost.height:
        return Changes({}, {}, extra["photo"].to_list(), [])
    old, new = dict(lost.iter_rows()), dict(extra.iter_rows())

    def take(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
        taken = {}
        for before, after in pairs:
            if before in old and after in new:
                taken[before] = after
                del old[before], new[after]
        return taken

    moved = take(list(_by_content(old, new)))
    # A photo that was edited has no hash to go by, but it went wherever its whole folder went.
    folders = _moved_folders(moved, stayed["photo"]) if old and new else {}
    changed = take([(name, after) for name in old for after in _following(name, folders)])
    changed |= take([(name, name) for name in old])
    return Changes(moved, changed, list(new), list(old))


def _by_content(
    old: dict[str, str | None], new: dict[str, str | None]
) -> Iterator[tuple[str, str]]:
    """Pairs of equal content. Of several copies, those whose paths end most alike come first."""
    copies: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, photos in enumerate((old, new)):
        for name, digest in photos.items():
            if digest:
                copies[digest][side].append(name)
    for before, after in copies.values():
        if len(before) == len(after) == 1:
            yield before[0], after[0]
            continue
        for depth in range(max((name.count("/") + 1 for name in before), default=0), -1, -1):
            waiting = defaultdict(list)
            for name in reversed(after):
                waiting[_ending(name, depth)].append(name)
            unpaired = []
            for name in before:
                if alike := waiting[_ending(name, depth)]:
                    yield name, alike.pop()
                else:
                    unpaired.append(name)
            before, after = unpaired, sorted(name for names in waiting.values() for name in names)


def _ending(name: str, depth: int) -> str:
    return "/".join(name.split("/")[-depth:]) if depth else ""


def _moved_folders(moved: dict[str, str], stayed: pl.Series) -> dict[str, str]:
    """Where each folder went that no photo stayed in. Folders end in a slash; the top is empty."""
    votes = Counter[tuple[str, str]]()
    for before, after in moved.items():
        while before and after:
            (before, last), (after, last_now) = _split(before), _split(after)
            if last != last_now:
                break
            votes[before, after] += 1
    kept = stayed.str.replace(r"[^/]*$", "").unique()
    occupied = {above for folder in kept for above in _above(f"{folder}.")}
    return {
        before: after
        for (before, after), _ in reversed(votes.most_common())
        if before not in occupied
    }


def _following(name: str, folders: dict[str, str]) -> Iterator[str]:
    return (folders[above] + name.removeprefix(above) for above in _above(name) if above in folders)


def _above(name: str) -> Iterator[str]:
    """The folders that hold `name`, the nearest first."""
    while name:
        name = _split(name)[0]
        yield name


def _split(name: str) -> tuple[str, str]:
    folder, slash, last = name.removesuffix("/").rpartition("/")
    return folder + slash, last
