import hashlib
import json
import re
import shutil

import polars as pl
import pytest

from maincharacter import write_people
from maincharacter.labels import write_labels
from maincharacter.methods import get_method
from report_support import words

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
    printed = run(*REPORT, *BY_PAPER, "--export", "out")[1]
    assert "matched no photo: 1 (unused.jpg)" in printed
    grouped = pl.read_csv("out/photos.csv").select("photo", "by_news_paper").drop_nulls()
    assert dict(grouped.rows()) == {"admiral.jpg": "Späť A", "astronaut.jpg": "'=1+1"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("photo,year\nadmiral.jpg,1\n", "has no column News paper; it has year"),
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
        (["--group-by", "year"], "has no column year"),
        (["--cross", "folder", "folder"], "two columns to cross"),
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
    assert codebook.filter(variable="angle")["values"][0].startswith("frontal (from the front); ")
    meaning = codebook.filter(variable="why_size")["meaning"][0]
    assert meaning == get_method(people["method"][0]).columns["why_size"].meaning
    assert meaning != get_method("paper").columns["why_size"].meaning


def test_all_metadata_and_the_users_own_columns_reach_the_export(run, people, study):
    own = {"Position": "front row", "position": "-33.9", "Place": "Oslo", "photo_number": "007"}
    people.with_columns(**{name: pl.lit(cell) for name, cell in own.items()}).write_csv(
        "people.csv"
    )
    (study / "meta.csv").write_text("photo,Status,Notes\nadmiral.jpg,A,x\nadmiral.jpg,A,y\n")
    assert run(*REPORT, "--metadata", "meta.csv", "--group-by", "Place", "--export", "out")[0] == 0
    photos, characters = (
        pl.read_csv(f"out/{name}.csv", infer_schema=False) for name in ("photos", "characters")
    )
    assert {*own.values(), "A", "x; y"} <= set(photos.filter(photo="admiral.jpg").row(0))
    assert set(own.values()) <= set(characters.row(0))
    assert set(characters["by_place"]) == {"Oslo"} and "centre" in characters["place"]


def test_corrections_are_counted_but_not_credited_to_the_model(run, people, labels, study):
    write_labels(labels.filter(pl.col("annotator") == "first"), study / "labels.csv")
    blanked, promoted = pl.col("photo") == "admiral.jpg", pl.col("photo") == "one-lead.jpg"
    everyone = pl.when(pl.col("role").is_not_null()).then(pl.lit("main"))
    people.with_columns(
        role=pl.when(blanked).then(None).when(promoted).then(everyone).otherwise("role"),
        reviewer=pl.when(promoted | (pl.col("photo") == "astronaut.jpg")).then(pl.lit("first")),
    ).write_csv("edited.csv")
    f1 = []
    for name in ("people", "edited"):
        run("report", f"{name}.csv", "labels.csv", "--out", "r.html", "--export", name)
        f1.append(pl.read_csv(f"{name}/estimates.csv").filter(figure="f1")["estimate"].item())
    assert f1[0] == f1[1] < 1
    photos = {row["photo"]: row for row in pl.read_csv("edited/photos.csv").to_dicts()}
    assert (photos["admiral.jpg"]["status"], photos["admiral.jpg"]["people"]) == ("nobody", 0)
    assert photos["one-lead.jpg"]["main_characters"] == photos["one-lead.jpg"]["people"] > 1
    methods = (study / "edited" / "methods.txt").read_text("utf-8")
    assert "People reviewed 2 photographs, and changed the automatic result in 1 of" in methods
    assert "result in 1 photograph not marked as reviewed" in methods


def test_a_table_that_lacks_photos_says_so(run, photos, study):
    run("detect", photos, "--out", "full.csv")
    lines = (study / "full.csv").read_text("utf-8").splitlines(keepends=True)
    kept = (line for line in lines if not line.startswith("admiral"))
    (study / "people.csv").write_text("".join(kept), "utf-8")
    assert "lacks 1 of the photos" in run(*REPORT)[1]
    assert "lacks 1 of the photos" in words(study / "report.html")


def test_an_export_replaces_only_its_own_unchanged_files(run, study):
    assert run(*REPORT, "--export", "out")[0] == run(*REPORT, "--export", "out")[0] == 0
    (study / "out" / "load.R").write_text("# my analysis")
    status, _, error = run(*REPORT, "--export", "out")
    assert status == 2 and "load.R: was edited" in error
    assert (study / "out" / "load.R").read_text() == "# my analysis"


def test_an_export_leaves_no_chart_of_an_earlier_one_unless_it_was_edited(run, study):
    (study / "meta.csv").write_text("photo,news paper\nadmiral.jpg,A\nastronaut.jpg,B\n")
    run(*REPORT, *BY_PAPER, "--export", "out")
    (edited := study / "out/charts/one_main_character_by_news_paper.svg").write_text("mine")
    assert run(*REPORT, "--export", "out")[0] == 0
    assert list(study.glob("out/charts/*_by_*")) == [edited]


def test_an_export_of_the_first_format_is_replaced(run, study):
    (study / "out").mkdir()
    (study / "out" / "photos.csv").write_bytes(b"old")
    files = {"photos.csv": hashlib.sha256(b"old").hexdigest()}
    (study / "out/export.json").write_text(json.dumps({"format": 1, "maincharacter_files": files}))
    assert run(*REPORT, "--export", "out")[0] == 0
    assert pl.read_csv("out/photos.csv").height == 6
