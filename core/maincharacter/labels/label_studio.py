"""Labels from Label Studio's JSON export."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from maincharacter.base.columns import CORNERS
from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import Labels, require_roles, role_of

Json = dict[str, Any]
_CLARITY = {"clear": True, "unclear": False}


def read_tasks(tasks: Iterable[Json], main_label: str | None = None) -> Labels:
    """Each annotator's latest real judgement of each task.

    A task's data may give `photo`, `content_hash` and `route`; else its image names the photo.
    """
    reviews, people, found, left_out = [], [], set(), Counter[str]()
    for task in tasks:
        reasons = [why_not_reviewed(annotation) for annotation in task["annotations"]]
        left_out.update(filter(None, reasons))
        if not (latest := judgements(task)):
            left_out["unlabelled photos"] += 1
            continue
        photo, data = photo_name(task), task["data"]
        for annotator, annotation in latest.items():
            key = {"photo": photo, "annotator": annotator}
            regions = rectangles(annotation)
            sized = next((region for region in regions if "original_width" in region), {})
            width, height = (
                float(sized.get(f"original_{side}") or 1) for side in ("width", "height")
            )
            about = {name: data.get(name) for name in ("content_hash", "route")}
            reviews.append(
                {**key, **about, "width": width, "height": height, "clear": _clarity(annotation)}
            )
            for region in regions:
                found.add(label := region_label(region))
                if role := role_of(label, main_label):
                    box = dict(
                        zip(CORNERS, region_box(region["value"], width, height), strict=True)
                    )
                    people.append({**key, **box, "role": role, "id": region.get("id")})
                else:
                    left_out["boxes with other labels"] += 1
    require_roles(found, main_label)
    return Labels.of(reviews, people, left_out)


def why_not_reviewed(annotation: Json) -> str | None:
    """A skip keeps the predicted boxes, and a bulk accept copies them without anyone looking."""
    if annotation.get("was_cancelled"):
        return "skipped annotations"
    untouched = not any("origin" in region for region in annotation["result"])
    if annotation.get("bulk_created") or (annotation.get("lead_time", 0) is None and untouched):
        return "annotations that nobody reviewed"
    return None


def judgements(task: Json) -> dict[str, Json]:
    """The latest reviewed annotation of each annotator."""
    reviewed = [item for item in task["annotations"] if why_not_reviewed(item) is None]
    reviewed.sort(key=lambda annotation: annotation.get("updated_at") or "")
    return {_annotator(annotation): annotation for annotation in reviewed}


def rectangles(annotation: Json) -> list[Json]:
    """Regions of `RectangleLabels`, or of `Labels` on a `Rectangle`."""
    return [
        region
        for region in annotation["result"]
        if region.get("type") in ("rectanglelabels", "labels")
        and {"x", "height"} <= region["value"].keys()
    ]


def region_label(region: Json) -> str:
    return next(iter(region["value"][region["type"]]), "(none)")


def region_box(value: Json, width: float, height: float) -> tuple[float, float, float, float]:
    """The upright box around a region, which turns clockwise about its top left corner."""
    x, across = (float(value[name]) * width / 100 for name in ("x", "width"))
    y, down = (float(value[name]) * height / 100 for name in ("y", "height"))
    angle = math.radians(float(value.get("rotation") or 0))
    cos, sin = math.cos(angle), math.sin(angle)
    corners = ((0.0, 0.0), (across, 0.0), (0.0, down), (across, down))
    xs = [x + a * cos - d * sin for a, d in corners]
    ys = [y + a * sin + d * cos for a, d in corners]
    return min(xs), min(ys), max(xs), max(ys)


def photo_name(task: Json) -> str:
    """The photo's path as far as the task tells it, without what Label Studio added."""
    data = task["data"]
    texts = [value for value in data.values() if isinstance(value, str)]
    reference = data.get("photo") or data.get("image")
    if not reference:
        references = [text for text in texts if re.search(r"\.\w{3,4}($|\?)", text)]
        if len(references) != 1:
            raise MainCharacterError(
                f"cannot tell the photo of task {task.get('id')}: its data has no `image`"
            )
        reference = references[0]
    if reference.startswith("data:"):
        return f"task {task.get('id')}"
    if not re.match(r"/data/|https?://", reference):
        return reference
    try:
        url = urlsplit(reference)
    except ValueError:
        return reference
    if url.path.startswith("/data/local-files"):
        return parse_qs(url.query).get("d", [reference])[0]
    return re.sub(r"^/data/upload/\d+/([0-9a-f]{8}-)?", "", unquote(url.path))


def _annotator(annotation: Json) -> str:
    who = annotation.get("completed_by") or annotation.get("updated_by") or "unknown"
    return str(who.get("email") or who["id"] if isinstance(who, dict) else who)


def _clarity(annotation: Json) -> bool | None:
    choices = [
        c for region in annotation["result"] for c in region.get("value", {}).get("choices", ())
    ]
    return next((_CLARITY[word] for word in map(str.casefold, choices) if word in _CLARITY), None)
