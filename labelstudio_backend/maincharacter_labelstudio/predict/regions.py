"""Our people as Label Studio's regions, whose boxes are in percent of the upright photo."""

from collections.abc import Sequence

import polars as pl

from maincharacter.base.columns import CORNERS, UNREADABLE
from maincharacter.labels.label_studio import Json
from maincharacter.methods.explain import explain
from maincharacter_labelstudio.client.config import Layout

_DECIMALS = 4


def region(
    layout: Layout,
    region_id: str,
    role: str,
    box: Sequence[float],
    score: float | None,
    explanation: str,
) -> Json:
    """`box` is x1, y1, x2, y2 in shares of the photo. Label Studio checks nothing, so we clip."""
    x1, y1, x2, y2 = (round(100 * min(max(share, 0), 1), _DECIMALS) for share in box)
    value = {
        "x": x1,
        "y": y1,
        "width": round(x2 - x1, _DECIMALS),
        "height": round(y2 - y1, _DECIMALS),
    }
    return {
        "id": region_id,
        "from_name": layout.control,
        "to_name": layout.image,
        "type": "rectanglelabels",
        "value": value | {"rotation": 0, "rectanglelabels": [layout.labels[role]]},
        **({} if score is None else {"score": score}),
        **({"meta": {"text": [explanation]}} if explanation else {}),
    }


def predictions(people: pl.DataFrame, layout: Layout, version: str) -> dict[str, Json]:
    """The prediction of each readable photo. Its score is the photo's certainty."""
    found: dict[str, Json] = {}
    wanted = pl.selectors.by_name(
        "photo", "person", "role", "score", "certainty", "width", "height", *CORNERS
    ) | pl.selectors.matches("^(why_.*|gate)$")
    for row in people.filter(pl.col("status") != UNREADABLE).select(wanted).iter_rows(named=True):
        prediction = found.setdefault(
            row["photo"], {"result": [], "score": row["certainty"], "model_version": version}
        )
        if row["role"]:
            box = [row[c] / row["width" if c.startswith("x") else "height"] for c in CORNERS]
            prediction["result"].append(
                region(
                    layout, f"person-{row['person']}", row["role"], box, row["score"], explain(row)
                )
            )
    return found
