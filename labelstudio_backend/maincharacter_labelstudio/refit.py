"""Refitting a project's profile to its reviews, in the background."""

import logging
import queue
import threading
from datetime import UTC, datetime

from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.fitting import Fit, fit
from maincharacter_labelstudio.connection import retitle
from maincharacter_labelstudio.history import History, Refit
from maincharacter_labelstudio.predictor import Predictor
from maincharacter_labelstudio.reviews import fetch_reviews
from maincharacter_labelstudio.studio import Project

_log = logging.getLogger(__name__)


def refit(predictor: Predictor, project: Project, request: str, expert: str | None = None) -> Refit:
    """Fit from the active profile, promote the result if it is better, and record the attempt."""
    history, base = predictor.history(project.uid), predictor.base.version
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    try:
        result = _fit(predictor, project, expert)
    except MainCharacterError as error:
        history.add(record := Refit(request, now, base, f"Not fitted: {error}"))
        return record
    version = predictor.model(result.profile).version if result.better else None
    record = Refit(
        request, now, base, str(result), version, result.photos, result.before, result.after
    )
    history.add(record, result.profile)
    return record


def _fit(predictor: Predictor, project: Project, expert: str | None) -> Fit:
    reviews = fetch_reviews(predictor.studio, project)
    if not reviews.tasks:
        raise MainCharacterError("nobody has reviewed a photo yet")
    people = predictor.measure_reviewed(reviews.tasks, project.layout)
    return fit(people, reviews.labels, profile=predictor.active(project.uid).profile, expert=expert)


class Refitter:
    """Runs one refit at a time. Requests for a project that is waiting already count as one."""

    def __init__(self, predictor: Predictor, password: str | None, expert: str | None) -> None:
        self._predictor, self._password, self._expert = predictor, password, expert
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
        studio = self._predictor.studio
        project = studio.project(history.project_id)
        if project.uid != history.uid:
            raise MainCharacterError(f"it is not the project with that id at {studio.url}")
        if all(record.request != request for record in history.refits()):
            outcome = refit(self._predictor, project, request, self._expert).outcome
            _log.info("Refit of project %d: %s", project.id, " ".join(outcome.split()))
        if self._predictor.active(project.uid).version != project.model_version:
            retitle(studio, project, self._password)
