"""A project's reviewed labels, per annotator, with the route by which each photo came."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from maincharacter.labels import Labels
from maincharacter.labels.label_studio import Json, judgements, photo_name, read_tasks
from maincharacter_labelstudio.client.config import Layout
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.review.corrections import corrections, started_from_prediction
from maincharacter_labelstudio.review.routes import route_taken


@dataclass(frozen=True)
class Reviews:
    """What people judged. Skipped, bulk-accepted and unreviewed tasks are in none of it.

    Attributes:
        tasks: the task of each reviewed photo, by the photo's name in `labels`.
        work: by annotator and route, the count of `photos`, of boxes by correction, and of the
            photos that are `not comparable` because their prediction is gone.
    """

    labels: Labels
    tasks: dict[str, Json]
    work: dict[tuple[str, str], Counter[str]]


def fetch_reviews(studio: Studio, project: Project) -> Reviews:
    layout, exported = project.layout, studio.export(project)
    # The export has only the ids of predictions.
    shown = {task["id"]: task["predictions"] for task in studio.tasks(project, annotated=True)}
    tasks = [task | {"predictions": shown.get(task["id"], [])} for task in exported]
    return read_reviews(tasks, layout, project.sampling)


def read_reviews(tasks: list[Json], layout: Layout, sampling: str) -> Reviews:
    """From exported tasks that hold their predictions whole."""
    cleaned, reviewed = [], {}
    work: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for task in sorted(tasks, key=lambda task: task["id"]):
        annotations = [_in_our_words(item, layout) for item in task["annotations"]]
        task = task | {"annotations": annotations}
        latest, name = judgements(task), _name(task, layout)
        if name in reviewed:
            name = f"{name} (task {task['id']})"
        saw_prediction = any(map(started_from_prediction, latest.values()))
        route = route_taken(task, sampling, saw_prediction)
        data = {"photo": name, "route": route, "content_hash": stated_hash(task)}
        cleaned.append(task | {"data": data})
        if latest:
            reviewed[name] = task
        predictions = [_in_our_words(item, layout) for item in task["predictions"]]
        for annotator, annotation in latest.items():
            done = corrections(annotation, predictions)
            work[annotator, route].update(["photos"])
            work[annotator, route].update(["not comparable"] if done is None else done)
    return Reviews(read_tasks(cleaned), reviewed, dict(sorted(work.items())))


def stated_hash(task: Json) -> str | None:
    """The hash of the original photo, on a task that we made."""
    digest = task["data"].get("content_hash")
    return digest if isinstance(digest, str) and digest.startswith("sha256:") else None


def _name(task: Json, layout: Layout) -> str:
    given = (task["data"].get(key) for key in ("photo", layout.data_key))
    reference = next((text for text in given if text and isinstance(text, str)), "data:")
    return photo_name({"id": task["id"], "data": {"image": reference}})


def _in_our_words(item: Json, layout: Layout) -> Json:
    """An annotation or prediction without other tags' boxes, and with roles as its labels."""
    roles = {label: role for role, label in layout.labels.items()}
    result = []
    for region in item["result"] or ():
        if region.get("type") == "choices":
            result.append(region)
        elif region.get("from_name") == layout.control:
            labels = [roles[x] for x in region["value"].get("rectanglelabels", ()) if x in roles]
            value = region["value"] | {"rectanglelabels": labels}
            result.append(region | {"value": value})
    return item | {"result": result}
