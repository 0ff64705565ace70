"""`detect` and `rescore` as users run them: the CSV, resuming, faults and drawn copies."""

import os
import random
import resource
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from maincharacter import Engine, Profile, detect, read_people, rescore
from maincharacter.base.files import sole_writer
from studies import rows_of
from support import COMMAND, wait_until


@pytest.fixture
def folder(tmp_path, photos):
    return shutil.copytree(photos, tmp_path / "photos")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "people.csv"


def test_the_table_is_what_recognize_returns(run, photos, people, out):
    status, printed, _ = run("detect", photos, "--out", out)
    assert status == 0 and "6 photos" in printed and "1 photos with nobody" in printed
    assert out.read_text("utf-8-sig").startswith("photo,person,role,score,x1,y1,x2,y2,status,")
    assert read_people(out).equals(people)


def test_names_stay_text_and_survive(run, tmp_path, photos, out):
    names = ["=1+1.jpg", "-2.jpg", "@home.jpg", " a.jpg", 'a,"b";\nc.jpg', "写真.jpg"]
    (folder := tmp_path / "odd").mkdir()
    for name in [*names, os.fsdecode(b"caf\xe9.jpg")]:
        shutil.copy(photos / "nobody.jpg", folder / name)
    run("detect", folder, "--out", out)
    assert not any(row["photo"][0] in "=+-@ " for row in rows_of(out))
    assert set(read_people(out)["photo"]) == {*names, "caf%E9.jpg"}
    assert "7 photos were in the table already" in run("detect", folder, "--out", out)[1]


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(run, photos, out):
    run("detect", photos, "--out", out)
    whole = out.read_bytes()
    line_ends = [at + 1 for at, byte in enumerate(whole) if byte == ord("\n")]
    cuts = [
        0,
        20,
        *line_ends[:3],
        line_ends[-2],
        line_ends[4] - 1,
        len(whole) - 2,
        *random.Random(0).sample(range(len(whole)), 3),
    ]
    for cut in cuts:
        out.write_bytes(whole[:cut])
        assert run("detect", photos, "--out", out)[0] == 0
        assert out.read_bytes() == whole, cut


def test_a_killed_run_resumes_without_loss_or_duplicates(run, tmp_path, photos, people, out):
    (folder := tmp_path / "many").mkdir()
    for index in range(120):
        (folder / f"{index:03}.jpg").symlink_to(photos / "one-lead.jpg")
    process = subprocess.Popen(
        [*COMMAND, "detect", folder, "--out", out, "--quiet", "--workers", "1"]
    )
    wait_until(lambda: out.exists() and out.read_bytes().count(b"\n") > 1)
    process.kill()
    process.wait()
    assert "were in the table already" in run("detect", folder, "--out", out)[1]
    table, one = read_people(out), people.filter(photo="one-lead.jpg")
    assert table["photo"].n_unique() == 120
    assert table["score"].to_list() == one["score"].to_list() * 120


def test_a_write_that_fails_is_named_and_resumable(run, photos, people, out):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    command = [*COMMAND, "detect", photos, "--out", out, "--quiet"]
    failed = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert failed.returncode == 2 and "people.csv: cannot write: File too large" in failed.stderr
    run("detect", photos, "--out", out)
    assert read_people(out).equals(people)


def test_a_second_run_on_one_output_is_refused(run, photos, out):
    with sole_writer(out):
        status, _, error = run("detect", photos, "--out", out)
    assert status == 2 and "another run" in error


def test_resuming_keeps_edits_and_retries_failures(run, folder, out):
    (folder / "broken.jpg").write_text("not yet")
    run("detect", folder, "--out", out)
    edited = out.read_bytes().replace(b"admiral.jpg,1,main", b"admiral.jpg,1,side")
    out.write_bytes(edited)
    shutil.copy(folder / "astronaut.jpg", folder / "broken.jpg")
    run("detect", folder, "--out", out)
    table = read_people(out)
    assert table.filter(photo="admiral.jpg", person=1)["role"].to_list() == ["side"]
    assert table.filter(photo="broken.jpg")["score"].equals(
        table.filter(photo="astronaut.jpg")["score"]
    )


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (["--method", "paper"], "method"),
        (["--detector", "face"], "detector"),
        (["--size", "320"], "detector"),
    ],
)
def test_resuming_with_other_settings_is_refused(run, photos, out, option, cause):
    run("detect", photos / "admiral.jpg", "--out", out)
    before = out.read_bytes()
    status, _, error = run("detect", photos, "--out", out, *option)
    assert status == 2 and f"made with the {cause}" in error
    assert out.read_bytes() == before


@pytest.mark.parametrize("typed", [b"admiral.jpg,9,side,,1,2,3,4", b'"admiral.jpg,9\nmore\n'])
def test_resuming_never_cuts_off_what_someone_typed(run, photos, out, typed):
    run("detect", photos / "admiral.jpg", "--out", out)
    out.write_bytes(edited := out.read_bytes() + typed)
    if run("detect", photos, "--out", out)[0]:
        assert b'"' in typed and out.read_bytes() == edited
    else:
        assert read_people(out).filter(person=9)["role", "y2"].rows() == [("side", 4)]


@pytest.mark.parametrize("content", ["photo,person,role\na.jpg,1,main", "my notes", "photo"])
def test_a_foreign_file_is_never_touched(run, photos, out, content):
    out.write_text(content)
    assert run("detect", photos, "--out", out)[0] == 2
    assert out.read_text() == content


def test_drawn_copies(run, folder, out):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for _ in range(2):  # the second run must not take the copies for photos
        assert run("detect", folder, "--out", out, "--draw", folder / "drawn")[0] == 0
    assert read_people(out)["photo"].n_unique() == 6
    assert all(file.read_bytes() == content for file, content in before.items())
    pixels = np.asarray(Image.open(folder / "drawn" / "one-lead.jpg")).astype(int)
    shown = read_people(out).filter(photo="one-lead.jpg", status="ok")
    assert set(shown["role"]) == {"main", "side"}
    for role, x1, y1, x2 in shown["role", "x1", "y1", "x2"].rows():
        red, green, _ = pixels[int(y1) - 1, int(x1) : int(x2)].mean(axis=0)
        assert (green - red if role == "main" else red - green) > 30


def test_drawing_over_originals_is_refused(run, folder, photos, out):
    for source in (folder, photos):
        assert "holds photos already" in run("detect", source, "--out", out, "--draw", folder)[2]


def test_rescoring_equals_a_fresh_run(run, photos, tmp_path, out):
    Profile("paper", {"threshold": 0.5}).save(profile := tmp_path / "p.json")
    run("detect", photos, "--out", out, "--cues-for", "paper")
    run("detect", photos, "--out", tmp_path / "fresh.csv", "--profile", profile)
    assert run("rescore", out, "--profile", profile, "--out", tmp_path / "new.csv")[0] == 0
    assert (tmp_path / "new.csv").read_bytes() == (tmp_path / "fresh.csv").read_bytes()
    assert "exists already" in run("rescore", out, "--out", out)[2]


def test_cues_for_takes_one_name_also_when_continuing(photos, out):
    assert "saliency" in Engine(cues_for="saliency").needed
    detect(photos, out)
    detect(photos, out, cues_for="saliency")
    assert rescore(read_people(out), method="saliency")["role"].drop_nulls().len()


def test_rescoring_names_the_cues_that_it_lacks(run, photos, tmp_path, out):
    run("detect", photos, "--out", out)
    error = run("rescore", out, "--method", "paper", "--out", tmp_path / "new.csv")[2]
    assert "sharpness cues" in error and "2 photo(s)" in error


def test_help_loads_no_numerical_library():
    code = "import sys; from maincharacter.cli import _parser; _parser('-h'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "polars", "fiftyone", "fastapi"} & set(loaded)


def test_a_table_saved_by_a_continental_spreadsheet_reads_the_same(people, out):
    people.write_csv(
        out, separator=";", decimal_comma=True, line_terminator="\r\n", float_scientific=False
    )
    assert read_people(out).equals(people)
