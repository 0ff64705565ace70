"""Corrected estimates, through all that happens to a real study."""

import importlib.util

import polars as pl
import pytest

from maincharacter import MainCharacterError, correct, draw_sample, read_labels, recognize
from maincharacter.labels import Labels
from maincharacter.labels.sampling import Sample
from maincharacter.report import write_report
from maincharacter.report.study import Study
from report_support import archive, only, words
from support import ROOT

TABLE, TRUTH = archive()
FOLDERS = {name: name[0] for name in TABLE["photo"]}
SAMPLE = draw_sample(TABLE, 200)
DRAWN = SAMPLE.rows["photo"]
ONE = "one_main_character"


def study(table=TABLE, photos=DRAWN, sample=SAMPLE, labels=None):
    return Study.of(table, labels=labels or only(TRUTH, photos), sample=sample)


def holds(figure, truth=0.5):
    return figure.labelled and figure.estimate.low < truth < figure.estimate.high


def with_route(labels, route):
    return Labels.of(labels.reviews.with_columns(route=pl.lit(route)), labels.people)


def test_a_difference_that_is_the_models_error_vanishes(tmp_path):
    plain = write_report(TABLE, tmp_path / "plain.html")
    assert "the model's alone" in words(plain.path)[:400]
    assert plain.estimates.filter(figure=ONE, group="b")["significant"].item() == "yes"

    report = write_report(
        TABLE, tmp_path / "r.html", labels=only(TRUTH, DRAWN), sample=SAMPLE, export=tmp_path
    )
    found = pl.read_csv(tmp_path / "estimates.csv")
    assert ",".join(found.columns).startswith(
        "figure,grouping,group,raw,estimate,low,high,difference,difference_low,difference_high"
    )
    whole, _, b = found.filter(figure=ONE).to_dicts()
    assert whole["group"] is None and whole["low"] < 0.5 < whole["high"] < whole["raw"]
    assert b["difference_low"] < 0 < b["difference_high"] and b["significant"] == "no"
    f1 = dict(found.filter(figure="f1").select("group", "estimate").rows())
    assert f1["a"] > 0.95 > 0.9 > f1["b"]
    assert set(found.filter(figure="people")["corrected"]) == {"no"}
    assert "People per photo with people Not corrected" in words(report.path)
    photos = pl.read_csv(tmp_path / "photos.csv")
    assert set(photos.filter(sampled=1)["photo"]) == set(DRAWN)
    assert photos["sampling_probability"].to_list() == pytest.approx([1 / 6] * 1200)
    assert report.notices == []


def test_the_labels_that_are_said_to_halve_an_interval_do():
    table, truth = archive(12_000)

    def figure(n):
        sample = draw_sample(table, n)
        return study(table, sample=sample, labels=only(truth, sample.rows["photo"])).whole[ONE]

    first = figure(300)
    second = figure(300 + first.labels_to_halve)
    widths = [found.estimate.high - found.estimate.low for found in (first, second)]
    assert widths[1] / widths[0] == pytest.approx(0.5, abs=0.08)


def test_labels_outside_the_sample_change_nothing():
    assert study(labels=TRUTH).whole[ONE] == study().whole[ONE]


@pytest.mark.parametrize("photos", [DRAWN, [name for name in FOLDERS if name < "b"]])
def test_corrections_in_the_table_change_the_raw_figure_but_not_the_estimate(photos):
    before = study().whole
    after = study(correct(TABLE, only(TRUTH, photos)).people).whole
    assert after[ONE].raw < before[ONE].raw
    assert all(after[key].estimate == before[key].estimate for key in (ONE, "face_height", "f1"))


def test_the_tables_own_reviews_of_the_sample_are_its_labels():
    found = Study.of(correct(TABLE, only(TRUTH, DRAWN)).people, sample=SAMPLE)
    assert found.whole[ONE].estimate == study().whole[ONE].estimate
    assert "with the model's result in view" in found.notices()[0]


def test_sample_and_labels_follow_renamed_folders_in_a_sorted_table():
    moved = TABLE.with_columns(pl.col("photo").str.replace("^a", "c")).sort("score", "photo")
    found, before = study(moved).whole[ONE], study().whole[ONE]
    assert found.labelled == 200 and str(found.estimate) == str(before.estimate)


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_stratified_sample_is_weighted(is_recorded):
    sample = draw_sample(TABLE, 200, strata=FOLDERS)
    photos = sample.rows["photo"]
    found = study(photos=photos, sample=sample if is_recorded else Sample.of(photos.to_frame()))
    assert holds(found.whole[ONE]) and bool(found.notices()) != is_recorded
    chances = set(zip(FOLDERS.values(), found.design.chance.round(6), strict=True))
    assert chances == {("a", 0.1), ("b", 0.5)}


def test_only_the_route_random_blind_serves_without_a_sample():
    labels = only(TRUTH, DRAWN)
    for route in (None, "least-certain blind", "random pre-annotated", "stratified blind"):
        found = study(sample=None, labels=with_route(labels, route))
        assert found.whole[ONE].labelled is None and "--sample" in found.notices()[0]
    found = study(sample=None, labels=with_route(labels, "random blind"))
    assert str(found.whole[ONE].estimate) == str(study().whole[ONE].estimate)


@pytest.mark.parametrize(
    ("photos", "used", "notice"),
    [
        (DRAWN[:80], 80, "80 of the sample's 200 photos have labels"),
        ([*DRAWN[:40], *DRAWN[44:]], 196, "If the skipped ones were the hard ones"),
        ([*DRAWN[:60], *DRAWN[100::3]], 60, "60 can be used"),
        (DRAWN[3::2], 0, "may have been picked"),
        (DRAWN[:4], 0, "needs 5 labelled photos"),
    ],
)
def test_a_partly_labelled_sample_serves_as_far_as_it_is_random(photos, used, notice):
    found = study(photos=photos)
    assert len(found.design.photos) == used and notice in " ".join(found.notices())


@pytest.mark.parametrize(
    ("rows", "notice"),
    [
        (TABLE.sort("certainty").select("photo").head(100).unique(), "differ from the collection"),
        (TABLE.filter(role="side").select("photo")[::7], "differ from the collection"),
        (TABLE.filter(pl.col("photo") > "b").select("photo").unique(), "differ from the collect"),
        (SAMPLE.rows[4::2], "may have been picked"),
        (draw_sample(TABLE.head(1200), 100).rows, "600 of the 1,200 photos had no chance"),
    ],
)
def test_photos_that_were_not_drawn_at_random_from_this_collection_do_not_serve(rows, notice):
    found = study(labels=TRUTH, sample=Sample.of(rows))
    assert not found.design and notice in " ".join(found.notices())


def test_a_sample_of_one_folder_does_not_serve_whatever_the_report_compares():
    labels = with_route(only(TRUTH, [name for name in DRAWN if name < "b"]), "random blind")
    found = Study.of(TABLE, labels=labels, groups={"all": dict.fromkeys(FOLDERS, "one")})
    assert not found.design and "differ from the collection in folder" in found.notices()[0]


def test_a_sample_serves_a_part_of_its_collection_but_not_photos_that_replaced_the_rest():
    is_late = pl.int_range(pl.len()) >= 1200
    assert holds(study(TABLE.filter(~is_late)).whole[ONE])
    replaced = TABLE.with_columns(
        pl.when(is_late).then(pl.col(name) + "x").otherwise(name).alias(name)
        for name in ("photo", "content_hash")
    )
    found = study(replaced)
    assert not found.design and "had no chance" in found.notices()[-1]


def test_another_collections_sample_is_refused():
    with pytest.raises(MainCharacterError, match="none of the sample's photos"):
        study(sample=Sample.of(pl.DataFrame({"photo": ["other.jpg"]})))


def test_rows_added_to_a_sample_are_not_used():
    added = pl.DataFrame({"photo": [name for name in FOLDERS if name not in DRAWN][:30]})
    found = study(labels=TRUTH, sample=Sample.of(pl.concat([SAMPLE.rows, added], how="diagonal")))
    assert found.whole[ONE] == study().whole[ONE] and "30 rows were added" in found.notices()[0]


def test_two_annotators_who_disagree_count_half_each():
    labels = only(TRUTH, DRAWN)
    strict = labels.renamed("annotator", {"x": "y"})
    people = pl.concat([labels.people, strict.people.filter(x1=10)])
    found = study(labels=Labels.of(pl.concat([labels.reviews, strict.reviews]), people))
    assert holds(found.whole[ONE], 0.75)


def test_simulated_studies_of_press_photos(data):
    """A short run of the benchmark."""
    spec = importlib.util.spec_from_file_location("intervals", ROOT / "benchmarks/intervals.py")
    spec.loader.exec_module(simulation := importlib.util.module_from_spec(spec))
    people = recognize(data / "press-dev/photos").select(
        pl.selectors.by_name(simulation.columns_read(), require_all=False)
    )
    labels, groups = read_labels(data / "press-dev/labels.json"), simulation.halves(people)
    found = simulation.coverage(simulation.made_worse(people, groups), labels, groups, 50, 30)
    assert found["held"].mean() > 0.95 and found["difference_held"].mean() > 0.95
    assert simulation.widths(people, labels, 50, 5)[ONE] < 1
    excluded, marked = simulation.false_differences(people, 10, 20)
    assert excluded <= 0.06 and marked <= 0.1
