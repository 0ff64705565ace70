"""Joining the photo names of a label file or sheet to those of the results."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import Labels

# Label Studio puts eight hexadecimal digits before an upload, and eight before a fetched copy.
STUDIO_NAME = re.compile(
    r"(?:.*[/\\])?(?P<prefix>(?:[0-9a-f]{8}__)?(?![0-9]{8}-)[0-9a-f]{8}-|[0-9a-f]{8}(?:__|-))"
    r"(?P<name>[^/\\]+)"
)
ROBOFLOW_NAME = re.compile(r"(?:.*[/\\])?(?P<stem>[^/\\]*)_(?P<suffix>[^\W_]+)\.rf\.\w{16,}\.\w+")

Spelling = Callable[[str], str]
Parts = tuple[str, ...]


def join_names(
    names: Iterable[str],
    known: Iterable[str],
    source: str = "the labels",
    *,
    exported_as: Mapping[str, str] | None = None,
    typed: bool = False,
) -> dict[str, str]:
    """The known name that each differently spelled name stands for.

    Two paths are the same photo when one ends with the other, so a bare file name joins any
    folder. Letter case decides only between otherwise equal names, and the extension may be left
    out. A closer spelling takes a photo before a looser one; a name that fits two is refused.

    Args:
        exported_as: the names that a labelling tool gave to its copies of the photos. They show
            which tool it was, and so which characters a name may have lost.
        typed: the names never passed through such a tool, as those of a metadata sheet.
    """
    known, names, exported_as = set(known), set(names), exported_as or {}
    if names <= known and not exported_as:
        return {}
    index = cache(lambda spelling: _Index.of(known, spelling))
    claims: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in sorted(names):
        for rank, (text, spelling) in enumerate(_readings(name, exported_as.get(name), typed)):
            if fits := [text] if text in known else index(spelling).fits(text):
                if len(fits) > 1:
                    first, second = sorted(fits)[:2]
                    raise MainCharacterError(
                        f"{name} in {source} could be {first} or {second}; give its whole name "
                        "and folder"
                    )
                # A name that differs in letter case ranks just behind one that does not.
                is_exact = _parts(text)[-1] == _parts(fits[0])[-1]
                claims[fits[0]].append((2 * max(rank, 1) + (not is_exact), name))
                break

    joined = {}
    for photo, claimants in claims.items():
        (rank, name), *others = sorted(claimants)
        if others and others[0][0] == rank:
            raise MainCharacterError(f"both {name} and {others[0][1]} in {source} could be {photo}")
        if name != photo:
            joined[name] = photo
    return joined


def join_labels(labels: Labels, known: Iterable[str]) -> Labels:
    """The labels under the `known` names of their photos."""
    return labels.renamed("photo", _label_names(labels, known))


def under_same_names(first: Labels, second: Labels) -> tuple[Labels, Labels]:
    """Two files' labels, with each photo under one name, whichever of them a tool has changed."""
    second = join_labels(second, first.reviews["photo"])
    photos = second.reviews["photo"]
    rest = first.filter(
        pl.col("exported_as").is_not_null(), ~pl.col("photo").is_in(photos.implode())
    )
    return first.renamed("photo", _label_names(rest, {*photos} - {*first.reviews["photo"]})), second


def _label_names(labels: Labels, known: Iterable[str]) -> dict[str, str]:
    exported_as = dict(labels.reviews.select("photo", "exported_as").drop_nulls().rows())
    return join_names(labels.reviews["photo"], known, exported_as=exported_as)


def _readings(name: str, exported: str | None, typed: bool) -> list[tuple[str, Spelling]]:
    """What to look for, and how to spell the known names for it, the closest reading first."""
    readings: list[tuple[str, Spelling]] = [(exported or name, str), (name, str)]
    if found := ROBOFLOW_NAME.fullmatch(exported or ""):
        if name != exported and name != f"{found['stem']}.{found['suffix']}":
            return readings  # the export states the name as it was
        return [*readings, (_hyphenated(f"{found['stem']}.{found['suffix']}"), _hyphenated)]
    if found := STUDIO_NAME.fullmatch(exported or ""):
        return [*readings, (found["name"] if name == exported else name, _uploaded)]
    return [*readings, (name, _stem), *([] if typed else [(name, _uploaded_with_words_kept)])]


def _stem(part: str) -> str:
    return part.rpartition(".")[0] or part


def _uploaded(part: str) -> str:
    """As Label Studio stores an upload: `_` for spaces, and no punctuation or vowel marks."""
    return re.sub(r"[^-\w.]", "", part.replace(" ", "_"))


def _uploaded_with_words_kept(part: str) -> str:
    """`My photo (1)` is still plain in `My_photo_1`, but `scan1(2)` is not in `scan12`."""
    has_marks = any(unicodedata.category(letter).startswith("M") for letter in part)
    words_before, words_after = (re.findall(r"[^\W_]+", text) for text in (part, _uploaded(part)))
    return part if has_marks or words_before != words_after else _uploaded(part)


def _hyphenated(part: str) -> str:
    """As Roboflow stores an upload: hyphens for all but ASCII letters, digits and `_`."""
    stem, _, suffix = part.rpartition(".")
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', stem)}.{suffix}"


@dataclass(frozen=True)
class _Index:
    """The known names by their paths, with the file name in one spelling and in lower case."""

    by_path: dict[Parts, list[str]]
    by_ending: dict[Parts, list[str]]

    @classmethod
    def of(cls, known: Iterable[str], spelling: Spelling) -> "_Index":
        index = cls(defaultdict(list), defaultdict(list))
        for name in known:
            *folders, file = _parts(name)
            parts = tuple(map(str.casefold, [*folders, spelling(file)]))
            index.by_path[parts].append(name)
            for start in range(len(parts)):
                index.by_ending[parts[start:]].append(name)
        return index

    def fits(self, name: str) -> list[str]:
        parts = tuple(map(str.casefold, _parts(name)))
        shorter = (self.by_path.get(parts[start:]) for start in range(len(parts)))
        fits = self.by_path.get(parts) if len(parts) > 1 else None
        fits = fits or self.by_ending.get(parts) or next(filter(None, shorter), [])
        return [fit for fit in fits if _parts(fit)[-1] == _parts(name)[-1]] or fits


def _parts(name: str) -> list[str]:
    parts = map(str.strip, re.split(r"[/\\]", unicodedata.normalize("NFC", name)))
    return [part for part in parts if part not in ("", ".")] or [name]
