"""Label Studio's ML backend protocol.

Health and setup run on the event loop and touch no model, so they answer while threads predict.
Request bodies are never logged: that of setup holds a token.
"""

import logging
import socket
import time
from collections import Counter
from datetime import datetime
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError

from maincharacter.errors import MainCharacterError
from maincharacter.labels.label_studio import Json
from maincharacter_labelstudio.client.config import read_layout
from maincharacter_labelstudio.client.network import host_and_port
from maincharacter_labelstudio.client.studio import TokenRefused, project_uid
from maincharacter_labelstudio.predict.history import History
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.predict.refit import Refitter
from maincharacter_labelstudio.review.routes import is_blind
from maincharacter_labelstudio.server.guard import Gate, check_binding, json_body
from maincharacter_labelstudio.server.pages import pages
from maincharacter_labelstudio.settings import TOKEN_REFUSED

# Label Studio waits 100 s and then drops the whole answer, so we send what we have before that.
PREDICT_SECONDS = 60.0
Body = Annotated[bytes, Depends(json_body)]
_log = logging.getLogger(__name__)


class _Setup(BaseModel):
    project: str
    label_config: str = Field(alias="schema")


class _Task(BaseModel):
    id: int
    data: dict[str, Any]


class _Predict(BaseModel):
    project: str
    label_config: str
    tasks: list[_Task]


class _Action(BaseModel):
    action: str


class _TrainedProject(BaseModel):
    id: int
    created_at: datetime


class _Training(BaseModel):
    project: _TrainedProject


def create_app(
    predictor: Predictor,
    password: str | None = None,
    expert: str | None = None,
    predict_seconds: float = PREDICT_SECONDS,
) -> FastAPI:
    """The backend. Refits take `expert` as the truth, or else the majority."""
    app = FastAPI(dependencies=[Depends(Gate(password))], openapi_url=None)
    greeted: dict[str, float] = {}
    app.include_router(pages(predictor, greeted))
    app.add_exception_handler(MainCharacterError, _bad_request)
    app.add_exception_handler(ValidationError, _bad_request)
    refitter = Refitter(predictor, expert)
    refitter.start()

    @app.get("/health")
    async def health() -> Json:
        return {"status": "UP", "model_version": predictor.base.version}

    @app.post("/setup")
    async def setup(body: Body) -> Json:
        call = _Setup.model_validate_json(body)
        read_layout(call.label_config)
        predictor.history(call.project).create()
        greeted[call.project] = time.monotonic()
        return {"model_version": predictor.active(call.project, call.label_config).version}

    @app.post("/predict")
    def predict(body: Body) -> JSONResponse:
        deadline = time.monotonic() + predict_seconds
        call = _Predict.model_validate_json(body)
        layout = read_layout(call.label_config)
        model = predictor.active(call.project, call.label_config)
        tasks = {task.id: dict(task) for task in call.tasks}
        wanted = [task for task in tasks.values() if not is_blind(task)]
        measured = list(predictor.measure(wanted, layout, model, deadline))
        examples = {found.error: found.photo for found in measured}
        for error, count in Counter(found.error for found in measured if found.error).items():
            _log.warning(
                "No prediction for %d task(s), such as %s: %r", count, examples[error], error
            )
        found = predictor.predict(measured, layout, model)
        # An empty list stores nothing for its task, and keeps the others.
        return JSONResponse({"results": [found.get(task.id, []) for task in call.tasks]})

    @app.post("/webhook")
    def webhook(body: Body) -> Json:
        """Other events may be lost on the way, so labels are always read from the tasks."""
        if _Action.model_validate_json(body).action == "START_TRAINING":
            project = _Training.model_validate_json(body).project
            refitter.request(predictor.history(project_uid(project.id, project.created_at)))
        return {}

    @app.get("/versions")
    def versions() -> Json:
        """Label Studio passes this call's status on, so `check` can test our token through it."""
        try:
            predictor.studio.user()
        except TokenRefused as error:
            _log.error("%s", error)
            raise HTTPException(TOKEN_REFUSED, "Label Studio refuses the backend's token") from None
        refits = (refit for history in History.all(predictor.state) for refit in history.refits())
        promoted = [refit.version for refit in refits if refit.version]
        return {"versions": list(dict.fromkeys([predictor.base.version, *promoted]))}

    return app


def serve(
    predictor: Predictor, host: str, port: int, password: str | None, expert: str | None = None
) -> None:
    check_binding(host, password)
    try:
        predictor.studio.user()
    except TokenRefused:
        raise
    except MainCharacterError as error:  # Label Studio may still be starting
        _log.warning("The token is not tested: %s", error)
    address = host_and_port(host, port)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise MainCharacterError(f"cannot listen on {address}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = create_app(predictor, password, expert)
    own = ", or a project's own profile," if predictor.follows_projects else ""
    print(f"Serving {predictor.base.version}{own} at http://{address}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


async def _bad_request(request: Request, error: Exception) -> JSONResponse:
    cause = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}"
    _log.warning("%s: %s", request.url.path, cause)
    return JSONResponse({"error": cause, "detail": cause}, 400)
