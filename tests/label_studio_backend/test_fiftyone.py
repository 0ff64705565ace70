"""The round trip between real FiftyOne and real Label Studio."""

import fiftyone.operators as foo
import pytest

import maincharacter_labelstudio
from fiftyone_support import empty_dataset, fo  # noqa: F401
from maincharacter import MainCharacterError
from maincharacter_fiftyone import (
    PLUGIN,
    compute_main_characters,
    label_agreement,
    load_from_label_studio,
    send_to_label_studio,
)
from sample_photos import scene
from support import save_turned

pytestmark = [pytest.mark.xdist_group("label-studio"), pytest.mark.usefixtures("environment")]


@pytest.fixture
def dataset(empty_dataset, photos, tmp_path):  # noqa: F811
    """With a file that two samples share, a name that two files share, and a turned WebP."""
    save_turned(scene("one-lead"), tmp_path / "turned.webp", 6)
    save_turned(scene("shared-lead"), tmp_path / "one-lead.jpg", 8)
    paths = [*sorted(photos.iterdir()), photos / "admiral.jpg", *sorted(tmp_path.glob("*.*"))]
    empty_dataset.add_samples([fo.Sample(filepath=str(path)) for path in paths])
    compute_main_characters(empty_dataset)
    return empty_dataset


def submit(server, task, result, who=None, **about):
    about = {"result": result, "lead_time": 2, **about}
    return server.call("POST", f"/api/tasks/{task['id']}/annotations/", about, who)


def boxes(labels):
    return [(d.label, pytest.approx(d.bounding_box, abs=1e-5)) for d in labels.detections]


def test_every_label_returns_to_its_sample(server, dataset):
    view = dataset.sort_by("filepath", reverse=True)
    project = send_to_label_studio(view.limit(3), "round trip", annotators=2, blind=0).project
    assert send_to_label_studio(view, "round trip").photos.counts["there before"] == 3
    tasks = server.tasks(project)
    assert {task["data"]["route"] for task in tasks} == {"selected pre-annotated"}
    (turned,) = (task for task in tasks if task["data"]["photo"].endswith("turned.webp"))
    lead = max(turned["predictions"][0]["result"], key=lambda r: r["value"]["width"])["value"]
    assert (lead["x"], lead["y"]) == pytest.approx((41, 28), abs=3)  # upright, as its JPEG copy

    marks = {}  # the second annotator draws a box that tells the samples apart
    for number, task in enumerate(reversed(tasks)):
        submit(server, task, result := task["predictions"][0]["result"])
        if result and task is not turned:
            marks[task["data"]["sample_id"]] = [number / 100, 0.02, 0.1, 0.2]
            value = {"x": number, "y": 2, "width": 10, "height": 20, "rectanglelabels": ["main"]}
            clear = {"from_name": "clarity", "to_name": "image", "type": "choices"}
            clear["value"] = {"choices": ["clear"]}
            submit(server, task, [result[0] | {"value": value}, clear], server.second)
    submit(server, turned, turned["predictions"][0]["result"], server.second, was_cancelled=True)

    first, second = sorted(load_from_label_studio(dataset, project, prefix="by").fields.values())
    assert (first, second) == ("by_first_example_org", "by_second_example_org")
    assert len(marks) == 7
    for sample in dataset:
        assert [(d.label, d.bounding_box) for d in sample[first].detections] == boxes(
            sample.characters
        )
        if sample.id in marks:
            assert boxes(sample[second]) == [("main", marks[sample.id])]
            assert (sample[second].clear, sample[second].route) == (True, "selected pre-annotated")
        else:
            assert sample[second] is None
    assert label_agreement(dataset, [first, second])[0].photos == 7

    edited = dataset[next(iter(marks))]
    edited[second].detections[0].label = "side"
    edited.save()
    counts = load_from_label_studio(dataset, project, prefix="by").reviews.counts
    assert (counts["kept as edited here"], counts["unchanged"], counts["loaded"]) == (1, 15, 0)
    edited.reload()
    assert edited[second].detections[0].label == "side"


def test_the_operators_send_the_least_certain_and_load_them(server, dataset, run):
    assert run("fiftyone", "link")[0] == 0

    def execute(name, **params):
        foo.execute_operator(f"{PLUGIN}/{name}", {"dataset": dataset.name, "params": params})

    execute("send_to_label_studio", title="least certain", least_certain=4, blind=0.5)
    project = server.call("GET", "/api/projects?title=least certain")["results"][0]["id"]
    tasks = server.tasks(project)
    certainties = [dataset[task["data"]["sample_id"]].characters_certainty for task in tasks]
    assert (
        certainties
        == sorted(dataset.exists("characters_certainty").values("characters_certainty"))[:4]
    )
    assert sorted((task["data"]["route"], len(task["predictions"])) for task in tasks) == [
        *[("least-certain blind", 0)] * 2,
        *[("least-certain pre-annotated", 1)] * 2,
    ]

    submit(server, tasks[0], [])
    taken = f"project{project}_first_example_org"
    dataset.add_sample_field(taken, fo.StringField)
    execute("load_from_label_studio", project=project)
    dataset.reload()
    assert dataset.exists(f"{taken}_2").values("id") == [tasks[0]["data"]["sample_id"]]


def test_without_the_extra_it_says_what_to_install(empty_dataset, monkeypatch):  # noqa: F811
    monkeypatch.setattr(maincharacter_labelstudio, "find_spec", lambda name: None)
    with pytest.raises(MainCharacterError, match=r"pip install .*label-studio"):
        send_to_label_studio(empty_dataset, "title")
