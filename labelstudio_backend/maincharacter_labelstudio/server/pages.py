"""The backend's own pages: each project's active version, agreement and refits."""

import time
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, PackageLoader

from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.agreement import agreement
from maincharacter_labelstudio.client.connection import Backend
from maincharacter_labelstudio.predict.history import History
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.report import has_overlap, report
from maincharacter_labelstudio.review.reviews import fetch_reviews

_TEMPLATES = Environment(loader=PackageLoader("maincharacter_labelstudio.server"), autoescape=True)
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def pages(predictor: Predictor, greeted: Mapping[str, float]) -> APIRouter:
    """`greeted` has when Label Studio last called us for each project, by `time.monotonic`."""
    router, studio = APIRouter(), predictor.studio

    def render(template: str, **values: Any) -> HTMLResponse:
        page = _TEMPLATES.get_template(template).render(predictor=predictor, **values)
        return HTMLResponse(page, headers=_HEADERS)

    @router.get("/")
    def overview() -> HTMLResponse:
        known, asked = {history.uid for history in History.all(predictor.state)}, time.monotonic()
        try:
            # Listing a project's backend makes Label Studio call it, which shows whether it is us.
            backends = {p: Backend.of(studio, p) for p in studio.projects() if p.uid in known}
        except MainCharacterError as error:
            return render("overview.html", problem=error)
        ours = {p: found for p, found in backends.items() if greeted.get(p.uid, 0) >= asked}
        return render("overview.html", backends=ours)

    @router.get("/projects/{uid}")
    def project_page(uid: str) -> HTMLResponse:
        history = predictor.history(uid)
        if not history.folder.is_dir():
            raise HTTPException(404)
        values: dict[str, Any] = {"history": history}
        try:
            values["project"] = project = studio.project(history.project_id)
            values["start"] = predictor.start(project.label_config)
            values["active"] = predictor.active(uid, project.label_config)
            reviews = fetch_reviews(studio, project)
            values["report"] = report(reviews, codebook=Memory.of(project.label_config).variables)
            values["agreement"] = has_overlap(reviews.labels) and agreement(reviews.labels)
        except MainCharacterError as error:
            values["problem"] = error
        return render("project.html", **values)

    @router.get("/projects/{uid}/{version}.json")
    def profile(uid: str, version: str) -> FileResponse:
        history = predictor.history(uid)
        if all(refit.version != version for refit in history.refits()):
            raise HTTPException(404)
        return FileResponse(history.profile_path(version))

    return router
