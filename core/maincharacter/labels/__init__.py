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
from maincharacter.labels.names import join_names, under_same_names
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
    parts = [_read_file(file, printable(file.stem), main_label) for file in files]
    # One name on other photos is one annotator. On the same photo it must be two: user 1 of one
    # export need not be user 1 of another.
    shared, stems = _on_the_same_photos(parts), Counter(file.stem for file in files)

    def told_apart(part: Labels, file: Path) -> Labels:
        stem, own = (
            printable(file.stem),
            printable(file.stem if stems[file.stem] == 1 else str(file)),
        )
        names = {a: own if a == stem else f"{own}/{a}" for a in part.annotators if a in shared}
        return part.renamed("annotator", names)

    return combine(map(told_apart, parts, files))


def _on_the_same_photos(parts: list[Labels]) -> set[str]:
    """The annotators' names that two of the parts give for one photo."""
    shared, known = set(), dict[str, set[str]]()
    for part in parts:
        for annotator, photos in part.reviews.group_by("annotator").agg("photo").iter_rows():
            earlier = known.setdefault(annotator, set())
            if not earlier.isdisjoint(photos) or (earlier and join_names(photos, earlier)):
                shared.add(annotator)
            earlier.update(photos)
    return shared


def combine(parts: Iterable[Labels]) -> Labels:
    """Several annotators' labels as one, with each photo under one name."""
    whole, *others = parts
    for part in others:
        whole, part = under_same_names(whole, part)
        whole = Labels.of(
            pl.concat([whole.reviews, part.reviews], how="diagonal"),
            pl.concat([whole.people, part.people], how="diagonal"),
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
