import threading

import pytest
from bson import ObjectId

import maincharacter
import maincharacter_fiftyone as plugin
from fiftyone_support import SHARES_MONGODB, fo, people_in, people_of, sample_named
from maincharacter import MainCharacterError, Profile
from maincharacter_fiftyone import rescore_main_characters
from maincharacter_fiftyone.actions import preview as previewing
from maincharacter_fiftyone.store import writing
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import Fields
from support import wait_until

pytestmark = SHARES_MONGODB
F = fo.ViewField
LENIENT = Profile().with_parameters(threshold=0)
FIELDS = Fields("characters")


@pytest.mark.parametrize(
    "profile", [LENIENT, Profile("paper"), Profile("largest")], ids=lambda p: p.method
)
def test_the_preview_is_what_rescoring_does(labelled, people, profile):
    before = {row[:2] for row in people_in(labelled) if row[2] == "main"}
    preview = previewing.preview(Photos.of(labelled), FIELDS, profile)
    f1, _ = previewing.preview_f1(Photos.of(labelled), FIELDS, profile, "expert")
    labelled.load_saved_view("Main character patches")
    modified = labelled.max("last_modified_at")

    rescore_main_characters(labelled, profile=profile)

    assert people_in(labelled) == people_of(maincharacter.rescore(people, profile))
    after = {row[:2] for row in people_in(labelled) if row[2] == "main"}
    assert (preview.to_main, preview.to_side) == (len(after - before), len(before - after))
    assert f1 == plugin.evaluate_main_characters(labelled, "expert").overall.f1.value
    assert labelled.min("last_modified_at") > modified
    assert len(labelled.load_saved_view("Main character patches")) == len(after)
    assert previewing.preview(Photos.of(labelled), FIELDS, profile).changed_photos == ()


def test_a_filtered_view_loses_no_detection(scored):
    ids, others = scored.values("characters.detections.id"), sample_named(scored, "nobody.jpg")
    view = scored.filter_labels("characters", F("label") == "side")
    assert view.count("characters.detections") < scored.count("characters.detections")
    chosen = len(view)

    assert rescore_main_characters(view, profile=LENIENT).written == chosen

    for old, new in zip(ids, scored.values("characters.detections.id"), strict=True):
        assert set(old) <= set(new)
    assert "side" not in scored.distinct("characters.detections.label")
    assert others.characters_record["profile"] == Profile().label


def test_unprocessed_samples_stay_so_and_later_get_the_tuned_profile(scored, photos):
    new = fo.Sample(str(photos / "one-lead.jpg"))
    scored.add_sample(new)
    rescore_main_characters(scored, profile=LENIENT)
    assert (new.characters, new.characters_status) == (None, None)
    plugin.compute_main_characters(scored)
    assert new.characters_main == new.characters_people >= 3


def test_tags_and_attributes_are_kept_even_if_their_person_would_vanish(scored):
    scored.tag_labels("checked", "characters")
    scored.set_values("characters.detections.note", scored.values("characters.detections.label"))
    kept = [f"characters.detections.{name}" for name in ("id", "tags", "note")]
    before = scored.values(kept)
    assert rescore_main_characters(scored, method="largest").written == 6
    assert scored.values(kept) == before
    assert scored.count("characters.detections.why_gaze") == 0

    nobody = Profile("paper", {"min_confidence": 1})
    everyone = scored.count("characters.detections")
    assert previewing.preview(Photos.of(scored), FIELDS, nobody).vanishing == everyone
    assert f"{everyone} people are no longer" in str(
        rescore_main_characters(scored, profile=nobody)
    )
    assert scored.values(kept) == before
    assert scored.distinct("characters.detections.label") == ["hidden"]
    assert set(plugin.people_table(scored)["status"]) == {"weak", "nobody"}

    rescore_main_characters(scored, profile=Profile())
    assert scored.values(kept) == before
    assert scored.values("characters.detections.label") == before[-1]


def test_an_edit_during_a_write_is_not_lost(scored):
    sample, reads = scored.first(), []

    def add_tag(found):
        if not reads:
            scored.select(sample.id).tag_samples("theirs")
        reads.append(found)
        return {document["_id"]: {"tags": [*document["tags"], "ours"]} for document in found}

    Photos(scored).update({"tags": True}, add_tag)
    assert scored.values("tags") == [["theirs", "ours"]] + [["ours"]] * 5


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [("format", 3, "upgrade"), ("cues", "1,x", "damaged"), ("cues_columns", "?", "damaged")],
)
def test_an_unusable_record_is_named(scored, part, value, message):
    key = {"_id": ObjectId(scored.first().id)}
    scored._sample_collection.update_one(key, {"$set": {f"{FIELDS.record}.{part}": value}})
    with pytest.raises(MainCharacterError, match=message):
        rescore_main_characters(scored)


def test_missing_cues_are_refused_before_any_write(scored):
    before = scored.values("last_modified_at")
    with pytest.raises(MainCharacterError, match="Compute them first"):
        rescore_main_characters(scored, method="saliency")
    assert scored.values("last_modified_at") == before


def test_cues_survive_an_export(scored, people, tmp_path):
    form = {"dataset_type": fo.types.FiftyOneDataset}
    scored.export(str(tmp_path), **form)
    copy = fo.Dataset.from_dir(str(tmp_path), **form)
    assert rescore_main_characters(copy, profile=LENIENT).written == 6
    assert people_in(copy) == people_of(maincharacter.rescore(people, LENIENT))


def test_a_large_collection_is_previewed_in_part(scored, monkeypatch):
    monkeypatch.setattr(previewing, "MAX_PREVIEWED", 3)
    preview = previewing.preview(Photos.of(scored), FIELDS, LENIENT)
    assert (preview.photos, preview.total) == (3, 6)


def test_fitting_follows_the_labels(scored):
    for _ in range(3):
        scored.add_collection(scored.clone(), new_ids=True)
    scored.clone_sample_field("characters", "expert")
    scored.set_field("expert.detections.label", "main").save("expert")
    rescore_main_characters(scored, method="paper")
    result = plugin.fit_main_characters(scored, "expert")
    assert (result.better, result.photos, result.profile.method) == (True, 48, "paper")


def test_a_hurried_preview_does_not_wait_for_all_cues(scored, monkeypatch):
    monkeypatch.setattr(previewing, "MAX_GLANCED", 2)
    photos = Photos.of(scored)
    go, load = threading.Event(), previewing.stored_cues

    def slowly(chosen, fields):
        assert len(chosen) == 2 or go.wait(60)
        return load(chosen, fields)

    monkeypatch.setattr(previewing, "stored_cues", slowly)
    previewing._cues.cache_clear()
    previewing.prepare_preview(photos, FIELDS, LENIENT)
    assert previewing.preview(photos, FIELDS, LENIENT, hurry=True).photos == 2
    go.set()
    wait_until(lambda: not previewing._loading)
    assert previewing.preview(photos, FIELDS, LENIENT, hurry=True).photos == 6


def test_a_tuned_profile_stays_unless_another_is_named(scored):
    rescore_main_characters(scored, profile=LENIENT)
    rescore_main_characters(scored)
    rescore_main_characters(scored, method=LENIENT.method)
    assert set(plugin.people_table(scored)["profile"]) == {LENIENT.label}


@pytest.mark.parametrize("profile", [LENIENT, Profile("paper"), Profile("largest")])
def test_changing_cells_in_place_equals_writing_the_labels_whole(scored, profile, monkeypatch):
    def stored(dataset):
        rescore_main_characters(dataset, profile=profile)
        assert not Photos(dataset).has({"$expr": FIELDS.is_edited})
        labels = dataset.values("characters.detections", unwind=True, _raw=True)
        labels = [
            {k: v for k, v in label.items() if v is not None and k != "_id"} for label in labels
        ]
        return labels, dataset.values(["characters_main", "characters_certainty", FIELDS.record])

    other = scored.clone()
    patched = stored(scored)
    monkeypatch.setattr(writing, "rescore_in_place", lambda photos, *_: photos)
    assert patched == stored(other)
