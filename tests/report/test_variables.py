"""The codebook file, and its variables in labels."""

import polars as pl
import pytest

from maincharacter import (
    MainCharacterError,
    agreement,
    correct,
    draw_sample,
    read_people,
    write_people,
    write_sample,
)
from maincharacter.labels import Labels, combine, write_labels
from maincharacter.labels.sheets import reviews_in
from maincharacter.labels.variables import OURS, Variable, read_codebook, with_ours
from maincharacter.report.study import Study
from report_support import archive, only

UNIFORM = Variable("Uniform", "person", {"soldier": "in uniform", "civilian": ""}, "Dress")
OUTDOORS = Variable("out doors", "photo", {"yes": "", "no": ""})
HEADER = "variable,describes,values,meaning\n"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "Uniform,person,soldier = in uniform; civilian,Dress\nout doors,photo,yes|no,\n",
        "\ufeffMy codebook\n\nMeaning;Variable;Describes;Values\n"
        "Dress; Uniform ;Person;soldier=in uniform, civilian\n;;;\n"
        ';out  doors;PHOTO;"yes\nno\n"\n',
    ],
)
def test_codebook_as_people_save_it(tmp_path, content):
    (tmp_path / "codebook.csv").write_text(content, "utf-8")
    assert read_codebook(tmp_path / "codebook.csv") == [UNIFORM, OUTDOORS]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "expected 1 to 100 variables"),
        ("a,group,x;y,", "expected person or photo"),
        ("a,person,x,", "expected 2 to 100 values"),
        ("a,person,x;X,", "the value x twice"),
        ("a,person,x;y,\nA,photo,x;y,", "two rows"),
        ("Status,person,x;y,", "choose another name"),
        (",person,x;y,", "names no variable"),
    ],
)
def test_bad_codebooks_are_refused(tmp_path, rows, message):
    (tmp_path / "codebook.csv").write_text(HEADER + rows)
    with pytest.raises(MainCharacterError, match=f"codebook.csv: .*{message}"):
        read_codebook(tmp_path / "codebook.csv")


def coded(*codes):
    key = {"photo": "a.jpg", "annotator": "x"}
    box = {"role": "main", "x1": 0, "y1": 0, "x2": 1, "y2": 1}
    labels = Labels.of([key], [{**key, **box, "codes": of_person} for of_person in codes])
    return labels.coded(with_ours([UNIFORM, OUTDOORS]))


def test_labels_keep_the_codebooks_variables_in_its_spelling():
    labels = coded(
        {"uniform": " Soldier", "Out-doors": True, "angle": "back", "distance": "3 m"},
        {"UNIFORM": "civilian", "angle": "Unsure", "contact": "__undefined__"},
    )
    assert labels.people.select("^code:.*$").to_dict(as_series=False) == {
        "code:angle": ["back", "unsure"],
        "code:Uniform": ["soldier", "civilian"],
    }
    assert labels.reviews["code:out doors"].to_list() == ["yes"]


def test_a_value_outside_the_codebook_or_two_for_a_photo_are_refused():
    with pytest.raises(MainCharacterError, match=r"a\.jpg has 'sailor' for Uniform"):
        coded({"uniform": "sailor"})
    with pytest.raises(MainCharacterError, match="two values of out doors"):
        coded({"out doors": "yes"}, {"out doors": "no"})


TABLE, TRUTH = archive(600)
SAMPLE = draw_sample(TABLE, 120)
CODEBOOK = [UNIFORM, OUTDOORS]
# Every first person is a soldier, so two in three main characters are.
DRESS = pl.when(pl.col("x1") == 10).then(pl.lit("Soldier")).otherwise(pl.lit("civilian"))
LABELS = Labels.of(
    only(TRUTH, SAMPLE.rows["photo"]).reviews.with_columns(
        (pl.col("photo") < "b").alias("code:out doors")
    ),
    TRUTH.people.with_columns(pl.when(role="main").then(DRESS).alias("code:uniform")),
)


def test_variables_travel_through_a_label_file_correct_and_the_export(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "codebook.csv").write_text(
        HEADER + "Uniform,person,soldier; civilian,Dress\nout doors,photo,yes; no,\n"
    )
    write_people(TABLE, "people.csv")
    write_labels(LABELS, tmp_path / "labels.csv")
    write_sample(SAMPLE, "sample.csv")
    given = ("labels.csv", "--codebook", "codebook.csv")
    assert "out doors: 120 values" in run("correct", "people.csv", *given, "--out", "new.csv")[1]
    assert set(read_people("new.csv").filter(person=1)["Uniform"]) == {"soldier", None}

    found = []
    for name, labels in (("people", given), ("new", given), ("new", given[1:])):
        options = ("--sample", "sample.csv", "--out", "r.html", "--export", "out")
        assert run("report", f"{name}.csv", *labels, *options)[0] == 0
        rows = pl.read_csv("out/estimates.csv").filter(pl.col("group").is_null())
        found.append({row[0]: row[1:] for row in rows.select("figure", "low", "high").rows()})
        assert set(pl.read_csv("out/characters.csv")["uniform"]) == {"soldier", "civilian", None}
        assert pl.read_csv("out/photos.csv")["out_doors"].count() == 120
    for figure, truth in (("Uniform=soldier", 2 / 3), ("out doors=yes", 5 / 6)):
        low, high = found[0][figure]
        assert low < truth < high and found[0][figure] == found[1][figure] == found[2][figure]
    assert 'c("soldier", "civilian")' in (tmp_path / "out" / "load.R").read_text()


def test_a_variable_that_a_model_filled_is_corrected_and_not_credited_with_peoples_values():
    guess = pl.when(pl.int_range(pl.len()) % 10 == 0).then(pl.lit("civilian")).otherwise(DRESS)
    table = TABLE.with_columns(Uniform=guess, model_Uniform=guess)
    merged = correct(table, LABELS, codebook=CODEBOOK).people
    before, after, alone = (
        Study.of(each, labels=LABELS, sample=SAMPLE, codebook=CODEBOOK).whole["Uniform=soldier"]
        for each in (table, merged, table.drop("model_Uniform"))
    )
    assert before.raw < before.estimate.low < 2 / 3 < before.estimate.high
    assert after.estimate == before.estimate != alone.estimate
    alphas = agreement(LABELS, model=merged, codebook=CODEBOOK, intervals=False).variables
    assert 0.4 < alphas[0].alpha.value < 0.9


def test_a_variable_coded_on_part_of_the_sample_is_not_corrected():
    people = LABELS.people.with_columns(pl.when(pl.col("photo") > "b").then("code:uniform"))
    study = Study.of(
        TABLE, labels=Labels.of(LABELS.reviews, people), sample=SAMPLE, codebook=CODEBOOK
    )
    assert "the labels code it on only" in study.uncorrected["Uniform=soldier"]


def test_a_variable_that_nobody_coded_is_named():
    assert "values of Uniform, out doors" in Study.of(TABLE, codebook=CODEBOOK).notices()[0]


def test_correct_keeps_a_tied_value_and_lists_one_that_it_overrules():
    first = only(LABELS, SAMPLE.rows["photo"][:1])
    table = TABLE.with_columns(Uniform=pl.when(person=1).then(pl.lit("civilian")))
    assert correct(table, first, codebook=CODEBOOK).overruled["person"].to_list() == [1]
    other = first.renamed("annotator", {"x": "y"})
    people = other.people.with_columns(pl.col("code:uniform").replace("Soldier", "civilian"))
    result = correct(table, combine([first, Labels.of(other.reviews, people)]), codebook=CODEBOOK)
    assert set(result.people.filter(person=1)["Uniform"]) == {"civilian"}
    assert "1 values of variables on which the annotators are tied" in str(result)


def test_a_reviewed_table_does_not_pass_the_models_coding_off_as_labels():
    table = TABLE.head(4).with_columns(
        contact=pl.lit("facing"), model_contact=pl.lit("facing"), reviewer=pl.lit("x")
    )
    assert "code:contact" not in reviews_in(table).coded(OURS).people
    edited = table.with_columns(contact=pl.Series(["averted"] + ["facing"] * 3))
    assert reviews_in(edited).coded(OURS).people["code:contact"].count() == 4
    merged = edited.with_columns(corrected=pl.Series(["contact", "contact", None, None]))
    assert reviews_in(merged).coded(OURS).people["code:contact"].count() == 2
