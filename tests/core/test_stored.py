"""Files of each released format version, which must keep opening. Never regenerate them."""

from pathlib import Path

from maincharacter import Profile, read_people, rescore

STORED = Path(__file__).parent / "stored"


def test_version_1():
    people, profile = read_people(STORED / "people-1.csv"), Profile.load(STORED / "profile-1.json")
    assert profile.parameters["size_weight"] == 1.5
    for table in (people, rescore(people, profile), rescore(people, method="paper")):
        assert table["role"].to_list() == ["main", "side", "side", None]
