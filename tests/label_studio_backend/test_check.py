"""Each fault that `check` can name, set up for real. The lines are held against the stream."""

import socket
import subprocess

import httpx
import pytest

from label_studio_support import backend, write_scenes
from maincharacter import Engine, Profile
from maincharacter_labelstudio.client.screen import LABEL_CONFIG
from maincharacter_labelstudio.client.studio import Studio
from support import COMMAND, free_port

pytestmark = [pytest.mark.xdist_group("label-studio"), pytest.mark.usefixtures("environment")]
PASSWORD = "MAINCHARACTER_BACKEND_PASSWORD"


@pytest.fixture
def check(run):
    """Returns the lines that say FAILED, and the others, by their subjects."""

    def check(*arguments):
        status, out, err = run("label-studio", "check", *arguments)
        assert status == ("FAILED" in out), err
        lines = {"FAILED": {}, "ok": {}}
        for line in out.replace("\n  ", " ").splitlines():
            verdict, subject, detail = line.split(maxsplit=2)
            lines[verdict][subject.rstrip(":")] = detail
        return lines["FAILED"], lines["ok"]

    return check


def fails(found, **causes):
    failed, _ = found
    assert list(failed) == list(causes), failed
    assert all(cause in failed[subject] for subject, cause in causes.items()), failed


def stream(server, project):
    """The versions of the predictions that an annotator gets with the next task."""
    served = server.call("GET", f"/api/projects/{project}/next")
    return [prediction["model_version"] for prediction in served["predictions"]]


def legacy_tokens(server, enabled):
    kinds = {"api_tokens_enabled": True, "legacy_api_tokens_enabled": enabled}
    server.call("POST", "/api/jwt/settings", kinds)


def test_tokens_and_addresses(server, check, run, photos, site, monkeypatch):
    fails(check())
    with server.switched_to("block"):
        switches = "ML_BLOCK_LOCAL_IP=false SSRF_PROTECTION_ENABLED=false"
        fails(check("--backend", site.url), Address=switches, Backend="no maincharacter backend")
        setup = ("label-studio", "setup", photos, "--title", "blocked", "--backend", site.url)
        assert switches in run(*setup)[2]
    assert "blocked" not in [project.title for project in Studio().projects()]
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = "http://{}:{}".format(*silent.getsockname())
        fails(check("--url", url), Token="no Label Studio answers")

    for token, cause in [
        (server.personal_token[:-4] + "AAAA", "refuses the personal token"),
        (server.personal_token[:-4], "not a whole one"),
        (server.personal_token[:60], "not a whole one (60 characters)"),
        (server.legacy_token[:30], "not a whole one"),
        ("0" * 40, "refuses the legacy token"),
    ]:
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
        fails(check(), Token=cause)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", server.legacy_token)
    legacy_tokens(server, False)
    try:
        fails(check(), Token="is a legacy token, and this Label Studio has them switched off")
    finally:
        legacy_tokens(server, True)


def test_configs_images_and_stored_predictions(server, check, command, new_project, site, photos):
    fails(check(999_999), Config="answered 404")
    fails(check(new_project(config=LABEL_CONFIG.replace('"main"', '"x"'))), Config="no label main")
    damaged = LABEL_CONFIG.replace("<!-- maincharacter", '<!-- maincharacter {"format": 2}')
    fails(check(new_project(config=damaged)), Config="of a later release")
    fails(check(new_project()))

    site.pages["/a.jpg"] = (photos / "astronaut.jpg").read_bytes()
    project, allow = new_project([f"{site.url}/a.jpg"]), ("--allow-host", site.host)
    fails(check(project), Images="add --allow-host", Predictions="shows none")
    assert stream(server, project) == []
    command("push", project, *allow)
    fails(found := check(project, *allow))
    assert stream(server, project)[0] in found[1]["Predictions"]

    def add(**task):
        server.call("POST", f"/api/projects/{project}/import", [task])

    add(data={"image": f"{site.url}/a.jpg"})
    fails(check(project, *allow), Predictions="only 1 of the first 2")
    add(data={"image": f"{site.url}/a.jpg", "route": "random blind"}, predictions=[{"result": []}])
    del site.pages["/a.jpg"]  # though its measurement is cached
    fails(check(project, *allow), Images="answered 404", Predictions="should be blind")


def test_serve_refuses_a_wrong_token_at_its_start(monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "0" * 40)
    serve = [*COMMAND, "label-studio", "serve", "--port", str(free_port())]
    ended = subprocess.run(serve, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, "refuses the legacy token" in ended.stderr) == (2, True)


def test_a_backend_and_its_versions(
    server, check, setup, command, new_project, site, photos, tmp_path, monkeypatch
):
    monkeypatch.setenv(PASSWORD, "secret")
    port, log, profile = free_port(), tmp_path / "backend.log", tmp_path / "profile.json"
    url, own_token = f"http://127.0.0.1:{port}", {"LABEL_STUDIO_API_KEY": server.legacy_token}
    Profile("paper", {"threshold": 0.5}).save(profile)

    with backend(port, log, own_token):
        project, _ = setup(write_scenes(tmp_path / "photos", "a.jpg"), "--backend", url)
        (default,) = stream(server, project)
        fails(found := check(project, "--backend", url))
        assert all(default in found[1][line] for line in ("Backend", "Connection", "Predictions"))

        with monkeypatch.context() as without:
            without.delenv(PASSWORD)
            fails(check("--backend", url), Backend="needs the right password")
            fitted = command("push", project, "--profile", profile).split()[2].rstrip(":")
        assert stream(server, project) == [fitted]
        assert f"{fitted}, from the backend" in check(project)[1]["Predictions"]

        legacy_tokens(server, False)
        try:
            refused = "refuses the backend's token"
            fails(found := check(project, "--backend", url), Backend=refused, Connection=refused)
            assert f"the stored ones of {stream(server, project)[0]}" in found[1]["Predictions"]
        finally:
            legacy_tokens(server, True)

        site.pages["/a.jpg"] = (photos / "astronaut.jpg").read_bytes()
        private = new_project([f"{site.url}/a.jpg"], title="On a private server")
        setup("--project", private, "--backend", url)
        (webhook,) = server.call("GET", f"/api/webhooks/?project={private}")
        server.call("PATCH", f"/api/webhooks/{webhook['id']}/", {"headers": {}})
        fails(
            check(private, "--allow-host", site.host),
            Connection="may need --allow-host",
            Webhook="lacks the password",
            Predictions="only 0 of",
        )
        assert stream(server, private) == []

        setup(write_scenes(tmp_path / "alone", "a.jpg"), "--title", "Never connected")
        page = httpx.get(url, auth=("maincharacter", "secret"), timeout=120).text
        assert ("On a private server" in page, "Never connected" in page) == (True, False)

        for_faces, faces = tmp_path / "faces.json", Engine(detector="face").detector.name
        Profile("paper", detector=faces).save(for_faces)
        monkeypatch.setenv("MAINCHARACTER_STATE", str(tmp_path / "elsewhere"))
        pushed = ("--profile", for_faces, "--detector", "face", "--allow-host", site.host)
        assert "no longer asks the backend" in command("push", private, *pushed)
        found = check(private, "--allow-host", site.host)
        fails(found, Connection="refuses the project", Webhook="lacks the password")
        assert stream(server, private)[0] in found[1]["Predictions"]

    fails(check(project), Connection="not running", Predictions="not even stored ones")
    assert "shows no boxes" in command("push", project)
    assert stream(server, project) == []

    with backend(port, log, {}, "--method", "learned"):
        assert stream(server, project) == [default]
        assert f"{default}, from the backend" in check(project)[1]["Predictions"]
        assert f"since it serves {default}" in command("push", project)
        assert stream(server, project) == [fitted]
        assert f"stored ones of {fitted}" in check(project)[1]["Predictions"]
