"""Bulk pre-annotation. Label Studio itself records what is done, so a rerun continues."""

from tqdm import tqdm

from maincharacter.base.files import sole_writer
from maincharacter.base.parallel import timed_batches
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.routes import is_blind
from maincharacter_labelstudio.tally import Tally

_BATCH_TASKS, _BATCH_SECONDS = 250, 2.0


def push(predictor: Predictor, project: Project, progress: bool = True) -> Tally:
    """Give the active version's prediction to each task that lacks it and is not blind."""
    studio, layout, model = predictor.studio, project.layout, predictor.active(project.uid)
    history, tally = predictor.history(project.uid), Tally()
    history.create()
    with sole_writer(history.folder / "push"):
        to_do = []
        for task in tqdm(
            studio.tasks(project),
            "Listing",
            leave=False,
            unit="task",
            delay=1,
            disable=not progress,
        ):
            if is_blind(task):
                tally.counts["blind"] += 1
            elif any(found["model_version"] == model.version for found in task["predictions"]):
                tally.counts["predicted before"] += 1
            else:
                to_do.append({"id": task["id"], "data": task["data"]})
        measured = predictor.measure(to_do, layout)
        with tqdm(total=len(to_do), desc="Predicting", unit="task", disable=not progress) as bar:
            for batch in timed_batches(measured, _BATCH_TASKS, _BATCH_SECONDS):
                tally.failed |= {f"task {m.photo}": m.error for m in batch if m.error}
                if found := predictor.predict(batch, layout, model):
                    rows = [prediction | {"task": task} for task, prediction in found.items()]
                    with studio.api("store the predictions") as api:
                        api.projects.import_predictions(project.id, request=rows)  # type: ignore[arg-type]
                    tally.counts["predicted"] += len(rows)
                bar.update(len(batch))
    if tally.counts["predicted"] or tally.counts["predicted before"]:
        show_version(studio, project, model.version)
    return tally


def show_version(studio: Studio, project: Project, version: str) -> None:
    """Make the editor show this version's predictions, unless a live backend provides them."""
    with studio.api("select the predictions") as api:
        live = [backend.title for backend in api.ml.list(project=project.id)]
        if project.model_version not in (version, *live):
            api.projects.update(project.id, model_version=version)
