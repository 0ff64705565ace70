"""Bulk pre-annotation. Label Studio itself records what is done, so a rerun continues."""

from tqdm import tqdm

from maincharacter.base.files import sole_writer
from maincharacter.base.parallel import timed_batches
from maincharacter_labelstudio.client.studio import Project
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.routes import is_blind
from maincharacter_labelstudio.tally import Tally

_BATCH_TASKS, _BATCH_SECONDS = 250, 2.0


def push(predictor: Predictor, project: Project, progress: bool = True) -> Tally:
    """Give the active version's prediction to each task that lacks it and is not blind."""
    studio, layout = predictor.studio, project.layout
    model, path = predictor.active(project.uid), f"/api/projects/{project.id}/import/predictions"
    history, tally = predictor.history(project.uid), Tally()
    history.create()
    with sole_writer(history.folder / "push"):
        to_do = []
        for task in tqdm(
            studio.tasks(project, "predictions"),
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
        measured = predictor.measure(to_do, layout, model)
        with tqdm(total=len(to_do), desc="Predicting", unit="task", disable=not progress) as bar:
            for batch in timed_batches(measured, _BATCH_TASKS, _BATCH_SECONDS):
                tally.failed |= {f"task {m.photo}": m.error for m in batch if m.error}
                if found := predictor.predict(batch, layout, model):
                    rows = [prediction | {"task": task} for task, prediction in found.items()]
                    studio.call("POST", path, "store the predictions", json=rows)
                    tally.counts["predicted"] += len(rows)
                bar.update(len(batch))
    return tally
