"""`pull`. It writes all of its files or none, so a failed command can be given again."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import polars as pl

from maincharacter.base.columns import WEAK
from maincharacter.cli.options import show
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.merging import correct
from maincharacter.evaluation.outcomes import complete
from maincharacter.formats.people import read_people, write_people
from maincharacter.labels import write_labels
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.commands.shared import model_options, predictor_for
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.report import report
from maincharacter_labelstudio.review.reviews import fetch_reviews


def run(options: Namespace) -> None:
    _check_outputs(options)
    studio, progress, lines = Studio(options.url), not options.quiet, []
    project = studio.project(options.project)
    memory = Memory.of(project.label_config).updated(**model_options(options))
    people = read_people(options.table) if options.table else None
    measures = not (options.table or options.labels_only)
    predictor = predictor_for(studio, options, memory) if measures else None
    reviews = fetch_reviews(studio, project, progress)
    if not reviews.tasks:
        raise MainCharacterError(f"nobody has reviewed a photo of project {project.id} yet")
    if predictor:
        parts = predictor.measure_reviewed(reviews.tasks, project.layout, predictor.base, progress)
        people = pl.concat(parts if options.people or options.corrected else map(_narrowed, parts))
        lines.append(f"The model is {predictor.base.version}, as it was before any refit.")
        if memory.profile:
            lines.append("If its profile was fitted on these labels, its figures are too good.")
    figures = report(reviews, people, options.expert, memory.variables)

    writers: dict[Path, Callable[[Path], None]] = {}
    if options.out:
        writers[options.out] = partial(write_labels, reviews.labels)
        lines.append(f"Labels: {options.out}")
    if people is not None and options.people:
        writers[options.people] = partial(write_people, people)
    if people is not None and options.corrected:
        corrected = correct(
            people, reviews.labels, expert=options.expert, codebook=memory.variables
        )
        writers[options.corrected] = partial(write_people, corrected.people, like=options.table)
        lines += [f"Corrected table: {options.corrected}", str(corrected)]
    with ExitStack() as undo:
        for path, write in writers.items():
            write(path)
            undo.callback(path.unlink)
        undo.pop_all()
    show(figures, options)
    if not options.json:
        print(*lines, sep="\n")


def _narrowed(people: pl.DataFrame) -> pl.DataFrame:
    """Only what the figures need, which is a small part of the table."""
    return complete(people).filter(pl.col("status") != WEAK)


def _check_outputs(options: Namespace) -> None:
    if options.corrected and options.labels_only:
        raise MainCharacterError("--corrected needs a table: give --table, or drop --labels-only")
    paths: list[Path] = list(filter(None, (options.out, options.people, options.corrected)))
    for path in paths:
        if path.exists():
            raise MainCharacterError(f"{path}: exists already; name a new file")
        endings = (".csv",) if path == options.out else (".csv", ".parquet")
        if path.suffix.lower() not in endings:
            raise MainCharacterError(
                f"{path}: expected a name that ends in {' or '.join(endings)}; --json prints the "
                "report as JSON"
            )
    if len({path.resolve() for path in paths}) < len(paths):
        raise MainCharacterError("expected a name of its own for each file to write")
