import polars as pl
import pytest

from maincharacter.labels import Labels
from maincharacter.table.columns import shown


@pytest.fixture(scope="session")
def labels(people):
    """Two annotators who call everyone main, so that each side character is a miss."""
    annotators = pl.DataFrame({"annotator": ["first", "<i>second</i>"]})
    boxes = shown(people).select("photo", "x1", "y1", "x2", "y2", role=pl.lit("main"))
    reviews = people.select("photo").unique(maintain_order=True)
    return Labels.of(reviews.join(annotators, how="cross"), boxes.join(annotators, how="cross"))


@pytest.fixture
def table_of():
    """Makes a plain table of 100x100 photos from rows that override a central main character."""

    def table_of(rows):
        person = {"role": "main", "x1": 45.0, "y1": 45.0, "x2": 55.0, "y2": 55.0}
        return pl.DataFrame(
            [{**person, "width": 100, "height": 100, **row} for row in rows],
            infer_schema_length=None,
        )

    return table_of
