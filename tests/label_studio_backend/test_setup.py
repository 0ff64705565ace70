"""`setup` a second time: other paths, other files, and what the project remembers."""

import io
import json
import shutil
from collections import Counter

import pytest
from PIL import ExifTags, Image

from label_studio_support import write_scenes
from maincharacter import Profile, recognize
from maincharacter.labels.sampling import draw_sample, write_sample
from maincharacter.photos import find_photos
from maincharacter.table.columns import per_photo
from maincharacter_labelstudio.client.images import Images
from maincharacter_labelstudio.client.screen import INSTRUCTIONS
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.selection import select
from sample_photos import scene
from support import STORED

pytestmark = [pytest.mark.xdist_group("label-studio"), pytest.mark.usefixtures("environment")]


def routes(server, project):
    return {task["data"]["photo"]: task["data"]["route"] for task in server.tasks(project)}


def titles(server):
    return [project["title"] for project in server.call("GET", "/api/projects")["results"]]


def test_tasks_follow_their_photos(server, setup, tmp_path):
    study = write_scenes(tmp_path / "study", *(f"wave1/{n}.jpg" for n in range(5)))
    project, out = setup(study / "wave1")
    assert out.startswith(f"Project {project}: made")
    before = routes(server, project)
    assert Counter(before.values()) == {"random pre-annotated": 4, "random blind": 1}

    server.call("PATCH", f"/api/projects/{project}", {"title": "Renamed"})
    write_scenes(study, "wave2/0.jpg", "wave2/1.jpg", kind="shared-lead")
    Image.open(study / "wave1/3.jpg").reduce(2).save(study / "wave1/3.jpg", quality=60)
    again, out = setup(study / "wave2", study / "wave1")
    assert (again, out.splitlines()[0]) == (project, f"Project {project}: continued, as Renamed")
    assert "5 there before" in out and "wave1/3.jpg: saved anew" in out
    after = routes(server, project)
    assert len(after) == 7
    assert {name: after[f"wave1/{name}"] for name in before} == before

    again, out = setup(study.rename(tmp_path / "moved"))
    assert (again, routes(server, project)) == (project, after)
    assert "Photos: 7 there before\n" in out


def test_another_picture_of_the_same_name_gets_a_task(server, setup, tmp_path):
    project, _ = setup(write_scenes(tmp_path / "monday", "001.jpg"), "--blind", 1)
    tuesday = write_scenes(tmp_path / "tuesday", "001.jpg", kind="shared-lead")
    shutil.copy(tmp_path / "monday" / "001.jpg", tuesday / "moved.jpg")
    shutil.copy(tmp_path / "monday" / "001.jpg", tuesday / "z-copy.jpg")
    setup(tuesday, "--project", project, "--blind", 0)
    assert routes(server, project) == {
        "moved.jpg": "random blind",
        "z-copy.jpg": "random blind",  # since its boxes would give the other away
        "001.jpg": "random pre-annotated",
    }
    wednesday = write_scenes(tmp_path / "wednesday", "001.jpg")
    assert "has another picture of this name" in setup(wednesday, "--project", project)[1]
    assert "Photos: 1 there before\n" in setup(wednesday)[1]
    (wednesday / "001.jpg").write_bytes(b"damaged")
    assert "cannot be compared with its task" in setup(wednesday)[1]
    assert list(routes(server, project))[3:] == ["wednesday/001.jpg"]


def test_a_project_remembers_its_options_and_fetches_nothing_back(
    server, setup, command, tmp_path, monkeypatch
):
    monkeypatch.setattr(Images, "fetch", lambda *_: pytest.fail("an upload was fetched"))
    folder = write_scenes(tmp_path / "photos", "a.jpg", "b.jpg")
    project, _ = setup(folder, "--title", "remembering", "--blind", 0.5, "--annotators", 3)
    Profile("learned", {"threshold": 0.2}).save(tmp_path / "profile.json")
    version = command("push", project, "--profile", tmp_path / "profile.json").split()[2]
    (tmp_path / "profile.json").unlink()
    server.call("PATCH", f"/api/projects/{project}", {"title": "forgetting"})

    write_scenes(folder, "c.jpg", "d.jpg")
    again, out = setup(folder, "--title", "remembering")
    assert "learned with a profile" in out
    stored = server.call("GET", f"/api/projects/{again}")
    assert (again, stored["model_version"] + ":") == (project, version)
    assert stored["maximum_annotations"] == 3
    assert Counter(routes(server, project).values())["random blind"] == 2
    assert version not in command("push", project, "--method", "learned")


def test_a_random_sample_keeps_its_size(server, setup, run, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    project, _ = setup(folder, "--title", "growing", "--random", 2)
    assert "2 there before" in setup(folder, "--title", "growing", "--random", 4)[1]
    write_scenes(folder, "new.jpg")
    assert "drawn from 6 photos" in setup(folder, "--title", "growing")[1]
    assert len(server.tasks(project)) == 4
    setup(folder, "--title", "a second study", "--random", 1)
    assert "name one with --project" in run("label-studio", "setup", folder)[2]


def test_the_least_certain_come_after_the_random_sample(engine, photos):
    memory = Memory(random=2, least_certain=2, blind=0.5)
    chosen = select(engine, list(find_photos([photos])), memory, {}, progress=False)
    assert [route.split()[0] for route in chosen.values()] == ["random"] * 2 + ["least-certain"] * 2
    assert sum(route.endswith("blind") for route in chosen.values()) == 2
    certainty = dict(per_photo(recognize(photos, method="paper"))["photo", "certainty"].rows())
    lowest = [certainty.pop(name) for name in chosen][2:]
    assert lowest[0] <= lowest[1] <= min(certainty.values())
    assert select(engine, list(find_photos([photos])), memory, chosen, progress=False) == {}


def test_a_sample_goes_blind_and_in_the_order_drawn(server, setup, photos, people, tmp_path):
    sample = draw_sample(people, 4)
    write_sample(sample, tmp_path / "sample.csv")
    drawn, folder = sample.rows["photo"].to_list(), tmp_path / "photos"
    shutil.copytree(photos, folder)
    (folder / drawn[1]).rename(folder / "renamed.jpg")
    (folder / drawn[2]).unlink()
    project, out = setup(folder, "--title", "sampled", "--sample", tmp_path / "sample.csv")
    assert f"{drawn[2]}: in the sample, but not among the photos" in out
    setup(folder, "--project", project)
    assert list(routes(server, project).items()) == [
        (name, "random blind") for name in (drawn[0], "renamed.jpg", drawn[3])
    ]
    setup(folder / drawn[0], "--title", "seen", "--blind", 0)
    again = ("--title", "seen", "--blind", 1, "--sample", tmp_path / "sample.csv")
    assert f"{drawn[0]}: of the sample, but pre-annotated here" in setup(folder, *again)[1]


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--blind", 20, "less than or equal to 1"),
        ("--annotators", 0, "at least 1 annotator"),
        ("--random", -1, "greater than or equal to 0"),
        ("--profile", "none.json", "none.json"),
        ("--codebook", "none.csv", "none.csv"),
        ("--sample", "none.csv", "none.csv"),
        ("--detector", "none.onnx", "none.onnx"),
    ],
)
def test_a_wrong_option_makes_no_project(server, run, photos, option, value, cause):
    assert cause in run("label-studio", "setup", photos, "--title", "unmade", option, value)[2]
    assert "unmade" not in titles(server)


def test_a_backend_that_is_not_there_makes_no_project(server, run, photos, site):
    options = ("--title", "unmade", "--backend", site.url)
    assert "start serve" in run("label-studio", "setup", photos, *options)[2]
    assert "unmade" not in titles(server)


def test_a_project_that_is_not_ours_is_not_taken_by_its_title(run, photos, new_project):
    new_project(title="theirs")
    assert "another project" in run("label-studio", "setup", photos, "--title", "theirs")[2]


def test_uploads_lose_their_position_and_keep_their_picture(server, setup, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    scene("one-lead").save(tmp_path / "a.jpg", exif=exif)
    (task,) = server.tasks(setup(tmp_path / "a.jpg")[0])
    uploaded = Image.open(io.BytesIO(server.owner.get(task["data"]["image"]).content))
    assert dict(uploaded.getexif()) == {ExifTags.Base.Orientation: 6}
    assert uploaded.tobytes() == Image.open(tmp_path / "a.jpg").tobytes()


def test_a_project_of_the_first_release_goes_on(server, setup, command, new_project, tmp_path):
    folder = write_scenes(tmp_path / "old", "a.jpg", "b.jpg")
    donor = server.tasks(made := setup(folder, "--blind", 0.5)[0])
    stored = json.loads((STORED / "label-studio-1" / "project.json").read_text())
    doubled = [task["data"] | {"photo": f"old/{task['data']['photo']}"} for task in donor]
    project = new_project([task["data"] for task in donor] + doubled, **stored)
    server.call("DELETE", f"/api/projects/{made}")  # the measurements of its uploads stay cached
    command("push", project)
    server.accept(next(task for task in server.tasks(project) if task["predictions"]))

    again, out = setup(write_scenes(folder, "c.jpg", "d.jpg"))
    assert again == project and "blind share 0.5" in out and "2 there before" in out
    assert "shows it too, under the name old/a.jpg" in out
    stored = server.call("GET", f"/api/projects/{project}")
    assert (stored["expert_instruction"], stored["show_instruction"]) == (INSTRUCTIONS, True)
    assert "Is it clear" in stored["label_config"]
    assert json.loads(command("pull", project, "--json"))["work"][0]["accepted"] == 3
