"""Labels from CSV: our own table after someone edited it, and that of the paper's program."""

import re
from collections import Counter
from pathlib import Path

import polars as pl

from maincharacter.base.columns import CORNERS, MAIN
from maincharacter.errors import MainCharacterError
from maincharacter.formats.people import REQUIRED, read_people, write_people
from maincharacter.formats.spreadsheet import Sheet, find_sheet, plain_name
from maincharacter.labels.base import CODE, KEY, REVIEWS, Labels, code_columns
from maincharacter.labels.sampling import PRE_ANNOTATED
from maincharacter.labels.variables import OURS
from maincharacter.table.columns import own_columns, twin, user_columns, with_absent
from maincharacter.table.corrections import NO, YES, is_reviewed, is_set

_PAPER_BOX = "main_character_face_bounding_box"
_PAPER_COLUMNS = ("filename", _PAPER_BOX)
_ANSWERS = dict.fromkeys((*YES, "clear"), True) | dict.fromkeys((*NO, "unclear"), False)


def read_sheet(path: Path, annotator: str) -> Labels:
    sheet = find_sheet(path, REQUIRED, _PAPER_COLUMNS)
    if _PAPER_BOX in sheet.names:
        return _from_rows(_paper_rows(sheet), annotator)
    rows = read_people(path, only=REVIEWS, theirs=True)
    if {"score", "status", "model_role", "reviewer"}.isdisjoint(sheet.names):
        return _from_rows(_with_codes(rows), annotator)
    if not (labels := reviews_in(rows, annotator)).reviews.height:
        raise MainCharacterError(
            "no photo is marked as reviewed, so its roles may all be the model's own. In each "
            "photo that you have checked, type your name into the column reviewer (add it if "
            "it is missing), and empty any recheck cell."
        )
    return labels


def reviews_in(people: pl.DataFrame, annotator: str = "reviewer") -> Labels:
    """Of a table of results, only what someone has checked is labels. The rest is the model's word.

    To have checked a photo's roles is not to have checked its variables: see `_is_coded`.
    """
    rows = with_absent(_with_codes(people), ("reviewer", "recheck", "corrected"))
    is_checked = is_reviewed(rows) & pl.col("recheck").is_null().all().over("photo")
    reviewer = pl.col("reviewer").drop_nulls().first().over("photo")
    named: list[pl.Expr] = [pl.when(~reviewer.str.to_lowercase().is_in([*YES, *NO])).then(reviewer)]
    if "annotator" in rows:
        named.insert(0, pl.col("annotator").drop_nulls().first().over("photo"))
    rows = rows.with_columns(
        annotator=pl.coalesce(*named, pl.lit(annotator)),
        reviewed=pl.when(is_checked).then(pl.lit("yes")),
        route=pl.col("route") if "route" in rows else pl.lit(PRE_ANNOTATED),
    )
    for column in code_columns(rows):
        name = column.removeprefix(CODE)
        if twin(name) in people:
            differs = rows[column].ne_missing(people[twin(name)].cast(pl.String))
            value = pl.when(_is_coded(rows, name, differs)).then(rows[column])
            rows = rows.with_columns(value.alias(column))
    return _from_rows(rows, annotator)


def write_labels(labels: Labels, path: Path) -> None:
    """Write a new CSV that `read_labels` reads back, reviewed photos with nobody included."""
    rows = labels.reviews.join(labels.people, on=KEY, how="left", maintain_order="left_right")
    # A variable that both have, as after reading a sheet, is the person's wherever there is one.
    both = [name for name in code_columns(labels.people) if name in labels.reviews]
    is_person = pl.col("role").is_not_null()
    rows = rows.with_columns(
        pl.when(is_person).then(rows[f"{name}_right"]).otherwise(rows[name]).alias(name)
        for name in both
    ).drop(pl.selectors.by_name([f"{name}_right" for name in both]))
    rows = rows.with_columns(pl.col("width", "height").cast(pl.Int64), reviewed=pl.lit("yes"))
    columns = [*REQUIRED, *list(REVIEWS)[1:], "reviewed"]
    names = {name: name.removeprefix(CODE) for name in code_columns(rows)}
    taken = {*columns, *own_columns([], [])} - {variable.name for variable in OURS}
    codes = (rows[name].alias(own) for name, own in names.items() if plain_name(own) not in taken)
    write_people(rows.select(*columns, *codes), path)


def _is_coded(rows: pl.DataFrame, variable: str, differs: pl.Series) -> pl.Series:
    """Whether each row's value of a variable that the model filled is a person's word.

    `correct` marks every value that people gave, also where the model agrees. In a spreadsheet only
    changes show, so there a reviewer who made any has checked the variable throughout.
    """
    marks = rows.select(
        "annotator",
        differs=differs & pl.col("reviewed").is_not_null(),
        is_set=is_set(re.escape(plain_name(variable))),
    )
    changed, marked = pl.col("differs"), pl.col("is_set")
    throughout = (changed.any() & ~(marked & ~changed).any()).over("annotator")
    return marks.select(changed | marked | throughout).to_series()


def _with_codes(rows: pl.DataFrame) -> pl.DataFrame:
    """With what describes a review under its plain name, and all that may be a variable as one."""
    theirs = [name for name in user_columns(rows) if not rows[name].dtype.is_nested()]
    about = {
        plain_name(name): name for name in theirs if plain_name(name) in (*REVIEWS, "reviewed")
    }
    names = [variable.name for variable in OURS if variable.name in rows]
    names += [name for name in theirs if plain_name(name) not in about]
    return rows.with_columns(
        *(
            rows[name].cast(pl.String, strict=False).alias(CODE + name)
            for name in dict.fromkeys(names)
        ),
        **{plain: rows[name] for plain, name in about.items() if plain not in rows},
    )


def _from_rows(rows: pl.DataFrame, annotator: str) -> Labels:
    """A photo is labelled if it has a role, or as its `reviewed` column says, if there is one."""
    named = (
        pl.col("annotator").str.strip_prefix("'").str.strip_chars().replace("", None)
        if "annotator" in rows
        else pl.lit(None)
    )
    rows = rows.with_columns(annotator=named).with_columns(
        *(_yes_or_no(rows[name]) for name in ("clear", "ground_truth", "reviewed") if name in rows)
    )
    if rows["annotator"].is_null().all():
        rows = rows.with_columns(annotator=pl.lit(annotator))
    elif (
        unnamed := rows.filter(pl.col("annotator").is_null(), pl.col("role").is_not_null())
    ).height:
        raise MainCharacterError(
            f"a row of {unnamed['photo'][0]} has no annotator, but others have"
        )
    is_seen = pl.col("reviewed") if "reviewed" in rows else pl.col("role").is_not_null()
    about = [name for name in REVIEWS if name in rows and name not in KEY]
    photos = rows.group_by(KEY, maintain_order=True).agg(
        pl.selectors.by_name(*about, *code_columns(rows)).drop_nulls().first(), seen=is_seen.any()
    )
    reviews = photos.filter("seen")
    left_out = Counter(
        {"unlabelled photos": photos["photo"].n_unique() - reviews["photo"].n_unique()}
    )
    labels = Labels.of(reviews, rows.filter(pl.col("role").is_not_null()), left_out)
    in_pixels = labels.filter(pl.col("width").ne_missing(1)).people
    if in_pixels.height and in_pixels.select(pl.max_horizontal(CORNERS).max() <= 1).item():
        raise MainCharacterError(
            "its boxes run from 0 to 1, but pixels are expected; if they are shares of the photo, "
            "add the columns width and height with 1 in every row"
        )
    return labels


def _yes_or_no(cells: pl.Series) -> pl.Series:
    words = cells.cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None)
    if unknown := set(words.drop_nulls().unique()) - _ANSWERS.keys():
        raise MainCharacterError(
            f"expected yes or no in the column {cells.name}, got {min(unknown)!r}"
        )
    return words.replace_strict(_ANSWERS, return_dtype=pl.Boolean)


def _paper_rows(sheet: Sheet) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = []
    for photo, cell in sheet.read({}).select(_PAPER_COLUMNS).rows():
        parts = re.split(r"[\s,;\[\]()]+", re.sub(r"np\.\w+", "", cell or ""))
        try:
            numbers = [float(part) for part in parts if part]
        except ValueError:
            numbers = [0.0]
        # Four numbers to a bracket: decimal commas would pass for a second box.
        if len(numbers) != 4 * max(
            len(re.findall(r"\[[^\[\]]*\d[^\[\]]*\]", cell or "")), bool(numbers)
        ):
            raise MainCharacterError(f"{photo}: expected a box as [x1,y1,x2,y2], got {cell!r}")
        name = (photo or "").strip()
        rows += [(name, MAIN, *numbers[at : at + 4]) for at in range(0, len(numbers), 4)]
        if not numbers:
            rows.append((name, *[None] * 5))
    schema = {"photo": pl.String, "role": pl.String} | dict.fromkeys(CORNERS, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")
