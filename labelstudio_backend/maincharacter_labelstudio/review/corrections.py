"""What annotators did to the predictions that they were shown."""

from collections import Counter

from maincharacter.labels.label_studio import Json, rectangles, region_box, region_label

ACTIONS = ("accepted", "relabelled", "moved", "deleted", "added")
_KEPT = ("id", "score", "meta")
_STILL_PERCENT = 0.05  # the editor rewrites coordinates with rounding errors


def started_from_prediction(annotation: Json) -> bool:
    origins = (str(region.get("origin")) for region in annotation["result"])
    return bool(annotation.get("parent_prediction")) or any(
        origin.startswith("prediction") for origin in origins
    )


def corrections(annotation: Json, predictions: list[Json]) -> Counter[str] | None:
    """Boxes by what was done to them; one may be both relabelled and moved.

    None if the prediction that the annotator saw has been deleted.
    """
    shown = _shown(annotation, predictions)
    if shown is None and started_from_prediction(annotation):
        return None
    before = {region.get("id"): region for region in rectangles(shown)} if shown else {}
    counts = Counter[str]()
    for region in rectangles(annotation):
        if (old := before.pop(region.get("id"), None)) is None:
            counts["added"] += 1
            continue
        edges = zip(*(region_box(r["value"], 100, 100) for r in (old, region)), strict=True)
        changes = {
            "relabelled": region_label(old) != region_label(region),
            "moved": any(abs(was - now) > _STILL_PERCENT for was, now in edges),
        }
        counts.update([name for name, changed in changes.items() if changed] or ["accepted"])
    return counts + Counter(deleted=len(before))


def _shown(annotation: Json, predictions: list[Json]) -> Json | None:
    """The prediction that an annotation started from. A resumed draft no longer names it.

    Its boxes keep their ids, scores and sentences, though, and those tell versions apart.
    """
    if parent := annotation.get("parent_prediction"):
        return next((p for p in predictions if p["id"] == parent), None)
    boxes, drafted = (
        {r.get("id"): r for r in rectangles(annotation)},
        annotation.get("draft_created_at"),
    )
    began = drafted or annotation.get("created_at")
    earlier = [p for p in predictions if not began or p.get("created_at", "") <= began]

    def likeness(prediction: Json) -> tuple[int, str]:
        kept = [(old, boxes[old["id"]]) for old in rectangles(prediction) if old.get("id") in boxes]
        alike = sum(old.get(key) == new.get(key) for old, new in kept for key in _KEPT)
        return alike, prediction.get("created_at", "")

    best = max(earlier, key=likeness, default=None)
    all_deleted = drafted and not started_from_prediction(annotation)
    return best if best and (likeness(best)[0] or all_deleted) else None
