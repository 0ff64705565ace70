"""Results that were stored in format 1, and scored by a model that this release does not have."""

import pytest

import maincharacter_fiftyone as plugin
from fiftyone_support import SHARES_MONGODB, fo, people_in, people_of
from maincharacter import MainCharacterError, read_people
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


def test_they_stay_and_are_not_mixed_with_this_models(earlier, people, photos, caplog):
    assert people_in(earlier) == people_of(read_people(STORED / "people-1.parquet"))
    assert plugin.people_table(earlier)["role"].to_list() == [None, "main", "side", "side"]
    assert "from another release" in caplog.text

    earlier.add_sample(fo.Sample(str(photos / "admiral.jpg")))
    with pytest.raises(MainCharacterError, match="rescore"):
        plugin.compute_main_characters(earlier)
    plugin.rescore_main_characters(earlier)
    assert plugin.compute_main_characters(earlier).written == 1
    assert set(earlier.distinct("characters_status")) == {"ok", "nobody"}
    assert {s.characters.maincharacter["profile"] for s in earlier} == set(people["profile"])
