"""The export's tables: estimates, photos and people, each variable with a name and a meaning."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from maincharacter.base.columns import (
    MAIN,
    NOBODY,
    OK,
    SIDE,
    UNREADABLE,
    Column,
    box_names,
    number,
    text,
    whole,
)
from maincharacter.cues.base import FRAME_NAMES
from maincharacter.evaluation.units import TIE
from maincharacter.labels.base import CODE
from maincharacter.methods import METHODS
from maincharacter.report.collection import DERIVED, MATCHED_BY, USER
from maincharacter.report.figures import Figure
from maincharacter.report.measures import F1
from maincharacter.report.study import Study
from maincharacter.table import codebook

ESTIMATES = {
    "figure": text("What is estimated; a variable's share is named variable=value"),
    "grouping": text("The column that gives the groups; empty for the whole collection"),
    "group": text("The group; empty for the whole collection"),
    "raw": number("The figure as counted in the table. Shares run from 0 to 1"),
    "estimate": number("The corrected figure, or the raw one where corrected is no"),
    "low": number("Lower end of the estimate's 95% interval"),
    "high": number("Upper end of the estimate's 95% interval"),
    "difference": number("The estimate less that of the other groups together"),
    "difference_low": number("Lower end of the difference's 95% interval"),
    "difference_high": number("Upper end of the difference's 95% interval"),
    "significant": text("yes if the difference stands after allowing for all comparisons"),
    "corrected": text("yes if the estimate rests on a labelled random sample"),
    "why_not_corrected": text("Why it does not"),
    "n": whole("How many units the raw figure counts"),
    "unit": text("What n counts: photos, main characters or side characters"),
    "labelled_photos": whole("The photos of the sample that the estimate rests on"),
    "labels_to_halve": whole("Further labelled photos that would halve the interval, if any would"),
    "description": text("The figure in words"),
}
_OURS = DERIVED | {
    "status": text("Whether the photo has people, has nobody, or could not be read"),
    "role": text("The person's role, with any correction"),
    "label": text("The role that the labels give the person; empty if the photo has no labels"),
    "sampled": whole("1 if the photo's labels correct the estimates, else 0"),
    "sampling_probability": number("The photo's chance to be among those; weight by 1 over it", 8),
}
_ROLES = {MAIN: "main character", SIDE: "side character"}
_VALUES = {
    "role": _ROLES,
    "model_role": _ROLES,
    "label": _ROLES | {TIE: "the annotators are tied"},
    "status": {OK: "has people", NOBODY: "has nobody", UNREADABLE: "could not be read"},
}
# Words that R or SPSS keeps for itself.
_KEYWORDS = (
    "all and by eq ge gt le lt ne not or to with break else for function if in next repeat while"
)
_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"  # `007` is a name


@dataclass(frozen=True)
class Field:
    """A column of the export. `values` are a category's, each with its meaning."""

    cells: pl.Series
    column: Column
    values: dict[str, str] = field(default_factory=dict)
    has_users_meaning: bool = False


class Names:
    """Gives each text a name of its own that R, SPSS and file systems all take."""

    def __init__(self, *taken: str) -> None:
        self._taken, self._given = {*taken, *_KEYWORDS.split()}, dict[str, str]()

    def of(self, wanted: str, key: str = "") -> str:
        """The same `key`, or else the same text, gets the same name again."""
        if (key := key or wanted) not in self._given:
            letters = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
            name = re.sub(r"[^a-z0-9]+", "_", letters.lower())[:48].strip("_")
            name = stem = name if name[:1].isalpha() else f"column_{name}".strip("_")
            count = 1
            while name in self._taken:
                name = f"{stem}_{(count := count + 1)}"
            self._taken |= {name, f"{name}_text"}  # the SPSS syntax needs the second for a while
            self._given[key] = name
        return self._given[key]


def estimates(study: Study) -> pl.DataFrame:
    def row(
        figure: Figure, title: str, grouping: str | None, group: str | None
    ) -> tuple[object, ...]:
        found, difference, measure = figure.estimate, figure.difference, figure.measure
        is_tested = difference is not None and difference.low is not None
        return (
            *(measure.key, grouping, group, figure.raw, found.value, found.low, found.high),
            *((difference.value, difference.low, difference.high) if difference else [None] * 3),
            ("yes" if figure.is_marked else "no") if is_tested else None,
            "no" if figure.labelled is None else "yes",
            None if measure is F1 else study.uncorrected.get(measure.key),
            *(figure.count, measure.unit, figure.labelled, figure.labels_to_halve, title),
        )

    titles = {m.key: topic.title_of(m) for topic in study.topics for m in topic.measures}
    rows = [row(figure, titles[key], None, None) for key, figure in study.whole.items()]
    for comparison in study.comparisons:
        grouping = comparison.grouping
        for key, figures in comparison.figures.items():
            pairs = zip(figures, grouping.labels, strict=True)
            rows += [row(figure, titles[key], grouping.name, label) for figure, label in pairs]
    return pl.DataFrame(rows, {name: c.dtype for name, c in ESTIMATES.items()}, orient="row")


def study_tables(study: Study) -> dict[str, dict[str, Field]]:
    """`photos`, `characters` and `estimates`, each as its fields by name."""
    collection = study.collection
    photos = collection.photos.drop(FRAME_NAMES).with_columns(**_sampling(study))
    unwanted = pl.selectors.by_name(*MATCHED_BY, *box_names("model"), require_all=False)
    people = collection.people.select(
        "photo_number", ~unwanted - pl.selectors.by_name("photo_number")
    )
    described = _described(photos["method"]) | _OURS
    names = Names(*(name for table in (photos, people) for name in table.columns))
    variables = {CODE + variable.name: variable for variable in collection.variables}
    for column, variable in variables.items():  # they have the first claim on their names
        if column in photos or column in people:
            names.of(variable.name, column)

    def fields(table: pl.DataFrame) -> Iterator[tuple[str, Field]]:
        for cells in table.with_columns(pl.col("photo_number") + 1):  # SPSS counts from 1
            if variable := variables.get(cells.name):
                meaning = text(variable.meaning or variable.name)
                yield names.of(variable.name, cells.name), Field(cells, meaning, variable.values)
            elif cells.name.startswith(USER):
                heading = cells.name.removeprefix(USER)
                yield names.of(heading, cells.name), _users(cells, f"The table's column {heading}")
            else:
                yield cells.name, Field(cells, described[cells.name], _VALUES.get(cells.name, {}))

    # Programs may count the columns of photos, so those that a study may lack come last.
    last = pl.selectors.matches(f"^({CODE}|{USER}|sampl|reviewer$)")
    of_photos, of_people = dict(fields(photos.drop(last))), dict(fields(people))
    for grouping in (each for each in study.groupings if not each.parts):
        cells = grouping.values.extend_constant(None, photos.height - len(grouping.values))
        name, meaning = names.of(f"by {grouping.name}"), f"The photo's group: {grouping.name}"
        of_photos[name] = _users(cells, meaning)
        of_people[name] = _users(cells.gather(people["photo_number"]), meaning)
    of_photos |= fields(photos.select("photo_number", last))
    for heading, cells in study.metadata.columns.items():
        name = names.of(heading, f"metadata:{heading}")
        of_photos[name] = _users(cells, f"The metadata's column {heading}")
    of_estimates = {c.name: Field(c, ESTIMATES[c.name]) for c in estimates(study)}
    return {"photos": of_photos, "characters": of_people, "estimates": of_estimates}


def _described(methods: pl.Series) -> dict[str, Column]:
    """Methods share the names of some columns, but not their meanings."""
    described = dict(codebook())
    books = {name: codebook(name) for name in methods.unique().sort() if name in METHODS}
    for name in described:
        own = {method: book[name] for method, book in books.items() if name in book}
        if len(set(own.values())) == 1:
            described[name] = next(iter(own.values()))
        elif own:
            meaning = "; ".join(f"for {method}: {column.meaning}" for method, column in own.items())
            described[name] = Column(described[name].dtype, meaning, described[name].decimals)
    return described


def _sampling(study: Study) -> dict[str, pl.Series]:
    if not (design := study.design):
        return {}
    sampled, chance = np.zeros((2, study.collection.photos.height))
    sampled[design.photos], chance[: len(design.chance)] = 1, design.chance
    return {"sampled": pl.Series(sampled).cast(pl.Int64), "sampling_probability": pl.Series(chance)}


def _users(cells: pl.Series, meaning: str) -> Field:
    """The cells stay as typed, and the scripts read them as numbers if all are."""
    given = cells.drop_nulls()
    if not (len(given) and given.str.contains(_NUMBER).all()):
        return Field(cells, text(meaning), has_users_meaning=True)
    column = number(meaning) if given.str.contains(".", literal=True).any() else number(meaning, 0)
    return Field(cells, column, has_users_meaning=True)
