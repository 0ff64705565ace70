"""Which photos of a collection go to the annotators, and by which route."""

from collections.abc import Iterator, Sequence

from tqdm import tqdm

from maincharacter.engine import Engine
from maincharacter.labels.sampling import choose
from maincharacter.photos import Source
from maincharacter.table.columns import per_photo
from maincharacter_labelstudio.review.uploads import Entry


def select(
    engine: Engine,
    sources: Sequence[Source],
    random: int | None = None,
    least_certain: int = 0,
    blind: float = 0,
    seed: int = 0,
    progress: bool = True,
) -> list[Entry]:
    """The photos that `sampling.choose` takes. Only `least_certain` makes it open any."""
    by_name = {source.name: source for source in sources}

    def certainties(names: list[str]) -> Iterator[tuple[float, str]]:
        with tqdm(total=len(names), desc="Ranking", unit="photo", disable=not progress) as bar:
            for photos in map(per_photo, engine.run(by_name[name] for name in names)):
                yield from photos.select("certainty", "photo").drop_nulls().iter_rows()
                bar.update(photos.height)

    routes = choose(by_name, certainties, random, least_certain, blind, seed)
    return [Entry(by_name[name], route) for name, route in routes.items()]
