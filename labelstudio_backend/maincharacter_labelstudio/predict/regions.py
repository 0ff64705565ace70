"""Our people as the predictions of tasks."""

import polars as pl

from maincharacter.base.columns import CORNERS, UNREADABLE
from maincharacter.labels.label_studio import Json
from maincharacter.methods.explain import REASON, reasons
from maincharacter.methods.profile import Profile
from maincharacter_labelstudio.client.config import Layout
from maincharacter_labelstudio.client.regions import region


def predictions(
    people: pl.DataFrame, layout: Layout, profile: Profile, version: str
) -> dict[str, Json]:
    """The prediction of each readable photo. Its score is the photo's certainty."""
    found: dict[str, Json] = {}
    people = people.with_columns(reasons(people, profile)).filter(pl.col("status") != UNREADABLE)
    wanted = ("photo", "person", "role", "score", "certainty", "width", "height", REASON, *CORNERS)
    for row in people.select(wanted).iter_rows(named=True):
        prediction = found.setdefault(
            row["photo"], {"result": [], "score": row["certainty"], "model_version": version}
        )
        if row["role"]:
            box = [row[c] / row["width" if c.startswith("x") else "height"] for c in CORNERS]
            prediction["result"].append(
                region(
                    layout, f"person-{row['person']}", row["role"], box, row["score"], row[REASON]
                )
            )
    return found
