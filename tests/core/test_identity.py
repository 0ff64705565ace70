"""A photo is its content: `detect` after photos were renamed, copied, changed or deleted."""

import shutil

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import maincharacter
from maincharacter import detect, read_people
from maincharacter.errors import WeightsUnavailable
from maincharacter.jobs import stores
from maincharacter.photos.identity import Changes, compare
from studies import Watched, editing, row_of, rows_of, typed


def changes(stored, found):
    schema = {"photo": pl.String, "content_hash": pl.String}
    return compare(*(pl.DataFrame(list(t.items()), schema, orient="row") for t in (stored, found)))


@pytest.mark.parametrize(
    ("stored", "found", "expected"),
    [
        ({"a": "1", "b": "2"}, {"a": "2", "b": "1"}, {"moved": {"a": "b", "b": "a"}}),
        ({"a": "1"}, {"a": "1", "b": "1"}, {"new": ["b"]}),
        ({"a": "1", "b": "2"}, {"a": "2"}, {"moved": {"b": "a"}, "gone": ["a"]}),
        ({"a": "1"}, {"a": None}, {}),
        ({"a": "1"}, {"a": "2", "old": "1"}, {"moved": {"a": "old"}, "new": ["a"]}),
        (
            {"x/a": "1", "x/b": "1"},
            {"y/b": "1", "z/a": "1"},
            {"moved": {"x/a": "z/a", "x/b": "y/b"}},
        ),
        (
            {"x/a": "1", "x/deep/b": "2"},
            {"y/a": "1", "y/deep/b": "3"},
            {"moved": {"x/a": "y/a"}, "changed": {"x/deep/b": "y/deep/b"}},
        ),
        (
            {"a": "1", "b": "2"},
            {"x/a": "1", "x/b": "3", "b": "4"},
            {"moved": {"a": "x/a"}, "changed": {"b": "x/b"}, "new": ["b"]},
        ),
        (
            {"x/a": "1", "x/b": "2", "x/c": "3"},
            {"y/a": "1", "y/b": "4", "x/c": "3"},
            {"moved": {"x/a": "y/a"}, "new": ["y/b"], "gone": ["x/b"]},
        ),
    ],
)
def test_what_became_of_each_photo(stored, found, expected):
    nothing = {"moved": {}, "changed": {}, "new": [], "gone": []}
    assert changes(stored, found) == Changes(**nothing | expected)


FOLDERS = st.dictionaries(st.from_regex(r"\A([xy]/){0,2}[abc]\Z"), st.sampled_from("1234"))


@given(FOLDERS, FOLDERS)
def test_each_photo_is_accounted_for_once(stored, found):
    result = changes(stored, found)
    same = [name for name in stored if found.get(name) == stored[name]]
    assert sorted([*same, *result.moved, *result.changed, *result.gone]) == sorted(stored)
    after = [*same, *result.moved.values(), *result.changed.values(), *result.new]
    assert sorted(after) == sorted(found)
    assert all(stored[old] == found[new] for old, new in result.moved.items())
    lost = {stored[name] for name in [*result.gone, *result.changed]}
    assert lost.isdisjoint(found[name] for name in [*result.new, *result.changed.values()])


@pytest.fixture
def study(tmp_path, photos):
    for folder, names in {"1990": ("admiral", "one-lead"), "1991": ("astronaut", "nobody")}.items():
        (tmp_path / "study" / folder).mkdir(parents=True)
        for name in names:
            shutil.copy(photos / f"{name}.jpg", tmp_path / "study" / folder)
    return tmp_path / "study"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "people.csv"


@pytest.fixture
def corrected(study, out):
    """The table of `study`, in which someone made the second person of one-lead.jpg main."""
    detect(study, out)
    with editing(out) as rows:
        row_of(rows, "1990/one-lead.jpg", 2).update(role="main", Note="-33.9")
    return out


def leads(out, photo):
    return read_people(out).filter(photo=photo, role="main").height


@pytest.mark.parametrize("name", ["people.csv", "people.parquet"])
def test_rows_follow_a_renamed_folder_and_a_wider_path(study, tmp_path, name):
    out, detector = tmp_path / name, Watched()
    detect(study / "1990", out)
    (study / "1990").rename(study / "nineties")
    summary = detect(study, out, detector=detector)
    assert summary.moved == {n: f"nineties/{n}" for n in ("admiral.jpg", "one-lead.jpg")}
    assert set(detector.seen) == {"1991/astronaut.jpg", "1991/nobody.jpg"}
    found = read_people(out).sort("photo", maintain_order=True)
    assert found.equals(maincharacter.recognize(study))


def test_a_photo_edited_in_a_renamed_folder_keeps_its_corrections_and_is_named(
    run, study, corrected
):
    (study / "1990").rename(study / "nineties")
    file = study / "nineties/one-lead.jpg"
    Image.open(file).resize((1440, 960)).save(file, quality=80)
    for _ in range(2):
        status, printed, _ = run("detect", study, "--out", corrected)
        assert status == 0 and "when done: 1.\n  nineties/one-lead.jpg" in printed
        photo = read_people(corrected).filter(photo="nineties/one-lead.jpg", status="ok")
        assert photo["width"].to_list() == [1440] * 3
        (noted,) = photo.drop_nulls("Note")["Note", "role", "model_role"].rows()
        assert noted == ("-33.9", "main", "side")
        assert read_people(corrected)["photo"].n_unique() == 4


def test_a_correction_outlives_a_photo_that_no_longer_shows_its_person(study, corrected):
    shutil.copy(study / "1991/nobody.jpg", study / "1990/one-lead.jpg")
    summary = detect(study, corrected)
    assert summary.changed == summary.recheck == ["1990/one-lead.jpg"]
    photo = read_people(corrected).filter(photo="1990/one-lead.jpg", status="ok")
    assert photo["role", "model_role", "Note"].rows() == [("main", None, "-33.9")]


def test_a_folder_saved_anew_continues_but_another_with_its_names_is_refused(photos, tmp_path, out):
    names = ["admiral", "astronaut", "one-lead", "shared-lead"]
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    for number, name in enumerate(names):
        shutil.copy(photos / f"{name}.jpg", tmp_path / "first" / f"{number}.jpg")
        Image.open(photos / f"{names[number - 2]}.jpg").save(tmp_path / "second" / f"{number}.jpg")
    detect(tmp_path / "first", out)
    before = out.read_bytes()
    with pytest.raises(maincharacter.MainCharacterError, match="other photos by the same names"):
        detect(tmp_path / "second", out)
    assert out.read_bytes() == before
    for file in (tmp_path / "first").iterdir():
        Image.open(file).reduce(2).save(file)
    assert len(detect(tmp_path / "first", out).changed) == 4


def test_redoing_all_photos_keeps_what_people_wrote(study, corrected):
    before, detector = read_people(corrected), Watched()
    assert detect(study, corrected, redo=True, detector=detector).photos == 4
    assert len(set(detector.seen)) == 4 and read_people(corrected).equals(before)


def test_a_copy_is_a_photo_of_its_own(study, corrected):
    shutil.copy(study / "1990/one-lead.jpg", study / "copy.jpg")
    assert "of their own: 1.\n  copy.jpg" in str(detect(study, corrected))
    assert (leads(corrected, "1990/one-lead.jpg"), leads(corrected, "copy.jpg")) == (2, 1)


def test_a_photo_that_is_gone_keeps_its_rows_until_pruned(run, study, corrected):
    (study / "1990/one-lead.jpg").unlink()
    assert (
        "those that are gone: 1.\n  1990/one-lead.jpg"
        in run("detect", study, "--out", corrected)[1]
    )
    assert leads(corrected, "1990/one-lead.jpg") == 2
    run("detect", study, "--out", corrected, "--prune")
    assert read_people(corrected)["photo"].n_unique() == 3
    assert str(detect(study, corrected)).startswith(
        "3 photos were in the table already.\nPhotos in the table: 3"
    )


def test_a_photo_that_another_replaced_gets_its_rows_back_on_returning(study, corrected, photos):
    (study / "1990/admiral.jpg").replace(study / "1990/one-lead.jpg")
    assert detect(study, corrected).gone == ["1990/one-lead (gone 1).jpg"]
    assert leads(corrected, "1990/one-lead.jpg") == 1
    shutil.copy(photos / "one-lead.jpg", study / "back.jpg")
    assert detect(study, corrected).photos == 0 and leads(corrected, "back.jpg") == 2


@pytest.mark.parametrize("paths", [["1991"], ["1990/admiral.jpg", "1991"]])
def test_photos_that_a_narrower_path_leaves_out_are_not_pruned(study, corrected, paths):
    (study / "1991/nobody.jpg").unlink()
    summary = detect([study / path for path in paths], corrected, prune=True)
    assert summary.pruned == ["1991/nobody.jpg"] and leads(corrected, "1990/one-lead.jpg") == 2


def test_photos_in_a_folder_that_cannot_be_listed_are_not_pruned(study, corrected, monkeypatch):
    import os

    def scandir(folder, real=os.scandir):
        if str(folder).endswith("1990"):
            raise PermissionError
        return real(folder)

    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", scandir)
        assert detect(study, corrected, prune=True).pruned == []
    assert leads(corrected, "1990/one-lead.jpg") == 2


def test_a_sorted_table_with_semicolons_and_more_columns_continues(study, out, photos):
    detect(study, out)
    cells = ["-33.9", "=A1", "007", " two; words", "1,50"]
    with editing(out, ";") as rows:
        rows.sort(key=lambda row: row["person"], reverse=True)
        for at, row in enumerate(rows):
            row.update(
                {
                    name: value.replace(".", ",")
                    for name, value in row.items()
                    if name not in ("photo", "version") and "_cues" not in name
                }
            )
            row.update({"News Paper": cells[at % 5], "Position": "left wing", "Place": "Oslo"})
    before = [
        [row[n] for n in ("photo", "person", "News Paper", "Position", "Place")] for row in rows
    ]
    shutil.copy(photos / "cameraman.jpg", study)
    assert detect(study, out).photos == 1
    after = [
        [row[n] for n in ("photo", "person", "News Paper", "Position", "Place")]
        for row in rows_of(out)
    ]
    assert after[: len(before)] == before and {row[0] for row in after[len(before) :]} == {
        "cameraman.jpg"
    }
    assert b"photo;person;role;" in out.read_bytes()


def test_a_title_and_decimal_commas_stay(study, out, photos):
    table = maincharacter.recognize(study).write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    out.write_bytes(f"My study;;\r\n\r\n{table}".encode())
    (study / "1991").rename(study / "1992")
    detect(study, out)
    assert out.read_bytes() == f"My study;;\r\n\r\n{table}".replace("1991/", "1992/").encode()


@pytest.fixture
def outage(monkeypatch):
    def unavailable():
        raise WeightsUnavailable("There is no connection.")

    monkeypatch.setattr("maincharacter.detectors.default_checkpoint", unavailable)
    return monkeypatch


def test_a_table_that_fell_back_moves_to_the_pose_detector(study, out, outage):
    assert detect(study, out).detector.startswith("yunet")
    with editing(out) as rows:
        row_of(rows, "1990/admiral.jpg")["role"] = "side"
        rows.append(typed("1991/nobody.jpg"))
    (study / "1991/astronaut.jpg").unlink()
    outage.undo()
    assert detect(study, out).redetected == 3
    table = read_people(out)
    assert table.filter(photo="1990/admiral.jpg", status="ok")[
        "role", "model_role", "detector_kind"
    ].rows() == [("side", "main", "pose")]
    assert leads(out, "1991/nobody.jpg") == 1 and table["recheck"].is_null().all()
    # The photo that is gone keeps its faces, and the table can still be rescored.
    assert maincharacter.rescore(table)["role"].equals(table["role"])


def test_a_table_keeps_a_detector_that_was_chosen(study, out, photos):
    detect(study, out, detector="face", size=480)
    shutil.copy(photos / "cameraman.jpg", study)
    assert (summary := detect(study, out)).detector == "yunet@480" and summary.photos == 1


def test_a_pose_table_never_falls_back(run, study, corrected, outage):
    before = corrected.read_bytes()
    status, _, message = run("detect", study, "--out", corrected)
    assert status == 2 and "no connection" in message and corrected.read_bytes() == before


@pytest.mark.parametrize("name", ["people.csv", "people.parquet"])
def test_a_costly_cue_is_added_without_detecting_again(study, tmp_path, photos, name):
    out, detector = tmp_path / name, Watched()
    detect(study, out)
    assert detect(study, out, cues_for=["saliency"], detector=detector).measured >= 3
    assert detector.seen == []
    shutil.copy(photos / "cameraman.jpg", study)
    detect(study, out)
    fresh = maincharacter.recognize(study, method="saliency")
    found = maincharacter.rescore(read_people(out), method="saliency")
    assert found.equals(fresh)


def test_drawn_copies_follow_their_photos(study, tmp_path):
    out, drawn = tmp_path / "people.parquet", tmp_path / "drawn"
    detect(study, out, draw=drawn)
    copy = (drawn / "1990/admiral.jpg").stat().st_ino
    Image.new("RGB", (9, 9)).save(drawn / "1991/mine.jpg")
    (study / "1990").rename(study / "nineties")
    (study / "1991/nobody.jpg").unlink()
    detect(study, out, draw=drawn)
    assert sorted(file.relative_to(drawn).as_posix() for file in drawn.rglob("[!.]*")) == [
        "1991",
        "1991/astronaut.jpg",
        "1991/mine.jpg",
        "nineties",
        "nineties/admiral.jpg",
        "nineties/one-lead.jpg",
    ]
    assert (drawn / "nineties/admiral.jpg").stat().st_ino == copy


@pytest.mark.parametrize("step", ["write_parquet", "_Parts._finish"])
def test_parts_are_renamed_all_together_or_not_at_all(study, tmp_path, monkeypatch, step):
    out = tmp_path / "people.parquet"
    detect(study / "1990", out)
    detect(study, out)
    first, second = study / "1990/admiral.jpg", study / "1991/astronaut.jpg"
    first.rename(study / "held")
    second.rename(first)
    (study / "held").rename(second)
    real, calls = (stores.write_parquet if step == "write_parquet" else stores._Parts._finish), []

    def dies_the_second_time(*arguments):
        if len(calls) == 1:
            raise KeyboardInterrupt
        calls.append(real(*arguments))

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(f"maincharacter.jobs.stores.{step}", dies_the_second_time)
        detect(study, out)
    assert detect(study, out).photos == 0
    assert read_people(out).equals(maincharacter.recognize(study))
