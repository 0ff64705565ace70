"""People's edits of the labels, as corrections in the core's table."""

import json

import polars as pl
import pytest

import maincharacter
import maincharacter_fiftyone as plugin
from fiftyone_support import SHARES_MONGODB, fo, people_in, sample_named
from maincharacter import MainCharacterError, Profile
from maincharacter.table.columns import shown
from maincharacter.table.corrections import model_view, review_counts
from maincharacter_fiftyone.actions import preview
from maincharacter_fiftyone.actions.correcting import correct_photo, least_certain
from maincharacter_fiftyone.store import following
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import Fields
from maincharacter_fiftyone.store.views import PATCHES
from support import wait_until

pytestmark = SHARES_MONGODB
F = fo.ViewField
LENIENT = Profile().with_parameters(threshold=0)
FIELDS = Fields("characters")
NEW = [0.02, 0.02, 0.05, 0.08]


def rows_of(dataset, name="one-lead.jpg"):
    return plugin.people_table(dataset).filter(photo=name)


def redrawn(people):
    people[:] = [fo.Detection(label="side", bounding_box=p.bounding_box) for p in people]


# Each edit of one-lead.jpg, whose first person leads; and what it makes of that person's row.
EDITS = {
    "relabelled": (lambda people: setattr(people[0], "label", "side"), {"role": "side"}),
    "no role": (lambda people: setattr(people[0], "label", "poster"), {"status": "removed"}),
    "moved": (lambda people: setattr(people[0], "bounding_box", NEW), {"corrected": "box"}),
    "recoded": (lambda people: setattr(people[0], "angle", "back"), {"angle": "back"}),
    "deleted": (lambda people: people.pop(0), {"status": "removed"}),
    "replaced": (redrawn, {"role": "side", "corrected": "role"}),
    "added": (lambda p: p.append(fo.Detection(label="main", bounding_box=NEW)), {"role": "main"}),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_a_correction_that_outlives_rescoring_and_computing(scored, people, name):
    edit, expected = EDITS[name]
    sample = sample_named(scored, "one-lead.jpg")
    labels = list(sample.characters.detections)
    edit(labels)
    sample.characters = fo.Detections(detections=labels)
    sample.save()
    ids = {label.id for label in labels}

    def check():
        rows = rows_of(scored)
        assert rows.row(0, named=True).items() >= (expected | {"model_role": "main"}).items()
        assert shown(rows).filter(pl.col("score").is_null()).height == (name == "added")
        assert sample.characters_main == rows.filter(role="main").height
        assert {label.id for label in sample.characters.detections} == ids
        assert review_counts(plugin.people_table(scored)).changed == 1

    check()
    assert (
        people.filter(role="main").height
        == model_view(plugin.people_table(scored)).filter(role="main").height
    )
    before = {row[:2] for row in plugin.people_table(scored).filter(role="main").rows()}
    previewed = preview.preview(Photos.of(scored), FIELDS, LENIENT)
    assert plugin.rescore_main_characters(scored, profile=LENIENT).edited == 1
    after = {row[:2] for row in plugin.people_table(scored).filter(role="main").rows()}
    assert (previewed.to_main, previewed.to_side) == (len(after - before), 0)
    check()
    assert plugin.compute_main_characters(scored.select(sample.id), overwrite=True).written == 1
    check()

    plugin.rescore_main_characters(scored, profile=Profile(), overwrite_edits=True)
    assert (
        rows_of(scored)["role"].to_list() == people.filter(photo="one-lead.jpg")["role"].to_list()
    )


def test_counts_patches_and_the_report_follow(scored, tmp_path):
    patches = len(scored.load_saved_view(PATCHES))
    sample = sample_named(scored, "one-lead.jpg")
    sample.characters.detections[1].label = "main"
    sample.save()
    modified = scored.max("last_modified_at")

    following.watch(scored)  # as the App does
    wait_until(lambda: scored.sum("characters_main") == patches + 1)
    wait_until(lambda: not following.private.copies_behind(scored, PATCHES))
    following._watched.clear()

    assert len(scored.load_saved_view(PATCHES)) == patches + 1
    assert scored.max("last_modified_at") == modified  # or the App could not save its next edit
    plugin.report_main_characters(scored, tmp_path / "report.html", export=tmp_path / "tables")
    exported = pl.read_csv(tmp_path / "tables" / "characters.csv")
    assert exported.filter(photo="one-lead.jpg", role="main").height == 2


def test_a_corrected_photo_gets_further_cues(unscored):
    plugin.compute_main_characters(unscored, size=320)
    sample = sample_named(unscored, "one-lead.jpg")
    sample.characters.detections[0].label = "side"
    sample.save()

    assert plugin.compute_main_characters(unscored, cues_for="affect").written == 6
    sample.characters.detections[0].expression = "fear"
    sample.save()
    plugin.rescore_main_characters(unscored, method="affect")

    lead = sample.characters.detections[0]
    assert (lead.label, lead.expression, lead.corrected) == ("side", "fear", "role expression")
    assert lead.explanation.startswith("Set to side") or lead.model_role == "side"


def test_a_reviewed_photo_keeps_its_roles_and_is_not_offered_again(scored):
    photos = Photos(scored)
    first = scored[least_certain(photos, FIELDS)]
    assert first.characters_certainty == scored.min("characters_certainty")
    sample = sample_named(scored, "one-lead.jpg")
    roles = [label.label for label in sample.characters.detections]

    for reviewed in (first, sample):
        correct_photo(Photos.of(scored.select(reviewed.id)), FIELDS, reviewer="A")
    plugin.rescore_main_characters(scored, profile=LENIENT)

    assert [label.label for label in sample.characters.detections] == roles
    assert least_certain(photos, FIELDS) not in (None, first.id, sample.id)
    sample.characters_reviewer = "B"
    sample.save()
    assert set(rows_of(scored)["reviewer"]) == {"B"}


def test_boxes_drawn_before_the_first_run_stay(scored, photos):
    drawn = fo.Detections(detections=[fo.Detection(label="main", bounding_box=NEW)])
    scored.add_sample(sample := fo.Sample(str(photos / "nobody.jpg"), characters=drawn))
    assert plugin.compute_main_characters(scored).edited == 1
    assert (sample.characters_main, sample.characters.detections[0].id) == (
        1,
        drawn.detections[0].id,
    )


def test_a_codebooks_variables_are_columns(scored, tmp_path):
    (tmp_path / "codebook.csv").write_text("variable,describes,values\nDress code,person,a; b\n")
    assert plugin.add_codebook(scored, tmp_path / "codebook.csv") == ["Dress code"]
    offered = {a["name"]: a["values"] for a in scored.label_schemas["characters"]["attributes"]}
    assert (offered["Dress code"], "angle" in offered) == (["a", "b"], True)
    sample = sample_named(scored, "admiral.jpg")
    sample.characters.detections[0]["Dress code"] = 'a,"\nb'
    sample.save()
    plugin.rescore_main_characters(scored)
    assert plugin.people_table(scored)["Dress code"].drop_nulls().to_list() == ['a,"\nb']


def test_body_boxes_are_a_way_to_show_the_same_table(scored, people, tmp_path):
    ids, faces = scored.values("characters.detections.id"), people_in(scored)
    plugin.rescore_main_characters(scored, box="body")

    bodies = shown(people).sort("photo", "person").select(pl.col("^body_[xy][12]$")).rows()
    assert [row[4:] for row in people_in(scored)] == [pytest.approx(b, abs=1.01) for b in bodies]
    assert scored.values("characters.detections.id") == ids
    scored.export(str(tmp_path), fo.types.COCODetectionDataset, label_field="characters")
    exported = json.loads((tmp_path / "labels.json").read_text())["annotations"]
    assert [box["bbox"][0] for box in exported] == pytest.approx([b[0] for b in bodies], abs=1.01)
    assert plugin.people_table(scored)["x1"].equals(people["x1"])
    assert plugin.compute_main_characters(scored, box="face").done_before == 6
    assert people_in(scored) == faces
    with pytest.raises(MainCharacterError, match="face, head or body"):
        plugin.compute_main_characters(scored, box="torso")


def test_a_datasets_own_boxes_get_role_and_score(scored, people):
    for sample in scored.iter_samples(autosave=True):
        boxes = [fo.Detection(label="car", bounding_box=[0, 0, 1, 1])]
        for row in shown(people).filter(photo=sample.filename).iter_rows(named=True):
            x, y = (row[f"body_{a}1"] / row[side] for a, side in (("x", "width"), ("y", "height")))
            box = [x, y, row["body_x2"] / row["width"] - x, row["body_y2"] / row["height"] - y]
            boxes.append(fo.Detection(label="person", bounding_box=box))
        if sample.filename == "nobody.jpg":
            boxes.append(stray := fo.Detection(label="Person", bounding_box=NEW))
        sample["objects"] = fo.Detections(detections=boxes)

    summary = plugin.compute_main_characters(scored, detections_field="objects")

    assert summary.unmatched == [(sample_named(scored, "nobody.jpg").filepath, stray.id)]
    matched = scored.filter_labels("objects", F("label") == "person")
    written = matched.values(
        ["objects.detections.role", "objects.detections.main_score"], unwind=True
    )
    assert list(zip(*written, strict=True)) == shown(people).select("role", "score").rows()
    assert scored.count_values("objects.detections.role")[None] == 6

    sample = sample_named(scored, "admiral.jpg")
    sample.characters.detections[0].label = "side"
    sample.save()
    plugin.update_main_characters(scored)
    assert sample.objects.detections[1].role == "side"

    scored.clone_sample_field("characters", "theirs")
    with pytest.raises(MainCharacterError, match="did not write it"):
        plugin.compute_main_characters(scored, detections_field="theirs")
    assert maincharacter.rescore(plugin.people_table(scored)).height == people.height
