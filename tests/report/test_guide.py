"""docs/study.md, followed command by command."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
from PIL import Image

from support import ROOT

GUIDE = (ROOT / "docs" / "study.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def label_in_a_spreadsheet():
    """Everyone shown is called main, so that no photo of three people has one main character."""
    table = pl.read_csv("people.csv", infer_schema=False)
    is_person = pl.col("role").is_not_null()
    table.with_columns(
        role=pl.when(is_person).then(pl.lit("main")),
        uniform=pl.when(is_person).then(pl.lit("Civilian")),
        setting=pl.lit("indoors"),
        reviewer=pl.when(pl.col("photo").is_in(pl.read_csv("sample.csv")["photo"].implode())).then(
            pl.lit("first")
        ),
    ).sort("score").write_csv("people.csv")
    for name in ("first", "second"):
        labels = pl.read_csv("people.csv").select("photo", "role", "^[xy][12]$", "uniform")
        labels.write_csv(f"{name}.csv")


def test_the_guide_leads_to_a_corrected_estimate_and_a_figure(run, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    metadata, codebook = blocks("csv")
    rows = [metadata.splitlines()[0]]
    for archive, scene in (("north", "astronaut"), ("south", "one-lead")):
        Path("photos", archive).mkdir(parents=True)
        for number in range(10):
            name = f"{archive}/{number:04}.jpg"
            Image.open(photos / f"{scene}.jpg").save(f"photos/{name}", quality=80 + number)
            rows.append(f"{name},{archive},{1914 + number % 2}")
    Path("metadata.csv").write_text("\n".join(rows))
    Path("codebook.csv").write_text(codebook)

    printed = {}
    for block in blocks("sh"):
        _, command, *options = shlex.split(block.replace("\\\n", ""))
        status, printed[command], error = run(command, *options)
        assert status == 0, error
        if command == "sample":
            label_in_a_spreadsheet()

    assert "corrected by 20 labelled photos" in printed["report"]
    assert "No picture" not in printed["report"]
    assert "uniform" in printed["agreement"] and "uniform" in printed["correct"]
    found = pl.read_csv("results/estimates.csv", infer_schema_length=None)
    by_archive = found.filter(figure="one_main_character", grouping="archive", corrected="yes")
    assert by_archive.select("group", "estimate").rows() == [("north", 1), ("south", 0)]
    assert found.filter(figure="uniform=civilian")["estimate"].to_list() == [1] * 9
    for path in map(Path, re.findall(r"`(results/\S+)`", GUIDE)):
        assert path.stat().st_size
        if path.suffix == ".svg":
            assert "north" in "".join(ElementTree.parse(path).getroot().itertext())
