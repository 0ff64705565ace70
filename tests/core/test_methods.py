"""The methods and profiles: the authors' answers, cases worked by hand, and invariants."""

import json
from importlib.resources import files

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from maincharacter import Engine, MainCharacterError, Profile, recognize, rescore
from maincharacter.cues import Cues
from maincharacter.detectors.base import Detections
from maincharacter.methods.base import Examples
from maincharacter.methods.learned import METHOD, choose, learned_odds, probability
from maincharacter.photos import Source
from maincharacter.table.scoring import candidates_of
from sample_photos import scene


@pytest.mark.parametrize(
    ("name", "photos", "keypoints"), [("openpose", "", ""), ("scenes-dev", "photos", "keypoints")]
)
def test_paper_gives_its_authors_rectangles(data, name, photos, keypoints):
    table = recognize(data / name / photos, method="paper", keypoints=data / name / keypoints)
    for photo, expected in json.loads((data / name / "paper-expected.json").read_text()).items():
        found = table.filter(photo=photo, role="main")["x1", "y1", "x2", "y2"].rows()
        assert np.array(sorted(found)) == pytest.approx(np.array(sorted(expected)), abs=0.5), photo


class Given:
    """A detector that reports the people that it was given."""

    name, weights = "given", "none"

    def __init__(self, people, kind):
        self.people, self.kind = people, kind

    def detect(self, photo):
        return self.people


def decide(people, method, kind="keypoints", pixels=None):
    engine = Engine(method, detector=Given(people, kind))
    return next(
        engine.run([Source("a", np.zeros((300, 400, 3), np.uint8) if pixels is None else pixels)])
    )


def head(x, width, nose=0.9, eyes=0.9, ears=0.9, flip=1):
    points = np.zeros((17, 3))
    offsets = np.array([0, 0.2 * flip, -0.2 * flip, 0.5, -0.5]) * width
    points[:5] = np.c_[x + offsets, [150] * 5, [nose, eyes, eyes, ears, ears]]
    return points


@pytest.mark.parametrize("method", ["learned", "paper", "center", "largest", "saliency"])
def test_a_head_that_was_detected_twice_is_one_person(method):
    points = np.array([head(200, 60), head(202, 60), head(60, 30)])
    bodies = np.array([[150, 110, 250, 300], [160, 110, 240, 200], [30, 130, 90, 300]], float)
    people = decide(
        Detections.from_poses(np.array([0.9, 0.6, 0.8]), points, bodies), method, "pose"
    )
    assert sorted(people["status"][:2]) == ["ok", "weak"]
    assert people["status"][2] == "ok"


@pytest.mark.parametrize(("apart", "people"), [(10, 1), (25, 1), (40, 1), (50, 2)])
def test_learned_takes_heads_that_overlap_for_one(apart, people):
    points = np.array([head(180, 60), head(180 + apart, 60)])
    bodies = np.array([[130, 110, 250, 300], [150, 110, 270, 240]], float)
    table = decide(Detections.from_poses(np.array([0.9, 0.8]), points, bodies), "learned", "pose")
    assert (table["status"] == "ok").sum() == people


def paper(*heads):
    return decide(Detections.from_keypoints(np.array(heads)), "paper")


def test_paper_by_hand():
    table = paper(head(200, 40), head(100, 20), head(300, 40))
    # Areas 1, 1/4 and 1; no sharpness on black; positions 250, 150 and 150.
    assert table["score"].to_list() == pytest.approx(
        [1, (0.875 + 0.72) / 4.7, 4.22 / 4.7], abs=1e-4
    )
    assert table["role"].to_list() == ["main", "side", "side"]
    assert paper(head(200, 40), head(300, 40))["role"].to_list() == ["main", "main"]


@pytest.mark.parametrize(
    ("change", "gate"),
    [
        ({"nose": 0}, "facing away"),
        ({"eyes": 0}, "facing away"),
        ({"eyes": 0.3, "ears": 0.3}, "low confidence"),
        ({"flip": -1}, "two people joined"),
        ({"flip": 0.01}, "two people joined"),
    ],
)
def test_paper_gates(change, gate):
    assert paper(head(200, 80, **change), head(50, 10))["role", "gate"].rows() == [
        ("side", gate),
        ("main", None),
    ]
    assert paper(head(200, 80, **change))["role", "all_gated"].rows() == [("main", 1)]


def test_paper_leaves_out_a_person_without_a_rectangle():
    assert paper(head(200, 40, eyes=0, ears=0))["status"].to_list() == ["nobody", "weak"]


def test_paper_halves_very_wide_photos():
    people = Detections.from_keypoints(head(200, 100)[None])
    half = np.random.default_rng(0).integers(256, size=(150, 1600, 3), dtype=np.uint8)
    wide = half.repeat(2, axis=0).repeat(2, axis=1)
    for pixels, crop in ((wide, half[50:100, 75:125]), (wide[:, :3000], wide[100:200, 150:250])):
        expected = cv2.Canny(crop[..., ::-1].copy(), 50, 250).mean()
        assert decide(people, "paper", pixels=pixels)["sharpness"][0] == pytest.approx(
            expected, abs=0.001
        )


@st.composite
def crowds(draw):
    """Detections of any kind, some of them tiny or partly outside a 400x300 photo."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    count, kind = draw(st.integers(1, 9)), draw(st.sampled_from(["pose", "keypoints", "face"]))
    corner = random.uniform(-20, [380, 280], (count, 2))
    sides = random.choice([0, 3, 40, 400], (count, 1)) * random.uniform(0.3, 1, (count, 2))
    box, confidence = np.c_[corner, corner + sides], random.uniform(0.05, 1, count)
    places = corner[:, None] + sides[:, None] * random.uniform(0, 1, (count, 17, 2))
    keypoints = np.dstack([places, random.uniform(0.01, 1, (count, 17))])
    if kind == "keypoints":
        keypoints[:, 1:] *= random.integers(2, size=(count, 16, 1))
        return Detections.from_keypoints(keypoints), kind
    if kind == "face":
        return Detections.from_faces(confidence, box), kind
    return Detections.from_poses(confidence, keypoints, box), kind


NOISE = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)


@given(crowds(), st.sampled_from(["paper", "learned"]))
def test_any_detections_give_a_sound_table(crowd, method):
    people, kind = crowd
    table = decide(people, method, kind, NOISE)
    shown = table.filter(status="ok")
    assert table["person"].drop_nulls().to_list() == list(range(1, len(people) + 1))
    assert (table["status"] == "nobody").sum() == (shown.height == 0)
    if shown.height:
        values = shown["score", "certainty", "x1", "y1", "x2", "y2"].to_numpy()
        assert ((values >= 0) & (values <= [1, 1, 399, 299, 399, 299])).all()
        assert "main" in shown["role"]
    assert rescore(table.reverse(), method=method).equals(table)
    backwards = decide(people[::-1], method, kind, NOISE).filter(pl.col("person").is_not_null())
    scores = table.filter(pl.col("person").is_not_null())["score"].to_numpy()
    assert backwards["score"].to_numpy()[::-1] == pytest.approx(scores, abs=2e-4, nan_ok=True)


def test_learned_reasons_add_up_to_the_score(people):
    candidates = candidates_of(people)
    base = learned_odds(Cues(candidates)).base
    total = base + candidates.select(pl.sum_horizontal("^why_.*$")).to_numpy()[:, 0]
    assert 1 / (1 + np.exp(-total)) == pytest.approx(candidates["score"].to_numpy(), abs=2e-3)
    small = people.filter(photo="one-lead.jpg", role="side")
    assert (
        small.height == 2
        and (
            small["why_size"] < people.filter(photo="one-lead.jpg", role="main")["why_size"][0]
        ).all()
    )


def test_learned_names_both_of_a_pair(people):
    assert people.filter(photo="shared-lead.jpg", role="main").height == 2


def test_a_photos_scores_do_not_depend_on_its_batch(people):
    assert pl.concat(rescore(part) for part in people.partition_by("photo")).equals(people)


def test_learned_does_not_depend_on_resolution():
    image = scene("one-lead")
    small, large = (recognize(image.resize((960 * n, 640 * n))).filter(status="ok") for n in (1, 4))
    assert small["role"].equals(large["role"])
    assert large["score"].to_numpy() == pytest.approx(small["score"].to_numpy(), abs=0.05)


def test_learned_gives_a_head_to_someone_seen_from_behind():
    points = np.zeros((17, 3))
    points[[5, 6, 11, 12]] = [(160, 100, 0.9), (240, 100, 0.9), (170, 200, 0.9), (230, 200, 0.9)]
    table = decide(Detections.from_keypoints(points[None]), "learned")
    assert table["role", "head_estimated", "x1", "y1", "x2", "y2"].rows() == [
        ("main", 1, 182, 46, 218, 82)
    ]


def test_a_faint_detection_of_a_thing_is_nobody():
    assert recognize(files("skimage") / "data/motorcycle_right.png")["status"][0] == "nobody"


def test_a_flower_that_the_detector_takes_for_a_person_is_nobody():
    flower = Image.open(files("sklearn") / "datasets/images/flower.jpg")
    table = recognize([flower, flower.crop((178, 0, 462, 427))])
    assert table["confidence"].max() > 0.4
    assert set(table["status"]) == {"nobody", "weak"}


def test_a_pattern_that_the_detector_takes_for_people_is_nobody():
    walls = [wallpaper(seed) for seed in range(12)]
    table = recognize(walls)
    assert table["confidence"].max() > 0.3
    assert set(table["status"]) == {"nobody", "weak"}


def wallpaper(seed):
    random = np.random.default_rng(seed)
    motif = cv2.resize(random.random((5, 3)), (60, 150), interpolation=cv2.INTER_CUBIC) > 0.5
    colours = random.integers(256, size=(2, 3), dtype=np.uint8)
    return np.pad(colours[motif.astype(int)], ((0, 210), (0, 420), (0, 0)), "symmetric")


def test_fitting_finds_the_best_weights_within_their_bounds(people):
    """Labels that go against size would take its weight below 0, and the others must make up."""
    table = candidates_of(people)
    cues = Cues(pl.concat(table.with_columns(pl.col("photo") + str(n)) for n in range(300)))
    odds, rows, start = learned_odds(cues), np.ones(len(cues), bool), Profile().parameters
    is_main = odds.parts["size"] < 0
    (fitted,) = METHOD.fit(cues, Examples(is_main, rows, 1), [rows], start)
    log_odds = sum(part * fitted[f"{term}_weight"] for term, part in odds.parts.items())
    surplus = (probability(odds.base + fitted["bias"] + log_odds) - is_main).sum()
    assert fitted["size_weight"] == 0
    assert surplus + 8 * fitted["bias"] == pytest.approx(0, abs=2)  # the bias is at its best


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (MemoryError(), "memory ran out"),
        (RuntimeError("BFCArena: Failed to allocate memory for a buffer"), "memory ran out"),
        (Exception("CUDA failure 700"), "cannot process: Exception: CUDA failure 700"),
    ],
)
def test_a_failure_of_the_detector_costs_only_its_photo(error, cause):
    class Failing(Given):
        def detect(self, photo):
            if photo.name == "bad":
                raise error
            return self.people

    engine = Engine(detector=Failing(Detections.from_keypoints(head(200, 40)[None]), "keypoints"))
    table = pl.concat(engine.run([Source("bad", NOISE), Source("good", NOISE)]))
    assert table["status"].to_list() == ["unreadable", "ok"]
    assert cause in table["error"][0]


def test_a_photo_is_not_surely_empty_while_a_detection_may_be_its_lead(people):
    cues = Cues(candidates_of(people.filter(photo="admiral.jpg")).head(1))
    decision = choose(cues, np.zeros(1), -np.ones(1), Profile().parameters)
    assert not decision.shown.any() and decision.certainty == pytest.approx([0.5])


def test_rescoring_keeps_the_users_columns(people):
    noted = people.with_columns(note=pl.col("photo") + "!")
    assert rescore(noted)["note"].equals(noted["note"])


@pytest.mark.parametrize("column", ["detector_kind", "confidence", "head_x1", "body_edges"])
def test_rescoring_refuses_a_cleared_cue(people, column):
    with pytest.raises(MainCharacterError, match=rf"admiral\.jpg has no valid {column}"):
        rescore(people.with_columns(people[column].clone().scatter(0, None)))


def test_a_profile_survives_its_file_and_its_label(tmp_path):
    profile = Profile("paper", {"area_weight": 1 / 3})
    profile.save(tmp_path / "p.json")
    assert Profile.load(tmp_path / "p.json") == profile == Profile.from_label(profile.label)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "expected a profile"),
        ('{"format": 2, "method": "paper"}', "reads format 1, got 2"),
        ('{"format": 1, "method": "best"}', "got 'best'"),
        ('{"format": 1, "method": "paper", "threshold": 1}', "unknown key 'threshold'"),
        ('{"format": 1, "method": "paper", "parameters": {"area": 1}}', "no parameter 'area'"),
        ('{"format": 1, "method": "paper", "parameters": {"threshold": NaN}}', "from 0 to 1"),
    ],
)
def test_bad_profiles_name_the_file_and_cause(tmp_path, content, cause):
    (path := tmp_path / "p.json").write_text(content)
    with pytest.raises(MainCharacterError, match=rf"p\.json: .*{cause}"):
        Profile.load(path)
    with pytest.raises(MainCharacterError, match="is not a profile"):
        Profile().save(path)


def test_a_profile_scores_only_its_own_detector(people):
    with pytest.raises(MainCharacterError, match="fitted on the detector yunet@640"):
        rescore(people, Profile(detector="yunet@640"))
