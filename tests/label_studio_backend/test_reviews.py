"""Configs, routes, regions, corrections and stored refits, without a server."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maincharacter import Engine, MainCharacterError, Profile, read_labels
from maincharacter.labels.label_studio import photo_name, region_box
from maincharacter.labels.sampling import plan, shuffled
from maincharacter.labels.variables import Variable
from maincharacter_labelstudio.client.config import read_layout
from maincharacter_labelstudio.client.regions import region
from maincharacter_labelstudio.client.screen import LABEL_CONFIG
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.history import History, Refit
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.report import report
from maincharacter_labelstudio.review.reviews import read_reviews
from maincharacter_labelstudio.review.routes import route_taken
from support import STORED

LAYOUT = read_layout(LABEL_CONFIG)
SEQUENTIAL, UNIFORM, UNCERTAIN = (f"{w} sampling" for w in ("Sequential", "Uniform", "Uncertainty"))


def box(name, role, left, origin=None):
    made = region(LAYOUT, name, role, (left, 0.1, left + 0.1, 0.2), None, "")
    return made | ({"origin": origin} if origin else {})


def annotation(who, *result, **about):
    return {"completed_by": who, "result": list(result), "lead_time": 3, **about}


def task(number, annotations, predictions=(), **data):
    data = {"image": f"/data/upload/1/0123abcd-{number}.jpg", **data}
    return {"id": number, "data": data, "annotations": annotations, "predictions": predictions}


def test_names_and_labels_come_from_the_config():
    layout = read_layout(
        """<View><Image name="pic" value="$url"/>
        <RectangleLabels name="cars" toName="pic"><Label value="car"/></RectangleLabels>
        <RectangleLabels name="who" toName="pic">
        <Label value="Päähenkilö" alias="p" predicted_values="main"/><Label value="Side character"/>
        </RectangleLabels></View>"""
    )
    assert (layout.control, layout.image, layout.data_key) == ("who", "pic", "url")
    assert layout.labels == {"main": "p", "side": "Side character"}
    drawn = region(layout, "a", "main", (0, 0, 1, 1), None, "")
    other = drawn | {"from_name": "cars", "id": "b"}
    reviews = read_reviews([[task(1, [annotation(1, drawn, other)], url="x.jpg")]], layout, UNIFORM)
    assert reviews.labels.people.select("photo", "role").rows() == [("x.jpg", "main")]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("RectangleLabels", "PolygonLabels", "no <RectangleLabels>"),
        ('value="side"', 'value="other"', "has no label side"),
        ("<Image ", "<Text ", "is not an <Image"),
        ('value="$image"', 'valueList="$images"', "is not an <Image"),
        ("</View>", "", "cannot be read"),
        ("<Style>", '<!DOCTYPE a [<!ENTITY b "c">]><Style>', "DOCTYPE"),
    ],
)
def test_a_config_that_does_not_fit_says_what_is_missing(old, new, cause):
    with pytest.raises(MainCharacterError, match=cause):
        read_layout(LABEL_CONFIG.replace(old, new))


@given(*[st.tuples(st.floats(-1, 2), st.floats(-1, 2)).map(sorted)] * 2)
def test_regions_stay_in_the_photo_and_read_back(xs, ys):
    corners = (xs[0], ys[0], xs[1], ys[1])
    value = region(LAYOUT, "a", "main", corners, 0.5, "")["value"]
    assert min(value["x"], value["y"], value["width"], value["height"]) >= 0
    clipped = [min(max(share, 0), 1) for share in corners]
    assert region_box(value, 1, 1) == pytest.approx(clipped, abs=2e-6)


@given(st.sets(st.text(min_size=1), max_size=40), st.floats(0, 1), st.integers(0, 9))
def test_the_blind_share_is_exact_and_seeded(names, share, seed):
    routes = plan(shuffled(names, seed), "random", share, seed)
    assert list(routes.values()).count("random blind") == round(share * len(names))
    assert routes == plan(sorted(names), "random", share, seed)


@pytest.mark.parametrize(
    ("planned", "sampling", "predicted", "taken"),
    [
        ("random blind", SEQUENTIAL, False, "random blind"),
        ("random blind", UNCERTAIN, False, "random blind"),
        ("random blind", SEQUENTIAL, True, "random pre-annotated"),
        ("random pre-annotated", UNCERTAIN, True, "least-certain pre-annotated"),
        ("least-certain blind", UNIFORM, False, "least-certain blind"),
        ("stratified blind", SEQUENTIAL, False, "stratified blind"),
        (None, UNIFORM, False, "random blind"),
        (None, SEQUENTIAL, True, "selected pre-annotated"),
        # Its prediction was deleted, or failed: either way, chance did not make it blind.
        ("random pre-annotated", SEQUENTIAL, False, "random pre-annotated"),
    ],
)
def test_the_route_is_what_happened(planned, sampling, predicted, taken):
    assert route_taken({"data": {"route": planned}}, sampling, predicted) == taken


def test_corrections_and_what_is_no_judgement():
    shown = [box(name, "side", 0.2 * at) for at, name in enumerate(("a", "b", "c", "d", "e"))]
    predictions, changed = [{"id": 9, "result": shown}], "prediction-changed"
    corrected = annotation(
        "ann",
        box("a", "side", 0, "prediction"),
        box("b", "main", 0.2, changed),
        box("c", "side", 0.42, changed),
        box("d", "main", 0.62, changed),
        box("new", "side", 0.9, "manual"),
        parent_prediction=9,
    )
    skipped = annotation("bob", *shown, was_cancelled=True, parent_prediction=9)
    in_bulk = annotation("cy", *shown, lead_time=None, parent_prediction=9)
    orphan = annotation("bob", box("a", "side", 0, "prediction"), parent_prediction=None)
    tasks = [task(1, [corrected, skipped, in_bulk], predictions), task(2, [orphan]), task(3, [])]
    figures = report(read_reviews([tasks], LAYOUT, UNIFORM))
    assert figures.tables()[1].rows == [
        ["ann", "random pre-annotated", "1", "1", "2", "2", "1", "1"],
        ["bob", "random pre-annotated", "1", "0", "0", "0", "0", "0"],
    ]
    assert sum(figures.left_out.values()) == 3
    assert "1 reviews are not counted" in str(figures)


def test_two_tasks_with_one_name_stay_apart():
    tasks = [task(n, [annotation(1, box("a", "main", 0))], photo="a.jpg") for n in (1, 2)]
    assert list(read_reviews([tasks], LAYOUT, UNIFORM).tasks) == ["a.jpg", "a.jpg (task 2)"]


@pytest.mark.parametrize("image", ["http://[", "/data/local-files/", "data:,", None, ["a.jpg"]])
def test_an_odd_image_reference_loses_no_labels(image):
    tasks = [task(1, [annotation(1, box("a", "main", 0))], image=image)]
    assert read_reviews([tasks], LAYOUT, UNIFORM).labels.people.height == 1


def test_versions_follow_the_detector_and_each_projects_promoted_profile(engine, site, tmp_path):
    studio = Studio(site.url, "token")
    predictor = Predictor(studio, engine, tmp_path)
    base, tuned = predictor.base, predictor.model(Profile("paper", {"threshold": 0.5}))
    history = predictor.history("1.1")
    history.add(Refit("1", "then", base.lineage, "better", tuned.version), tuned.profile)
    history.add(Refit("2", "now", base.lineage, "no gain"), base.profile)

    restarted = Predictor(studio, engine, tmp_path)
    assert (restarted.active("1.1"), restarted.active("2.1")) == (tuned, base)
    other = Predictor(studio, Engine("paper", size=256), tmp_path)
    assert other.active("1.1") == other.base
    assert len({base.version, tuned.version, other.base.version}) == 3


@pytest.mark.parametrize("content", ["", "[]", json.dumps({"format": 2})])
def test_a_damaged_refit_record_is_named(tmp_path, content):
    history = History(tmp_path, "1.1")
    history.create()
    (history.folder / "refit-000001.json").write_text(content)
    with pytest.raises(MainCharacterError, match=r"refit-000001\.json: not a refit record"):
        history.active("any")


@pytest.mark.parametrize(("uid", "method"), [("1.1", "paper"), ("2.1", "learned")])
def test_refits_of_the_first_release_still_apply(site, tmp_path, uid, method):
    shutil.copytree(STORED / "label-studio-1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "measurements-1.sqlite3").write_bytes(b"its cache")
    active = Predictor(Studio(site.url, "token"), Engine(method), tmp_path).active(uid)
    assert active.profile.parameters["threshold"] == 0.6
    is_same_model = active.profile.label.startswith(f"{method}@{active.profile.model}")
    assert (active.caveat is None) == is_same_model


def test_a_resumed_draft_is_compared_with_the_version_that_it_started_from():
    def version(number, role, day):
        result = [box("a", role, 0) | {"meta": {"text": [role]}}, box("b", "side", 0.5)]
        return {"id": number, "result": result, "created_at": f"2027-01-0{day}"}

    predictions = [version(1, "side", 1), version(2, "main", 2), version(3, "side", 5)]

    def work(*result):
        resumed = annotation("ann", *result, parent_prediction=None, draft_created_at="2027-01-03")
        (counts,) = read_reviews([[task(1, [resumed], predictions)]], LAYOUT, UNIFORM).work.values()
        return +counts

    relabelled = box("a", "main", 0, "prediction-changed") | {"meta": {"text": ["side"]}}
    assert work(relabelled) == {"photos": 1, "relabelled": 1, "deleted": 1}
    assert work(*predictions[1]["result"]) == {"photos": 1, "accepted": 2}
    assert work(box("new", "main", 0, "manual")) == {"photos": 1, "added": 1, "deleted": 2}


def test_an_export_credits_the_last_editor_and_marks_the_ground_truth(tmp_path):
    ann, bob = ({"id": n, "email": f"{name}@example.org"} for n, name in ((1, "ann"), (2, "bob")))
    lead = box("a", "main", 0)
    tasks = [
        task(1, [annotation(ann, lead, updated_by=2)]),
        task(2, [annotation(ann, lead, updated_by=2, ground_truth=True), annotation(bob)]),
        task(3, [annotation(ann), annotation(ann, box("dispute-1", "main", 0), updated_by=1)]),
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    labels = read_labels(tmp_path / "export.json")
    assert sorted(labels.reviews.select("photo", "annotator", "ground_truth").rows()) == [
        ("1.jpg", "bob@example.org", None),
        ("2.jpg", "ann@example.org", True),
        ("2.jpg", "bob@example.org", None),
        ("3.jpg", "ann@example.org", None),
        ("3.jpg", "ann@example.org (adjudicating)", True),
    ]
    assert sum(labels.left_out.values()) == 1


@pytest.mark.parametrize(
    "image",
    [
        "/data/upload/1/0123abcd-a.jpg",
        "/tools/studio/data/upload/1/0123abcd-a.jpg",
        "upload/1/0123abcd-a.jpg",
        "https://example.org/studio/storage-data/uploaded/?filepath=upload/1/0123abcd-a.jpg",
        "/studio/data/local-files/?d=a.jpg",
        "https://example.org/studio/data/local-files/?d=a.jpg",
    ],
)
def test_a_photo_has_its_name_in_every_deployment(image):
    assert photo_name({"data": {"image": image}}) == "a.jpg"
    ours = {"image": image, "photo": "upload/2019/a.jpg", "route": "random blind"}
    assert photo_name({"data": ours}) == "upload/2019/a.jpg"


_words = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1, max_size=9)
_texts = _words | st.sampled_from(["-->", "--", "</View>", "$image", '"}', "<!-- maincharacter"])


@given(_texts, _texts, _texts, st.sampled_from(["person", "photo"]))
def test_any_text_survives_in_a_projects_memory(title, name, value, describes):
    variable = Variable(name, describes, {value: title, "other": ""}, title)
    memory = Memory(titles=[title], codebook=[variable], blind=0)
    own = LABEL_CONFIG.replace("<!-- maincharacter --><!-- end of maincharacter -->", "")
    for config in (LABEL_CONFIG, own):
        written = memory.written_into(config)
        assert (Memory.of(written), read_layout(written)) == (memory, LAYOUT)
        assert memory.written_into(written) == written
        assert "code:" not in Memory().written_into(written)
