"""People's labels, in the one form that every file format and adapter gives."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.errors import MainCharacterError
from maincharacter.labels.variables import PHOTO, Codebook, Variable

MAX_PEOPLE_PER_PHOTO, MAX_CODED_VARIABLES = 2000, 500
KEY = ["photo", "annotator"]
REVIEWS = {
    "photo": pl.String,
    "annotator": pl.String,
    "width": pl.Float64,
    "height": pl.Float64,
    "clear": pl.Boolean,
    "content_hash": pl.String,
    "route": pl.String,
    "ground_truth": pl.Boolean,
    "exported_as": pl.String,
}
PEOPLE = {
    "photo": pl.String,
    "annotator": pl.String,
    "role": pl.String,
    **dict.fromkeys(CORNERS, pl.Float64),
    "id": pl.String,
    "votes": pl.Int64,
    "voters": pl.Int64,
}
CODE = "code:"  # starts the name of a column that holds a variable
_SCALARS = (str, int, float)
Rows = pl.DataFrame | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Labels:
    """Build one with `Labels.of`.

    Attributes:
        reviews: a row for each photo that an annotator looked at, with the columns of `REVIEWS`.
            `width` and `height` are the frame of that review's boxes: the photo's size, 1 and 1
            for boxes given as shares of it, or null for pixels of an unstated size. `route` says
            how the photo came to be reviewed. `ground_truth` marks one that settles the others.
            `exported_as` is the name that a labelling tool gave to its copy of the photo.
        people: a row for each box, with the columns of `PEOPLE`. `id` is the adapter's own, and
            `votes` of `voters` chose the person, where the file sums up several opinions.
        left_out: counts of what was not taken as a judgement, by reason.

    Both tables have a further text column, `CODE` and its name, for each variable that was coded.
    """

    reviews: pl.DataFrame
    people: pl.DataFrame
    left_out: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, reviews: Rows, people: Rows, left_out: Counter[str] | None = None) -> Self:
        """Validated labels. Only photo and annotator, and for people role and box, are required.

        A row given as a mapping may have `codes`, the values of its variables by their names.
        """
        seen, drawn = _conformed(reviews, REVIEWS), _conformed(people, PEOPLE)
        x1, y1, x2, y2 = (pl.col(corner) for corner in CORNERS)
        faults = {
            "is labelled twice by {annotator}; if two photos share the name, give their paths": (
                seen.filter(pl.struct(KEY).is_duplicated())
            ),
            "is not a photo's name": seen.filter(pl.col("photo").fill_null("") == ""),
            "has a size that is not positive": seen.filter(
                pl.min_horizontal("width", "height") <= 0
            ),
            "has a box that is not four numbers": drawn.filter(
                ~pl.all_horizontal(pl.col(CORNERS).abs().lt(1e9).fill_null(False))
            ),
            "has a box of negative size": drawn.filter((x2 < x1) | (y2 < y1)),
            f"has more than the limit of {MAX_PEOPLE_PER_PHOTO} people": (
                drawn.group_by(KEY).len().filter(pl.col("len") > MAX_PEOPLE_PER_PHOTO)
            ),
        }
        for message, wrong in faults.items():
            if wrong.height:
                row = wrong.row(0, named=True)
                raise MainCharacterError(f"{row['photo']!r} {message.format(**row)}")
        return cls(
            seen,
            drawn.join(seen, on=KEY, how="semi", maintain_order="left"),
            +(left_out or Counter()),
        )

    @property
    def annotators(self) -> list[str]:
        return self.reviews["annotator"].unique(maintain_order=True).to_list()

    def filter(self, *conditions: pl.Expr) -> Self:
        """The reviews that meet the conditions, with their people."""
        reviews = self.reviews.filter(*conditions)
        people = self.people.join(reviews, on=KEY, how="semi", maintain_order="left")
        return replace(self, reviews=reviews, people=people)

    def renamed(self, column: str, names: Mapping[str, str]) -> Self:
        """With other names in `photo` or `annotator`."""
        if not names:
            return self
        change = pl.col(column).replace(dict(names))
        return self.of(
            self.reviews.with_columns(change), self.people.with_columns(change), self.left_out
        )

    def coded(self, variables: Codebook) -> Self:
        """With just those of `variables` that anyone coded, named and spelled as they have it.

        A variable of photos is in `reviews`, also where the file gave it on a person's row.
        """
        reviews, people = self.reviews.select(*REVIEWS), self.people.select(*PEOPLE)
        for variable in variables:
            name, of_people = CODE + variable.name, _codes(self.people, variable)
            if variable.describes == PHOTO:
                both = pl.concat([_codes(self.reviews, variable), of_people]).drop_nulls().unique()
                if (twice := both.filter(pl.struct(KEY).is_duplicated())).height:
                    raise MainCharacterError(
                        f"{twice['photo'].min()!s} has two values of {variable.name}, "
                        "which describes the whole photo"
                    )
                if both.height:
                    reviews = reviews.join(both, on=KEY, how="left", maintain_order="left")
            elif of_people[name].count():
                people = people.with_columns(of_people[name])
        return replace(self, reviews=reviews, people=people)

    def in_frames(self, frames: pl.DataFrame) -> Self:
        """With the boxes scaled to each `photo`'s `width` and `height` in `frames`."""
        both = self.reviews.join(
            frames.select("photo", to_x="width", to_y="height"),
            on="photo",
            how="left",
            maintain_order="left",
        )
        both = both.with_columns(
            x=(pl.col("to_x") / pl.col("width")).fill_null(1),
            y=(pl.col("to_y") / pl.col("height")).fill_null(1),
        )
        turned = (pl.col("width") - pl.col("height")) * (pl.col("to_x") - pl.col("to_y")) < 0
        if (wrong := both.filter(turned & ((pl.col("x") / pl.col("y")).log().abs() > 0.05))).height:
            raise MainCharacterError(
                "{photo} is {to_x:g}x{to_y:g} upright, but {annotator} labelled it as "
                "{width:g}x{height:g}: the labelling tool ignored its EXIF rotation".format(
                    **wrong.row(0, named=True)
                )
            )
        people = self.people.join(
            both.select(*KEY, "x", "y"), on=KEY, how="left", maintain_order="left"
        )
        people = people.with_columns(
            pl.col("x1", "x2") * pl.col("x"), pl.col("y1", "y2") * pl.col("y")
        )
        reviews = both.with_columns(
            width=pl.coalesce("to_x", "width"), height=pl.coalesce("to_y", "height")
        )
        return replace(self, reviews=_conformed(reviews, REVIEWS), people=people.drop("x", "y"))


def role_of(label: str, main_label: str | None = None) -> str | None:
    """`main` or `side` for a label such as "Main character"; None for any other."""
    word = label.strip().casefold()
    if main_label and word == main_label.strip().casefold():
        return MAIN
    word = word.removesuffix("character").rstrip(" _-")
    return word if word in (MAIN, SIDE) else None


def require_roles(found: Iterable[str], main_label: str | None) -> None:
    """Refuse a file that has labels, but not one that means main beside those we don't know."""
    roles = {label: role_of(label, main_label) for label in found}
    if None in roles.values() and MAIN not in roles.values():
        raise MainCharacterError(
            f"expected the label {main_label or MAIN}, got {', '.join(sorted(roles)[:10])}; "
            "name the one for main characters with --main-label"
        )


def code_columns(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name.startswith(CODE)]


def as_codes(rows: Sequence[Mapping[str, object] | None]) -> list[pl.Series]:
    """A `CODE` column for each variable that any of the rows has."""
    cells: dict[str, list[str | None]] = {}
    for at, row in enumerate(rows):
        for name, value in row.items() if row else ():
            if name not in cells:
                if len(cells) == MAX_CODED_VARIABLES:
                    raise MainCharacterError(f"has more than the limit of {len(cells)} variables")
                cells[name] = [None] * len(rows)
            cells[name][at] = _as_code(value)
    return [pl.Series(CODE + name, values, pl.String) for name, values in cells.items()]


def _codes(table: pl.DataFrame, variable: Variable) -> pl.DataFrame:
    """`KEY` and the variable's column, which files that were combined may each have spelled."""
    found = [table[name] for name in code_columns(table) if variable.column_in([name], CODE)]
    spelled = (variable.spelled(column, table["photo"]) for column in found)
    value = pl.coalesce(*filter(variable.is_in, spelled), pl.lit(None, pl.String))
    return table.select(*KEY, value.alias(CODE + variable.name))


def _conformed(rows: Rows, schema: Mapping[str, Any]) -> pl.DataFrame:
    table = rows if isinstance(rows, pl.DataFrame) else _as_table(list(rows), schema)
    absent = {name: pl.lit(None) for name in schema if name not in table}
    return table.with_columns(**absent).select(
        *(pl.col(name).cast(dtype) for name, dtype in schema.items()),
        pl.selectors.starts_with(CODE).cast(pl.String),
    )


def _as_table(rows: list[Mapping[str, Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema).with_columns(as_codes([row.get("codes") for row in rows]))


def _as_code(value: object) -> str | None:
    """A list or a mapping is no category, and CVAT has a word of its own for none."""
    return str(value) if isinstance(value, _SCALARS) and value != "__undefined__" else None
