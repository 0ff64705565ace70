import json

import pytest

import maincharacter_fiftyone as plugin
from fiftyone_support import SHARES_MONGODB, as_coco, fo, sample_named
from maincharacter import MainCharacterError, write_people
from maincharacter_fiftyone import evaluate_main_characters

pytestmark = SHARES_MONGODB
F = fo.ViewField


def test_f1_is_the_commands_and_fiftyones_too(labelled, people, run, tmp_path):
    write_people(people, tmp_path / "people.csv")
    labels = as_coco(labelled, "expert", tmp_path / "expert.json")
    command = json.loads(run("evaluate", tmp_path / "people.csv", labels, "--json")[1])

    result = evaluate_main_characters(labelled, "expert", annotator_fields=["student"])

    swapped = sample_named(labelled, "one-lead.jpg")
    fp, sides = swapped.characters_main, swapped.characters_people - swapped.characters_main
    tp, fn = labelled.exists("expert").sum("characters_main") - fp, sides + 1
    assert result.overall.f1.value == command["f1"] == pytest.approx(2 * tp / (2 * tp + fp + fn))
    assert [labelled.sum(f"eval_expert_{kind}") for kind in ("tp", "fp", "fn")] == [tp, fp, fn]
    assert sample_named(labelled, "cameraman.jpg").eval_expert_fp is None
    labelled.clear_cache()
    metrics = labelled.load_evaluation_results("eval_expert").metrics()
    assert metrics["fscore"] == pytest.approx(command["f1"])
    patches = labelled.load_evaluation_view("eval_expert").to_evaluation_patches("eval_expert")
    assert patches.count_values("type").items() >= {"tp": tp, "fp": fp, "fn": fn}.items()
    assert ("annotator student", "clear") in [(row.who, row.subset) for row in result.table_1]
    assert [(g.votes, g.people, g.chosen) for g in result.table_2[:2]] == [
        (2, tp, tp),
        (1, fp + fn, fp),
    ]


def test_an_evaluation_is_no_edit_and_can_be_repeated_and_deleted(labelled):
    drawn = labelled.values("expert")
    hiding = labelled.filter_labels("characters", F("confidence") > 2, only_matches=False)
    first = evaluate_main_characters(hiding, "expert")
    assert plugin.rescore_main_characters(labelled).written == 6
    assert evaluate_main_characters(labelled, "expert").table_1 == first.table_1
    labelled.delete_evaluation("eval_expert")
    assert labelled.values("expert") == drawn


def test_corrections_are_not_credited_to_the_method(labelled):
    before = evaluate_main_characters(labelled, "expert").table_1
    for sample in labelled.exists("expert").iter_samples(autosave=True):
        sample.characters = sample.expert.copy()
    assert evaluate_main_characters(labelled, "expert").table_1 == before
    plugin.rescore_main_characters(labelled)
    assert evaluate_main_characters(labelled, "expert").table_1 == before


def test_an_imported_file_gives_the_commands_figures(labelled, people, run, tmp_path):
    write_people(people, tmp_path / "people.csv")
    labels = as_coco(labelled.sort_by("filepath", reverse=True), "expert", tmp_path / "a.json")
    coco = json.loads(labels.read_text())
    for image in coco["images"]:
        image["clear"] = image["id"] > 1
    for box in coco["annotations"]:
        box |= {"votes": [box["category_id"], 1, 0], "attributes": {"dress": "formal"}}
    labels.write_text(json.dumps(coco))
    command = json.loads(run("evaluate", tmp_path / "people.csv", labels, "--json")[1])

    assert plugin.import_labels(labelled, labels).fields == {"a": "a"}

    ours = evaluate_main_characters(labelled, "a").to_dict()
    assert [row["subset"] for row in ours["table_1"]] == ["all", "clear"]
    assert (ours["table_1"], ours["table_2"]) == (command["table_1"], command["table_2"])
    assert labelled.distinct("a.detections.dress") == ["formal"]
    with pytest.raises(MainCharacterError, match="has a field a already"):
        plugin.import_labels(labelled, labels)


def test_agreement_leads_to_the_disputed_photos(labelled):
    result, ids = plugin.label_agreement(labelled, ["expert", "student"])
    assert [dispute.photo for dispute in result.disputes] == ["one-lead.jpg", "nobody.jpg"]
    assert [labelled[sample].filename for sample in ids] == ["one-lead.jpg", "nobody.jpg"]


def test_bad_labels_and_keys_are_named(labelled):
    labelled.map_labels("student", {"main": "lead"}).save("student")
    labelled.add_sample_field("unused", fo.EmbeddedDocumentField, fo.Detections)
    cases = {
        "student: expected the label main, got lead": {"gt_field": "student"},
        "no Detections field 'filepath'": {"gt_field": "filepath"},
        "has labels in unused": {"gt_field": "unused"},
        "against itself": {"gt_field": "characters"},
        "compute them first": {"gt_field": "expert", "label_field": "student"},
        "would overwrite": {"gt_field": "expert", "eval_key": "label"},
        "valid variable names": {"gt_field": "expert", "eval_key": "a b"},
    }
    for message, options in cases.items():
        with pytest.raises(MainCharacterError, match=message):
            evaluate_main_characters(labelled, **options)
    assert evaluate_main_characters(labelled, "student", main_label="lead").overall.f1.value == 1

    sample = labelled.first()
    sample.expert.detections[0].bounding_box = []
    sample.save()
    with pytest.raises(MainCharacterError, match="not four numbers"):
        evaluate_main_characters(labelled, "expert")
