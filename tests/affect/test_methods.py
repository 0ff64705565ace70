import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import maincharacter
from maincharacter import Profile, read_people, rescore, write_people
from maincharacter.base.arrays import Groups
from maincharacter.cues.maps import mean_within
from maincharacter.cues.saliency import saliency_map
from maincharacter.errors import MissingCues
from maincharacter.methods import affect
from maincharacter.table.columns import per_photo, shown
from sample_photos import shipped

pytestmark = pytest.mark.xdist_group("affect")
SINGLE = ("affect", "center", "saliency", "largest")
ALL = (*SINGLE, "accurate")


@pytest.fixture(scope="module")
def table(photos):
    return maincharacter.recognize(photos, method="affect", cues_for=ALL)


@pytest.fixture(scope="module")
def row_of_five():
    """Four portraits with straight faces, and a smile at the far right."""
    wall = Image.new("RGB", (1000, 260), "#9aa3ab")
    for index, name in enumerate(["admiral"] * 4 + ["astronaut"]):
        wall.paste(shipped(name).crop((60, 0, 440, 494)).resize((200, 260)), (200 * index, 0))
    return maincharacter.recognize(wall, method="affect", cues_for=ALL, size=800)


def main_x(people):
    return people.filter(role="main").select((pl.col("x1") + pl.col("x2")) / 2).item()


@pytest.mark.parametrize("method", SINGLE)
def test_exactly_one_person_is_named_in_groups_of_any_size(table, method):
    clear = table.filter(pl.col("confidence").fill_null(1) > 0.3)
    photos = per_photo(rescore(clear, method=method))
    assert {0, 1, 2, 3} <= set(photos["people"])
    assert photos["main_characters"].equals(photos["people"].clip(0, 1))
    assert photos["certainty"].is_between(0, 1).all()


@pytest.mark.parametrize("method", ["affect", "accurate", "center", "largest"])
def test_the_large_central_person_leads(table, method):
    assert 380 < main_x(rescore(table, method=method).filter(photo="one-lead.jpg")) < 520


def test_only_the_three_most_intense_faces_compete(row_of_five):
    people = shown(row_of_five).sort("intensity", "top_three", descending=True, nulls_last=True)
    assert people["top_three"].to_list() == [1, 1, 1, 0, 0]
    assert (people["score"] > 0).to_list() == [True, True, True, False, False]
    assert people["x1"][0] > 800
    assert people["group_affect"].n_unique() == 1


def test_center_takes_the_middle_of_a_row(row_of_five):
    assert 400 < main_x(rescore(row_of_five, method="center")) < 600


def test_max_pooling_is_another_network(table):
    pooled = rescore(table, Profile("affect", {"max_pooling": 1}))
    assert not pooled["score"].equals(table["score"])
    assert pooled.filter(role="main").height == table.filter(role="main").height


@pytest.mark.parametrize("method", ALL)
def test_stored_cues_give_the_same_result(table, method, tmp_path):
    write_people(table, tmp_path / "people.csv")
    stored = rescore(read_people(tmp_path / "people.csv"), method=method)
    assert stored["role", "score"].equals(rescore(table, method=method)["role", "score"])


@pytest.mark.parametrize("method", ["affect", "accurate", "saliency"])
def test_rescoring_says_which_cues_are_missing(people, method):
    with pytest.raises(MissingCues, match=f"running {method} on the photos"):
        rescore(people, method=method)


@pytest.mark.parametrize("kind", ["face", "keypoints"])
def test_other_detectors(kind, photos, table, tmp_path):
    lead = table.filter(photo="one-lead.jpg", status="ok")
    (tmp_path / "one-lead_keypoints.json").write_text(as_openpose(lead))
    options = {"detector": "face"} if kind == "face" else {"keypoints": tmp_path}
    people = maincharacter.recognize(photos / "one-lead.jpg", cues_for=ALL, **options)
    assert people["detector_kind"][0] == kind
    for method in ("affect", "accurate", "center", "largest"):
        scored = rescore(people, method=method)
        assert 380 < main_x(scored) < 520
        assert scored.filter(role="main")["expression"].item() == "happy"


def as_openpose(people):
    """COCO-18 JSON with the head and the shoulders."""
    order = ["nose", None, "right_shoulder", None, None, "left_shoulder", *[None] * 8]
    order += ["right_eye", "left_eye", "right_ear", "left_ear"]
    poses = [
        [
            row[f"{point}_{part}"] if point and row[f"{point}_c"] > 0.5 else 0
            for point in order
            for part in "xyc"
        ]
        for row in people.iter_rows(named=True)
    ]
    return json.dumps({"people": [{"pose_keypoints_2d": pose} for pose in poses]})


def test_accurate_scores_a_table_that_has_only_the_attention(table):
    older = rescore(table.drop(pl.selectors.contains("_feature_")), method="accurate")
    assert 380 < main_x(older.filter(photo="one-lead.jpg")) < 520
    assert shown(older)["why_appearance"].abs().max() == 0


def test_accurate_explains_its_score(table):
    people = shown(rescore(table, method="accurate"))
    total = people.select(pl.sum_horizontal(pl.col("^why_.*$"))).to_series().to_numpy()
    score = people["score"].to_numpy()
    middling = (score > 0.01) & (score < 0.99)
    assert people["why_attention"].abs().max() > 0.05
    assert middling.sum() > 1
    assert np.ptp((np.log(score / (1 - score + 1e-9)) - total)[middling]) < 0.03


@pytest.mark.parametrize("pooling", affect.POOLINGS)
@given(inputs=arrays(float, (5, 23), elements=st.floats(-3, 3)), order=st.permutations(range(3)))
def test_a_face_is_judged_by_its_own_bag_in_any_order(pooling, inputs, order):
    weights = dict(np.load(affect.MODELS[pooling]))
    together = affect.influence(inputs, Groups(np.array([3, 2])), weights, pooling)
    alone = affect.influence(inputs[order], Groups(np.array([3])), weights, pooling)
    assert alone == pytest.approx(together[order])


def test_saliency_peaks_on_the_odd_spot():
    pixels = np.full((200, 300, 3), 120, np.uint8)
    assert np.ptp(saliency_map(pixels)) < 1e-6
    pixels[40:60, 210:240] = (255, 0, 0)
    row, column = np.unravel_index(saliency_map(pixels).argmax(), (64, 64))
    assert (40 <= row / 64 * 200 <= 60) and (210 <= column / 64 * 300 <= 240)


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4, unique=True))
def test_a_map_is_averaged_as_its_pixels_would_be(edges):
    (x1, x2), (y1, y2) = sorted(edges[:2]), sorted(edges[2:])
    maps = np.random.default_rng(0).random((2, 3, 6))
    pixels = maps.repeat(10, axis=1).repeat(10, axis=2)
    found = mean_within(maps, np.array([[x1, y1, x2, y2]], float), np.array([60.0, 30.0]))
    assert found[0] == pytest.approx(pixels[:, y1:y2, x1:x2].mean(axis=(1, 2)))
