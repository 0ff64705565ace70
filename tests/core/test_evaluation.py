"""Matching, `evaluate`, `agreement` and `fit`, against hand-worked cases and other libraries."""

import json

import krippendorff
import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from maincharacter import (
    MainCharacterError,
    Profile,
    agreement,
    evaluate,
    fit,
    recognize,
    rescore,
    write_people,
)
from maincharacter.base.columns import CORNERS, box_names
from maincharacter.base.matching import Figures, match
from maincharacter.evaluation.intervals import Estimate
from maincharacter.labels import Labels, write_labels
from maincharacter.labels.variables import Variable

seeds = st.integers(0, 10**6)
SHAPES = {
    "sliver": (46, 21, 56, 31),
    "face": (38, 14, 62, 38),
    "head": (32, 4, 68, 44),
    "body": (10, 0, 90, 260),
}


def box(slot, shape="face"):
    """People stand side by side, 100 pixels apart."""
    return np.array(SHAPES[shape]) + np.array([100.0, 0, 100, 0]) * slot


def figures(*rows, bodies=None):
    nothing = np.full((len(rows), 4), np.nan)
    return Figures(
        np.zeros(len(rows), int),
        np.reshape(rows, (-1, 4)).astype(float),
        nothing if bodies is None else np.array(bodies, float),
    )


def results(*rows):
    """From (photo, slot, role, score, gate)."""
    table = [
        (photo, slot, role, score, gate, *box(slot), *box(slot, "body"))
        for photo, slot, role, score, gate in rows
    ]
    return pl.DataFrame(
        table,
        ["photo", "person", "role", "score", "gate", *CORNERS, *box_names("body")],
        orient="row",
        infer_schema_length=None,
        schema_overrides={"gate": pl.String},
    )


def labels_of(rows, reviews=()):
    """From (annotator, photo, role, box)."""
    people = [
        {"annotator": a, "photo": p, "role": role, **dict(zip(CORNERS, b, strict=True))}
        for a, p, role, b in rows
    ]
    seen = dict.fromkeys([*((a, p) for a, p, *_ in rows), *reviews])
    return Labels.of([{"annotator": a, "photo": p, "clear": p == "a"} for a, p in seen], people)


@pytest.mark.parametrize("ours", SHAPES)
@pytest.mark.parametrize("theirs", SHAPES)
def test_faces_heads_and_bodies_match(ours, theirs):
    people = figures(box(0, ours), box(1, ours))
    assert match(people, figures(box(1, theirs), box(2, theirs))).tolist() == [-1, 0]


def test_a_bystander_inside_a_body_box_gets_no_credit():
    lead, face, body = (0, 0, 300, 500), (230, 60, 250, 80), (210, 50, 280, 250)
    assert match(figures(face, bodies=[body]), figures(lead)).tolist() == [-1]
    assert match(figures(face), figures(lead)).tolist() == [-1]


@pytest.mark.parametrize(
    ("face", "body", "is_same"),
    [
        ((150, 134, 199, 183), (43, 64, 422, 271), True),  # the body takes in a neighbour's arm
        ((100, 80, 150, 130), (60, 70, 200, 240), True),  # the body is cut off at the chest
        ((30, 100, 60, 130), (10, 80, 70, 480), False),  # someone smaller, behind the lead
    ],
)
def test_a_badly_detected_body_matches_if_the_face_suits_the_box(face, body, is_same):
    assert (match(figures(face, bodies=[body]), figures((1, 59, 248, 489)))[0] == 0) == is_same


@given(seeds)
def test_matching_is_one_to_one_and_ignores_order_and_stretch(seed):
    random = np.random.default_rng(seed)

    def some(count):
        corner = random.uniform(0, 60, (count, 2))
        return np.c_[corner, corner + random.uniform(5, 60, (count, 2))]

    ours, theirs = some(random.integers(8)), some(random.integers(8))
    partner = match(figures(*ours), figures(*theirs))
    assert len(set(partner[partner >= 0])) == (partner >= 0).sum()
    stretch = [4, 0.5, 4, 0.5]
    assert (
        match(figures(*ours[::-1] * stretch), figures(*theirs * stretch))[::-1].tolist()
        == partner.tolist()
    )
    assert match(figures(*ours), figures(*ours)).tolist() == list(range(len(ours)))


RESULTS = results(
    ("a", 0, "main", 0.9, None), ("a", 1, "side", 0.4, None), ("a", 2, "side", 0.0, "facing away"),
    ("b", 0, "main", 0.8, None), ("b", 1, "main", 0.7, None), ("unlabelled", 0, "main", 0.9, None),
)  # fmt: skip
EXPERT = [
    *(("expert", "a", "main", box(slot, "body")) for slot in range(4)),
    ("expert", "b", "main", box(1, "head")),
    ("expert", "elsewhere", "main", box(0)),
]


def test_evaluate_by_hand():
    result = evaluate(RESULTS, labels_of(EXPERT))
    everything, clear = result.table_1
    figures_found = [
        getattr(everything, name).value
        for name in ("precision", "recall", "f1", "top1", "average_precision")
    ]
    assert figures_found == pytest.approx(
        [2 / 3, 2 / 5, 1 / 2, 1 / 2, (1 + 2 / 3 + 3 / 4 + 4 / 5) / 5]
    )
    assert (clear.subset, clear.photos, clear.f1.value) == ("clear", 1, 2 / 5)
    assert (everything.f1.low, everything.f1.high) == pytest.approx((2 / 5, 2 / 3))
    assert result.misses == {"undetected": 1, "gated": 1, "outranked": 1}
    assert (result.coverage.only_in_results, result.coverage.only_in_labels) == (
        ["unlabelled"],
        ["elsewhere"],
    )


def test_the_majority_leaves_ties_out_and_an_expert_decides():
    labels = labels_of(
        [("x", "b", "main", box(0)), ("x", "b", "main", box(1)), ("y", "b", "main", box(1, "body"))]
    )
    majority = evaluate(RESULTS, labels)
    assert majority.overall.f1.value == 1
    assert str(Estimate(1, 1, 1)) == "1.000"
    assert majority.left_out == {"people on whom the annotators are tied": 1}
    assert [(g.votes, g.voters, g.people, g.chosen) for g in majority.table_2] == [
        (2, 2, 1, 1),
        (1, 2, 1, 1),
    ]
    by_expert = evaluate(RESULTS, labels, expert="y")
    assert [(row.who, row.precision.value) for row in by_expert.table_1] == [
        ("method", 0.5),
        ("annotator x", 0.5),
    ]
    with pytest.raises(MainCharacterError, match="there are x, y"):
        evaluate(RESULTS, labels, expert="z")


def test_annotators_are_measured_against_the_others_only():
    def annotators(rows):
        return {
            r.who: r.f1.value
            for r in evaluate(RESULTS, labels_of(rows)).table_1[1:]
            if r.subset == "all"
        }

    assert annotators([("x", "a", "main", box(0)), ("y", "b", "main", box(0))]) == {}
    both = [("x", "b", "main", box(0)), ("x", "b", "main", box(1)), ("y", "b", "main", box(1))]
    assert annotators(both) == {"annotator x": 2 / 3, "annotator y": 2 / 3}


def test_a_result_with_nobody_misses_everyone():
    nobody = RESULTS.with_columns(role=pl.lit(None, pl.String))
    result = evaluate(RESULTS, labels_of(EXPERT), other=nobody)
    assert result.f1_difference.value == 0.5
    assert evaluate(nobody, labels_of(EXPERT)).misses["undetected"] == 5
    assert evaluate(RESULTS, labels_of(EXPERT), other=RESULTS).f1_difference.high == 0


@given(seeds)
def test_average_precision_equals_scikit_learns(seed):
    random = np.random.default_rng(seed)
    scores, truth = random.integers(6, size=12) / 5, random.integers(2, size=12)
    assume(truth.any())
    table = results(*((f"p{i // 3}", i % 3, "side", scores[i], None) for i in range(12)))
    labels = labels_of(
        [("x", f"p{i // 3}", ["side", "main"][truth[i]], box(i % 3)) for i in range(12)]
    )
    found = evaluate(table, labels, intervals=False).overall.average_precision.value
    assert found == pytest.approx(average_precision_score(truth, scores))


def test_labels_are_scaled_to_the_photo_and_a_turned_frame_is_refused():
    table = RESULTS.with_columns(width=400, height=300)
    half = [
        {
            "annotator": "x",
            "photo": "a",
            "role": "main",
            **dict(zip(CORNERS, box(0) / 2, strict=True)),
        }
    ]
    assert (
        evaluate(
            table, Labels.of([{**half[0], "width": 200, "height": 150}], half)
        ).overall.f1.value
        == 1
    )
    with pytest.raises(MainCharacterError, match="EXIF rotation"):
        evaluate(table, Labels.of([{**half[0], "width": 300, "height": 400}], half))


@given(seeds)
def test_alpha_of_independently_drawn_boxes_equals_the_oracles(seed):
    """Four annotators each see some photos, draw in their own way, and skip some side people."""
    random = np.random.default_rng(seed)
    saw = random.random((4, 6, 1)) < 0.75
    main = (random.random((4, 6, 3)) < [0.85, 0.4, 0.1]) & saw
    drew = main | ((random.random(main.shape) < 0.5) & saw)
    shapes = random.choice(["face", "head", "body"], 4)
    rows = [
        (
            f"a{a}",
            f"p{p}",
            "main" if main[a, p, s] else "side",
            box(s, shapes[a]) + random.uniform(-3, 3, 4),
        )
        for a, p, s in np.argwhere(drew)
    ]
    matrix = np.where(saw, main, np.nan)[:, drew.any(axis=0) & (saw.sum(axis=0) > 1)]
    assume(matrix.size and 0 < np.nanmean(matrix) < 1)
    found = agreement(
        labels_of(rows, [(f"a{a}", f"p{p}") for a, p, _ in np.argwhere(saw)]), intervals=False
    )
    assert found.people == matrix.shape[1]
    assert found.alpha.value == pytest.approx(
        krippendorff.alpha(matrix, level_of_measurement="nominal")
    )


@given(seeds)
def test_alpha_of_variables_equals_the_oracles(seed):
    """Three annotators code two people in each of six photos, and each photo, with gaps."""
    values = np.random.default_rng(seed).choice([0, 0, 1, 2, np.nan], (3, 6, 3))
    values[:, 0] = [[0], [1], [1]]
    reviews, people = [], []
    for a, p in np.ndindex(3, 6):
        key = {"annotator": f"a{a}", "photo": f"p{p}"}
        *of_people, of_photo = (None if np.isnan(value) else value for value in values[a, p])
        reviews.append({**key, "codes": {"scene": of_photo}})
        for slot, value in enumerate(of_people):
            corners = dict(zip(CORNERS, box(slot), strict=True))
            people.append({**key, **corners, "role": "main", "codes": {"dress": value}})
    three = dict.fromkeys("012", "")
    codebook = [Variable("dress", "person", three), Variable("scene", "photo", three)]
    found = agreement(Labels.of(reviews, people), codebook=codebook, intervals=False)
    expected = [
        krippendorff.alpha(part.reshape(3, -1), level_of_measurement="nominal")
        for part in (values[..., :2], values[..., 2])
    ]
    assert [variable.alpha.value for variable in found.variables] == pytest.approx(expected)


def test_an_adjudication_is_no_further_opinion():
    labels = labels_of(
        [(name, "a", "main", box(at)) for name, at in zip("xyz", (0, 1, 1), strict=True)]
    )
    reviews = labels.reviews.with_columns(ground_truth=pl.col("annotator") == "z")
    assert agreement(Labels.of(reviews, labels.people)).annotators == ["x", "y"]


def test_agreement_by_hand():
    rows = [
        ("x", "a", "main", box(0)),
        ("x", "a", "side", box(1)),
        ("x", "b", "main", box(0)),
        ("x", "b", "side", box(2)),
    ]
    found = agreement(labels_of([*rows, ("y", "a", "main", box(0, "head"))], [("y", "b")]))
    (pair,) = found.pairs
    assert (pair.people, pair.cohen_kappa, pair.f1) == pytest.approx((4, 0.5, 2 / 3))
    assert (found.alpha.value, found.fleiss_kappa) == pytest.approx((8 / 15, 7 / 15))
    assert [dispute.photo for dispute in found.disputes] == ["b"]
    assert "unreliable" in found.reading
    assert agreement(labels_of(rows), model=RESULTS).annotators == ["x", "model"]
    with pytest.raises(MainCharacterError, match="two annotators"):
        agreement(labels_of(rows))


def test_alpha_of_the_three_passes(run, data):
    printed = run("agreement", *sorted((data / "scenes-dev").glob("pass-*.json")), "--json")[1]
    assert json.loads(printed)["krippendorff_alpha"] == pytest.approx(0.8481, abs=1e-4)


@pytest.mark.parametrize(("method", "least"), [("paper", 0.76), ("learned", 0.88)])
def test_accuracy_on_captions(run, data, tmp_path, captions, method, least):
    write_people(rescore(captions, method=method), tmp_path / "people.csv")
    printed = run("evaluate", tmp_path / "people.csv", data / "captions-dev/labels.json", "--json")[
        1
    ]
    assert json.loads(printed)["f1"] > least


@pytest.fixture(scope="module")
def captions(data):
    return recognize(data / "captions-dev/photos")


@pytest.fixture(scope="module")
def collection(photos):
    scenes = recognize([photos / "one-lead.jpg", photos / "shared-lead.jpg"], cues_for=["paper"])
    return pl.concat(scenes.with_columns(photo=f"{copy}/" + pl.col("photo")) for copy in range(40))


def as_labels(table):
    rows = table.filter(status="ok").with_columns(annotator=pl.lit("x"))
    return Labels.of(rows.unique("photo", maintain_order=True), rows)


@pytest.mark.parametrize("method", ["paper", "learned"])
def test_fit_learns_a_taste_for_more_main_characters(run, tmp_path, collection, method):
    table = rescore(collection, method=method)
    generous = as_labels(table.with_columns(role=pl.lit("main")))
    write_people(table, tmp_path / "people.csv")
    write_labels(generous, tmp_path / "labels.csv")
    status, printed, _ = run(
        "fit", tmp_path / "people.csv", tmp_path / "labels.csv", "--out", tmp_path / "p.json"
    )
    profile = Profile.load(tmp_path / "p.json")
    assert status == 0 and "are better" in printed
    assert (profile.method, profile.detector) == (method, table["detector"][0])
    assert (
        evaluate(rescore(table, profile), generous).overall.f1.value
        > evaluate(table, generous).overall.f1.value + 0.1
    )


@pytest.mark.parametrize("method", ["paper", "learned"])
def test_fit_says_when_there_is_no_gain(collection, method):
    table = rescore(collection, method=method)
    result = fit(table, as_labels(table))
    assert not result.better and "No gain" in str(result)
    assert result.profile.parameters == Profile(method).parameters
