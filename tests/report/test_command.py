import re
import shutil

import polars as pl
import pytest

from maincharacter import write_people
from maincharacter.labels import write_labels

REPORT = ("report", "people.csv", "--out", "report.html")
BY_PAPER = ("--metadata", "meta.csv", "--group-by", "News paper")


@pytest.fixture(autouse=True)
def study(people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_people(people, "people.csv")
    return tmp_path


def test_photos_are_found_nearby_or_named(run, photos, study):
    assert "Name their folder with --photos" in run(*REPORT)[1]
    assert "No picture" not in run(*REPORT, "--photos", photos)[1]
    shutil.copytree(photos, study / "pictures")
    assert "No picture" not in run(*REPORT)[1]
    assert "data:image/jpeg" in (study / "report.html").read_text("utf-8")


def test_metadata_as_a_spreadsheet_saves_it(run, study):
    (study / "meta.csv").write_text(
        "Our sample\nFile name;News paper\nC:\\scans\\ADMIRAL.JPG; Späť\xa0 A \n;\n"
        "astronaut.jpg;=1+1\nastronaut.jpg;=1+1\nunused.jpg;Other\n",
        "utf-8-sig",
    )
    assert run(*REPORT, *BY_PAPER, "--export", "out")[0] == 0
    grouped = pl.read_csv("out/photos.csv").select("photo", "by_news_paper").drop_nulls()
    assert dict(grouped.rows()) == {"admiral.jpg": "Späť A", "astronaut.jpg": "'=1+1"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("photo,year\nadmiral.jpg,1\n", "has no column News paper; it has photo, year"),
        ("id,news paper\nadmiral.jpg,A\n", "with the columns photo or file"),
        ("photo,news paper\nother.jpg,A\n", "names none of the photos"),
        ("photo,news paper\n", "names none of the photos"),
        ("photo,news paper\nadmiral.jpg,A\nadmiral.jpg,B\n", "admiral.jpg has two values"),
        ("photo,news paper\na/admiral.jpg,A\nb/admiral.jpg,B\n", "in the table could be"),
    ],
)
def test_bad_metadata_is_refused(run, study, content, message):
    (study / "meta.csv").write_text(content)
    status, _, error = run(*REPORT, *BY_PAPER)
    assert status == 2 and "meta.csv: " in error and message in error
    assert not (study / "report.html").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metadata", "meta.csv"], "needs --group-by"),
        (["--photos", "absent"], "no such folder"),
        (["--expert", "first"], "no labels are given"),
        (["--out", "people.csv"], "is not a report"),
        (["--export", "people.csv"], "is a file"),
    ],
)
def test_bad_options_are_refused(run, options, message):
    status, _, error = run(*REPORT, *options)
    assert status == 2 and message in error


def test_export_is_tidy_and_fully_described(run, people, labels, study):
    write_labels(labels, study / "labels.csv")
    (study / "meta.csv").write_text(
        'photo,ALL,"2 År\'s",年,月\nadmiral.jpg,"a\nb",c,d,e\n', "utf-8"
    )
    groups = [f"--group-by={name}" for name in ("ALL", "2 År's", "年", "月")]
    arguments = ("people.csv", "labels.csv", "--out", "r.html", "--metadata", "meta.csv", *groups)
    assert run("report", *arguments, "--export", "out")[0] == 0
    tables = {name: pl.read_csv(f"out/{name}.csv") for name in ("photos", "characters")}
    assert tables["photos"].height == people["photo"].n_unique()
    assert tables["characters"].height == people["role"].count() == tables["photos"]["people"].sum()
    assert set(tables["characters"]["label"]) == {"main"}
    assert tables["photos"]["by_all"].drop_nulls().to_list() == ["a b"]
    codebook = pl.read_csv("out/codebook.csv")
    for name, table in tables.items():
        assert codebook.filter(table=name)["variable"].to_list() == table.columns
        assert all(re.fullmatch("[a-z]([a-z0-9_]{0,58}[a-z0-9])?", name) for name in table.columns)
        syntax = (study / "out" / f"{name}.sps").read_text("ascii")
        declared = re.findall(r"^  (\w+?)(?:_text)? [AF]\d", syntax, re.MULTILINE)
        assert declared == table.columns
    assert codebook.filter(variable="angle")["values"][0].startswith("1 = frontal (from the front)")


def test_an_export_replaces_only_its_own_unchanged_files(run, study):
    assert run(*REPORT, "--export", "out")[0] == run(*REPORT, "--export", "out")[0] == 0
    (study / "out" / "load.R").write_text("# my analysis")
    status, _, error = run(*REPORT, "--export", "out")
    assert status == 2 and "load.R: was edited" in error
    assert (study / "out" / "load.R").read_text() == "# my analysis"
