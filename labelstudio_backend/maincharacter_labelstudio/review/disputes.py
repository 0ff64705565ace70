"""Photos on which the annotators are tied, and offering them to someone who settles them."""

from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl

from maincharacter.base.columns import CORNERS, MAIN
from maincharacter.evaluation.units import TIE, find_truth
from maincharacter.labels.base import CODE, Labels
from maincharacter.labels.label_studio import DISPUTE, Json
from maincharacter.labels.variables import PERSON, Codebook, Variable
from maincharacter_labelstudio.client.config import Layout
from maincharacter_labelstudio.client.regions import region
from maincharacter_labelstudio.client.screen import tag_name
from maincharacter_labelstudio.client.studio import Project, Studio, where
from maincharacter_labelstudio.review.reviews import Reviews

TAB = "Disputed"


@dataclass(frozen=True)
class Opinions:
    """What the annotators said of a person, or of the whole photo, where `box` is None.

    Attributes:
        role: the majority's, or `tie`.
        said: for `role` and for each variable, who gave each answer.
    """

    box: list[float] | None = None
    role: str | None = None
    said: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    def majority(self, question: str) -> str | None:
        answers = self.said.get(question, {})
        most = max(map(len, answers.values()), default=0)
        leading = [answer for answer, who in answers.items() if len(who) == most]
        return leading[0] if len(leading) == 1 else None

    @property
    def tied(self) -> list[str]:
        return [question for question in self.said if self.majority(question) is None]

    def __str__(self) -> str:
        return " ".join(
            f"Disputed {question}: "
            + "; ".join(
                f"{answer} ({', '.join(who)})" for answer, who in self.said[question].items()
            )
            + "."
            for question in self.tied
        )


def disputes(labels: Labels, codebook: Codebook = ()) -> dict[str, list[Opinions]]:
    """The photos with a tie on a role or a variable, and no ground truth. Boxes are in shares."""
    is_open = ~pl.col("ground_truth").fill_null(False).any().over("photo")
    labels = labels.filter(is_open, pl.len().over("photo") > 1).coded(codebook)
    if not labels.reviews.height:
        return {}
    in_shares = labels.reviews.select("photo", width=1, height=1).unique()
    truth = find_truth(labels.in_frames(in_shares))
    ratings = truth.units.ratings.with_columns(
        role=pl.when("main").then(pl.lit(MAIN)).otherwise(pl.lit("not main"))
    )
    leads = truth.people.filter(pl.col("role").is_in([MAIN, TIE]))
    asked = {"role": (ratings, "unit", "role")}
    for variable in codebook:
        rows, key = truth.units.people.join(leads, on="unit", how="semi"), "unit"
        if variable.describes != PERSON:
            rows, key = truth.reviews, "photo_number"
        if CODE + variable.name in rows:
            asked[variable.name] = rows.drop_nulls(CODE + variable.name), key, CODE + variable.name
    numbers = pl.concat([_tied(*question) for question in asked.values()]).implode()
    is_disputed = pl.col("photo_number").is_in(numbers)

    found: dict[str, list[Opinions]] = defaultdict(list)
    opinions: dict[tuple[str, int], Opinions] = {}
    for photo, number in truth.photos.filter(is_disputed).select("photo", "photo_number").rows():
        found[photo].append(opinions.setdefault(("photo_number", number), Opinions()))
    people = truth.people.filter(is_disputed).select("photo", "unit", "role", *CORNERS)
    for photo, unit, role, *box in people.rows():
        found[photo].append(opinions.setdefault(("unit", unit), Opinions(box, role)))
    for question, (rows, key, column) in asked.items():
        for number, who, answer in rows.filter(is_disputed).select(key, "annotator", column).rows():
            opinions[key, number].said.setdefault(question, {}).setdefault(answer, []).append(who)
    return dict(found)


def offer(
    studio: Studio, project: Project, reviews: Reviews, codebook: Codebook
) -> tuple[int, str]:
    """Give the token's owner a draft on each disputed photo, and a tab that lists them.

    A row with a draft opens that, and not an annotator's review. Returns their number and the tab.
    """
    found = disputes(reviews.labels, codebook)
    for photo, opinions in found.items():
        path, doing = f"/api/tasks/{reviews.tasks[photo]['id']}/drafts", f"offer {photo}"
        mine = studio.call("GET", path.removesuffix("drafts"), doing).json()["drafts"]
        if not any(str(r.get("id")).startswith(DISPUTE) for draft in mine for r in draft["result"]):
            draft = {"result": _draft(opinions, project.layout, codebook), "lead_time": 0}
            studio.call("POST", path, doing, json=draft)
    return len(found), _tab(studio, project) if found else ""


def _tied(rows: pl.DataFrame, key: str, column: str) -> pl.Series:
    votes = rows.group_by(key, column).agg(pl.len(), number=pl.col("photo_number").first())
    leading = votes.filter(pl.col("len") == pl.col("len").max().over(key))
    return leading.filter(pl.col(key).is_duplicated())["number"]


def _draft(opinions: list[Opinions], layout: Layout, codebook: Codebook) -> list[Json]:
    """Every person, with what the majority said. A tied variable is left to be answered."""
    result = []
    for number, about in enumerate(opinions):
        base: Json = {"id": f"{DISPUTE}{number}", "to_name": layout.image, "value": {}}
        if about.box:
            role = MAIN if about.role == TIE else str(about.role)
            score = 0.5 if about.tied else None  # which marks it in the editor's list
            result.append(drawn := region(layout, base["id"], role, about.box, score, str(about)))
            base["value"] = {k: v for k, v in drawn["value"].items() if k != "rectanglelabels"}
        for variable in codebook:
            if variable.name in about.said:
                result.append(_choice(base, variable, about.majority(variable.name)))
    return result


def _choice(base: Json, variable: Variable, answer: str | None) -> Json:
    own = {} if variable.describes == PERSON else {"id": f"{base['id']}-{variable.name}"}
    value = base["value"] | {"choices": [answer] if answer else []}
    return base | own | {"from_name": tag_name(variable), "type": "choices", "value": value}


def _tab(studio: Studio, project: Project) -> str:
    """It must not be the first tab, whose filters Label All Tasks would follow."""
    path, doing = "/api/dm/views/", "make the tab of disputed photos"
    tabs = studio.call("GET", path, doing, params={"project": project.id}).json()
    if not tabs:
        studio.call("POST", path, doing, json={"project": project.id, "data": {"title": "Default"}})
    items = [
        where("total_annotations", "greater", 1),
        where("draft_exists", "equal", True, "Boolean"),
    ]
    data = {"title": TAB, "filters": {"conjunction": "and", "items": items}}
    old = next((tab["id"] for tab in tabs if tab["data"].get("title") == TAB), None)
    method, path = ("PATCH", f"{path}{old}/") if old else ("POST", path)
    tab = studio.call(method, path, doing, json={"project": project.id, "data": data}).json()
    return f"{studio.link(project)}?tab={tab['id']}"
