"""The guards, against servers that these tests start on loopback. No Label Studio is needed."""

import base64
import gzip
import json
import time

import pytest
from fastapi.testclient import TestClient

from maincharacter import MainCharacterError
from maincharacter.errors import UnreadablePhoto
from maincharacter_labelstudio.client.images import Images
from maincharacter_labelstudio.client.network import is_public
from maincharacter_labelstudio.client.screen import LABEL_CONFIG
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.predictor import Predictor
from maincharacter_labelstudio.server import guard
from maincharacter_labelstudio.server.protocol import create_app

TOKEN = "0123456789abcdef" * 2
HEADER = f"Token {TOKEN}"
UPLOAD = "/data/upload/1/a.jpg"


@pytest.fixture
def studio(site):
    """`site` stands in for Label Studio."""
    return Studio(site.url, TOKEN)


@pytest.fixture
def client(studio, engine, tmp_path):
    def client(**settings):
        app = create_app(Predictor(studio, engine, tmp_path), **settings)
        return TestClient(app, base_url="http://127.0.0.1")

    return client


def predict(client, *images):
    tasks = [{"id": number, "data": {"image": image}} for number, image in enumerate(images)]
    call = {"tasks": tasks, "project": "1.1", "label_config": LABEL_CONFIG}
    return client.post("/predict", json=call).raise_for_status().json()["results"]


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200
    168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 ff0e::1 fec0::1
    ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::a9fe:a9fe 2002:c0a8:101::""".split(),  # noqa: SIM905
)
def test_private_and_metadata_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1", "64:ff9b::5db8:d822"])
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_server_is_not_contacted(studio, other_site, host):
    with pytest.raises(UnreadablePhoto, match=r"private address.*--allow-host"):
        Images(studio).fetch(f"http://{host}:{other_site.server_port}/a.jpg", 1)
    assert other_site.requests == []


def test_an_allowed_server_never_gets_the_token(studio, site, other_site):
    other_site.pages[UPLOAD] = b"pixels"
    site.redirect(UPLOAD, other_site.url + UPLOAD)
    images = Images(studio, [other_site.host])
    assert images.fetch(other_site.url + UPLOAD, 1) == images.fetch(UPLOAD, 1) == b"pixels"
    assert images.fetch(f"http://{site.host}@{other_site.host}{UPLOAD}", 1) == b"pixels"
    assert site.requests == [(UPLOAD, HEADER)]
    assert other_site.requests == [(UPLOAD, None)] * 3


def test_redirects_are_checked_and_carry_no_token(studio, site, other_site):
    site.redirect(UPLOAD, "/data/upload/1/b.jpg")
    site.redirect("/data/upload/1/b.jpg", other_site.url)
    with pytest.raises(UnreadablePhoto, match="private address"):
        Images(studio).fetch(UPLOAD, 1)
    assert [header for _, header in site.requests] == [HEADER, None]
    assert other_site.requests == []


def test_api_calls_follow_no_redirect(studio, site, other_site):
    site.redirect("/api/projects/1/", other_site.url, 307)
    with pytest.raises(MainCharacterError, match="it redirects to"):
        studio.project(1)
    assert other_site.requests == []


@pytest.mark.parametrize(
    "path", ["/api/users", "/data/upload/../../api/users", "/data/upload/%2e%2e/%2e%2e/api/users"]
)
def test_the_token_opens_only_media_paths(studio, site, path):
    for reference in (path, site.url + path):
        with pytest.raises(UnreadablePhoto):
            Images(studio).fetch(reference, 1)
    assert {header for _, header in site.requests} == {None}


def test_files_on_this_machine_are_not_read(studio, site, photos):
    photo = photos / "astronaut.jpg"
    for reference in (str(photo), photo.as_uri(), "astronaut.jpg", ""):
        with pytest.raises(UnreadablePhoto, match="never read"):
            Images(studio).fetch(reference, 1)
    site.redirect(UPLOAD, photo.as_uri())
    with pytest.raises(UnreadablePhoto, match="cannot fetch"):
        Images(studio).fetch(UPLOAD, 1)


def test_only_uploads_are_read_from_the_uploads_folder(studio, site, tmp_path):
    (tmp_path / "upload" / "1").mkdir(parents=True)
    (tmp_path / "upload" / "1" / "ä.jpg").write_bytes(b"pixels")
    (tmp_path / "outside.jpg").write_bytes(b"private")
    images = Images(studio, uploads=tmp_path / "upload")
    assert (images.fetch("/data/upload/1/%C3%A4.jpg", 1), site.requests) == (b"pixels", [])
    for way in ("../", "1/../../", "1/..%2F..%2F", f"{tmp_path}/", f"1/{tmp_path}/", "x" * 5000):
        with pytest.raises(UnreadablePhoto):
            images.fetch(f"/data/upload/{way}outside.jpg", 1)


def test_the_uploads_of_a_label_studio_on_this_machine_are_found(
    studio, site, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABEL_STUDIO_BASE_DATA_DIR", str(tmp_path))
    (tmp_path / "media/upload/1").mkdir(parents=True)
    (tmp_path / "media/upload/1/a.jpg").write_bytes(b"pixels")
    assert (Images(studio).fetch(UPLOAD, 1), site.requests) == (b"pixels", [])


def raw(start, rest, pause=0):
    """An answer that begins with `start`, and repeats `rest` until the client hangs up."""

    def answer(handler):
        handler.wfile.write(start)
        for _ in range(10_000):
            handler.wfile.write(rest)
            time.sleep(pause)

    return answer


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (
            raw(b"HTTP/1.0 200 OK\r\nContent-Length: 9999999999\r\n\r\n", b"", 0.01),
            "limit of 1 MiB",
        ),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n", bytes(1 << 16)), "limit of 1 MiB"),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n", b"x", 0.05), "limit of 1 s"),
        (raw(b"HTTP/1.0 200 OK\r\nSlow: ", b"x", 0.05), "limit of 1 s"),
        (raw(b"not HTTP\r\n\r\n", b"x", 0.05), "cannot fetch"),
        (lambda handler: handler.answer(302, b"", Location=UPLOAD), "limit of 5 redirects"),
    ],
)
def test_fetch_limits(studio, site, answer, cause):
    site.pages[UPLOAD] = answer
    with pytest.raises(UnreadablePhoto, match=cause):
        Images(studio, max_bytes=1 << 20, max_seconds=1).fetch(UPLOAD, 1)


def test_a_compressed_answer_is_not_expanded(studio, site):
    packed = gzip.compress(bytes(10 << 20))
    site.pages[UPLOAD] = lambda handler: handler.answer(200, packed, Content_Encoding="gzip")
    assert Images(studio).fetch(UPLOAD, 1) == packed


def failing_first(*statuses, body=b"pixels"):
    answers = iter(statuses)

    def answer(handler):
        if status := next(answers, None):
            handler.answer(status, b"<html>", Content_Type="text/html", Retry_After=0)
        else:
            handler.answer(200, body)

    return answer


@pytest.mark.parametrize(
    ("method", "status", "calls"), [("GET", 502, 2), ("POST", 429, 2), ("POST", 502, 1)]
)
def test_a_call_is_repeated_unless_it_may_have_been_carried_out(
    studio, site, method, status, calls
):
    site.pages["/api/x"] = failing_first(status)
    answer = studio.call(method, "/api/x", "try", expect=[status])
    assert (len(site.requests), answer.status_code) == (calls, 200 if calls == 2 else status)


def test_images_and_the_sdks_reads_are_repeated_too(studio, site):
    site.pages[UPLOAD] = failing_first(503)
    assert Images(studio).fetch(UPLOAD, 1) == b"pixels"
    site.pages["/api/users/"] = failing_first(429, body=b'[{"id": 1, "email": "a@example.org"}]')
    assert studio.emails() == {1: "a@example.org"}
    site.pages[UPLOAD] = failing_first(*[503] * 99)
    with pytest.raises(UnreadablePhoto, match="answered 503"):
        Images(studio, max_seconds=1).fetch(UPLOAD, 1)


def test_cloud_storage_goes_through_label_studio(studio, site, other_site):
    other_site.pages["/signed"] = b"pixels"
    site.redirect("/tasks/7/resolve/", f"{other_site.url}/signed?key=1", 303)
    assert Images(studio, [other_site.host]).fetch("s3://bucket/ä?.jpg", 7) == b"pixels"
    ((path, header),) = site.requests
    assert base64.urlsafe_b64decode(path.partition("=")[2]).decode() == "s3://bucket/ä?.jpg"
    assert (header, other_site.requests) == (HEADER, [("/signed?key=1", None)])


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.168.1.5", "example.org"])
def test_other_addresses_need_a_password(host):
    with pytest.raises(MainCharacterError, match="MAINCHARACTER_BACKEND_PASSWORD"):
        guard.check_binding(host, None)
    guard.check_binding(host, "secret")


def test_every_call_needs_the_password(client):
    backend = client(password="secret")
    calls = [("GET", path) for path in ("/", "/health", "/versions", "/projects/1.1")]
    for method, path in calls + [("POST", path) for path in ("/setup", "/predict", "/webhook")]:
        for login in (None, ("maincharacter", "wröng")):
            assert backend.request(method, path, json={}, auth=login).status_code == 401
    assert backend.get("/health", auth=("maincharacter", "secret")).json()["status"] == "UP"


def test_a_web_page_cannot_call_a_backend_without_password(client):
    backend = client()
    assert backend.get("/", headers={"Host": "rebound.example"}).status_code == 403
    form = {"content": '{"action": "X"}', "headers": {"Content-Type": "text/plain"}}
    assert backend.post("/webhook", **form).status_code == 415


def test_body_limit(client, monkeypatch):
    monkeypatch.setattr(guard, "MAX_BODY_BYTES", 1000)
    for content in (bytes(1001), iter([bytes(600)] * 2)):
        answer = client().post(
            "/predict", content=content, headers={"Content-Type": "application/json"}
        )
        assert answer.status_code == 413


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"access_token": "SECRET', "Invalid JSON"),
        ("[" * 100_000, "Invalid JSON"),
        ('{"project": "1.1", "access_token": "SECRET"}', "schema: Field required"),
        ('{"project": "1.1", "schema": "<View/>"}', "no <RectangleLabels>"),
        (json.dumps({"project": "../x", "schema": LABEL_CONFIG}), "not the name of a project"),
    ],
    ids=range(5),
)
def test_bad_setup_calls_name_their_cause(client, caplog, body, cause):
    answer = client().post("/setup", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, cause in answer.json()["error"]) == (400, True)
    assert "SECRET" not in caplog.text + answer.text


def test_one_bad_image_costs_only_its_task(client, site, photos):
    data = (photos / "one-lead.jpg").read_bytes()
    site.pages |= {UPLOAD: data, "/data/upload/1/cut.jpg": data[:2000]}
    site.pages["/data/upload/1/nobody.jpg"] = (photos / "nobody.jpg").read_bytes()
    bad = ["/data/upload/1/cut.jpg", "/data/upload/1/gone.jpg", "data:;base64,A", "http://", None]
    bad += [["a", "list"], "http://[", "/data/upload/\n", "/data/upload/\x00"]
    inline = "data:image/jpeg;base64," + base64.b64encode(data).decode()
    first, second, nobody, *rest = predict(
        client(), UPLOAD, inline, "/data/upload/1/nobody.jpg", *bad
    )
    assert first == second
    assert [region["value"]["rectanglelabels"] for region in first["result"]].count(["main"]) == 1
    assert first["result"][0]["meta"]["text"][0].startswith(("Main, as ", "Side, as "))
    assert (nobody["result"], rest) == ([], [[]] * len(bad))


def test_a_late_batch_gives_what_is_cached_also_after_a_restart(client, site, photos):
    site.pages[UPLOAD] = (photos / "one-lead.jpg").read_bytes()
    (fresh,) = predict(client(), UPLOAD)
    assert predict(client(predict_seconds=0), "/data/upload/1/new.jpg", UPLOAD) == [[], fresh]
    assert len(site.requests) == 1
