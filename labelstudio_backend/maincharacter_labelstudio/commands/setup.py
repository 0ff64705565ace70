"""`setup`. All that can be refused comes before the project is made or changed."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from urllib.parse import quote, urlsplit

from tqdm import tqdm

from maincharacter.base.files import sole_writer
from maincharacter.errors import MainCharacterError
from maincharacter.labels.sampling import RANDOM, read_sample
from maincharacter.labels.variables import read_codebook
from maincharacter.photos.finding import Source, find_photos
from maincharacter.photos.kinds import Skipped
from maincharacter_labelstudio.check import backend_health
from maincharacter_labelstudio.client.connection import backend_password, check_address, connect
from maincharacter_labelstudio.client.network import is_loopback
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.commands.push import pre_annotate
from maincharacter_labelstudio.commands.shared import model_options, predictor_for
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.holdings import Holdings, holdings
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.projects import Destination, destination
from maincharacter_labelstudio.review.routes import selection_of
from maincharacter_labelstudio.review.selection import select, select_sample
from maincharacter_labelstudio.review.uploads import Entry, adding_tasks
from maincharacter_labelstudio.tally import Tally

_PROJECT_OPTIONS = ("annotators", "blind", "seed", "random", "least_certain", "keep_metadata")


def run(options: Namespace) -> None:
    sources = list(find_photos(options.paths, skipped := Skipped()))
    if not sources and (options.paths or options.project is None or options.sample):
        raise MainCharacterError(f"{', '.join(options.paths) or 'no path given'}: no photos found")
    if options.sample and (options.random is not None or options.least_certain):
        raise MainCharacterError("--sample names the photos, so give no number of them")
    given = {name: getattr(options, name) for name in _PROJECT_OPTIONS} | model_options(options)
    given["codebook"] = options.codebook and read_codebook(options.codebook)
    studio = Studio(options.url)
    studio.user()
    if options.backend:
        check_address(studio, options.backend)
        # Only then is it sure that we reach the backend as Label Studio does.
        if studio.is_local and is_loopback(str(urlsplit(options.backend).hostname)):
            backend_health(options.backend, backend_password())
    target = destination(studio, options.title, options.project, options.paths, sources, **given)
    predictor = predictor_for(studio, options, target.memory)
    with sole_writer(predictor.state / f"setup of {quote(target.title, safe=' ()')[:100]}"):
        project = _add_photos(predictor, target, sources, options)
    if skipped:
        print(skipped)
    pre_annotate(predictor, project, not options.quiet, show=not options.backend)
    if options.backend:
        version = connect(studio, project, options.backend, backend_password())
        print(f"Backend: connected at {options.backend}, which serves {version}")
    print(f"Annotators start at {studio.link(project)}?labeling=1")


def _add_photos(
    predictor: Predictor, target: Destination, sources: list[Source], options: Namespace
) -> Project:
    studio, memory, progress, tally = predictor.studio, target.memory, not options.quiet, Tally()
    held = Holdings()
    if target.existing and sources:
        held = holdings(predictor.images, target.existing, sources, tally)
    if options.sample:
        routes = select_sample(read_sample(options.sample), sources, memory, held.routes, tally)
        memory = memory.updated(random=memory.random or 0)  # or a later run would add the rest
    else:
        routes = select(predictor.engine, sources, memory, held.routes, progress)
        if memory.random and sources and RANDOM not in map(selection_of, held.routes.values()):
            memory = memory.updated(drawn_from=len(sources))

    project = replace(target, memory=memory).open()
    print(f"Project {project.id}: {'continued' if target.existing else 'made'}, as {project.title}")
    print(f"Settings: {_settings(memory, bool(options.sample))}", flush=True)
    held.follow(studio, progress)
    by_name = {source.name: source for source in sources}
    entries = [
        Entry(replace(by_name[name], name=held.names.get(name, name)), route)
        for name, route in routes.items()
    ]
    remember = partial(predictor.remember, model=predictor.active(project.uid))
    hidden = not (progress and entries)
    with tqdm(total=len(entries), desc="Uploading", unit="photo", disable=hidden) as bar:
        for count in adding_tasks(studio, project, entries, tally, uploaded=remember):
            bar.update(count)
    if sources:
        print(f"Photos: {tally}")
    if memory.drawn_from and not options.sample and len(sources) > memory.drawn_from:
        print(
            f"The random sample was drawn from {memory.drawn_from} photos, so it does not stand "
            f"for these {len(sources)}. Draw one that does with maincharacter sample."
        )
    return project


def _settings(memory: Memory, is_sample: bool) -> str:
    counts = {"random": memory.random, "least certain": memory.least_certain}
    photos = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
    if is_sample or (memory.random == 0 and not photos):
        photos = "a sample's" if is_sample else "no further"
    parts = [
        f"{photos or 'all'} photos",
        f"blind share {memory.blind_share(is_sample):g}",
        f"metadata {'kept' if memory.keep_metadata else 'removed'}",
        f"{memory.chosen_profile().method}{' with a profile' if memory.profile else ''}",
        *(f"coding {variable.name}" for variable in memory.codebook),
    ]
    return ", ".join(parts)
