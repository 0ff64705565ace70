import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

import maincharacter
import maincharacter_fiftyone as plugin
from fiftyone_support import SHARES_MONGODB, fo, people_in, people_of, sample_named
from maincharacter import MainCharacterError, Profile
from maincharacter.methods import DEFAULT_METHOD
from maincharacter.table.columns import per_photo
from maincharacter_fiftyone import compute_main_characters
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import Fields
from maincharacter_fiftyone.store.statistics import MOST_LEADS, statistics, with_leads
from support import save_turned, wait_until

pytestmark = SHARES_MONGODB
F = fo.ViewField


def test_results_equal_the_commands(scored, photos, run, tmp_path):
    run("detect", photos, "--out", tmp_path / "people.csv", "--quiet", "--cues-for", "paper")
    table = maincharacter.read_people(tmp_path / "people.csv")

    assert people_in(scored) == people_of(table)
    assert {row[2] for row in people_in(scored)} == {"main", "side"}
    ours = scored.values([f"characters_{p}" for p in ("status", "certainty", "people", "main")])
    assert list(zip(*ours, strict=True)) == per_photo(table).drop("photo", "error").rows()
    assert_frame_equal(plugin.people_table(scored).drop("sample_id"), table)


def test_the_dataset_is_ready_to_browse(scored):
    schema = scored.get_field_schema(flat=True)
    filters = {path for path in schema if path.startswith("characters.detections.")}
    assert {
        f"characters.detections.{n}" for n in ("why_size", "explanation", "main_score")
    } <= filters
    assert len(filters) < 40
    assert {"characters_main", "characters_certainty"} <= set(scored.list_indexes())
    colours = scored.app_config.color_scheme.fields[0]["valueColors"]
    assert {c["value"]: c["color"] for c in colours} == {"main": "#00c853", "side": "#ff1744"}
    run = scored.get_run_info("maincharacter_characters").config
    assert run.profile["method"] == DEFAULT_METHOD
    assert run.weights.startswith("sha256:")

    def names(view):
        return [sample.filename for sample in scored.load_saved_view(view)]

    assert names("Nobody") == ["nobody.jpg"]
    assert "one-lead.jpg" in names("One lead")
    assert names("Shared lead") == ["shared-lead.jpg"]
    certainty = scored.load_saved_view("Least certain").values("characters_certainty")
    assert certainty == sorted(certainty)
    assert len(names("Main character patches")) == scored.sum("characters_main")


def test_views_and_counts_follow_a_persons_edits(scored, photos):
    scored.add_sample(fo.Sample(str(photos / "unprocessed.jpg")))
    promoted, cleared = (sample_named(scored, name) for name in ("one-lead.jpg", "admiral.jpg"))
    for person in promoted.characters.detections:
        person.label = "main"
    cleared.characters.detections = []
    promoted.save()
    cleared.save()

    def names(view):
        return {sample.filename for sample in view}

    fields = Fields("characters")
    assert names(scored.load_saved_view("Shared lead")) == {"shared-lead.jpg", "one-lead.jpg"}
    assert names(scored.load_saved_view("One lead")) == {"astronaut.jpg", "cameraman.jpg"}
    assert names(scored.load_saved_view("Nobody")) == {"nobody.jpg", "admiral.jpg"}
    counted = statistics(Photos.of(scored), fields)
    assert (counted.empty, counted.leads[0], counted.leads[1]) == (2, 2, 2)
    for leads in range(MOST_LEADS + 1):
        assert len(with_leads(scored, fields, leads)) == counted.leads[leads]


def test_only_new_and_failed_samples_are_done_again(unscored, photos, tmp_path):
    (tmp_path / "late.jpg").write_bytes(b"not yet copied")
    late = fo.Sample(str(tmp_path / "late.jpg"))
    unscored.add_sample(late)
    first = compute_main_characters(unscored.skip(3))

    assert first.written == 3
    assert "late.jpg: empty, damaged" in str(first)
    assert unscored.values("characters_status") == [*[None] * 3, "nobody", "ok", "ok", "unreadable"]
    assert unscored.first().characters is None
    assert sample_named(unscored, "nobody.jpg").characters.detections == []
    with pytest.raises(MainCharacterError, match=r"late\.jpg"):
        compute_main_characters(unscored.skip(6), skip_failures=False)

    shutil.copy(photos / "admiral.jpg", late.filepath)
    second = compute_main_characters(unscored)
    assert (second.written, second.done_before, second.failures) == (4, 3, [])
    assert (late.characters_status, late.characters_error) == ("ok", None)


def test_other_settings_need_overwrite(scored, photos):
    with pytest.raises(MainCharacterError, match="was computed with the profile"):
        compute_main_characters(scored, method="paper")
    compute_main_characters(scored, method="paper", overwrite=True)
    assert people_in(scored) == people_of(maincharacter.recognize(photos, method="paper"))
    assert compute_main_characters(scored).done_before == 6


def test_results_survive_a_missing_file(scored):
    sample = sample_named(scored, "one-lead.jpg")
    before = sample.characters.to_dict()["detections"]
    sample.filepath += ".moved.jpg"
    sample.save()
    summary = compute_main_characters(scored.select(sample.id), overwrite=True)
    assert summary.gone == [sample.filepath]
    assert sample.characters.to_dict()["detections"] == before
    assert sample.characters_error == "the file is gone"


def test_nothing_of_a_persons_is_overwritten_unasked(scored):
    sample = sample_named(scored, "admiral.jpg")
    sample.characters.detections[0].label = "side"
    sample.save()
    summary = compute_main_characters(scored.limit(2), overwrite=True)
    assert (summary.written, summary.edited) == (2, 1)
    assert sample.characters.detections[0].label == "side"

    scored.clone_sample_field("characters", "corrected")
    scored.add_sample_field("cast_status", fo.StringField)
    for field in ("corrected", "cast", "filepath"):
        with pytest.raises(MainCharacterError, match="did not write"):
            compute_main_characters(scored, field, overwrite=True, overwrite_edits=True)
    with pytest.raises(MainCharacterError, match="expected a field name"):
        compute_main_characters(scored, "$where.x")

    assert compute_main_characters(scored, overwrite_edits=True).written == 1
    assert sample.characters.detections[0].label == "main"


def test_a_killed_run_resumes_to_the_same_result(empty_dataset, photos, people):
    empty_dataset.add_samples([fo.Sample(str(f)) for f in sorted(photos.iterdir()) * 3])
    script = (
        "import sys, time, fiftyone as fo, maincharacter.engine, maincharacter_fiftyone as plugin\n"
        "maincharacter.engine._BATCH_PHOTOS = 4\n"
        "stall = lambda bar: time.sleep(600 if bar.iteration >= 8 else 0)\n"
        "plugin.compute_main_characters(fo.load_dataset(sys.argv[1]), progress=stall)"
    )
    stored = empty_dataset._sample_collection
    with subprocess.Popen([sys.executable, "-c", script, empty_dataset.name]) as process:
        try:
            wait_until(lambda: stored.count_documents({"characters_status": "ok"}) > 4, 120)
        finally:
            process.kill()
    empty_dataset.reload()

    summary = compute_main_characters(empty_dataset)
    assert summary.written > 0
    assert summary.done_before > 4
    assert people_in(empty_dataset) == sorted(people_of(people) * 3)


def test_boxes_follow_the_frame_that_the_app_shows(empty_dataset, photos, tmp_path):
    upright = Image.open(photos / "one-lead.jpg")
    for name, orientation in {"a.png": 1, "b.png": 6, "c.webp": 6}.items():
        save_turned(upright, tmp_path / name, orientation, lossless=True)
        empty_dataset.add_sample(fo.Sample(str(tmp_path / name)))
    compute_main_characters(empty_dataset)
    plugin.rescore_main_characters(empty_dataset)
    empty_dataset.apply_model(plugin.MainCharacterModel(), "applied")

    plain, png, webp = empty_dataset.values("characters.detections.bounding_box")
    assert png == plain
    np.testing.assert_allclose(webp, [[y, 1 - x - w, h, w] for x, y, w, h in plain])
    assert empty_dataset.values("applied.detections.bounding_box") == [plain, png, webp]
    assert plugin.evaluate_main_characters(empty_dataset, "applied").overall.f1.value == 1


def test_the_model_takes_pixels_and_a_threshold(unscored, photos, people):
    model = plugin.MainCharacterModel()
    unscored.apply_model(model, "sure", confidence_thresh=0.5)
    assert people_in(unscored, "sure") == [row for row in people_of(people) if row[3] >= 0.5]
    found = model.predict(np.asarray(Image.open(photos / "admiral.jpg")))
    assert [person.label for person in found.detections] == ["main"]


def test_skeletons_are_written_and_can_be_scored(unscored):
    compute_main_characters(unscored, method="paper", keypoints=True)
    unscored.clone_sample_field("characters_keypoints", "poses")
    odd, unset = sample_named(unscored, "admiral.jpg"), sample_named(unscored, "cameraman.jpg")
    odd.poses.keypoints[0].points, unset.poses = [(0.5, 0.5)], None
    odd.save()
    unset.save()

    summary = compute_main_characters(unscored, "again", method="paper", keypoints_field="poses")

    assert "expected 17, 18 or 25 points" in odd.again_error
    assert (unset.again_status, summary.written) == ("unreadable", 4)
    good = unscored.exists("again")
    first, second = people_in(good), people_in(good, "again")
    assert [row[2] for row in first] == [row[2] for row in second]
    np.testing.assert_allclose([r[4:] for r in first], [r[4:] for r in second], atol=0.02)
    assert plugin.rescore_main_characters(unscored, method="paper").written == 6


def test_all_image_slices_of_a_group_are_done(empty_dataset, photos):
    group = fo.Group()
    files = {"left": "admiral.jpg", "right": "one-lead.jpg", "clip": "clip.mp4"}
    empty_dataset.add_samples(
        [fo.Sample(str(photos / file), group=group.element(name)) for name, file in files.items()]
    )
    assert compute_main_characters(empty_dataset.limit(1)).written == 2
    lenient = Profile().with_parameters(threshold=0)
    assert plugin.rescore_main_characters(empty_dataset, profile=lenient).written == 2
    assert empty_dataset.select_group_slices("right").first().characters_main >= 3
    assert len(empty_dataset.load_saved_view("Main character patches")) >= 4


def test_patches_and_video_get_a_clear_message(scored, empty_dataset):
    with pytest.raises(MainCharacterError, match="holds patches"):
        compute_main_characters(scored.to_patches("characters"))
    empty_dataset.add_sample(fo.Sample("clip.mp4"))
    with pytest.raises(MainCharacterError, match="expected photos, got video"):
        compute_main_characters(empty_dataset)
    with pytest.raises(MainCharacterError, match="has no samples"):
        compute_main_characters(fo.Dataset())
    assert compute_main_characters(scored.group_by("characters_main")).done_before == 6
