"""Which photos of a collection go to the annotators, and by which route."""

import heapq
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError
from maincharacter.photos import Source
from maincharacter.table import per_photo
from maincharacter_labelstudio.routes import LEAST_CERTAIN, RANDOM, check_share, plan, shuffled
from maincharacter_labelstudio.uploads import Entry


def select(
    engine: Engine,
    sources: Sequence[Source],
    random: int | None = None,
    least_certain: int = 0,
    blind: float = 0,
    seed: int = 0,
    progress: bool = True,
) -> list[Entry]:
    """A random sample in random order, then the least certain of the others.

    With neither count it is all photos, shuffled: wherever labelling stops, the sample is random.
    """
    check_share(blind)
    if min(random or 0, least_certain) < 0:
        raise MainCharacterError("expected numbers of photos that are not negative")
    by_name = {source.name: source for source in sources}
    order = shuffled(by_name, seed)
    count = random if random is not None else 0 if least_certain else len(order)
    routes = plan(order[:count], RANDOM, blind, seed)
    if least_certain:
        others = [by_name[name] for name in order[count:]]
        lowest = heapq.nsmallest(least_certain, _certainties(engine, others, progress))
        routes |= plan([name for _, name in lowest], LEAST_CERTAIN, blind, seed)
    return [Entry(by_name[name], route) for name, route in routes.items()]


def _certainties(
    engine: Engine, sources: list[Source], progress: bool
) -> Iterator[tuple[float, str]]:
    with tqdm(total=len(sources), desc="Ranking", unit="photo", disable=not progress) as bar:
        for photos in map(per_photo, engine.run(sources)):
            yield from photos.select("certainty", "photo").drop_nulls().iter_rows()
            bar.update(photos.height)
