"""The Python that the first release's manual showed, which must keep running."""

import json
import shutil

import maincharacter
from maincharacter.photos import find_photos
from maincharacter.report import write_report
from maincharacter.table.columns import shown


def test_the_examples_of_the_first_manual(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "photos")
    people = maincharacter.recognize("photos/")
    leads = people.filter(role="main").select("photo", "score", "x1", "y1", "x2", "y2")
    coco = {
        "categories": [{"id": 1, "name": "main"}],
        "images": [{"id": name, "file_name": name} for name in leads["photo"].unique()],
        "annotations": [
            {"image_id": name, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for name, _, x1, y1, x2, y2 in leads.rows()
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))

    labels = maincharacter.read_labels("labels.json")
    assert maincharacter.evaluate(people, labels).overall.f1.value == 1
    fitted = maincharacter.fit(people, labels)
    assert maincharacter.rescore(people, fitted.profile)["role"].equals(people["role"])
    tables = maincharacter.Engine().run(find_photos(["photos/"]))
    assert sum(table["photo"].n_unique() for table in tables) == 6
    assert people.filter(status="ok").equals(shown(people))
    assert set(people.columns) <= maincharacter.table.codebook().keys()
    write_report(
        people,
        "report.html",
        photos="photos",
        labels=labels,
        groups={"year": {"admiral.jpg": 1990, "astronaut.jpg": 1991}},
        export="tables",
    )
    assert (tmp_path / "tables" / "photos.csv").exists()
