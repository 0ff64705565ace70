"""Putting results into a store as they come, a batch at a time."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import polars as pl

from maincharacter.jobs.stores import Store, alike
from maincharacter.table.carrying import carried

_MAX_HELD_ROWS = 50_000
_WORK_PER_WRITE = 10  # so that writing a large file whole takes a tenth of the time at most


class Writer:
    """Adds new photos, and replaces the rows of stored ones, keeping what people wrote.

    Args:
        template: a table with the columns that every file of the store is to have.
        redone: the photos that the store has rows of.
        cut: the one of them whose missing rows nobody deleted.
    """

    def __init__(
        self, store: Store, template: pl.DataFrame, redone: Collection[str], cut: str | None
    ) -> None:
        self._store, self._template, self._redone, self._cut = store, template, redone, cut
        self._held: list[pl.DataFrame] = []
        self._held_rows = 0
        self._start = self._due = time.monotonic()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What is held back is written when the block ends, however it ends."""
        try:
            yield
        finally:
            self._flush()

    def put(self, table: pl.DataFrame) -> None:
        """Writes come ever less often: a short run loses little, and a long one makes few parts."""
        self._held.append(table)
        self._held_rows += table.height
        if (now := time.monotonic()) >= self._due or self._held_rows >= _MAX_HELD_ROWS:
            self._flush()
            pause = min((now - self._start) / 4, self._store.patience)
            self._due = now + max(pause, _WORK_PER_WRITE * (time.monotonic() - now))

    def _flush(self) -> None:
        tables, self._held, self._held_rows = self._held, [], 0
        if not tables:
            return
        table = alike(pl.concat(tables), self._template)
        again = [name for name in table["photo"].unique() if name in self._redone]
        is_again = pl.col("photo").is_in(again)
        if again:
            self._store.rewrite(
                lambda stored: _replaced(stored, table.filter(is_again), self._cut), again
            )
        if (new := table.filter(~is_again)).height:
            self._store.add(new)


def _replaced(stored: pl.DataFrame, table: pl.DataFrame, cut: str | None) -> pl.DataFrame:
    """Each photo's new rows stand where its first old one stood."""
    places = stored.select("photo", _place=pl.int_range(pl.len()))
    old = stored.with_columns(pl.when(pl.col("photo").ne_missing(cut)).then("candidates"))
    table = carried(old, table.join(stored, on="photo", how="semi", maintain_order="left"))
    rows = [
        stored.hstack(places.select("_place")).join(table, on="photo", how="anti"),
        table.join(places.group_by("photo").min(), on="photo", maintain_order="left"),
    ]
    return (
        pl.concat(rows, how="diagonal_relaxed").sort("_place", maintain_order=True).drop("_place")
    )
