import numpy as np
import polars as pl
import pytest
from PIL import ImageOps

from maincharacter import recognize, rescore
from maincharacter.cues import Cues
from maincharacter.cues.coding import VARIABLES, coding_variables
from maincharacter.cues.features import CODING_NAMES
from maincharacter.cues.posture import posture
from maincharacter.table.scoring import candidates_of
from sample_photos import shipped

X, Y = "^.*_x[12]?$", "^.*_y[12]?$"


@pytest.mark.parametrize("without", [[], CODING_NAMES])
def test_real_photos_with_and_without_the_detectors_features(people, without):
    leads = rescore(people.drop(without)).filter(role="main")
    lead = {row["photo"]: tuple(row[name] for name in VARIABLES) for row in leads.to_dicts()}
    assert lead["admiral.jpg"] == ("facing", "frontal", "close", "centre")
    assert lead["astronaut.jpg"][::3] == ("facing", "centre")
    assert lead["cameraman.jpg"][0] == "averted"
    assert lead["cameraman.jpg"][1] in ("oblique", "profile")


def test_every_method_codes_alike(people):
    assert people.filter(status="nobody")["place"].count() == 0
    other = rescore(people, method="largest")
    assert other.drop_nulls("person")[list(VARIABLES)].equals(
        people.drop_nulls("person")[list(VARIABLES)]
    )


def test_mirroring_and_scaling_change_nothing(people):
    table = candidates_of(people)
    swaps = (("left_", "right_"), ("right_", "left_"), ("_x1", "_x2"), ("_x2", "_x1"))
    other_side = {n: n.replace(a, b) for n in table.columns for a, b in swaps if a in n}
    mirrored = table.with_columns(-pl.col(X) + pl.col("width")).rename(other_side)
    enlarged = table.with_columns(pl.col(X, Y, "^(width|height)$") * 3)
    for changed in (mirrored, enlarged):
        assert posture(Cues(changed)) == pytest.approx(posture(Cues(table)), abs=0.1)


def test_a_face_box_gives_only_the_distance_and_place():
    left = shipped("admiral").resize((1000, 1170)).crop((200, 0, 1000, 900))
    leads = recognize([left, ImageOps.mirror(left)], detector="face").filter(role="main")
    assert leads["contact", "angle", "distance"].unique().rows() == [(None, None, "close")]
    assert leads["place"].count() == 2


@pytest.mark.parametrize(("x", "place"), [(100, "left"), (150, "centre"), (350, "right")])
def test_the_place_is_the_third_that_holds_the_head(people, x, place):
    lead = people.filter(role="main")[0].drop("turned")
    moved = lead.with_columns(width=420, head_x1=x - 9.0, head_x2=x + 9.0)
    assert coding_variables(Cues(moved))["place"].item() == place


def test_someone_seen_from_the_chest_down_has_no_codes(people):
    upper = pl.col("^(nose|.*_eye|.*_ear|.*_shoulder)_c$")
    legs = people.filter(role="main")[0].with_columns(upper * np.float64(0.3))
    assert coding_variables(Cues(legs)).row(0) == (None,) * 4
