"""Editing a table as people do in a spreadsheet, without any of the product's code."""

import csv
from contextlib import contextmanager
from functools import cache

from maincharacter.detectors import load_detector


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        separator = ";" if "photo;" in file.readline() else ","
        file.seek(0)
        return list(csv.DictReader(file, delimiter=separator))


@contextmanager
def editing(path, separator=",", to=None):
    """Yields the rows as dictionaries of text, and saves them. A new key makes a new column."""
    rows = rows_of(path)
    yield rows
    with (to or path).open("w", encoding="utf-8", newline="") as file:
        names = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(file, names, delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)


def row_of(rows, photo, person=1):
    (row,) = (r for r in rows if r["photo"] == photo and r["person"] == str(person or ""))
    return row


def typed(photo, role="main", box=(5, 5, 25, 25), **cells):
    corners = dict(zip(("x1", "y1", "x2", "y2"), box, strict=True))
    return {"photo": photo, "role": role, **corners, **cells}


class Watched:
    """The default detector, which notes the photos that it is shown."""

    def __init__(self):
        self._detector, self.seen = _default_detector(), []
        for name in ("name", "weights", "kind", "sure", "max_zoom"):
            setattr(self, name, getattr(self._detector, name))

    def look(self, photo, zoom=1.0):
        self.seen.append(photo.name)
        return self._detector.look(photo, zoom)

    def detect(self, photo):
        return self.look(photo).people


@cache
def _default_detector():
    return load_detector()
