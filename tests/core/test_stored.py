"""Files of each released format version, which must keep opening. Never regenerate them."""

import pytest

from maincharacter import Profile, read_people, rescore
from maincharacter_labelstudio.predict.history import History
from support import STORED


@pytest.mark.parametrize(
    ("name", "other"), [("people-1.csv", "paper"), ("people-1.parquet", "center")]
)
def test_tables_and_profiles_of_version_1(name, other):
    people = read_people(STORED / name).sort("photo", descending=True, maintain_order=True)
    profile = Profile.load(STORED / "profile-1.json")
    assert profile.parameters["size_weight"] == 1.5
    for table in (people, rescore(people, profile), rescore(people, method=other)):
        assert table["role"].to_list() == ["main", "side", "side", None]


def test_refits_of_version_1():
    (history,) = History.all(STORED / "refits-1")
    assert [(refit.before, refit.after) for refit in history.refits()] == [(0.7, 0.8)]
    assert history.active("base") == Profile().with_parameters(bias=0.5)
