"""Label Studio as organisations run it: behind nginx, with cloud storage, with slow imports."""

import json
import shutil

import pytest

from label_studio_browser import Annotator
from label_studio_support import label_studio, proxy, write_scenes
from maincharacter import read_labels
from support import free_port

pytestmark = [pytest.mark.xdist_group("label-studio-behind-nginx")]
PREFIX = "/tools/studio"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("behind-nginx"), prefix=PREFIX) as started:
        yield started


def test_the_loop_under_a_sub_path(server, environment, browser, setup, command, run, tmp_path):
    folder = write_scenes(tmp_path / "photos", "a.jpg")
    project, _ = setup(folder, "--method", "paper")
    (task,) = server.tasks(project)
    annotator = Annotator(browser, server, server.owner)
    annotator.open_stream(project)
    assert annotator.sees(task, 3) == ["side", "main", "side"]
    annotator.press()
    pulled = json.loads(command("pull", project, "--json", "--state", tmp_path / "empty"))
    assert pulled["routes"][0]["accuracy"]["f1"]["value"] == 1

    data = task["data"] | {"image": task["data"]["image"].removeprefix(PREFIX)}
    server.call("PATCH", f"/api/tasks/{task['id']}/", {"data": data})  # as the first release wrote
    assert f"the editor needs {PREFIX} before" in run("label-studio", "check", project)[1]
    setup(write_scenes(folder, "b.jpg"), "--url", server.direct_url)
    assert [t["data"]["image"].partition("/data/")[0] for t in server.tasks(project)] == [
        PREFIX
    ] * 2
    assert "FAILED" not in command("check", project)


def test_images_that_label_studio_named_itself(server, environment, command, new_project, tmp_path):
    project, files = new_project(), write_scenes(server.folder / "files" / "x", "a.jpg", "b.jpg")
    local = {"project": project, "path": str(files), "use_blob_urls": True}
    storage = server.call("POST", "/api/storages/localfiles", local)
    server.call("POST", f"/api/storages/localfiles/{storage['id']}/sync")

    def upload(name):
        content = {"file": (name, (files / "a.jpg").read_bytes())}
        assert server.owner.post(f"/api/projects/{project}/import", files=content).is_success

    upload("c.jpg")
    with server.switched_to("cloud-uploads"):
        upload("d.jpg")
    starts = [task["data"]["image"][:12] for task in server.tasks(project)]
    assert starts == [server.url[:12]] * 2 + [PREFIX[:12], f"upload/{project}/{starts[3][-3:]}"]
    assert "4 predicted" in command("push", project)
    for task in server.tasks(project):
        server.accept(task)
    command("pull", project, "--out", tmp_path / "labels.csv")
    names = read_labels(tmp_path / "labels.csv").reviews["photo"]
    assert sorted(names) == ["c.jpg", "d.jpg", "x/a.jpg", "x/b.jpg"]


def test_imports_in_the_background(server, environment, setup, tmp_path):
    with server.switched_to("background-imports"):
        project, out = setup(write_scenes(tmp_path, "e.jpg", "f.jpg"), "--blind", 0)
    assert "2 predicted" in out
    assert f"/api/projects/{project}/imports/" in (server.folder / "proxy/access.log").read_text()


def test_a_proxys_limit_is_named(server, environment, run, photos, tmp_path):
    address, folder = f"127.0.0.1:{free_port()}", shutil.copytree(photos, tmp_path / "photos")
    with proxy(tmp_path / "proxy", address, PREFIX, server.direct_url, limit="20k"):
        err = run("label-studio", "setup", folder, "--url", f"http://{address}{PREFIX}")[2]
    assert "a proxy before Label Studio refuses so large a request" in err
