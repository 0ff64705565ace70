"""Files of each released format version, which must keep opening. Never regenerate them."""

import shutil

import polars as pl
import pytest

from maincharacter import Profile, detect, read_people, rescore
from maincharacter.table.corrections import review_counts
from maincharacter_labelstudio.predict.history import History
from studies import editing, row_of, typed
from support import STORED


@pytest.mark.parametrize(
    ("name", "other"), [("people-1.csv", "paper"), ("people-1.parquet", "center")]
)
def test_tables_and_profiles_of_version_1(name, other):
    people = read_people(STORED / name).sort("photo", descending=True, maintain_order=True)
    profile = Profile.load(STORED / "profile-1.json")
    assert profile.parameters["size_weight"] == 1.5
    for table in (people, rescore(people, profile), rescore(people, method=other)):
        assert table["role"].to_list() == ["main", "side", "side", None]


def test_a_table_of_version_1_opens_whole_and_without_corrections():
    stored, people = pl.read_csv(STORED / "people-1.csv"), read_people(STORED / "people-1.csv")
    for name in set(stored.columns) - {"cue_version", "sharpness_cues"}:
        assert people[name].to_list() == stored[name].to_list(), name
    assert people["model_role"].equals(people["role"]) and review_counts(people) == (0, 0, 0)


def test_hand_edits_in_a_table_of_version_1_are_recognised_and_kept(tmp_path, photos):
    with editing(STORED / "people-1.csv", to=(out := tmp_path / "people.csv")) as rows:
        row_of(rows, "one-lead.jpg", 1).update(role="side", distance="close")
        row_of(rows, "one-lead.jpg", 2).update(role="main", reason="in uniform")
        row_of(rows, "one-lead.jpg", 3)["role"] = ""
        rows.append(typed("one-lead.jpg"))
    people = read_people(out).filter(photo="one-lead.jpg")
    assert people["model_role"].to_list() == ["main", "side", "side", None]
    assert people["corrected"].to_list() == ["role distance", "role", "role", "role box"]
    assert detect(shutil.copytree(photos, tmp_path / "more" / "a").parent, out).total == 6
    people = read_people(out).filter(pl.col("corrected").is_not_null(), photo="a/one-lead.jpg")
    assert people["role", "reason (yours)"].rows() == [
        ("side", None),
        ("main", "in uniform"),
        (None, None),
        ("main", None),
    ]
    assert people["distance"][0] == "close"
    assert read_people(out)["profile"].unique().to_list() == [Profile().label]


def test_a_corrected_table_of_version_2():
    people = read_people(STORED / "people-2.csv")
    assert people["model_role"].to_list() == ["main", "side", "side", None, None]
    assert review_counts(people) == (1, 1, 1)
    for table in (people, rescore(people), rescore(people, method="largest")):
        assert table["role"].to_list() == ["main", "main", None, "side", None]
        assert table["Note"].drop_nulls().to_list() == ["-33.9"]


def test_a_profile_fitted_on_an_earlier_model_says_so(tmp_path, people, caplog):
    Profile().fitted_on(None).save(path := tmp_path / "profile.json")
    rescore(people, path)
    assert not caplog.text and Profile.load(path).model in Profile().label
    Profile(model="0123abcd").save(path)
    rescore(people, path)
    assert "fitted on an earlier model of learned" in caplog.text


def test_refits_of_version_1():
    (history,) = History.all(STORED / "refits-1")
    assert [(refit.before, refit.after) for refit in history.refits()] == [(0.7, 0.8)]
    assert history.active("base") == Profile().with_parameters(bias=0.5)
