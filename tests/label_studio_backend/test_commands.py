"""The commands, on real Label Studio."""

import base64
import io
import json
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from PIL import Image

from label_studio_support import backend
from maincharacter import read_labels
from maincharacter_labelstudio.client.images import Images
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.history import History
from sample_photos import scene
from support import COMMAND, free_port, save_turned, wait_until

pytestmark = [pytest.mark.xdist_group("label-studio"), pytest.mark.usefixtures("environment")]


def counts(server, project):
    return [len(task["predictions"]) for task in server.tasks(project)]


def test_odd_photos_go_there_and_their_labels_fit_the_originals(server, setup, run, tmp_path):
    folder, image = tmp_path / "odd", scene("one-lead")
    (folder / "sub").mkdir(parents=True)
    names = ["scan.tif", "turned.webp", "turned.png", "=ä <b>&#?.jpg", "same.jpg", "sub/same.jpg"]
    for name in names:
        save_turned(image, folder / name, 6)
    (folder / "cut.jpg").write_bytes((folder / "same.jpg").read_bytes()[:3000])
    (folder / "film.mp4").touch()
    project, out = setup(folder, "--blind", 0, "--keep-metadata")
    assert "(.mp4)" in out
    assert "6 random pre-annotated, 1 unreadable\n  cut.jpg: cannot decode" in out

    tasks = server.tasks(project)
    assert sorted(task["data"]["photo"] for task in tasks) == sorted(names)
    for task in tasks:
        uploaded = server.owner.get(task["data"]["image"]).content
        if task["data"]["photo"].endswith(".jpg"):
            assert uploaded == (folder / task["data"]["photo"]).read_bytes()
        else:
            copy = Image.open(io.BytesIO(uploaded))
            assert (copy.format, copy.size, dict(copy.getexif())) == ("JPEG", image.size, {})
        server.accept(task)

    labels, people, local = (tmp_path / f"{name}.csv" for name in ("labels", "people", "local"))
    assert run("label-studio", "pull", project, "--out", labels, "--people", people)[0] == 0
    run("detect", folder, "--out", local)
    for table in (people, local):
        figures = json.loads(run("evaluate", table, labels, "--json")[1])
        assert (figures["photos"], figures["f1"]) == (6, 1)
    assert run("fit", people, labels, "--out", tmp_path / "profile.json")[0] == 0

    labels.write_text("someone's edits")
    assert "exists already" in run("label-studio", "pull", project, "--out", labels)[2]
    assert labels.read_text() == "someone's edits"


def test_bulk_accepted_predictions_are_nobodys_labels(server, setup, run, photos, tmp_path):
    project, _ = setup(photos, "--title", "in bulk", "--blind", 0)
    action = f"/api/dm/actions?id=predictions_to_annotations&project={project}"
    server.call("POST", action, {"selectedItems": {"all": True, "excluded": []}})
    pull = ("label-studio", "pull", project, "--out", tmp_path / "labels.csv", "--labels-only")
    assert "nobody has reviewed" in run(*pull)[2]
    server.accept(server.tasks(project)[0], server.second)
    assert "Left out: 6 annotations that nobody reviewed" in run(*pull)[1]
    assert read_labels(tmp_path / "labels.csv").annotators == ["second@example.org"]


@pytest.mark.parametrize("kind", ["legacy", "personal"])
def test_every_kind_of_image_with_either_token(
    server, run, new_project, site, photos, monkeypatch, kind
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", getattr(server, f"{kind}_token"))
    data = site.pages["/a.jpg"] = (photos / "one-lead.jpg").read_bytes()
    save_turned(scene("one-lead"), turned := io.BytesIO(), 6, format="WEBP")
    site.pages["/turned.webp"] = turned.getvalue()
    site.pages["/bucket/a.jpg"] = data
    shutil.copytree(photos, server.folder / "files" / kind)
    project = new_project(
        [
            f"/data/local-files/?d={kind}/one-lead.jpg",
            f"{site.url}/a.jpg",
            "data:image/jpeg;base64," + base64.b64encode(data).decode(),
            "s3://bucket/a.jpg",
            f"{site.url}/turned.webp",
            f"/data/local-files/?d={kind}/gone.jpg",
        ]
    )
    server.owner.post(f"/api/projects/{project}/import", files={"file": ("a.jpg", data)})
    local = {"project": project, "path": str(server.folder / "files" / kind)}
    server.call("POST", "/api/storages/localfiles", local)
    site.pages["/bucket"] = b""  # `site` is the S3 service too
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
    bucket = {"project": project, "bucket": "bucket", "s3_endpoint": site.url, "presign": True}
    server.call("POST", "/api/storages/s3/", bucket | keys)

    status, out, _ = run("label-studio", "push", project, "--allow-host", site.host)
    assert (status, counts(server, project)) == (0, [1, 1, 1, 1, 0, 0, 1]), out
    assert "WebP with EXIF rotation" in out
    assert "LOCAL_FILES_SERVING_ENABLED" in out
    results = [p["result"] for task in server.tasks(project) for p in task["predictions"]]
    assert results == results[:1] * 5
    assert not any(header.startswith(("Token", "Bearer")) for _, header in site.requests if header)


def test_an_expired_access_token_is_renewed(server, setup, photos, monkeypatch):
    project, _ = setup(photos / "admiral.jpg", "--title", "expiry", "--keep-metadata")
    image = server.tasks(project)[0]["data"]["image"]
    studios = by_our_clock, for_api, for_images = Studio(), Studio(), Studio()
    expiring = [studio.authorization() for studio in studios][-1]

    def status():
        time.sleep(0.3)
        return httpx.get(server.url + image, headers={"Authorization": expiring}).status_code

    wait_until(lambda: status() == 401)
    assert by_our_clock.project(project).title == "expiry"
    # With a clock that is behind the server's, only the refusal tells.
    sdk = "label_studio_sdk.tokens.client_ext.TokensClientExt"
    monkeypatch.setattr(f"{sdk}._is_valid_jwt_token", lambda *args, **kwargs: True)
    assert for_api.project(project).title == "expiry"
    assert Images(for_images).fetch(image, 1) == (photos / "admiral.jpg").read_bytes()


class Stall:
    """Twelve images on `site`, of which the sixth is slow and the ninth waits for `release`."""

    def __init__(self, site, photo):
        self.reached, self.release = threading.Event(), threading.Event()
        self.urls = [f"{site.url}/{number}.jpg" for number in range(12)]
        site.pages |= {f"/{number}.jpg": photo for number in range(12)}

        def after(wait):
            return lambda handler: (wait(), handler.answer(200, photo))

        site.pages["/5.jpg"] = after(lambda: self.release.wait(2.1))
        site.pages["/8.jpg"] = after(lambda: (self.reached.set(), self.release.wait(60)))


def test_a_killed_push_continues(server, run, new_project, site, photos):
    stall = Stall(site, (photos / "astronaut.jpg").read_bytes())
    project = new_project(stall.urls)
    push = ["label-studio", "push", str(project), "--allow-host", site.host]
    with subprocess.Popen([*COMMAND, *push, "--quiet"]) as process:
        assert stall.reached.wait(60)
        assert "another run" in run(*push)[2]
        wait_until(lambda: any(counts(server, project)))
        process.kill()
    stall.release.set()
    assert 0 < sum(counts(server, project)) < 12
    with server.switched_to("block"):
        assert run(*push)[0] == 0
    assert counts(server, project) == [1] * 12
    stream = server.call("GET", f"/api/projects/{project}/next")
    assert len(stream["predictions"]) == 1


def test_a_killed_backend_continues(server, setup, new_project, site, photos, tmp_path):
    stall = Stall(site, (photos / "astronaut.jpg").read_bytes())
    project, port = new_project(), free_port()
    url = f"http://127.0.0.1:{port}"
    arguments = (port, tmp_path / "backend.log", {}, "--allow-host", site.host, "--workers", "1")
    action = f"/api/dm/actions?id=retrieve_tasks_predictions&project={project}"

    def retrieve():
        server.call("POST", action, {"selectedItems": {"all": True, "excluded": []}})

    with backend(*arguments) as process, ThreadPoolExecutor() as pool:
        setup("--project", project, "--backend", url)
        blind = {"image": stall.urls[0], "route": "random blind"}
        tasks = [*({"image": image} for image in stall.urls), blind]
        server.call("POST", f"/api/projects/{project}/import", tasks)
        pending = pool.submit(retrieve)
        assert stall.reached.wait(60)
        assert httpx.get(f"{url}/health", timeout=1).json()["status"] == "UP"
        process.kill()
        pending.result()
    stall.release.set()
    site.requests.clear()
    (history,) = History.all(tmp_path / "state")
    history.request()  # as if Start Training had come just before the kill

    with backend(*arguments):
        retrieve()
        retrieve()
        wait_until(lambda: not history.requested)
        assert httpx.get(f"{url}/versions").json()["versions"] == [
            server.call("GET", f"/api/projects/{project}")["model_version"]
        ]
    assert counts(server, project) == [1] * 12 + [0]
    assert len(site.requests) <= 6  # the others were measured before the kill
    assert [refit.outcome for refit in history.refits()] == [
        "Not fitted: nobody has reviewed a photo yet"
    ]
