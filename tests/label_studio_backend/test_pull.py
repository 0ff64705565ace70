"""`pull`: whose word counts, and the files that it writes."""

import json

import pytest

from label_studio_support import OWNER, SECOND, write_scenes
from maincharacter import read_labels, read_people
from maincharacter_labelstudio.client import studio

pytestmark = [pytest.mark.xdist_group("label-studio"), pytest.mark.usefixtures("environment")]


@pytest.fixture
def project(setup, tmp_path):
    folder = write_scenes(tmp_path / "photos", "a.jpg", "b.jpg", "c.jpg")
    return setup(folder, "--blind", 0, "--annotators", 2, "--method", "paper")[0]


def test_ties_ground_truth_and_a_colleagues_edit(
    server, command, run, project, tmp_path, monkeypatch
):
    monkeypatch.setattr(studio, "_PAGE_SIZE", 2)
    tied, starred, edited = tasks = server.tasks(project)
    theirs = [server.accept(task, server.second, everyone="main") for task in tasks]
    for task in (tied, starred):
        server.accept(task)
    server.call("PATCH", f"/api/annotations/{theirs[1]['id']}/", {"ground_truth": True})
    result = edited["predictions"][0]["result"]
    server.call("PATCH", f"/api/annotations/{theirs[2]['id']}/", {"result": result})

    labels, people = tmp_path / "labels.csv", tmp_path / "people.csv"
    out = command("pull", project, "--out", labels, "--people", people)
    assert "leave out the 2 tied people" in out
    assert f"({tied['data']['photo']}). To settle" in out
    assert "1 reviews that a colleague overwrote" in out
    reviewers = read_labels(labels).reviews.filter(photo=edited["data"]["photo"])["annotator"]
    assert reviewers.to_list() == [OWNER]
    (route,) = json.loads(command("pull", project, "--json"))["routes"]
    # One right lead in each photo, and two more whom only the ground truth has.
    assert route["accuracy"]["f1"]["value"] == 6 / 8
    assert json.loads(run("evaluate", people, labels, "--json")[1])["f1"] == 6 / 8
    against = {who: row["f1"]["value"] for who, row in route["against"].items()}
    assert against == {OWNER: 1, SECOND: 4 / 8}


def test_a_failed_pull_leaves_no_file(server, command, run, project, tmp_path):
    server.accept(server.tasks(project)[0])
    labels, blocked = tmp_path / "labels.csv", tmp_path / "photos" / "a.jpg" / "people.csv"
    for options, cause in [
        (("--expert", "nobody@example.org"), "no annotator is named"),
        (("--people", blocked), "cannot write"),
        (("--corrected", labels), "a name of its own"),
        (("--out", tmp_path / "labels.json"), "ends in .csv"),
    ]:
        assert cause in run("label-studio", "pull", project, "--out", labels, *options)[2]
        assert list(tmp_path.glob("labels*")) == []
    command("pull", project, "--out", labels, "--corrected", tmp_path / "corrected.parquet")
    assert set(read_people(tmp_path / "corrected.parquet")["reviewer"]) == {OWNER}
