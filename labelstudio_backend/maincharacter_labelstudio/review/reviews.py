"""A project's reviewed labels, per annotator, with the route by which each photo came."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl
from tqdm import tqdm

from maincharacter.labels import Labels
from maincharacter.labels.label_studio import (
    Json,
    is_adjudication,
    judgements,
    photo_name,
    read_tasks,
    upload_name,
)
from maincharacter_labelstudio.client.config import Layout
from maincharacter_labelstudio.client.studio import Project, Studio, where
from maincharacter_labelstudio.review.corrections import corrections, started_from_prediction
from maincharacter_labelstudio.review.routes import route_taken

# Label Studio applies the list to a task's annotations too.
_PARTS = (
    *("annotations", "predictions", "result", "completed_by", "updated_by", "parent_prediction"),
    *("was_cancelled", "ground_truth", "bulk_created", "lead_time"),
    *("created_at", "updated_at", "draft_created_at"),
)
_ANNOTATED = [where("total_annotations", "greater", 0)]
_ONLY_SKIPPED = [
    where("total_annotations", "equal", 0),
    where("cancelled_annotations", "greater", 0),
]


@dataclass(frozen=True)
class Reviews:
    """What people judged. Skipped, bulk-accepted and unreviewed tasks are in none of it.

    Attributes:
        tasks: the `id` and `data` of each reviewed photo's task, by the photo's name in `labels`.
        work: by annotator and route, the count of `photos`, of boxes by correction, and of the
            photos that are `not comparable` because their prediction is gone.
    """

    labels: Labels
    tasks: dict[str, Json]
    work: dict[tuple[str, str], Counter[str]]


def fetch_reviews(studio: Studio, project: Project, progress: bool = False) -> Reviews:
    """Page by page, so that neither side ever holds all annotations."""
    layout, emails = project.layout, studio.emails()

    def pages() -> Iterator[list[Json]]:
        with tqdm(desc="Fetching", unit="task", delay=1, disable=not progress) as bar:
            for page in chain(
                *(studio.pages(project, _PARTS, *c) for c in (_ANNOTATED, _ONLY_SKIPPED))
            ):
                for annotation in (item for task in page for item in task["annotations"]):
                    for key in ("completed_by", "updated_by"):
                        who = annotation.get(key)
                        who = who["id"] if isinstance(who, dict) else who
                        annotation[key] = emails.get(who, who)
                yield page
                bar.update(len(page))

    return read_reviews(pages(), layout, project.sampling)


def read_reviews(pages: Iterable[list[Json]], layout: Layout, sampling: str) -> Reviews:
    """From tasks that hold their annotations and predictions whole."""
    parts, reviewed = [read_tasks([])], dict[str, Json]()
    work: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    left_out = Counter[str]()
    for page in pages:
        cleaned = []
        for task in page:
            annotations = [_in_our_words(item, layout, left_out) for item in task["annotations"]]
            latest, name = judgements({"annotations": annotations}), _name(task, layout)
            if name in reviewed:
                name = f"{name} (task {task['id']})"
            saw_prediction = any(map(started_from_prediction, latest.values()))
            route = route_taken(task, sampling, saw_prediction)
            data = {"photo": name, "route": route, "content_hash": stated_hash(task)}
            if not task["data"].get("photo"):
                data["exported_as"] = upload_name(task["data"].get(layout.data_key))
            cleaned.append({"data": data, "annotations": annotations})
            if latest:
                reviewed[name] = {"id": task["id"], "data": task["data"]}
            predictions = [_in_our_words(item, layout, Counter()) for item in task["predictions"]]
            for annotator, annotation in latest.items():
                if not is_adjudication(annotation):
                    done = corrections(annotation, predictions)
                    work[annotator, route].update(["photos"])
                    work[annotator, route].update(["not comparable"] if done is None else done)
        parts.append(read_tasks(cleaned))
    labels = Labels.of(
        pl.concat([part.reviews for part in parts], how="diagonal"),
        pl.concat([part.people for part in parts], how="diagonal"),
        sum((part.left_out for part in parts), left_out),
    )
    return Reviews(labels, reviewed, dict(sorted(work.items())))


def stated_hash(task: Json) -> str | None:
    """The hash of the original photo, on a task that we made."""
    digest = task["data"].get("content_hash")
    return digest if isinstance(digest, str) and digest.startswith("sha256:") else None


def _name(task: Json, layout: Layout) -> str:
    texts = {key: text for key, text in task["data"].items() if isinstance(text, str)}
    return photo_name(task | {"data": texts | {"image": texts.get(layout.data_key) or "data:"}})


def _in_our_words(item: Json, layout: Layout, left_out: Counter[str]) -> Json:
    """An annotation or prediction without other tags' boxes, and with roles as its labels."""
    roles = {label: role for role, label in layout.labels.items()}
    result = []
    for region in item["result"] or ():
        if region.get("type") == "choices":
            result.append(region)
        elif region.get("from_name") == layout.control:
            if labels := [
                roles[x] for x in region["value"].get("rectanglelabels", ()) if x in roles
            ]:
                result.append(region | {"value": region["value"] | {"rectanglelabels": labels}})
            else:
                left_out["boxes with other labels"] += 1
    return item | {"result": result}
