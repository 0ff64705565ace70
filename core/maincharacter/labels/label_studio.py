"""Labels from Label Studio's JSON export."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from maincharacter.base.columns import CORNERS
from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import CODE, Labels, require_roles, role_of

Json = dict[str, Any]
DISPUTE = "dispute-"  # begins the ids of the boxes that an adjudicator starts from
_CLARITY = {"clear": True, "unclear": False}
_SERVED = r"/(?:data/upload/|data/local-files|storage-data/uploaded|tasks/\d+/(?:resolve|presign))"


def read_tasks(tasks: Iterable[Json], main_label: str | None = None) -> Labels:
    """Each annotator's latest real judgement of each task.

    A task's data may give `photo`, `content_hash` and `route`; else its image names the photo.
    """
    reviews, people, found, left_out = [], [], set(), Counter[str]()
    emails: dict[str, str] = {}
    for task in tasks:
        for annotation in task["annotations"]:
            if reason := why_not_reviewed(annotation):
                left_out[reason] += 1
            elif _editor(annotation):
                left_out["reviews that a colleague overwrote, which count as the colleague's"] += 1
            if isinstance(who := annotation.get("completed_by"), dict) and who.get("email"):
                emails[_user(who)] = who["email"]
        if not (latest := judgements(task)):
            left_out["unlabelled photos"] += 1
            continue
        photo, data, truth = photo_name(task), task["data"], _ground_truth(latest)
        for annotator, annotation in latest.items():
            key = {"photo": photo, "annotator": annotator}
            regions, codes = rectangles(annotation), _codes(annotation)
            sized = next((region for region in regions if "original_width" in region), {})
            width, height = (
                float(sized.get(f"original_{side}") or 1) for side in ("width", "height")
            )
            for region in regions:
                found.add(label := region_label(region))
                own = {"id": region.get("id"), "codes": codes.pop(str(region.get("id")), None)}
                if role := role_of(label, main_label):
                    box = dict(
                        zip(CORNERS, region_box(region["value"], width, height), strict=True)
                    )
                    people.append({**key, **box, **own, "role": role})
                else:
                    left_out["boxes with other labels"] += 1
            about = {
                **{name: data.get(name) for name in ("content_hash", "route")},
                "exported_as": data.get("exported_as")
                if _is_named(task)
                else upload_name(_reference(task)),
                "clear": _clarity(annotation),
                "ground_truth": annotator == truth or None,
                "codes": {name: value for rest in codes.values() for name, value in rest.items()},
            }
            reviews.append({**key, **about, "width": width, "height": height})
    require_roles(found, main_label)
    # An export names the last editor of an annotation by number alone.
    emails |= {_adjudicator(user): _adjudicator(email) for user, email in emails.items()}
    return Labels.of(reviews, people, left_out).renamed("annotator", emails)


def why_not_reviewed(annotation: Json) -> str | None:
    """A skip keeps the predicted boxes, and a bulk accept copies them without anyone looking."""
    if annotation.get("was_cancelled"):
        return "skipped annotations"
    untouched = not any("origin" in region for region in annotation["result"])
    if annotation.get("bulk_created") or (annotation.get("lead_time", 0) is None and untouched):
        return "annotations that nobody reviewed"
    return None


def judgements(task: Json) -> dict[str, Json]:
    """Each annotator's latest reviewed annotation, unless another is marked as ground truth."""
    reviewed = [item for item in task["annotations"] if why_not_reviewed(item) is None]
    reviewed.sort(key=lambda item: (bool(item.get("ground_truth")), item.get("updated_at") or ""))
    return {_annotator(annotation): annotation for annotation in reviewed}


def is_adjudication(annotation: Json) -> bool:
    return any(str(region.get("id")).startswith(DISPUTE) for region in annotation["result"])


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
    reference = _reference(task)
    if _is_named(task):
        return reference
    if reference.startswith("data:"):
        return f"task {task.get('id')}"
    if not re.match(r"/(storage-)?data/|https?://", reference := own_path(reference)):
        return reference
    try:
        url = urlsplit(reference)
    except ValueError:
        return reference
    path, query = own_path(url.path), parse_qs(url.query)
    if path.startswith("/data/local-files"):
        return query.get("d", [reference])[0]
    if path.startswith("/storage-data/uploaded"):
        path = own_path(query.get("filepath", [reference])[0])
    return re.sub(r"^/data/upload/\d+/([0-9a-f]{8}-)?", "", unquote(path))


def upload_name(reference: object) -> str | None:
    """The path of an upload, whose name has lost its punctuation. None for any other image."""
    path = own_path(str(reference))
    return unquote(path) if path.startswith("/data/upload/") else None


def own_path(reference: str) -> str:
    """An image that Label Studio serves, as its path from Label Studio's root; others as given.

    Under a sub-path it stores `/prefix/data/upload/...`, and with cloud storage `upload/1/...`.
    """
    if re.match(r"upload/\d+/", reference):
        return f"/data/{reference}"
    prefix = re.match(rf"(?:/[^/?#]+)*?(?={_SERVED})", reference)
    return reference[prefix.end() :] if prefix else reference


def _is_named(task: Json) -> bool:
    """A task that we made has a route, and its photo's own name."""
    return bool(task["data"].get("route") and task["data"].get("photo"))


def _reference(task: Json) -> str:
    data = task["data"]
    if named := data.get("photo") or data.get("image"):
        return named
    texts = [value for value in data.values() if isinstance(value, str)]
    references = [text for text in texts if re.search(r"\.\w{3,4}($|\?)", text)]
    if len(references) != 1:
        raise MainCharacterError(
            f"cannot tell the photo of task {task.get('id')}: its data has no `image`"
        )
    return references[0]


def _user(who: Any) -> str:
    return str(who.get("id") or who["email"] if isinstance(who, dict) else who)


def _editor(annotation: Json) -> str | None:
    """Who changed a colleague's annotation. Marking it as ground truth sets `updated_by` too."""
    author, editor = annotation.get("completed_by"), annotation.get("updated_by")
    is_edited = author and editor and _user(author) != _user(editor)
    return _user(editor) if is_edited and not annotation.get("ground_truth") else None


def _annotator(annotation: Json) -> str:
    author = annotation.get("completed_by") or annotation.get("updated_by") or "unknown"
    who = _editor(annotation) or _user(author)
    return _adjudicator(who) if is_adjudication(annotation) else who


def _adjudicator(who: str) -> str:
    """A name of its own, so that the same person's first review stays."""
    return f"{who} (adjudicating)"


def _ground_truth(latest: dict[str, Json]) -> str | None:
    """The annotator whose review is marked as ground truth, or else the last adjudicator."""
    marked = [who for who, review in latest.items() if review.get("ground_truth")]
    settling = [who for who, review in latest.items() if is_adjudication(review)]
    return next(reversed(marked or settling), None)


def _choices(annotation: Json) -> list[tuple[str, str, str]]:
    """The region's id, the tag's name and the answer, of each choice."""
    return [
        (str(region.get("id")), str(region.get("from_name")), str(answer))
        for region in annotation["result"]
        for answer in region.get("value", {}).get("choices", ())
    ]


def _codes(annotation: Json) -> dict[str, dict[str, str]]:
    """The values of variables by the id of their box. Those of the photo have other ids."""
    codes: dict[str, dict[str, str]] = defaultdict(dict)
    for region, tag, answer in _choices(annotation):
        if not _is_clarity(tag, answer):
            name = unquote(tag.removeprefix(CODE))
            codes[region][name] = "; ".join(filter(None, (codes[region].get(name), answer)))
    return codes


def _is_clarity(tag: str, answer: str) -> bool:
    return answer.casefold() in _CLARITY and not tag.startswith(CODE)


def _clarity(annotation: Json) -> bool | None:
    answers = (answer for _, tag, answer in _choices(annotation) if _is_clarity(tag, answer))
    return next((_CLARITY[answer.casefold()] for answer in answers), None)
