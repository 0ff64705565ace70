"""Tidy tables of photos and of people, with a codebook and scripts that load them in R and SPSS."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from maincharacter.base import columns
from maincharacter.base.columns import MAIN, NOBODY, OK, SIDE, UNREADABLE, Column, text
from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.accuracy import Evaluation
from maincharacter.evaluation.units import TIE
from maincharacter.formats.spreadsheet import as_csv
from maincharacter.report.collection import CATEGORIES, DERIVED, Collection
from maincharacter.report.page import TEMPLATES
from maincharacter.table import codebook

FORMAT_VERSION = 1
MANIFEST = "export.json"
FILES = ("photos.csv", "characters.csv", "codebook.csv", "load.R", "photos.sps", "characters.sps")
_OURS = DERIVED | {
    "status": text("Whether the photo has people, has nobody, or could not be read"),
    "role": text("The role that the table gives the person"),
    "label": text("The role that the labels give the person; empty if the photo has no labels"),
}
_VALUES = {
    "role": {MAIN: "main character", SIDE: "side character"},
    "label": {MAIN: "main character", SIDE: "side character", TIE: "the annotators are tied"},
    "status": {OK: "has people", NOBODY: "has nobody", UNREADABLE: "could not be read"},
    **{name: variable.values for name, variable in CATEGORIES.items()},
}
_MAX_TEXT = 4000  # characters; SPSS holds 32,767 bytes


@dataclass(frozen=True)
class Entry:
    """A variable in the codebook. `values` is empty unless it is a category."""

    name: str
    type: str
    meaning: str
    values: dict[str, str]
    spss_format: str


def check_export_folder(folder: Path) -> None:
    """Refuse to replace any file but one that an earlier export wrote and nobody has changed."""
    with naming_failures(folder):
        if folder.exists() and not folder.is_dir():
            raise MainCharacterError(f"{folder}: is a file; name a folder for the export")
        try:
            written = dict(json.loads((folder / MANIFEST).read_bytes())["maincharacter_files"])
        except FileNotFoundError:
            written = {}
        except (ValueError, KeyError, TypeError) as error:
            raise MainCharacterError(f"{folder / MANIFEST}: is not ours") from error
        for path in (folder / name for name in FILES):
            if path.exists() and written.get(path.name) != _digest(path.read_bytes()):
                raise MainCharacterError(
                    f"{path}: was edited, or is not from an export; name a new folder"
                )


def write_export(collection: Collection, evaluation: Evaluation | None, folder: Path) -> None:
    names = dict(zip(_variable_names(collection.groupings), collection.groupings, strict=True))
    described = codebook() | _OURS
    described |= {name: text(f"The photo's group: {given}") for name, given in names.items()}
    photos = collection.photos.with_columns(
        collection.groupings[given].alias(name) for name, given in names.items()
    )
    people = _with_labels(collection.people, evaluation)
    characters = people.select("photo_number", pl.exclude("photo_number")).join(
        photos.select("photo_number", *names), on="photo_number", maintain_order="left"
    )

    tables = {"photos": _tidy(photos), "characters": _tidy(characters)}
    entries = {
        name: [_entry(column, described[column.name]) for column in table]
        for name, table in tables.items()
    }
    contents = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    contents["codebook.csv"] = as_csv(_codebook_table(entries))
    contents["load.R"] = TEMPLATES.get_template("load.R").render(tables=entries).encode()
    syntax = TEMPLATES.get_template("load.sps")
    for name in tables:
        contents[f"{name}.sps"] = syntax.render(table=name, entries=entries[name]).encode()
    digests = {name: _digest(content) for name, content in contents.items()}
    manifest = {"format": FORMAT_VERSION, "maincharacter_files": digests}
    contents[MANIFEST] = json.dumps(manifest, indent=2).encode()
    for name, content in contents.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _variable_names(groupings: dict[str, pl.Series]) -> Iterator[str]:
    """Names that R and SPSS both take. The prefix keeps clear of their reserved words and ours."""
    taken = set()
    for number, given in enumerate(groupings, 1):
        letters = unicodedata.normalize("NFKD", given).encode("ascii", "ignore").decode()
        name = "by_" + (re.sub(r"[^a-z0-9]+", "_", letters.lower())[:40].strip("_") or "group")
        while name in taken:
            name += f"_{number}"
        taken.add(name)
        yield name


def _with_labels(people: pl.DataFrame, evaluation: Evaluation | None) -> pl.DataFrame:
    if evaluation is None:
        return people
    found = evaluation.matches.filter(pl.col("role").is_not_null())
    key = ["photo", "person", *columns.CORNERS]
    labels = found.select(*key, label=pl.col("truth").fill_null(SIDE)).unique(key)
    return people.join(labels, on=key, how="left", nulls_equal=True, maintain_order="left")


def _tidy(table: pl.DataFrame) -> pl.DataFrame:
    """SPSS reads a line break as a new case even within quotes, and counts from 1."""
    return table.with_columns(
        pl.col(pl.String).str.replace_all(r"[\x00-\x1f]", " ").str.slice(0, _MAX_TEXT),
        pl.col(pl.Float64).round(4).replace([float("inf"), float("-inf")], None).fill_nan(None),
        pl.col("photo_number") + 1,
    )


def _entry(cells: pl.Series, column: Column) -> Entry:
    if column.dtype != pl.String:
        kind = "number" if column.dtype == pl.Float64 else "whole number"
        return Entry(cells.name, kind, column.meaning, {}, f"F16.{column.decimals or 0}")
    values = {}
    if cells.name in _VALUES:
        found = cells.drop_nulls().unique().sort()
        # Only plain words go into the scripts: a column with any other text stays text.
        if found.str.contains("^[a-z]{1,20}$").all():
            values = _VALUES[cells.name] | {v: "" for v in found if v not in _VALUES[cells.name]}
    width = 2 + pl.select(pl.lit(cells).str.len_bytes().max().fill_null(0)).item()  # 2: `./`
    kind = "category" if values else "text"
    return Entry(cells.name, kind, column.meaning, values, f"A{max(width, 20)}")


def _codebook_table(entries: dict[str, list[Entry]]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "table": table,
            "variable": entry.name,
            "type": entry.type,
            "meaning": entry.meaning,
            "values": "; ".join(
                f"{code} = {value}" + (f" ({meaning})" if meaning else "")
                for code, (value, meaning) in enumerate(entry.values.items(), 1)
            ),
        }
        for table, variables in entries.items()
        for entry in variables
    )
