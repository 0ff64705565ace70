"""What each `maincharacter label-studio` command does with its options."""

import logging
import zlib
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from maincharacter.cli.options import make_engine, show
from maincharacter.errors import MainCharacterError
from maincharacter.formats.people import write_people
from maincharacter.labels import write_labels
from maincharacter.photos.finding import find_photos, printable
from maincharacter_labelstudio import check as checks
from maincharacter_labelstudio.client.connection import backend_password, check_address, connect
from maincharacter_labelstudio.client.images import Images
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.predict import push as pushing
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.report import report
from maincharacter_labelstudio.review.reviews import fetch_reviews
from maincharacter_labelstudio.review.selection import select
from maincharacter_labelstudio.review.uploads import adding_tasks, open_project, set_annotators
from maincharacter_labelstudio.tally import Tally

EXIT_CHECK_FAILED = 1


def setup(options: Namespace) -> None:
    sources, progress = list(find_photos(options.paths)), not options.quiet
    if not sources and (options.paths or options.project is None):
        raise MainCharacterError(f"{', '.join(options.paths) or 'no path given'}: no photos found")
    if options.blind and not sources:
        raise MainCharacterError("--blind applies to the photos that setup adds; give their folder")
    studio = Studio(options.url)
    with studio.api("log in") as api:
        api.users.whoami()
    if options.backend:
        check_address(studio, options.backend)
    predictor = _predictor(studio, options)
    if options.project is None:
        project = open_project(studio, options.title or _title(Path(options.paths[0]).resolve()))
    else:
        project = studio.project(options.project)
    print(f"Project {project.id}: {studio.link(project)}", flush=True)
    set_annotators(studio, project, options.annotators)
    entries = select(
        predictor.engine,
        sources,
        options.random,
        options.least_certain,
        options.blind,
        options.seed,
        progress,
    )
    if entries:
        tally = Tally()
        with tqdm(total=len(entries), desc="Uploading", unit="photo", disable=not progress) as bar:
            for count in adding_tasks(studio, project, entries, tally):
                bar.update(count)
        print(f"Photos: {tally}")
    _push(predictor, project, options)
    if options.backend:
        connect(studio, project, options.backend, backend_password())
        print(f"Backend: connected at {options.backend}")


def push(options: Namespace) -> None:
    studio = Studio(options.url)
    project = studio.project(options.project)
    _push(_predictor(studio, options), project, options)


def pull(options: Namespace) -> None:
    for path in filter(None, (options.out, options.people)):
        if path.exists():
            raise MainCharacterError(f"{path}: exists already; name a new file")
    studio = Studio(options.url)
    project = studio.project(options.project)
    reviews, people = fetch_reviews(studio, project), None
    if not reviews.tasks:
        raise MainCharacterError(f"nobody has reviewed a photo of project {project.id} yet")
    write_labels(reviews.labels, options.out)
    if not options.labels_only:
        predictor = _predictor(studio, options)
        people = predictor.measure_reviewed(reviews.tasks, project.layout, not options.quiet)
        if options.people:
            write_people(people, options.people)
    show(report(reviews, people, options.expert), options)
    if not options.json:
        if people is not None:
            print(f"The model is {predictor.base.version}, as it was before any refit.")
        print(f"Labels: {options.out}")


def serve(options: Namespace) -> None:
    from maincharacter_labelstudio.server import guard, protocol

    guard.check_binding(options.host, password := backend_password())
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    predictor = _predictor(Studio(options.url), options)
    protocol.serve(predictor, options.host, options.port, password, options.expert)


def check(options: Namespace) -> int:
    predictor, status = _predictor(Studio(options.url), options), 0
    for finding in checks.check(predictor, options.project, options.backend, backend_password()):
        print(finding, flush=True)
        status = status if finding.ok else EXIT_CHECK_FAILED
    return status


def _title(folder: Path) -> str:
    """Two folders named `photos` must not continue each other's project."""
    return f"{printable(folder.name)[:39]} ({zlib.crc32(bytes(folder)):08x})"


def _predictor(studio: Studio, options: Namespace) -> Predictor:
    images = Images(studio, options.allow_host, options.uploads)
    return Predictor(studio, make_engine(options), options.state, images)


def _push(predictor: Predictor, project: Project, options: Namespace) -> None:
    tally = pushing.push(predictor, project, not options.quiet)
    print(f"Tasks, for {predictor.active(project.uid).version}: {tally}")
