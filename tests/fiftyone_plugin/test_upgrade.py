"""Results in each released format, scored by a model that this release does not have."""

import pytest
from polars.testing import assert_frame_equal

import maincharacter_fiftyone as plugin
from fiftyone_support import SHARES_MONGODB, fo, people_in, people_of
from maincharacter import read_people
from maincharacter_fiftyone.store.fields import Fields
from support import STORED

pytestmark = SHARES_MONGODB


@pytest.fixture(params=["export", "table"])
def earlier(request, empty_dataset, photos):
    if request.param == "export":
        empty_dataset.add_dir(STORED / "fiftyone-1", fo.types.FiftyOneDataset, rel_dir=photos)
    else:
        empty_dataset.add_images([str(photos / name) for name in ("nobody.jpg", "one-lead.jpg")])
        for _ in range(2):
            plugin.load_main_characters(empty_dataset, STORED / "people-1.parquet", photos)
    return empty_dataset


def test_they_stay_and_are_not_mixed_with_this_models(earlier, people, photos):
    assert people_in(earlier) == people_of(read_people(STORED / "people-1.parquet"))
    stored, table = read_people(STORED / "people-1.parquet"), plugin.people_table(earlier)
    same = [name for name in stored.columns if name in table and name != "table_photos"]
    assert {"role", "model_role", "score", "x1", "why_size", "angle", "nose_x"} <= set(same)
    assert_frame_equal(table[same], stored[same])
    assert len(earlier.match(Fields("characters").is_empty)) == 1

    assert plugin.compute_main_characters(earlier).done_before == 2
    assert people_in(earlier) == people_of(stored)
    earlier.add_sample(fo.Sample(str(photos / "admiral.jpg")))
    summary = plugin.compute_main_characters(earlier)
    assert (summary.written, summary.renewed) == (1, 2)
    assert set(earlier.distinct("characters_status")) == {"ok", "nobody"}
    assert {s.characters_record["profile"] for s in earlier} == set(people["profile"])


def test_their_edits_become_corrections(empty_dataset, photos):
    empty_dataset.add_dir(STORED / "fiftyone-1", fo.types.FiftyOneDataset, rel_dir=photos)
    sample = empty_dataset.last()
    record = sample.characters.maincharacter
    weak = "4" + record["cues"].splitlines()[-1][1:]  # a detection that has no label
    sample.characters.maincharacter = record | {"cues": f"{record['cues']}\n{weak}"}
    lead, other, _ = sample.characters.detections
    lead.angle, other.label = "back", "main"
    sample.characters.detections.pop()
    sample.save()

    for _ in range(2):
        rows = plugin.people_table(empty_dataset).filter(photo="one-lead.jpg")
        assert rows["role"].to_list()[:3] == ["main", "main", None]
        assert rows["corrected"].to_list() == ["angle", "role", "role", None]
        assert sample.characters_main == 2
        plugin.rescore_main_characters(empty_dataset)
    assert "characters" in empty_dataset.active_label_schemas


def test_a_corrected_dataset_of_format_2(empty_dataset, photos):
    empty_dataset.add_dir(STORED / "fiftyone-2", fo.types.FiftyOneDataset, rel_dir=photos)
    for _ in range(2):
        rows = plugin.people_table(empty_dataset).filter(photo="one-lead.jpg")
        assert rows["role", "model_role", "corrected"].rows() == [
            ("main", "main", "angle"),
            ("main", "side", "role"),
            (None, "side", "role"),
        ]
        assert rows["angle"][0] == "back"
        plugin.rescore_main_characters(empty_dataset)
