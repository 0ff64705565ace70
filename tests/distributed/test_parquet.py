"""The folder of parts and the URLs, on one machine. `test_cluster.py` adds Ray."""

import errno
import json
import os
import shutil

import fsspec
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from maincharacter import MainCharacterError, read_people, write_people
from maincharacter.base.files import sole_writer
from maincharacter.cli import main
from maincharacter.jobs import backlog
from maincharacter.photos import find_photos
from maincharacter.photos.archive import open_archive, without_credentials


def assert_same(path, expected):
    assert_frame_equal(read_people(path), expected, check_exact=True)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def finished(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "people.parquet"
    assert main(["detect", str(photos), "--out", str(out), "--quiet"]) == 0
    return out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "people.parquet")


@pytest.fixture
def folder(photos, tmp_path):
    return shutil.copytree(photos, tmp_path / "photos")


def test_the_parts_hold_the_usual_table(finished, people):
    assert_same(finished, people)
    assert pl.read_parquet(finished).height == people.height  # other tools read the folder too


def test_new_photos_are_added_and_unreadable_ones_tried_again(run, folder, out, people):
    for name in ("late.jpg", "gone.jpg"):
        (folder / name).write_text("still being copied")
    assert "2 unreadable" in run("detect", folder, "--out", out)[1]
    shutil.copy(folder / "admiral.jpg", folder / "late.jpg")
    (folder / "gone.jpg").unlink()
    (out / ".killed.partial").write_text("half a part")
    _, printed, _ = run("detect", folder, "--out", out)
    assert printed.startswith("1 photos") and "6 photos were in the table already" in printed
    table = read_people(out)
    assert table.filter(status="unreadable")["photo"].to_list() == ["gone.jpg"]
    assert table.filter(photo="late.jpg").height == people.filter(photo="admiral.jpg").height
    assert not list(out.glob(".*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "paper"], "made with the method"),
        (["--size", "320"], "made with the detector"),
    ],
)
def test_other_settings_are_refused(run, photos, out, options, cause):
    before = contents(out)
    status, _, message = run("detect", photos, "--out", out, *options)
    assert status == 2 and cause in message
    assert contents(out) == before


def test_keypoint_files_and_a_url_work_with_either_store(run, photos, people, serve, tmp_path):
    skeleton = {"people": [{"pose_keypoints_2d": [100, 100, 0.9, 100, 150, 0.9] + [0] * 69}]}
    (tmp_path / "admiral_keypoints.json").write_text(json.dumps(skeleton))
    run("detect", photos / "admiral.jpg", "--keypoints", tmp_path, "--out", tmp_path / "a.parquet")
    assert read_people(tmp_path / "a.parquet").drop_nulls("person")["nose_x"].to_list() == [100]
    with serve(photos) as url:
        run("detect", url, "--out", tmp_path / "a.csv")
    assert_same(tmp_path / "a.csv", people)


def test_a_second_run_is_refused(run, photos, out):
    with sole_writer(out):
        assert "another run is writing" in run("detect", photos, "--out", out)[2]


def test_a_failed_write_names_its_cause_and_leaves_no_part(run, folder, out, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(out)
    shutil.copy(folder / "admiral.jpg", folder / "new.jpg")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "cannot write: No space left on device" in run("detect", folder, "--out", out)[2]
    assert contents(out) == before


def _newer(part):
    pl.read_parquet(part).write_parquet(part, metadata={"maincharacter_format": "2"})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda part: part.write_bytes(part.read_bytes()[:999]), "damaged, or not Parquet"),
        (lambda part: part.write_bytes(b""), "damaged, or not Parquet"),
        (lambda part: shutil.copy(part, part.with_name("part-copy.parquet")), "repeats photos"),
        (lambda part: part.with_name("thesis.docx").touch(), "it holds other files"),
        (lambda part: pl.DataFrame({"a": [1]}).write_parquet(part), "expected a column photo"),
        (_newer, "this release reads format 1"),
    ],
)
def test_a_folder_that_is_not_as_we_left_it_is_refused(run, photos, out, damage, cause):
    damage(next(out.iterdir()))
    before = contents(out)
    status, _, message = run("detect", photos, "--out", out)
    assert status == 2 and cause in message
    assert contents(out) == before


def test_a_foreign_parquet_file_is_named(tmp_path):
    pl.DataFrame({"picture": [1]}).write_parquet(tmp_path / "other.parquet")
    with pytest.raises(MainCharacterError, match=r"other\.parquet: expected a column photo"):
        read_people(tmp_path / "other.parquet")


def test_the_other_commands_read_parquet_as_they_read_csv(run, finished, people, photos, tmp_path):
    table, labels = tmp_path / "people.csv", tmp_path / "labels.csv"
    write_people(people, table)
    write_people(people.with_columns(reviewer=pl.lit("ann")), labels)

    def outputs(source, kind):
        new = tmp_path / f"new.{kind}"
        assert run("rescore", source, "--method", "largest", "--out", new)[0] == 0
        assert run("report", source, "--photos", photos, "--out", tmp_path / f"{kind}.html")[0] == 0
        fitted = run("fit", source, labels, "--out", tmp_path / "profile.json")
        measured = run("evaluate", source, labels, "--json")[1]
        agreed = run("agreement", labels, "--model", source, "--json")[1]
        return read_people(new).rows(), fitted, json.loads(measured), json.loads(agreed)

    assert outputs(finished, "parquet") == outputs(table, "csv")


@pytest.mark.parametrize("protocol", ["file", "memory", "http"])
def test_a_url_lists_the_same_photos_as_the_folder(archive, serve, protocol):
    fsspec.filesystem("memory").put(f"{archive}/", "/archive/", recursive=True)
    with serve(archive) as served:
        url = {"file": f"file://{archive}", "memory": "memory://archive", "http": served}[protocol]
        names = [name for name, _ in open_archive([url]).photos()]
    assert sorted(names) == sorted(source.name for source in find_photos([archive]))


def test_a_failed_fetch_gets_a_row_without_the_password(run, photos, people, serve, tmp_path):
    out = tmp_path / "people.parquet"
    with serve(photos, lambda path, _: 503 if "admiral" in path else None) as url:
        _, printed, _ = run("detect", url, "--out", out)
    assert "admiral.jpg: cannot fetch: HTTP 503" in printed
    with serve(photos) as url:
        assert run("detect", url, "--out", out)[1].startswith("1 photos")
        status, _, message = run("detect", url.replace("reader", "other"), "--out", out)
    assert_same(out, people)
    assert status == 2 and "cannot list: HTTP 401" in message and serve.password not in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["memory://absent", "--out", "a.parquet"], "memory://absent: cannot open"),
        (["nosuch://me:secret@host/x", "--out", "a.parquet"], "Protocol not known: nosuch"),
        (["memory://a", "memory://b", "--out", "a.parquet"], "a URL must be the only PATH"),
        (["absent/folder", "--out", "a.parquet"], "absent/folder: no such file or folder"),
        ([".", "--out", "a.parquet"], "no photos found"),
    ],
)
def test_bad_paths_are_named(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, _, message = run("detect", *arguments)
    assert status == 2 and cause in message and "secret" not in message
    assert not (tmp_path / "a.parquet").exists()


@given(st.text(), st.text())
def test_no_part_of_a_password_or_query_is_shown(password, query):
    assert without_credentials(f"ftp://me:{password}@host/a") in ("ftp://host/a", "ftp://")
    assert without_credentials(f"https://host/a?{query}") in ("https://host/a", "https://")


@given(st.integers(0, 3000), st.integers(1, 2000), st.text(st.characters()))
def test_a_backlog_gives_each_photo_back_once(count, most, name):
    entries = [backlog.Entry(f"{name}{number}", "\udcff") for number in range(count)]
    waiting = backlog.Backlog(entries)
    jobs = list(waiting.jobs(most))
    assert len(waiting) == count and all(0 < len(job) <= most for job in jobs)
    assert [entry for job in jobs for entry in job] == entries
