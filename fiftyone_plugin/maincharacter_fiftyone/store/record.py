"""The record that each photo's `Detections` carries: its cues, and what we last wrote.

The cues of all candidates, weak ones included, are CSV text. It is exact, names its own columns,
and thousands of photos parse in one call. The record travels with the labels through clones and
exports, and one write stores both, so they cannot come apart.
"""

import base64
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from maincharacter.base.columns import schema
from maincharacter.cues import CUE_SETS
from maincharacter.errors import MainCharacterError
from maincharacter.table.columns import codebook, measured_columns
from maincharacter_fiftyone.store.collection import Document

KEY = "maincharacter"
FORMAT_VERSION = 1


def pack(people: pl.DataFrame) -> dict[str, Document]:
    """The measured part of the record, for each photo of a people table."""
    rows = people.filter(pl.col("person").is_not_null() | (pl.len().over("photo") == 1))
    cues = rows.select("person", *(name for name in measured_columns(CUE_SETS) if name in rows))
    header, *lines = cues.write_csv().split("\n")[:-1]
    columns = base64.b64encode(zlib.compress(header.encode())).decode()
    photos = (
        rows.with_columns(line=pl.Series(lines, dtype=pl.String))
        .group_by("photo")
        .agg(
            pl.col("line").str.join("\n"),
            pl.col("width", "height", "detector", "weights", "content_hash").first(),
        )
    )
    return {
        photo: {
            "format": FORMAT_VERSION,
            "columns": columns,
            "cues": text,
            "digest": hashlib.sha256(text.encode()).hexdigest()[:16],
            **dict(zip(photos.columns[2:], about, strict=True)),
        }
        for photo, text, *about in photos.iter_rows()
    }


def unpack(records: Iterable[tuple[str, Document]], only: Iterable[str] = ()) -> pl.DataFrame:
    """The table that `rescore` takes, from at least one photo's name and record."""
    by_columns: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for photo, record in records:
        check_format(record)
        by_columns[record["columns"]].append((photo, record["cues"]))
    tables = [_table(columns, photos, set(only)) for columns, photos in by_columns.items()]
    return pl.concat(tables, how="diagonal").with_columns(error=pl.lit(None, pl.String))


def check_format(record: Document) -> None:
    if record.get("format") != FORMAT_VERSION:
        raise MainCharacterError(
            f"this release reads stored cues of format {FORMAT_VERSION}, "
            f"got {record.get('format')!r}: upgrade maincharacter"
        )


def _table(columns: str, photos: list[tuple[str, str]], only: set[str]) -> pl.DataFrame:
    names, texts = zip(*photos, strict=True)
    known = schema(codebook())
    try:
        header = zlib.decompress(base64.b64decode(columns)).decode().split(",")
        table = pl.read_csv(
            "\n".join(texts).encode(),
            has_header=False,
            schema={name: known.get(name, pl.String) for name in header},
            columns=[i for i, name in enumerate(header) if name in only] or None,
        )
        rows = np.repeat(np.arange(len(names)), [text.count("\n") + 1 for text in texts])
        return table.insert_column(0, pl.Series("photo", names).gather(rows))
    except (ValueError, zlib.error, pl.exceptions.PolarsError) as error:
        raise MainCharacterError(
            f"the stored cues are damaged ({str(error).splitlines()[0]}): "
            "compute them again, with overwrite"
        ) from error
