"""Which photos of a collection go to the annotators, and by which route."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tqdm import tqdm

from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError
from maincharacter.labels.sampling import LEAST_CERTAIN, PRE_ANNOTATED, RANDOM, Sample, choose, plan
from maincharacter.photos import Source
from maincharacter.table.columns import per_photo
from maincharacter_labelstudio.review.holdings import as_table, hashes
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.routes import selection_of
from maincharacter_labelstudio.tally import Tally


def select(
    engine: Engine,
    sources: Sequence[Source],
    memory: Memory,
    held: Mapping[str, str],
    progress: bool = True,
) -> dict[str, str]:
    """The routes of the photos to add, in order. Only `least_certain` makes it open any.

    Args:
        held: the routes of those that the project has, which count towards its numbers.
    """
    new = {source.name: source for source in sources if source.name not in held}

    def certainties(names: list[str]) -> Iterator[tuple[float, str]]:
        with tqdm(total=len(names), desc="Ranking", unit="photo", disable=not progress) as bar:
            for photos in map(per_photo, engine.run(new[name] for name in names)):
                yield from photos.select("certainty", "photo").drop_nulls().iter_rows()
                bar.update(photos.height)

    had = Counter(map(selection_of, held.values()))
    takes_all = memory.random is None and not memory.least_certain
    random = None if takes_all else max((memory.random or 0) - had[RANDOM], 0)
    least_certain = max(memory.least_certain - had[LEAST_CERTAIN], 0)
    chosen = choose(new, certainties, random, least_certain, seed=memory.seed)
    routes: dict[str, str] = {}
    for selection in (RANDOM, LEAST_CERTAIN):
        names = [name for name, route in chosen.items() if selection_of(route) == selection]
        routes |= _planned(names, selection, had[selection], memory.blind_share(), memory.seed)
    return routes


def select_sample(
    sample: Sample,
    sources: Sequence[Source],
    memory: Memory,
    held: Mapping[str, str],
    tally: Tally,
) -> dict[str, str]:
    """In the order drawn, so that wherever labelling stops the sample is random."""
    drawn = dict(sample.rows.select("photo", "content_hash").rows())
    found: dict[str, str | None] = dict.fromkeys(source.name for source in sources)
    found |= hashes([source for source in sources if drawn.get(source.name)])
    if any(digest and found.get(name) != digest for name, digest in drawn.items()):
        found = hashes(sources)
    names = sample.found_among(as_table(found))
    if names.is_null().all():
        raise MainCharacterError(
            f"none of the sample's photos, such as {next(iter(drawn))}, is among those given"
        )
    missing = sample.rows["photo"].filter(names.is_null())
    tally.counts["of the sample not found"] += len(missing)
    tally.remarks |= dict.fromkeys(missing, "in the sample, but not among the photos")
    new = [name for name in names.drop_nulls() if name not in held]
    share = memory.blind_share(is_sample=True)
    shown = [name for name in names if held.get(name, "").endswith(PRE_ANNOTATED)]
    if share == 1:
        why = "of the sample, but pre-annotated here; for blind labels give a new --title"
        tally.remarks |= dict.fromkeys(shown, why)
    return _planned(new, sample.selection, names.count() - len(new), share, memory.seed)


def _planned(names: list[str], selection: str, had: int, share: float, seed: int) -> dict[str, str]:
    """Rounding carries over from the photos before, so that small additions get their share."""
    blind = round(share * (had + len(names))) - round(share * had)
    return plan(names, selection, min(blind / len(names), 1), seed) if names else {}
