"""Reading labels: COCO JSON, Label Studio exports, our own CSV and that of the paper's program."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.labels.base import Labels
from maincharacter.labels.coco import read_coco
from maincharacter.labels.label_studio import read_tasks
from maincharacter.labels.names import join_names
from maincharacter.labels.sheets import read_sheet, write_labels
from maincharacter.photos.finding import printable

__all__ = ["Labels", "combine", "read_labels", "write_labels"]

MAX_JSON_BYTES = 1 << 30
PathLike = str | os.PathLike[str]


def read_labels(paths: PathLike | Iterable[PathLike], main_label: str | None = None) -> Labels:
    """The labels in one or more files. A file that names no annotators is one, named by its stem.

    Args:
        main_label: the label that marks main characters, if it is not `main`.
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    if len({file.resolve() for file in files}) < len(files):
        raise MainCharacterError("the same label file is given twice")
    stems = Counter(file.stem for file in files)
    names = [printable(file.stem if stems[file.stem] == 1 else str(file)) for file in files]
    parts = [_read_file(file, name, main_label) for file, name in zip(files, names, strict=True)]
    # User 1 of one export need not be user 1 of another.
    uses = Counter(annotator for part in parts for annotator in part.annotators)
    return combine(
        part.renamed("annotator", {a: f"{name}/{a}" for a in part.annotators if uses[a] > 1})
        for part, name in zip(parts, names, strict=True)
    )


def combine(parts: Iterable[Labels]) -> Labels:
    """Several annotators' labels as one, with each photo under one name."""
    whole, *others = parts
    for part in others:
        part = part.renamed("photo", join_names(part.reviews["photo"], whole.reviews["photo"]))
        whole = Labels.of(
            pl.concat([whole.reviews, part.reviews]),
            pl.concat([whole.people, part.people]),
            whole.left_out + part.left_out,
        )
    return whole


def _read_file(path: Path, annotator: str, main_label: str | None) -> Labels:
    try:
        if path.suffix.lower() != ".json":
            return read_sheet(path, annotator)
        if path.stat().st_size > MAX_JSON_BYTES:
            raise MainCharacterError(f"larger than the limit of {MAX_JSON_BYTES >> 30} GiB")
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and "images" in content:
            return read_coco(content, annotator, main_label)
        return read_tasks(content if isinstance(content, list) else [content], main_label)
    except MainCharacterError as error:
        if str(error).startswith(f"{path}: "):
            raise
        cause = str(error)
    except OSError as error:
        cause = str(error.strerror)
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        cause = f"not valid JSON: {error}"
    except KeyError as error:
        cause = f"expected COCO JSON or Label Studio's full JSON export, but {error} is missing"
    except (
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        pl.exceptions.PolarsError,
    ) as error:
        cause = f"a value has the wrong form: {str(error).splitlines()[0]}"
    raise MainCharacterError(f"{path}: {cause}")
