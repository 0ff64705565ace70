"""Downloads of model files, from a loopback server in place of their publishers."""

import hashlib
import os
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from maincharacter.detectors import load_detector
from maincharacter.errors import MainCharacterError, WeightsUnavailable
from maincharacter.models import dino, downloads, weights
from support import ROOT, free_port

CHECKPOINT = ROOT / ".cache" / "models" / weights.POSE_FILE


@contextmanager
def serving(state, certificate=None):
    """Answers with each of `state.answers` in turn, and then keeps to the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = state.answers[min(len(state.paths), len(state.answers) - 1)]
            state.paths.append(self.path)
            if answer == "dropped":
                return
            if isinstance(answer, int):
                return self.send_error(answer)
            body = b"<html>" if answer == "other" else state.body
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:1000] if answer == "cut" else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """An empty models folder, a mirror of the hub, and a list of the waits in place of them."""
    state = SimpleNamespace(
        answers=["whole"], body=CHECKPOINT.read_bytes(), paths=[], waits=[], folder=tmp_path / "m"
    )
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("MAINCHARACTER_MODELS", str(state.folder))
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=state.waits.append))
    monkeypatch.setattr(weights, "POSE_URLS", weights.POSE_URLS[1:])  # only the hub is mirrored
    with serving(state) as address:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{address}/")
        yield state


def test_weights_are_downloaded_once_and_others_may_read_them(publisher, tmp_path):
    assert [load_detector().kind for _ in range(2)] == ["pose"] * 2
    assert publisher.paths == ["/Ultralytics/YOLO11/resolve/main/yolo11n-pose.pt"]
    (ordinary := tmp_path / "ordinary").touch()
    assert (publisher.folder / weights.POSE_FILE).stat().st_mode == ordinary.stat().st_mode


def test_two_first_runs_share_the_cache(publisher):
    with ThreadPoolExecutor(2) as pool:
        assert {detector.kind for detector in pool.map(load_detector, ["yolo"] * 2)} == {"pose"}
    assert sorted(file.suffix for file in publisher.folder.iterdir()) == [".onnx", ".pt"]
    assert load_detector("yolo").weights == f"sha256:{weights.POSE_SHA256[:16]}"


def test_a_brief_outage_is_waited_out(publisher):
    publisher.answers = [503, "dropped", 429, "cut", "whole"]
    assert weights.default_checkpoint().read_bytes() == publisher.body
    assert publisher.waits == [1, 2, 4, 8]


def test_the_next_address_is_tried_before_any_wait(publisher):
    urls = [f"http://127.0.0.1:{free_port()}/a", os.environ["HF_ENDPOINT"]]
    assert downloads.published_file("a.pt", weights.POSE_SHA256, urls).exists()
    assert not publisher.waits


def test_a_mirror_comes_first_and_may_lack_the_file(publisher):
    publisher.answers = [404, "whole"]
    urls = [os.environ["HF_ENDPOINT"] + "own", f"{downloads.HUB}/mirrored"]
    assert downloads.published_file("a.pt", weights.POSE_SHA256, urls).exists()
    assert publisher.paths == ["/mirrored", "/own"]


@pytest.mark.parametrize(
    ("answer", "cause", "wait"),
    [("cut", "cut short", 15), ("other", "wrong SHA-256", 0), (404, "HTTP 404", 0)],
)
def test_only_an_unnamed_detector_falls_back(publisher, caplog, answer, cause, wait):
    publisher.answers = [answer]
    with pytest.raises(WeightsUnavailable, match=cause):
        load_detector("yolo")
    assert sum(publisher.waits) == wait
    assert load_detector().kind == "face"
    (warning,) = caplog.messages
    assert "MAINCHARACTER_MODELS" in warning
    assert not list(publisher.folder.iterdir())


@pytest.mark.parametrize(
    ("variable", "value", "cause", "wait"),
    [
        ("HF_HUB_OFFLINE", "true", "HF_HUB_OFFLINE is set", 0),
        ("HF_ENDPOINT", "http://127.0.0.1:{port}", "no connection", 3),
        ("HF_ENDPOINT", "mirror", "HF_ENDPOINT, cannot be used", 0),
        ("http_proxy", "http://me:secret@127.0.0.1:{port}", "proxy cannot be reached", 3),
        ("http_proxy", "http://me:secret@127.0.0.1:port", "address of the proxy", 0),
        ("http_proxy", "gopher://me:secret@127.0.0.1:{port}", "address of the proxy", 0),
    ],
)
def test_a_machine_without_access_soon_learns_why(
    publisher, monkeypatch, variable, value, cause, wait
):
    monkeypatch.setenv(variable, value.format(port=free_port()))
    with pytest.raises(WeightsUnavailable, match=cause) as raised:
        weights.default_checkpoint()
    assert "secret" not in str(raised.value)
    assert sum(publisher.waits) == wait
    assert not publisher.paths


def test_an_unknown_certificate_is_named_with_its_remedy(publisher, tmp_path, monkeypatch):
    pem = tmp_path / "own.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-keyout", pem, "-out", pem], check=True)
    with serving(publisher, pem) as address:
        monkeypatch.setenv("HF_ENDPOINT", f"https://{address}")
        with pytest.raises(WeightsUnavailable, match=r"not trusted.*REQUESTS_CA_BUNDLE"):
            weights.default_checkpoint()
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
        assert weights.default_checkpoint().exists()


def test_a_models_folder_that_cannot_be_written_is_named(publisher):
    publisher.folder.touch()
    with pytest.raises(WeightsUnavailable, match="File exists"):
        weights.default_checkpoint()


def test_damaged_weights_are_reported_and_kept(publisher):
    publisher.folder.mkdir()
    (publisher.folder / weights.POSE_FILE).write_text("mine")
    with pytest.raises(MainCharacterError, match="SHA-256 differs"):
        load_detector()
    assert (publisher.folder / weights.POSE_FILE).read_text() == "mine"


def test_the_cache_of_the_hub_saves_a_download(publisher, tmp_path):
    cached = tmp_path / "hub/models--some--model/snapshots/abc/file.bin"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(b"weights")
    sha256 = hashlib.sha256(b"weights").hexdigest()
    assert downloads.hub_file("some/model", "abc", "file.bin", sha256, "own.bin") == cached
    assert not publisher.paths


def test_dino_is_asked_for_by_revision_and_checked(publisher):
    with pytest.raises(WeightsUnavailable, match="wrong SHA-256") as raised:
        dino.load.__wrapped__()
    assert f"save it as {publisher.folder / dino.WEIGHTS_FILE}" in str(raised.value)
    assert publisher.paths == [f"/facebook/dinov2-small/resolve/{dino.REVISION}/model.safetensors"]


def test_a_missing_extra_is_named_before_any_download(publisher, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(MainCharacterError, match=r'pip install "\.\[affect\]"'):
        dino.load.__wrapped__()
    assert not publisher.paths
