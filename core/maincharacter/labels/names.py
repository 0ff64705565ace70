"""Joining the photo names of a label file to those of the results."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from maincharacter.errors import MainCharacterError


def join_names(
    names: Iterable[str], known: Iterable[str], source: str = "the labels"
) -> dict[str, str]:
    """The known name that each differently spelled name stands for.

    Two paths are the same photo when one ends with the other, so a bare file name joins any
    folder. Letter case, slashes and punctuation, which upload forms rewrite, decide only between
    otherwise equal names. A name that fits two photos is refused.
    """
    known, names = set(known), set(names)
    if not (unknown := sorted(names - known)):
        return {}
    by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
    by_path: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in known:
        parts = _loose_parts(name)
        by_path[parts].append(name)
        for start in range(len(parts)):
            by_ending[parts[start:]].append(name)

    joined, owners = {}, {name: name for name in names & known}
    for name in unknown:
        parts = _loose_parts(name)
        shorter = (by_path.get(parts[start:]) for start in range(len(parts)))
        fits = by_path.get(parts) if len(parts) > 1 else None
        fits = fits or by_ending.get(parts) or next(filter(None, shorter), [])
        if len(fits) > 1:
            fits = [fit for fit in fits if _parts(fit)[-1] == _parts(name)[-1]] or fits
        if len(fits) > 1:
            first, second = sorted(fits)[:2]
            raise MainCharacterError(
                f"{name} in {source} could be {first} or {second}; give its folder too"
            )
        if fits:
            if (other := owners.setdefault(fits[0], name)) != name:
                raise MainCharacterError(f"both {other} and {name} in {source} could be {fits[0]}")
            joined[name] = fits[0]
    return joined


def _parts(name: str) -> list[str]:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return [part for part in parts if part not in ("", ".")] or [name]


def _loose_parts(name: str) -> tuple[str, ...]:
    # Label Studio stores an upload with `_` for spaces, and without other punctuation.
    return tuple(
        re.sub(r"[^-\w.]", "", part.strip().replace(" ", "_")).casefold() for part in _parts(name)
    )
