"""The sentence that says why a person has their role."""

import polars as pl
import pytest

from maincharacter import Profile, rescore
from maincharacter.methods.explain import explain, reasons

LEARNED = {"profile": "learned@0", "why_size": 1.2, "why_place": 0.3, "why_gaze": -0.4}
LEARNED |= {"why_colour": 0.2, "why_company": -0.05, "confidence": 0.9}
TERMS = " (for main: size and place; against main: gaze)."
PAPER = {"profile": "paper@0", "gate": None, "all_gated": 0}
OVER = "over the threshold of 0.92, or 0.86 between two people."


@pytest.mark.parametrize(
    ("row", "sentence"),
    [
        (
            LEARNED | {"role": "main", "score": 0.931},
            "Main, as the probability of 0.93 is over the threshold of 0.45" + TERMS,
        ),
        (
            LEARNED | {"role": "main", "score": 0.4512},
            "Main, as the probability of 0.4512 is over the threshold of 0.45" + TERMS,
        ),
        (
            LEARNED | {"role": "main", "score": 0.61, "profile": "learned@0 threshold=0.7"},
            "Main, as the likeliest, at 0.61, in a photo where nobody is over the threshold of 0.7"
            + TERMS,
        ),
        (
            LEARNED | {"role": "main", "model_role": "side", "score": 0.39, "reviewer": "A"},
            "Set to main by A; the method said side, as the probability of 0.39 is not over the "
            "threshold of 0.45 and someone is likelier" + TERMS,
        ),
        (
            {"role": None, "model_role": "main", "reason": "Main, as it is."},
            "Removed by a reviewer; the method said main, as it is.",
        ),
        (
            {"role": "main", "model_role": None, "reviewer": "A"},
            "Added as main by A; the method did not find this person.",
        ),
        ({"role": None, "status": "weak"}, "Not counted, as a doubtful or repeated detection."),
        ({"role": None, "status": "nobody"}, ""),
        (PAPER | {"role": "main", "score": 0.95}, "Main, as the score of 0.95 is " + OVER),
        (PAPER | {"role": "side", "score": 0.5}, "Side, as the score of 0.5 is not " + OVER),
        (
            PAPER | {"role": "side", "score": 0.0, "gate": "facing away"},
            'Side, as the gate "facing away" sets the score to 0.',
        ),
        (
            PAPER | {"role": "main", "score": 1.0, "gate": "facing away", "all_gated": 1},
            "Main, as everyone is gated, so the gate is ignored, and the score is the photo's "
            "highest.",
        ),
        (
            {"profile": "largest@0", "role": "side", "score": 0.4},
            "Side, as someone else has the largest face.",
        ),
        (
            {"profile": "affect@0", "role": "side", "score": 0.0, "top_three": 0},
            "Side, as the face is not among the photo's three most intense.",
        ),
    ],
)
def test_a_row_gives_its_sentence(row, sentence):
    assert explain(row) == sentence


@pytest.mark.parametrize("method", ["learned", "center", "largest"])
def test_everyone_with_a_role_has_a_reason(people, method):
    table = rescore(people, method=method).drop("reason")
    table = table.with_columns(said=reasons(table, Profile(method)))
    assert table["said"].is_null().equals(table["role"].is_null(), check_names=False)
    for row in table.filter(pl.col("role").is_not_null()).to_dicts():
        assert explain(row) == row["said"]
    assert reasons(table.clear(), Profile(method)).len() == 0
