"""Where photos lie: folders with other files in them, file URLs, web servers and S3."""

import nturl2path
import os
import shutil
import subprocess
import urllib.request

import pytest
import s3fs
from moto.server import ThreadedMotoServer
from polars.testing import assert_frame_equal

from maincharacter import read_people
from maincharacter.photos import archive as archives
from maincharacter.photos.archive import open_archive
from maincharacter.photos.web import listing_of
from support import COMMAND

ODD_NAMES = ["O'Brien.jpg", "a&b.jpg", "50% #1?.jpg", "a+b;c=d.jpg", "a%20b.jpg", '写真 é/"q".jpg']


def filled(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(os.fsencode(name))
    return folder


def contents(url):
    archive = open_archive([url])
    return {name: archive.source(name, key).content() for name, key in archive.photos()}


def test_other_files_are_counted_by_kind(tmp_path):
    photos = ["a.JPG", "b.CR2", "c.j2k", "c.jpx", "d.jxl", "raw/a.nef"]
    others = ["a.NEF", "b.dng", "e.MOV", "raw/e.mp4", "f.mov", "g.pdf", "h.svg", "a.xmp", "README"]
    archive = open_archive([str(filled(tmp_path, [*photos, *others, ".DS_Store", "Thumbs.db"]))])
    assert [name for name, _ in archive.photos()] == photos
    assert sorted(str(archive.skipped).splitlines()) == [
        "  1 documents (.pdf)",
        "  1 pictures in other formats (.svg)",
        "  2 RAW files beside a photo of the same name (.nef, .dng)",
        "  2 other files (no extension, .xmp)",
        "  3 videos (.mov, .mp4)",
        "9 files were skipped:",
    ]


def test_the_summary_names_skipped_files_and_the_device(run, photos, tmp_path):
    folder, out = filled(tmp_path / "photos", ["a.mp4"]), tmp_path / "people.csv"
    status, _, message = run("detect", folder, "--out", out)
    assert status == 2 and "no photos found" in message and "1 videos (.mp4)" in message
    shutil.copy(photos / "nobody.jpg", folder)
    status, printed, _ = run("detect", folder, "--out", out)
    assert status == 0 and "1 videos (.mp4)" in printed and "on CPU)" in printed


def test_a_run_fails_only_if_no_photo_could_be_read(run, photos, tmp_path):
    folder, out = filled(tmp_path / "photos", ["a.jpg"]), tmp_path / "people.csv"
    assert [run("detect", folder, "--out", out)[0] for _ in range(2)] == [1, 1]
    assert read_people(out)["status"].to_list() == ["unreadable"]
    shutil.copy(photos / "nobody.jpg", folder)
    assert [run("detect", folder, "--out", out)[0] for _ in range(2)] == [0, 0]


def test_redirected_output_takes_any_name(tmp_path):
    command = [*COMMAND, "detect", filled(tmp_path, ["写真.jpg"]), "--out", tmp_path / "表.csv"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert "写真.jpg: empty, damaged" in done.stdout.decode() and "表.csv" in done.stdout.decode()


@pytest.mark.parametrize("start", ["file://", "FILE://localhost"])
def test_a_file_url_is_its_folder(tmp_path, start):
    url = filled(tmp_path / "my é", ["a.jpg"]).as_uri().replace("file://", start)
    assert [name for name, _ in open_archive([url]).photos()] == ["a.jpg"]


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///C:/my%20photos/x", "C:\\my photos\\x"),
        ("file://C:/x", "C:\\x"),
        ("file://server/share/x", "\\\\server\\share\\x"),
    ],
)
def test_a_file_url_by_the_rules_of_windows(monkeypatch, url, path):
    with monkeypatch.context() as windows:
        windows.setattr(urllib.request, "url2pathname", nturl2path.url2pathname)
        windows.setattr(os, "name", "nt")
        found = archives._file_of(url)
    assert found == path


def test_a_web_server_gives_every_name(serve, tmp_path):
    filled(tmp_path / "my photos", ODD_NAMES)
    wanted = {name: name.encode() for name in ODD_NAMES}
    with serve(tmp_path) as url:
        for folder in ("my photos", "my%20photos/", "my%20photos/?key=1"):
            assert contents(url + folder) == wanted


@pytest.mark.parametrize(
    "link",
    [
        '<a href="{}">',  # Apache and nginx
        '<a class="file"\n href="./{}">',  # Caddy
        '<A HREF="/my%20photos/{}">',  # IIS
        '<a href="https://127.0.0.1/my photos/{}?download">',
    ],
)
def test_links_as_servers_write_them(link):
    names = ["O'Brien.jpg", "a&amp;b.jpg", "c&#39;d%20e.jpg", "写真.jpg", "sub/"]
    elsewhere = ["../", "?C=N;O=D", "#top", "/", "/other/x.jpg", "//127.0.0.2/my%20photos/x.jpg"]
    elsewhere += ["sub/deep.jpg", "..%2Fx.jpg", "%2E%2E/", "mailto:me@x.jpg", "http://["]
    page = "".join([*map(link.format, names), *map('<a href="{}">'.format, elsewhere)])
    assert listing_of(page.encode(), "http://me:pw@127.0.0.1/my%20photos/") == {
        **dict.fromkeys(["O'Brien.jpg", "a&b.jpg", "c'd e.jpg", "写真.jpg"], False),
        "sub": True,
    }


@pytest.fixture
def bucket(monkeypatch):
    """A bucket of moto on loopback. With keys given, the client asks nobody else for any."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    files = s3fs.S3FileSystem(skip_instance_cache=True)
    files.mkdir("study")
    yield files
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def test_s3_gives_the_table_of_the_folder(run, bucket, photos, people, tmp_path):
    bucket.put(f"{photos}/", "study/photos/", recursive=True)
    bucket.pipe({f"study/odd/{name}": name.encode() for name in ODD_NAMES})
    bucket.call_s3("put_object", Bucket="study", Key="odd/")  # a folder, as the console makes one
    out = tmp_path / "people.parquet"
    assert run("detect", "s3://study/photos", "--out", out)[0] == 0
    assert_frame_equal(read_people(out), people, check_exact=True)
    assert (
        "6 photos were in the table already" in run("detect", "s3://study/photos/", "--out", out)[1]
    )
    assert contents("s3://study/odd") == {name: name.encode() for name in ODD_NAMES}
    assert list(contents("s3://study/odd/a&b.jpg")) == ["a&b.jpg"]
    status, _, message = run("detect", "s3://absent/x", "--out", tmp_path / "other.parquet")
    assert status == 2 and "s3://absent/x: cannot open" in message
