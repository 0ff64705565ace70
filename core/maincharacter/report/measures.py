"""What the report measures. Each figure is a ratio of two sums over photos."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.base.arrays import Floats
from maincharacter.base.columns import MAIN, SIDE
from maincharacter.evaluation.estimation import Kinds, Sums
from maincharacter.labels.base import CODE
from maincharacter.labels.variables import PHOTO, Variable
from maincharacter.report.collection import View
from maincharacter.report.groups import by_frequency

PHOTOS, MAINS, SIDES = "photos", "main characters", "side characters"
_MAX_OTHER_VALUES = 3
_TITLES = {"expression": "Apparent expression", "distance": "Social distance"}


@dataclass(frozen=True)
class Measure:
    """`key` names it in the export, and `unit` is what it is a share or mean of."""

    key: str
    label: str
    unit: str = PHOTOS
    is_share: bool = True
    in_percent: bool = True


@dataclass(frozen=True)
class Topic:
    """Measures that are shown together: the overview's, or the shares of a variable's values."""

    title: str
    measures: list[Measure]
    variable: Variable | None = None
    unit: str = PHOTOS

    @property
    def heading(self) -> str:
        return self.title if self.unit == PHOTOS else f"{self.title} of {self.unit}"

    def title_of(self, measure: Measure) -> str:
        return f"{self.heading}: {measure.label}" if self.variable else measure.label


ONE_MAIN = Measure("one_main_character", "Photos with exactly one main character")
ANY_MAIN = Measure("any_main_character", "Photos with a main character")
MAINS_PER_PHOTO = Measure(
    "main_characters", "Main characters per photo", is_share=False, in_percent=False
)
FACE_HEIGHT = Measure(
    "face_height",
    "Height of a main character's face, as a share of the frame",
    MAINS,
    is_share=False,
)
ANY_PEOPLE = Measure("any_people", "Photos with people")
PEOPLE_PER_PHOTO = Measure(
    "people", "People per photo with people", is_share=False, in_percent=False
)
OVERVIEW = Topic(
    "Photos and their people",
    [ONE_MAIN, ANY_MAIN, MAINS_PER_PHOTO, FACE_HEIGHT, ANY_PEOPLE, PEOPLE_PER_PHOTO],
)
F1 = Measure("f1", "The model's F1 against the labels", in_percent=False)
ACCURACY = Topic("Accuracy", [F1])
OF_EVERYONE = (ANY_PEOPLE, PEOPLE_PER_PHOTO)


def variable_topics(variables: list[Variable], views: list[View]) -> list[Topic]:
    """For the variables that have values in any of the views, the table's first."""
    topics = []
    for variable in variables:
        name = CODE + variable.name
        tables = [view.photos if variable.describes == PHOTO else view.people for view in views]
        if not (found := [table[name] for table in tables if name in table]):
            continue
        others = [value for value in by_frequency(pl.concat(found)) if value not in variable.values]
        values = [*variable.values, *others[:_MAX_OTHER_VALUES]]
        plain = variable.name.replace("_", " ")
        title = _TITLES.get(variable.name, plain[0].upper() + plain[1:])
        units = [PHOTOS] if variable.describes == PHOTO else [MAINS]
        if units == [MAINS] and name in tables[0] and tables[0].filter(role=SIDE)[name].count():
            units.append(SIDES)
        for unit in units:
            prefix = f"{SIDE}:" if unit == SIDES else ""
            measures = [
                Measure(f"{prefix}{variable.name}={value}", value, unit) for value in values
            ]
            topics.append(Topic(title, measures, variable, unit))
    return topics


def kinds_of(topics: list[Topic]) -> Kinds:
    measures = [measure for topic in topics for measure in topic.measures]
    firsts = [at == 0 or not t.variable for t in topics for at in range(len(t.measures))]
    return Kinds(
        np.array([measure.is_share for measure in measures]),
        np.array([0.0 if measure is FACE_HEIGHT else 1.0 for measure in measures]),
        np.cumsum(firsts) - 1,
    )


def sums_of(topics: list[Topic], view: View, confusion: Floats | None = None) -> Sums:
    """A column for each measure of the topics. One that the view lacks counts nothing.

    Args:
        confusion: `(photos, 3)`, the model's right, false and missed main characters.
    """
    if confusion is None:
        confusion = np.zeros((view.photos.height, 3))
    pairs = []
    for topic in topics:
        if topic.variable:
            pairs += _shares(topic, topic.variable, view)
        elif topic is ACCURACY:
            pairs.append((2 * confusion[:, 0], confusion @ [2, 1, 1]))
        else:
            pairs += _overview(view)
    return Sums(*(np.array(part, np.float64).T for part in zip(*pairs, strict=True)))


def _overview(view: View) -> list[tuple[Floats, Floats]]:
    mains = view.people.filter(role=MAIN)
    sized = mains.drop_nulls("face_height")
    people, leads, everyone = (
        _count(view, view.people),
        _count(view, mains),
        _count(view, view.photos),
    )
    found = {
        ONE_MAIN: (1.0 * (leads == 1), everyone),
        ANY_MAIN: (1.0 * (leads > 0), everyone),
        MAINS_PER_PHOTO: (leads, everyone),
        FACE_HEIGHT: (_count(view, sized, sized["face_height"].to_numpy()), _count(view, sized)),
        ANY_PEOPLE: (1.0 * (people > 0), everyone),
        PEOPLE_PER_PHOTO: (people, 1.0 * (people > 0)),
    }
    return [found[measure] for measure in OVERVIEW.measures]


def _shares(topic: Topic, variable: Variable, view: View) -> list[tuple[Floats, Floats]]:
    role = SIDE if topic.unit == SIDES else MAIN
    rows = view.photos if topic.unit == PHOTOS else view.people
    name = CODE + variable.name
    value = pl.selectors.by_name(name) if name in rows else pl.lit(None, pl.String)
    is_wanted = pl.lit(True) if topic.unit == PHOTOS else pl.col("role") == role
    rows = rows.select("photo_number", value=pl.when(is_wanted).then(value)).drop_nulls()
    known = _count(view, rows)
    return [(_count(view, rows.filter(value=pl.lit(m.label))), known) for m in topic.measures]


def _count(view: View, rows: pl.DataFrame, amounts: Floats | None = None) -> Floats:
    return np.bincount(rows["photo_number"].to_numpy(), amounts, view.photos.height) * 1.0
