"""Telling a folder whose photos were all saved again from another folder with the same names."""

import polars as pl

from maincharacter.engine import Engine
from maincharacter.formats.people import read_part
from maincharacter.jobs.plan import Plan
from maincharacter.jobs.stores import Store, refusal
from maincharacter.photos.archive import Archive

_MIN_PHOTOS, _TRIED = 3, 7
_SAME_PLACE = 0.05  # of the photo's width and height


def check_same_collection(
    store: Store, stored: int, plan: Plan, archive: Archive, engine: Engine
) -> None:
    """Refuse to give the rows of `stored` photos to others that only share their names.

    Cameras number their files alike. So if no photo is known by its content, a few of the
    namesakes must at least have someone where the table has.
    """
    changed = plan.changes.changed
    if len(changed) < _MIN_PHOTOS or len(changed) + len(plan.gone) < stored:
        return
    parts = (read_part(file, ("width", "height")) for file in store.files())
    old = pl.concat(_heads(part.filter(pl.col("photo").is_in(list(changed)))) for part in parts)
    names = set(old["photo"].unique(maintain_order=True).head(_TRIED))
    if len(names) < _MIN_PHOTOS:
        return
    sources = (archive.source(*entry) for entry in plan.listed if entry.name in names)
    pairs = old.join(_heads(pl.concat(engine.run(sources))), on="photo")
    is_near = [(pl.col(axis) - pl.col(f"{axis}_right")).abs() < _SAME_PLACE for axis in "xy"]
    if 2 * pairs.filter(is_near)["photo"].n_unique() <= len(names):
        raise refusal(
            store.path,
            f"its rows are of other photos by the same names, such as {min(names)}. To add a "
            "folder to a table, give detect both the old and the new one",
        )


def _heads(people: pl.DataFrame) -> pl.DataFrame:
    """Where the method's main characters are, as shares of the photo."""
    return people.filter(model_role="main").select(
        "photo",
        x=(pl.col("head_x1") + pl.col("head_x2")) / 2 / pl.col("width"),
        y=(pl.col("head_y1") + pl.col("head_y2")) / 2 / pl.col("height"),
    )
