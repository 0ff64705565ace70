"""A real Ray cluster of two nodes, whose workers have no model files of their own."""

import os
import socket
import subprocess
import threading
from contextlib import suppress
from types import SimpleNamespace

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from maincharacter import read_people
from ray_cluster import ENVIRONMENT, loopback_cluster
from support import COMMAND, wait_until

pytestmark = pytest.mark.xdist_group("ray")
PATIENCE = 240


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster() as started:
        yield started


def start(cluster, path, out, *options):
    arguments = ["detect", path, "--ray", cluster.address, "--out", out, "--quiet", *options]
    return subprocess.Popen(
        [*COMMAND, *arguments],
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(driver, status=0):
    try:
        printed = driver.communicate(timeout=PATIENCE)[0]
    finally:
        driver.kill()
    assert driver.returncode == status, printed
    return printed


def worker_at(cluster, connection):
    """The process of the cluster at the other end of `connection`.

    Its port alone would not tell, since connections to different servers can share one.
    """
    ends = connection.getpeername(), connection.getsockname()
    for process in psutil.Process(cluster.pid).children(recursive=True):
        with suppress(psutil.Error):
            if any((held.laddr, held.raddr) == ends for held in process.net_connections()):
                return process


def wait_for_a_part(driver, out):
    wait_until(lambda: any(out.glob("part-*")) or driver.poll() is not None, PATIENCE)
    assert driver.poll() is None, driver.stdout.read()


def test_no_photo_is_lost_or_doubled_when_the_driver_and_workers_are_killed(
    run, cluster, archive, expected, serve, tmp_path
):
    out, fatal = tmp_path / "people.parquet", "z/nobody.jpg"
    nodes, driver_was_killed = set(), threading.Event()

    def before(path, connection):
        if path.endswith(".jpg") and (worker := worker_at(cluster, connection)):
            nodes.add(worker.ppid())
            if path.startswith("/z/") and not driver_was_killed.is_set():
                driver_was_killed.wait()  # so that the run cannot end first
            elif path == f"/{fatal}":
                worker.kill()

    with serve(archive, before) as url:
        with start(cluster, url, out) as driver:
            try:
                wait_for_a_part(driver, out)
            finally:
                driver.kill()
                driver_was_killed.set()
        printed = finish(start(cluster, url, out))
    assert "were in the table already" in printed
    assert f"{fatal}: cannot process: each worker that tried it died" in printed
    others = pl.col("photo") != fatal
    assert_frame_equal(read_people(out).filter(others), expected.filter(others), check_exact=True)

    assert run("detect", archive, "--out", out)[1].startswith("2 photos")  # with broken.jpg
    assert_frame_equal(read_people(out), expected, check_exact=True)
    assert len(nodes) == 2
    assert serve.password not in printed
    for log in (cluster.folder / "ray" / "session_latest" / "logs").rglob("*"):
        assert log.is_dir() or serve.password.encode() not in log.read_bytes(), log


def test_a_shared_folder_gives_the_same_table_when_a_node_is_lost(
    cluster, archive, expected, tmp_path
):
    """No test after this one uses the cluster, since it leaves only one node."""
    out = tmp_path / "people.parquet"
    driver = start(cluster, archive, out)
    wait_for_a_part(driver, out)
    nodes = [child for child in psutil.Process(cluster.pid).children() if child.name() == "raylet"]
    second = max(nodes, key=psutil.Process.create_time)
    for process in [second, *second.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert read_people(out).height < expected.height
    assert finish(driver).count("49 photos") == 1
    assert_frame_equal(read_people(out), expected, check_exact=True)


def test_a_cluster_that_is_not_there_is_named(photos, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        absent = SimpleNamespace(address=f"127.0.0.1:{deaf.getsockname()[1]}")
        printed = finish(start(absent, photos, tmp_path / "a.parquet"), status=2)
    assert f"cannot join the Ray cluster at {absent.address}" in printed


@pytest.mark.parametrize("address", ["local", "", "ray://127.0.0.1:10001"])
def test_no_cluster_is_started_unasked(run, photos, tmp_path, address):
    status, _, message = run("detect", photos, "--ray", address, "--out", tmp_path / "a.parquet")
    assert status == 2 and "expected auto or HOST:PORT" in message


@pytest.mark.parametrize(
    ("nodes", "asked", "placed"),
    [
        ([], None, (64, 0)),
        ([(16, 4)], None, (16, 0.25)),
        ([(64, 1)], None, (8, 0.125)),
        ([(6, 2), (6, 2)], None, (12, 0.3333)),
        ([(16, 4)], 4, (4, 1)),
        ([(2, 8)], None, (2, 1)),
    ],
)
def test_workers_are_spread_over_the_gpus(nodes, asked, placed):
    from maincharacter.jobs.cluster import placement

    resources = [{"CPU": cores, "GPU": gpus} for cores, gpus in nodes]
    assert placement(resources, {"CPU": 64}, asked) == placed
