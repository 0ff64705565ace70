"""The export folder: tidy tables, their codebook, scripts for R and SPSS, and the charts."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import as_csv
from maincharacter.report.chart_files import chart_files
from maincharacter.report.prose import Methods
from maincharacter.report.study import Study
from maincharacter.report.tables import Field, Names, study_tables
from maincharacter.report.wording import TEMPLATES

FORMAT_VERSION = 2
MANIFEST = "export.json"
_CHART = re.compile(r"charts/[a-z0-9_]+\.svg")
_MAX_TEXT = 8000  # characters; SPSS holds 32,767 bytes
_PLAIN_VALUE = re.compile(r"[A-Za-z0-9<>][A-Za-z0-9 .,/()+<>=_-]{0,39}")


@dataclass(frozen=True)
class Entry:
    """A variable in the codebook. The scripts make a factor of one that has `levels`."""

    name: str
    type: str
    meaning: str
    values: dict[str, str]
    levels: list[str]
    spss_format: str
    spss_label: str


def check_export_folder(folder: Path) -> dict[str, str]:
    """The hashes of the files that an earlier export wrote there."""
    with naming_failures(folder):
        if folder.exists() and not folder.is_dir():
            raise MainCharacterError(f"{folder}: is a file; name a folder for the export")
        try:
            return dict(json.loads((folder / MANIFEST).read_bytes())["maincharacter_files"])
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError) as error:
            raise MainCharacterError(f"{folder / MANIFEST}: is not ours") from error


def write_export(study: Study, methods: Methods, folder: Path) -> None:
    """Only files that an earlier export wrote, and nobody has changed, are replaced or removed."""
    contents = _table_files(study) | {"methods.txt": str(methods).encode(errors="replace")}
    names = Names()
    for number, (name, chart) in enumerate(chart_files(study)):
        contents[f"charts/{names.of(name, str(number))}.svg"] = chart.strip().encode(
            errors="replace"
        )
    digests = {name: _digest(content) for name, content in contents.items()}
    written = check_export_folder(folder)
    with naming_failures(folder):
        stale = [name for name in written if _CHART.fullmatch(name) and name not in contents]
        present = (name for name in [*contents, *stale] if (folder / name).exists())
        found = {name: _digest((folder / name).read_bytes()) for name in present}
        for name in (name for name in contents if name in found):
            if found[name] not in (written.get(name), digests[name]):
                raise MainCharacterError(
                    f"{folder / name}: was edited, or is not from an export; name a new folder"
                )
        for name in stale:
            if found.get(name) == written[name]:
                (folder / name).unlink()
    manifest = {"format": FORMAT_VERSION, "maincharacter_files": digests}
    contents[MANIFEST] = json.dumps(manifest, indent=2).encode()
    for name, content in contents.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)


def _table_files(study: Study) -> dict[str, bytes]:
    contents, entries = {}, {}
    for table, fields in study_tables(study).items():
        cells = pl.DataFrame({name: _tidy(field) for name, field in fields.items()})
        entries[table] = [_entry(cells[name], field) for name, field in fields.items()]
        contents[f"{table}.csv"] = as_csv(cells)
        syntax = TEMPLATES.get_template("load.sps").render(table=table, entries=entries[table])
        contents[f"{table}.sps"] = syntax.encode()
    contents["codebook.csv"] = as_csv(_codebook_table(entries))
    contents["load.R"] = TEMPLATES.get_template("load.R").render(tables=entries).encode()
    return contents


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _tidy(field: Field) -> pl.Series:
    """SPSS reads a line break as a new case even within quotes."""
    if field.cells.dtype == pl.String:
        return field.cells.str.replace_all(r"[\x00-\x1f]", " ").str.slice(0, _MAX_TEXT)
    if field.cells.dtype == pl.Float64:
        rounded = field.cells.round(max(field.column.decimals or 0, 6))
        return rounded.replace([float("inf"), float("-inf")], None).fill_nan(None)
    return field.cells


def _entry(cells: pl.Series, field: Field) -> Entry:
    meaning = " ".join(field.column.meaning.split())
    # The headings of users' columns stay out of the scripts.
    label = "" if field.has_users_meaning else meaning[:120]
    if field.column.dtype != pl.String:
        kind = "number" if field.column.dtype == pl.Float64 else "whole number"
        return Entry(cells.name, kind, meaning, {}, [], f"F16.{field.column.decimals or 0}", label)
    cells = cells.cast(pl.String)
    values = field.values and field.values | {
        value: "" for value in cells.drop_nulls().unique().sort() if value not in field.values
    }
    # Only plain words go into the scripts: a column with any other text stays text there.
    levels = list(values) if all(map(_PLAIN_VALUE.fullmatch, values)) else []
    width = 2 + pl.select(pl.lit(cells).str.len_bytes().max().fill_null(0)).item()  # 2: `./`
    kind = "category" if values else "text"
    return Entry(cells.name, kind, meaning, values, levels, f"A{max(width, 42)}", label)


def _codebook_table(entries: dict[str, list[Entry]]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "table": table,
            "variable": entry.name,
            "type": entry.type,
            "meaning": entry.meaning,
            "values": "; ".join(
                f"{value} ({meaning})" if meaning else value
                for value, meaning in entry.values.items()
            ),
        }
        for table, variables in entries.items()
        for entry in variables
    )
