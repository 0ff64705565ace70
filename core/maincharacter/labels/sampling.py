"""How a photo comes to be reviewed: why it was chosen, and whether a prediction is shown."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Sequence

from maincharacter.errors import MainCharacterError

RANDOM, LEAST_CERTAIN, SELECTED = "random", "least-certain", "selected"
BLIND, PRE_ANNOTATED = "blind", "pre-annotated"
UNBIASED = f"{RANDOM} {BLIND}"


def shuffled(names: Iterable[str], seed: int, purpose: str = "order") -> list[str]:
    """A seeded order, in which adding names does not reorder the others."""
    return sorted(
        names, key=lambda name: hashlib.sha256(f"{seed}/{purpose}/{name}".encode()).digest()
    )


def choose(
    names: Iterable[str],
    certainties: Callable[[list[str]], Iterable[tuple[float, str]]],
    random: int | None = None,
    least_certain: int = 0,
    blind: float = 0,
    seed: int = 0,
) -> dict[str, str]:
    """The routes of a random sample in random order, and then of the least certain of the others.

    With neither count it is all names, shuffled: wherever labelling stops, the sample is random.
    """
    if min(random or 0, least_certain) < 0:
        raise MainCharacterError("expected numbers of photos that are not negative")
    order = shuffled(names, seed)
    count = random if random is not None else 0 if least_certain else len(order)
    routes = plan(order[:count], RANDOM, blind, seed)
    if least_certain:
        lowest = heapq.nsmallest(least_certain, certainties(order[count:]))
        routes |= plan([name for _, name in lowest], LEAST_CERTAIN, blind, seed)
    return routes


def plan(names: Sequence[str], selection: str, blind: float, seed: int) -> dict[str, str]:
    """The route of each name, in the order given, with the share `blind` of them blind."""
    if not 0 <= blind <= 1:
        raise MainCharacterError(f"expected a blind share from 0 to 1, got {blind}")
    withheld = set(shuffled(names, seed, BLIND)[: round(blind * len(names))])
    return {name: f"{selection} {BLIND if name in withheld else PRE_ANNOTATED}" for name in names}
