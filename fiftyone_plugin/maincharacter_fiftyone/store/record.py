"""The record of each photo: its rows of the core's table, and the labels that we made of them.

The rows are CSV text in two parts, so that rescoring sends only the smaller. It is exact, names its
own columns, and thousands of photos parse in one call. The record has a field of its own, and so
outlives whatever people do to the labels. One write stores both.
"""

import base64
import hashlib
import json
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from maincharacter.cues import CUE_SETS
from maincharacter.errors import MainCharacterError
from maincharacter.table.columns import measured_columns, user_columns
from maincharacter_fiftyone.store.collection import Document

FORMAT_VERSION = 2
CUES, RESULTS = PARTS = ("cues", "results")
_ABOUT = ("width", "height", "detector", "weights", "content_hash", "profile", "version")
_TYPES = {"text": pl.String, "whole": pl.Int64, "number": pl.Float64}
_NAMES: dict[Any, str] = {dtype: name for name, dtype in _TYPES.items()}


def pack(people: pl.DataFrame, parts: Sequence[str] = PARTS) -> dict[str, Document]:
    """The record of each photo of a people table."""
    headers, lines = {}, {}
    for part in parts:
        table = part_of(people, part)
        types = {
            name: _NAMES.get(dtype.base_type(), "text") for name, dtype in table.schema.items()
        }
        headers[f"{part}_columns"] = base64.b64encode(
            zlib.compress(json.dumps(types).encode())
        ).decode()
        end = f"\n{uuid.uuid4().hex}"  # a user's cell may hold any line break
        text = table.write_csv(include_header=False, line_terminator=end)
        lines[part] = pl.Series(text.split(end)[:-1], dtype=pl.String)
    photos = (
        people.select("photo", *_ABOUT, **lines)
        .group_by("photo")
        .agg(pl.col(parts).str.join("\n"), pl.col(_ABOUT).drop_nulls().first(), rows=pl.len())
    )
    records: dict[str, Document] = {
        row.pop("photo"): row | headers | {"format": FORMAT_VERSION} for row in photos.to_dicts()
    }
    for record in records.values() if CUES in parts else ():
        record["digest"] = hashlib.sha256(record[CUES].encode()).hexdigest()[:16]
    return records


def part_of(people: pl.DataFrame, part: str) -> pl.DataFrame:
    measured = {"person", *measured_columns(CUE_SETS)} - set(user_columns(people))
    return people[[n for n in people.columns if n != "photo" and (n in measured) == (part == CUES)]]


def projection(path: str, parts: Sequence[str] = PARTS) -> Document:
    """What `unpack` reads of the record at `path`."""
    names = ["format", "rows", *parts, *(f"{part}_columns" for part in parts)]
    return {name: f"${path}.{name}" for name in names}


def unpack(records: Iterable[tuple[str, Document]], parts: Sequence[str] = PARTS) -> pl.DataFrame:
    """The rows of at least one photo's name and record, not yet upgraded."""
    alike: dict[tuple[str, ...], list[tuple[str, Document]]] = defaultdict(list)
    for photo, record in records:
        if record.get("format") != FORMAT_VERSION:
            raise MainCharacterError(
                f"this release reads stored cues of format {FORMAT_VERSION}, "
                f"got {record.get('format')!r}: upgrade maincharacter"
            )
        alike[tuple(record[f"{part}_columns"] for part in parts)].append((photo, record))
    tables = []
    for headers, photos in alike.items():
        names = {photo: record["rows"] for photo, record in photos}
        first, *others = (
            parse(names, [record[part] for _, record in photos], header)
            for part, header in zip(parts, headers, strict=True)
        )
        tables.append(first.hstack([column for table in others for column in table.drop("photo")]))
    return pl.concat(tables, how="diagonal_relaxed")


def parse(
    rows: Mapping[str, int], texts: Sequence[str], header: str, types: Any = None
) -> pl.DataFrame:
    """The CSV `texts` of photos that have so many `rows`. `types` serves a header of bare names."""
    try:
        names = zlib.decompress(base64.b64decode(header)).decode()
        if types is None:
            schema = {name: _TYPES[kind] for name, kind in json.loads(names).items()}
        else:
            schema = {name: types.get(name, pl.String) for name in names.split(",")}
        table = pl.read_csv("\n".join(texts).encode(), has_header=False, schema=schema)
        photo = np.repeat(np.arange(len(rows)), list(rows.values()))
        return table.insert_column(0, pl.Series("photo", list(rows)).gather(photo))
    except (ValueError, zlib.error, pl.exceptions.PolarsError) as error:
        raise MainCharacterError(
            f"the stored cues are damaged ({str(error).splitlines()[0]}): "
            "compute them again, with overwrite and overwrite_edits"
        ) from error
