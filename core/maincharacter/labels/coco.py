"""Labels from COCO JSON, also as CVAT, Label Studio and Roboflow export it."""

from collections import Counter, defaultdict
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats
from maincharacter.base.columns import CORNERS
from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import KEY, Labels, as_codes, require_roles, role_of
from maincharacter.labels.label_studio import photo_name
from maincharacter.labels.names import ROBOFLOW_NAME, STUDIO_NAME
from maincharacter.table.corrections import YES

Json = dict[str, Any]
_OVERHANG = 1.05  # boxes are drawn a little past the edge of a photo


def read_coco(coco: Json, annotator: str, main_label: str | None = None) -> Labels:
    """A photo without any person is unlabelled: COCO cannot say that it was looked at.

    A file is one annotator, but Label Studio lists a photo once for each judgement of it.
    """
    names = {category["id"]: category["name"] for category in coco["categories"]}
    require_roles(names.values(), main_label)
    roles = {key: role_of(name, main_label) for key, name in names.items()}
    images = {image["id"]: image for image in coco["images"]}
    if len(images) < len(coco["images"]):
        raise MainCharacterError("two images have the same id")

    boxes, left_out = defaultdict[Any, list[Json]](list), Counter[str]()
    for box in coco["annotations"]:
        if box["image_id"] not in images or box["category_id"] not in roles:
            raise MainCharacterError(f"annotation {box.get('id')} has an unknown image or category")
        if roles[box["category_id"]] is None or _is_yes(box.get("iscrowd")):
            left_out["boxes of crowds or with other labels"] += 1
        else:
            boxes[box["image_id"]].append(box)
    from_studio = _is_from_label_studio(coco)
    photos = _photo_names(coco["images"], from_studio)
    judgements = Counter(image["file_name"] for image in coco["images"] if from_studio)
    has_several = max(judgements.values(), default=1) > 1

    reviews, kept, seen = [], [], Counter[str]()
    for key, image in images.items():
        file, drawn = image["file_name"], boxes[key]
        if not drawn and judgements[file] < 2:
            left_out["unlabelled photos"] += 1
            continue
        seen[file] += 1
        # Label Studio names its annotators only with LABEL_STUDIO_FORCE_ANNOTATOR_EXPORT.
        named = from_studio and drawn and drawn[0].get("annotator")
        unnamed = f"{annotator}, opinion {seen[file]}" if has_several else annotator
        reviews.append(
            {
                "photo": photos[file],
                "annotator": str(named or unnamed),
                "width": float(image.get("width") or 0) or None,
                "height": float(image.get("height") or 0) or None,
                "clear": _is_yes(image.get("clear")),
                "exported_as": _exported_as(file, from_studio),
                "codes": _codes(image),
            }
        )
        kept.append(drawn)
    return _with_people(Labels.of(reviews, [], left_out), kept, roles)


def _with_people(labels: Labels, drawn: list[list[Json]], roles: dict[Any, str | None]) -> Labels:
    """With the boxes that were `drawn` in each of its reviews."""
    boxes = [box for of_review in drawn for box in of_review]
    if odd := next((box for box in boxes if len(box["bbox"]) != 4), None):
        raise MainCharacterError(
            f"annotation {odd.get('id')}: expected a bbox of x, y, width and height, got "
            f"{len(odd['bbox'])} numbers"
        )
    review = np.repeat(np.arange(len(drawn)), [len(of_review) for of_review in drawn])
    numbers = np.array([box["bbox"] for box in boxes], np.float64).reshape(-1, 4)
    codes = [_codes(box) for box in boxes]
    # CVAT stores a box as it was before it was turned about its centre, and the degrees.
    turns = (
        of_box.get("rotation") or box.get("rotation") or 0
        for box, of_box in zip(boxes, codes, strict=True)
    )
    angles = np.radians(np.array(list(turns), np.float64))
    reviews, sizes = labels.reviews, pl.col("width", "height")
    if boxes and _are_shares(numbers, reviews.select(sizes).to_numpy()[review], angles != 0):
        reviews = reviews.with_columns(sizes.fill_null(1))
        numbers *= np.tile(reviews.select(sizes).to_numpy()[review], 2)

    sides = numbers[:, 2:]
    turned = (
        sides * np.abs(np.cos(angles))[:, None] + sides[:, ::-1] * np.abs(np.sin(angles))[:, None]
    )
    starts = numbers[:, :2] + (sides - turned) / 2
    votes = [given if isinstance(given := box.get("votes"), list) else None for box in boxes]
    people = reviews.select(KEY)[review].with_columns(
        *as_codes(codes),
        role=pl.Series([roles[box["category_id"]] for box in boxes], dtype=pl.String),
        votes=pl.Series(
            [None if given is None else sum(map(int, given)) for given in votes], dtype=pl.Int64
        ),
        voters=pl.Series(
            [None if given is None else len(given) for given in votes], dtype=pl.Int64
        ),
        **dict(zip(CORNERS, np.hstack([starts, starts + turned]).T, strict=True)),
    )
    return Labels.of(reviews, people, labels.left_out)


def _is_yes(value: object) -> bool | None:
    """Some tools write numbers and truth values as text."""
    if isinstance(value, str):
        return value.strip().lower() in YES
    return None if value is None else bool(value)


def _codes(entry: Json) -> Json:
    return entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}


def _are_shares(numbers: Floats, frames: Floats, is_turned: Bools) -> bool:
    """Whether these boxes in these frames run from 0 to 1. Other conventions are refused."""
    is_small = (np.abs(numbers) <= 2).all(axis=1)
    starts, sides = numbers[~is_turned, :2], numbers[~is_turned, 2:]
    frames = np.ones_like(starts) if is_small.all() else frames[~is_turned]
    overhangs = (starts + sides > frames * _OVERHANG).any()
    # A slip of the mouse leaves a tiny box too, but not in the very corner.
    if is_small.any() and not is_small.all() and numbers[is_small, 2:].all(axis=1).any():
        got = "some in pixels and some from 0 to 1"
    elif overhangs and ((starts < sides) & (sides <= frames * _OVERHANG)).all():
        got = "what look like two corners"
    elif overhangs and (np.abs(starts / frames - 0.5) + sides / frames / 2 <= 0.51).all():
        got = "what look like centres"
    elif len(starts) > 2 and (frames > 200).all() and (starts + sides <= 100 * _OVERHANG).all():
        got = "what look like percentages"
    else:
        return bool(is_small.all())
    raise MainCharacterError(
        f"expected each bbox as x and y of the top left corner, width and height, got {got}"
    )


def _is_from_label_studio(coco: Json) -> bool:
    """Without its `info`, by the prefixes; those of digits alone may be the photos' own dates."""
    if isinstance(info := coco.get("info"), dict) and info.get("contributor") == "Label Studio":
        return True
    found = [STUDIO_NAME.fullmatch(image["file_name"]) for image in coco["images"]]
    return all(found) and any(not name["prefix"][:-1].isdigit() for name in found if name)


def _exported_as(file: str, from_studio: bool) -> str | None:
    if from_studio and STUDIO_NAME.fullmatch(file):
        return file
    return file if ROBOFLOW_NAME.fullmatch(file) else None


def _photo_names(images: list[Json], from_studio: bool) -> dict[str, str]:
    """Each file's name before a tool changed it, unless that would give two files one name."""
    names = {image["file_name"]: _first_name(image, from_studio) for image in images}
    uses = Counter(names.values())
    return {file: name if uses[name] == 1 else file for file, name in names.items()}


def _first_name(image: Json, from_studio: bool) -> str:
    file = image["file_name"]
    if found := ROBOFLOW_NAME.fullmatch(file):
        return (image.get("extra") or {}).get("name") or f"{found['stem']}.{found['suffix']}"
    if not from_studio:
        return file
    is_copy = not file.startswith(("/data/local-files", "http"))
    if is_copy and (found := STUDIO_NAME.fullmatch(file)):
        return unquote(found["name"])
    return photo_name({"data": {"image": file}})
