"""Refitting a project's profile to its reviews, in the background."""

import logging
import queue
import threading
from datetime import UTC, datetime

import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.fitting import Fit, fit
from maincharacter_labelstudio.client.connection import Backend, retitle
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.predict.history import History, Refit
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.reviews import fetch_reviews

_log = logging.getLogger(__name__)


def refit(predictor: Predictor, history: History, request: str, expert: str | None = None) -> Refit:
    """Fit from the active profile, promote the result if it is better, and record the attempt."""
    began, start = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"), predictor.base
    try:
        project = _project(predictor.studio, history)
        start = predictor.start(project.label_config)
        result = _fit(predictor, project, expert)
    except MainCharacterError as error:
        history.add(record := Refit(request, began, start.lineage, f"Not fitted: {error}"))
        return record
    version = predictor.model(result.profile).version if result.better else None
    figures = result.photos, result.before, result.after
    record = Refit(request, began, start.lineage, str(result), version, *figures)
    history.add(record, result.profile)
    return record


def _project(studio: Studio, history: History) -> Project:
    project = studio.project(history.project_id)
    if project.uid != history.uid:
        raise MainCharacterError(f"project {project.id} at {studio.url} is another project")
    return project


def _fit(predictor: Predictor, project: Project, expert: str | None) -> Fit:
    reviews = fetch_reviews(predictor.studio, project)
    if not reviews.tasks:
        raise MainCharacterError("nobody has reviewed a photo yet")
    model = predictor.active(project.uid, project.label_config)
    people = pl.concat(predictor.measure_reviewed(reviews.tasks, project.layout, model))
    return fit(people, reviews.labels, profile=model.profile, expert=expert)


class Refitter:
    """Runs one refit at a time. Requests for a project that is waiting already count as one."""

    def __init__(self, predictor: Predictor, expert: str | None) -> None:
        self._predictor, self._expert = predictor, expert
        self._queue: queue.SimpleQueue[History] = queue.SimpleQueue()
        self._lock = threading.Lock()

    def start(self) -> None:
        """Take up the refits that a stop cut short, and then new ones."""
        for history in History.all(self._predictor.state):
            if history.requested:
                self._queue.put(history)
        threading.Thread(target=self._work, name="refit", daemon=True).start()

    def request(self, history: History) -> None:
        with self._lock:
            history.request()
        self._queue.put(history)

    def _work(self) -> None:
        while history := self._queue.get():
            if not (request := history.requested):
                continue
            try:
                self._refit(history, request)
            except MainCharacterError as error:
                _log.error("Refit of project %d: %s", history.project_id, error)
            except Exception:  # later refits must still run
                _log.exception("Refit of project %d failed", history.project_id)
            with self._lock:
                if history.requested == request:
                    history.finish_request()

    def _refit(self, history: History, request: str) -> None:
        if all(record.request != request for record in history.refits()):
            outcome = refit(self._predictor, history, request, self._expert).outcome
            _log.info("Refit of project %d: %s", history.project_id, " ".join(outcome.split()))
        project = _project(self._predictor.studio, history)
        if backend := Backend.of(self._predictor.studio, project):
            retitle(self._predictor.studio, project, backend)
