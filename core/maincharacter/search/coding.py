"""Coding a variable for all main characters, from those that people have coded."""

import os
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.base.columns import MAIN
from maincharacter.base.extras import require_extra
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.intervals import Estimate, bootstrap
from maincharacter.evaluation.merging import correct
from maincharacter.formats.cutting import PhotoFiles, left_out
from maincharacter.formats.spreadsheet import plain_name
from maincharacter.labels import Labels
from maincharacter.labels.base import CODE, code_columns
from maincharacter.labels.variables import PERSON, Codebook, Variable
from maincharacter.search.embedding import Embedding
from maincharacter.search.vectors import VectorFile
from maincharacter.table.columns import CORRECTABLE, twin, user_columns, with_absent
from maincharacter.table.columns import codebook as our_columns
from maincharacter.table.corrections import settled

FOLDS = 5
PROBABILITY = "_probability"  # ends the name of the column that says how sure the model is
USABLE_KAPPA, GOOD_KAPPA = 0.6, 0.8
_MAX_VALUES = 100


@dataclass(frozen=True)
class Coded:
    """The table with the variable, the model's word for it, and that word's probability.

    Attributes:
        examples: how many people have each value from a person.
        kappa: Cohen's kappa of the model with those, each judged without its photo's examples.
        filled: how many people have the model's value as their final one.
    """

    people: pl.DataFrame = field(repr=False)
    variable: str
    examples: dict[str, int]
    kappa: Estimate
    filled: int
    problems: list[str]

    @property
    def is_usable(self) -> bool:
        return (self.kappa.value or 0) >= USABLE_KAPPA

    def __str__(self) -> str:
        if not self.is_usable:
            verdict = (
                f"That is too low to use: below {USABLE_KAPPA}. Code more examples, merge values "
                "that look alike, or code this variable by hand."
            )
        elif (self.kappa.low or 0) < GOOD_KAPPA:
            verdict = "Usable, with errors: correct its figures with a labelled random sample."
        else:
            verdict = "That is good agreement. A labelled random sample still corrects its figures."
        counts = ", ".join(f"{count:,} {value}" for value, count in self.examples.items())
        lines = [
            f"{self.variable}: learned from {counts}; filled in for {self.filled:,} people.",
            f"Kappa with people's values, by {FOLDS}-fold cross-validation: {self.kappa}.",
        ]
        return "\n".join([*lines, verdict, *left_out(self.problems)])


def code_variable(
    people: pl.DataFrame,
    labels: Labels | None,
    variable: str,
    photos: PhotoFiles,
    *,
    codebook: Codebook = (),
    expert: str | None = None,
    vectors: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Coded:
    """Learn `variable` from people's values in the table and in `labels`, and fill in the rest.

    People's values stay. The other arguments are those of `embed_leads` and `correct`.
    """
    coding = Coding(people, labels, variable, VectorFile(vectors), codebook, expert)
    coding.embedding.run(photos, progress, workers)
    return coding.result()


class Coding:
    """The steps of `code_variable`: check the examples, run `embedding`, and take the `result`."""

    def __init__(
        self,
        people: pl.DataFrame,
        labels: Labels | None,
        name: str,
        vectors: VectorFile,
        codebook: Codebook = (),
        expert: str | None = None,
    ) -> None:
        require_extra("search", "sklearn")
        people = settled(people)
        people = with_absent(people, ["person", "model_role", "corrected"])
        variable = _variable(name, codebook, people, labels)
        self._name = variable.column_in(user_columns(people)) or variable.name
        self._given = _peoples_values(people, variable, self._name)
        if labels is not None:
            bare = people.drop(self._name, twin(self._name), strict=False)
            merged = correct(bare, labels, expert=expert, codebook=[variable]).people
            if variable.name in merged:
                found = merged.drop_nulls("person").select(
                    "photo", "person", pl.selectors.by_name(variable.name)
                )
                found = people.select("photo", "person").join(
                    found, ["photo", "person"], "left", maintain_order="left"
                )
                self._given = self._given.fill_null(found[variable.name])
        is_lead = pl.col("role").eq_missing(MAIN) | pl.col("model_role").eq_missing(MAIN)
        is_wanted = is_lead | (pl.col("role").is_not_null() & self._given.is_not_null())
        self._people, self._rows = people, people.select(is_wanted).to_series().arg_true()
        self._values, self._vectors = list(variable.values), vectors
        _check_examples(self._name, self._given[self._rows], people["photo"][self._rows])
        self.embedding = Embedding(people[self._rows], vectors)

    def result(self) -> Coded:
        matrix, found = self._vectors.read(self.embedding.keys)
        if not found.any():
            raise MainCharacterError(
                f"no photo could be embedded, such as {self.embedding.problems[0]}"
            )
        rows, name, people = self._rows.filter(found), self._name, self._people
        given, content = self._given[rows], people["content_hash"][rows]
        _check_examples(name, given, content)
        value = given.replace_strict(self._values, range(len(self._values)), default=-1).to_numpy()
        photo = content.rank("dense").to_numpy().astype(np.int64)
        chances = _probabilities(matrix[found], value, photo, len(self._values))
        word, is_example = chances.argmax(axis=1), value >= 0

        def column(values: pl.Series) -> pl.Series:
            return values.clear(people.height).scatter(rows, values)

        said = column(pl.Series(self._values).gather(word))
        mark = plain_name(name)
        words = pl.col("corrected").str.split(" ").fill_null([]).list.set_difference([mark])
        marked = (
            pl.when(self._given.is_not_null())
            .then(words.list.concat(pl.lit(mark)))
            .otherwise(words)
        )
        people = people.with_columns(
            self._given.fill_null(said).alias(name),
            said.alias(twin(name)),
            column(pl.Series(chances.max(axis=1).round(3))).alias(name + PROBABILITY),
            corrected=marked.list.join(" ").replace("", None),
        )
        counts = np.bincount(value[is_example], minlength=len(self._values)).tolist()
        return Coded(
            people,
            name,
            dict(zip(self._values, counts, strict=True)),
            _kappa(value[is_example], word[is_example], photo[is_example]),
            int((~is_example).sum()),
            sorted(self.embedding.problems),
        )


def _variable(
    name: str, codebook: Codebook, people: pl.DataFrame, labels: Labels | None
) -> Variable:
    """The codebook's, or without one a variable of the values that people gave."""
    if plain_name(name) in our_columns() | CORRECTABLE:
        raise MainCharacterError(
            f"{name} is a column that the method fills; name a variable of your own"
        )
    if codebook:
        if (known := next((v for v in codebook if v.column_in([name])), None)) is None:
            listed = ", ".join(variable.name for variable in codebook)
            raise MainCharacterError(f"the codebook has no variable {name}; it has {listed}")
        if known.describes != PERSON:
            raise MainCharacterError(
                f"{name} describes a photo; only one of a person can be learned"
            )
        return known
    unknown = Variable(name, PERSON, {}, is_closed=False)
    tables = [(people, user_columns(people), "")]
    tables += [] if labels is None else [(labels.people, code_columns(labels.people), CODE)]
    spellings: dict[str, str] = {}
    for table, names, prefix in tables:
        if column := unknown.column_in(names, prefix):
            cells = table[column].cast(pl.String).drop_nulls().unique(maintain_order=True)
            spellings = (
                dict(zip(unknown.spelled(cells, cells)[::-1], cells[::-1], strict=True)) | spellings
            )
    values = sorted(" ".join(cell.split()) for plain, cell in spellings.items() if plain)
    if len(values) > _MAX_VALUES:
        raise MainCharacterError(f"{name} has {len(values):,} values; the limit is {_MAX_VALUES}")
    return Variable(name, PERSON, dict.fromkeys(values, ""))


def _peoples_values(people: pl.DataFrame, variable: Variable, name: str) -> pl.Series:
    """The table's values, without those that an earlier run filled in."""
    if name not in people:
        return pl.Series(name, dtype=pl.String).clear(people.height)
    cells = variable.spelled(people[name], people["photo"])
    if twin(name) not in people:
        return cells
    is_theirs = people["corrected"].str.split(" ").list.contains(plain_name(name)).fill_null(False)
    is_theirs |= people[name].cast(pl.String).ne_missing(people[twin(name)].cast(pl.String))
    return cells.zip_with(is_theirs, cells.clear(people.height))


def _check_examples(name: str, values: pl.Series, photos: pl.Series) -> None:
    counts = (
        pl.DataFrame({"value": values, "photo": photos})
        .drop_nulls()
        .unique()["value"]
        .value_counts()
    )
    if (counts["count"] >= FOLDS).sum() < 2:
        got = ", ".join(f"{count} for {value}" for value, count in counts.sort("value").rows())
        raise MainCharacterError(
            f"to learn {name}, at least two of its values need {FOLDS} photos each with a main "
            f"character whom people coded; got {got or 'none'}"
        )


def _probabilities(vectors: Floats, value: Ints, photo: Ints, values: int) -> Floats:
    """`(n, values)`. Nobody is judged by a model that saw their photo, or errors would not show."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    is_example, chances = value >= 0, np.zeros((len(value), values))

    def judge(taught: Bools, judged: Bools) -> None:
        if judged.any():
            # Balanced, or a rare value would hardly ever be given.
            regression = LogisticRegression(C=0.03, class_weight="balanced", max_iter=1000)
            model: Any = make_pipeline(StandardScaler(), regression)
            model.fit(vectors[taught], value[taught])
            chances[np.ix_(judged, model.classes_)] = model.predict_proba(vectors[judged])

    seen = photo[is_example]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a rare value
        splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
        folds = [seen[held] for _, held in splitter.split(seen, value[is_example], seen)]
    for fold in folds:
        held_out = np.isin(photo, fold)
        judge(is_example & ~held_out, held_out)
    judge(is_example, ~np.isin(photo, seen))
    return chances


def _kappa(theirs: Ints, ours: Ints, photo: Ints) -> Estimate:
    photos, photo = np.unique(photo, return_inverse=True)
    one_hot = np.eye(max(theirs.max(), ours.max()) + 1)

    def kappa(resamples: Floats) -> Floats:
        weights = resamples[:, photo] / resamples[:, photo].sum(axis=1, keepdims=True)
        chance = ((weights @ one_hot[theirs]) * (weights @ one_hot[ours])).sum(axis=1)
        return ((weights @ (theirs == ours) - chance) / (1 - chance))[:, None]

    return bootstrap(len(photos), kappa)[0]
