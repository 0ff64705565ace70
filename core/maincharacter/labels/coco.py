"""Labels from COCO JSON. A file is one annotator."""

from collections import Counter
from typing import Any

from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import Labels, require_roles, role_of


def read_coco(coco: dict[str, Any], annotator: str, main_label: str | None = None) -> Labels:
    """A photo without any person is unlabelled: COCO cannot say that it was looked at."""
    names = {category["id"]: category["name"] for category in coco["categories"]}
    require_roles(names.values(), main_label)
    roles = {key: role_of(name, main_label) for key, name in names.items()}
    images = {image["id"]: image for image in coco["images"]}
    if len(images) < len(coco["images"]):
        raise MainCharacterError("two images have the same id")

    people, reviewed, left_out = [], set(), Counter[str]()
    for box in coco["annotations"]:
        if box["image_id"] not in images or box["category_id"] not in roles:
            raise MainCharacterError(f"annotation {box.get('id')} has an unknown image or category")
        if (role := roles[box["category_id"]]) is None or box.get("iscrowd"):
            left_out["boxes of crowds or with other labels"] += 1
            continue
        x, y, width, height = map(float, box["bbox"])
        votes = box.get("votes")
        reviewed.add(box["image_id"])
        people.append(
            {
                "photo": images[box["image_id"]]["file_name"],
                "annotator": annotator,
                "role": role,
                "x1": x,
                "y1": y,
                "x2": x + width,
                "y2": y + height,
                **({"votes": sum(votes), "voters": len(votes)} if isinstance(votes, list) else {}),
            }
        )
    left_out["unlabelled photos"] = len(images) - len(reviewed)
    reviews = [
        {
            "photo": image["file_name"],
            "annotator": annotator,
            "clear": image.get("clear"),
            **{side: float(image.get(side) or 0) or None for side in ("width", "height")},
        }
        for key, image in images.items()
        if key in reviewed
    ]
    return Labels.of(reviews, people, left_out)
