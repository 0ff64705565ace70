"""The backend's own pages: each project's active version, agreement and refits."""

from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, PackageLoader

from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.agreement import agreement
from maincharacter_labelstudio.predict.history import History
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.report import has_overlap, report
from maincharacter_labelstudio.review.reviews import fetch_reviews

_TEMPLATES = Environment(loader=PackageLoader("maincharacter_labelstudio.server"), autoescape=True)
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}


def pages(predictor: Predictor) -> APIRouter:
    router, studio = APIRouter(), predictor.studio

    def render(template: str, **values: Any) -> HTMLResponse:
        page = _TEMPLATES.get_template(template).render(predictor=predictor, **values)
        return HTMLResponse(page, headers=_HEADERS)

    @router.get("/")
    def overview() -> HTMLResponse:
        known = {history.uid for history in History.all(predictor.state)}
        try:
            projects = [project for project in studio.projects() if project.uid in known]
        except MainCharacterError as error:
            return render("overview.html", problem=error)
        return render("overview.html", projects=projects)

    @router.get("/projects/{uid}")
    def project_page(uid: str) -> HTMLResponse:
        history = predictor.history(uid)
        if not history.folder.is_dir():
            raise HTTPException(404)
        values: dict[str, Any] = {"history": history, "active": predictor.active(uid)}
        try:
            values["project"] = project = studio.project(history.project_id)
            reviews = fetch_reviews(studio, project)
            values["report"] = report(reviews)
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
