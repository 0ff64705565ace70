"""A study's life in any order: nobody is counted twice, and nothing that people wrote is lost."""

import contextlib
import itertools
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import maincharacter
from maincharacter import Profile, read_people, write_people
from maincharacter.jobs.writer import Writer
from maincharacter.labels import Labels
from studies import Watched

NAMES = st.sampled_from(["a.jpg", "b.jpg", "x/a.jpg", "x/c.jpg", "y/a.jpg", "=y/d.jpg"])
PICKS = st.integers(0, 99)
PICTURES = ("one-lead", "admiral", "nobody", "shared-lead")
BOX = ("x1", "y1", "x2", "y2")


class Study(RuleBasedStateMachine):
    def __init__(self, suffix, photos, people):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.out = self.root / "photos", self.root / f"people{suffix}"
        self.pictures = {name: (photos / f"{name}.jpg").read_bytes() for name in PICTURES}
        self.found = dict(people.select("photo", "candidates").rows())
        self.files, self.written, self.numbers = {}, {}, itertools.count()
        self.detector = Watched()

    def teardown(self):
        shutil.rmtree(self.root)

    def put(self, name, picture, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)
        self.files[name] = picture

    def pick(self, pick):
        return sorted(self.files)[pick % len(self.files)]

    @initialize()
    def begin(self):
        for name, picture in zip(("a.jpg", "x/a.jpg", "x/c.jpg"), PICTURES, strict=False):
            self.put(name, picture, self.pictures[picture])
        self.detect()

    @rule(name=NAMES, picture=st.sampled_from(PICTURES))
    def add_or_replace(self, name, picture):
        self.put(name, picture, self.pictures[picture] + b"%d" % next(self.numbers))

    @rule(pick=PICKS, name=NAMES, keep=st.booleans())
    def copy_or_rename(self, pick, name, keep):
        if (old := self.pick(pick)) != name:
            self.put(name, self.files[old], (self.folder / old).read_bytes())
            if not keep:
                self.remove(old)

    @precondition(lambda self: (self.folder / "x").exists())
    @rule()
    def rename_a_folder(self):
        new = f"x{next(self.numbers)}"
        (self.folder / "x").rename(self.folder / new)
        self.files = {name.replace("x/", f"{new}/"): p for name, p in self.files.items()}

    @precondition(lambda self: len(self.files) > 1)
    @rule(pick=PICKS)
    def delete(self, pick):
        self.remove(self.pick(pick))

    def remove(self, name):
        (self.folder / name).unlink()
        del self.files[name]

    @rule()
    def detect(self):
        self.detector.seen.clear()
        summary = maincharacter.detect(self.folder, self.out, detector=self.detector)
        table = read_people(self.out)
        assert set(table["photo"]) == self.files.keys() | set(summary.gone)
        assert summary.total == table["photo"].n_unique()
        for name, picture in self.files.items():
            detected = table.filter(pl.col("confidence").is_not_null(), photo=name)
            assert sorted(detected["person"]) == list(range(1, self.found[f"{picture}.jpg"] + 1))
        assert not set(summary.moved.values()) & set(self.detector.seen)

    @rule(batches=st.integers(0, 1))
    def kill(self, batches):
        """The run ends before or after its first write, with no chance to tidy up."""
        real, calls = Writer.put, itertools.count()

        def put(writer, table):
            if next(calls) < batches:
                real(writer, table.filter(photo=table["photo"][0]))
            raise KeyboardInterrupt

        with mock.patch.object(Writer, "put", put), contextlib.suppress(KeyboardInterrupt):
            maincharacter.detect(self.folder, self.out, detector=self.detector)

    def edit(self, change, separator=","):
        """Change the table with another program, part by part if it is a folder."""
        if self.out.suffix == ".csv":
            was = ";" if b"photo;" in self.out.read_bytes()[:20] else ","
            table = pl.read_csv(self.out, separator=was, infer_schema=False)
            change(table).write_csv(self.out, separator=separator)
        else:
            for file in sorted(self.out.glob("part-*"))[:1] if self.out.is_dir() else [self.out]:
                change(pl.read_parquet(file)).write_parquet(file)

    @rule(column=st.sampled_from(["person", "score", "photo"]), separator=st.sampled_from(",;"))
    def sort(self, column, separator):
        self.edit(lambda table: table.sort(column, descending=True), separator)

    def write(self, table, row, **cells):
        tag = table["Tag"][row] if "Tag" in table else None
        tag = tag or f"-{next(self.numbers)}.50"
        self.written.setdefault(tag, {}).update(cells)
        for name, value in (cells | {"Tag": tag}).items():
            old = pl.col(name) if name in table else pl.lit(None, pl.String)
            is_row = pl.int_range(pl.len()) == row
            table = table.with_columns(
                pl.when(is_row).then(pl.lit(value, pl.String)).otherwise(old).alias(name)
            )
        return table

    @rule(
        pick=PICKS,
        column=st.sampled_from(["News Paper", "Position"]),
        text=st.sampled_from(["007", "a;b", "-1"]),
    )
    def add_a_column(self, pick, column, text):
        self.edit(lambda table: self.write(table, pick % table.height, **{column: text}))

    @rule(
        pick=PICKS,
        cell=st.sampled_from(
            [("role", "main"), ("role", "side"), ("role", None), ("angle", "back")]
        ),
    )
    def correct_by_hand(self, pick, cell):
        def change(table):
            rows = table.with_row_index().filter(
                pl.col("x1").is_not_null() & pl.col(cell[0]).ne_missing(cell[1])
            )
            if not rows.height:
                return table
            row = rows.row(pick % rows.height, named=True)
            if row[f"model_{cell[0]}"] == cell[1] and cell[0] not in (row["corrected"] or ""):
                return table  # it would only undo an edit that no run has seen yet
            return self.write(table, row["index"], **dict([cell]))

        self.edit(change)

    @rule(pick=PICKS)
    def type_in_a_person(self, pick):
        def change(table):
            left = 2 + 4 * next(self.numbers)
            row = {
                "photo": table["photo"][pick % table.height],
                **dict(zip(BOX, (left, 2, left + 3, 5), strict=True)),
            }
            table = pl.concat(
                [table, pl.DataFrame([row]).cast({n: table.schema[n] for n in row})], how="diagonal"
            )
            return self.write(table, table.height - 1, role="side")

        self.edit(change)

    def replace_table(self, people):
        write_people(people, new := self.root / f"new{self.out.suffix}", like=self.out)
        shutil.rmtree(self.out) if self.out.is_dir() else self.out.unlink()
        new.rename(self.out)

    @rule(pick=PICKS)
    def correct_from_labels(self, pick):
        people = read_people(self.out)
        photo = people["photo"][pick % people.height]
        drawn = people.filter(photo=photo, status="ok").select(
            "photo", "role", *BOX, annotator=pl.lit("ann")
        )
        extra = {
            "photo": photo,
            "annotator": "ann",
            "role": "main",
            **dict(zip(BOX, (2, left := 9 + 4 * next(self.numbers), 5, left + 3), strict=True)),
        }
        labels = Labels.of([{"photo": photo, "annotator": "ann"}], [*drawn.to_dicts(), extra])
        result = maincharacter.correct(people, labels)
        assert (result.changed, result.added, result.removed) == (0, 1, 0)
        row = result.people.with_row_index().filter(photo=photo, y1=left, x1=2)["index"].item()
        self.replace_table(self.write(result.people, row, role="main"))

    @rule(threshold=st.sampled_from([0.0, 0.45, 1.0]))
    def rescore(self, threshold):
        self.replace_table(
            maincharacter.rescore(
                read_people(self.out), Profile("learned", {"threshold": threshold})
            )
        )

    @invariant()
    def nothing_is_lost_or_doubled(self):
        table = read_people(self.out)
        assert not table.drop_nulls("person").select("photo", "person").is_duplicated().any()
        assert (table["status"] == "ok").equals(table["role"].is_not_null())
        for tag, cells in self.written.items():
            rows = table.filter(Tag=tag)
            assert rows.height == 1 or (
                rows.height > 1 and cells.keys() <= {"News Paper", "Position"}
            )
            assert {name: rows[name][0] for name in cells} == cells


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_study_stays_true(suffix, photos, people):
    run_state_machine_as_test(
        lambda: Study(suffix, photos, people),
        settings=settings(max_examples=12, stateful_step_count=20),
    )
