"""Labels from CSV: our own table after someone edited it, and that of the paper's program."""

import re
from collections import Counter
from pathlib import Path

import polars as pl

from maincharacter.base.columns import CORNERS, MAIN
from maincharacter.errors import MainCharacterError
from maincharacter.formats.people import REQUIRED, read_people, write_people
from maincharacter.formats.spreadsheet import Sheet, find_sheet, plain_name
from maincharacter.labels.base import KEY, REVIEWS, Labels
from maincharacter.table.columns import with_absent
from maincharacter.table.corrections import NO, YES, is_reviewed

_PAPER_BOX = "main_character_face_bounding_box"
_PAPER_COLUMNS = ("filename", _PAPER_BOX)
_ANSWERS = dict.fromkeys((*YES, "clear"), True) | dict.fromkeys((*NO, "unclear"), False)


def read_sheet(path: Path, annotator: str) -> Labels:
    sheet = find_sheet(path, REQUIRED, _PAPER_COLUMNS)
    if _PAPER_BOX in sheet.names:
        return _from_rows(_paper_rows(sheet), annotator)
    rows = read_people(path, only=REVIEWS)
    rows = rows.rename(
        {name: plain_name(name) for name in rows.columns if plain_name(name) not in rows}
    )
    is_results = not {"score", "status", "model_role", "reviewer"}.isdisjoint(sheet.names)
    return _from_rows(_checked_photos(rows, annotator) if is_results else rows, annotator)


def write_labels(labels: Labels, path: Path) -> None:
    """Write a new CSV that `read_labels` reads back, reviewed photos with nobody included."""
    rows = labels.reviews.join(labels.people, on=KEY, how="left", maintain_order="left_right")
    rows = rows.with_columns(pl.col("width", "height").cast(pl.Int64), reviewed=pl.lit("yes"))
    write_people(rows.select(*REQUIRED, *list(REVIEWS)[1:], "reviewed"), path)


def _checked_photos(people: pl.DataFrame, annotator: str) -> pl.DataFrame:
    """Of a table of results, only what someone has checked counts as labels."""
    people = with_absent(people, ("reviewer", "recheck"))
    is_checked = is_reviewed(people) & pl.col("recheck").is_null().all().over("photo")
    if not people.select(is_checked.any()).item():
        raise MainCharacterError(
            "no photo is marked as reviewed, so its roles may all be the model's own. In each "
            "photo that you have checked, type your name into the column reviewer (add it if it "
            "is missing), and empty any recheck cell."
        )
    reviewer = pl.col("reviewer").drop_nulls().first().over("photo")
    named: list[pl.Expr] = [pl.when(~reviewer.str.to_lowercase().is_in([*YES, *NO])).then(reviewer)]
    if "annotator" in people:
        named.insert(0, pl.col("annotator").drop_nulls().first().over("photo"))
    return people.with_columns(
        annotator=pl.coalesce(*named, pl.lit(annotator)),
        reviewed=pl.when(is_checked).then(pl.lit("yes")),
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
        pl.col(about).drop_nulls().first(), seen=is_seen.any()
    )
    reviews = photos.filter("seen")
    left_out = Counter(
        {"unlabelled photos": photos["photo"].n_unique() - reviews["photo"].n_unique()}
    )
    return Labels.of(reviews, rows.filter(pl.col("role").is_not_null()), left_out)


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
