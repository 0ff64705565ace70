"""The codebook file, and its variables in labels."""

import pytest

from maincharacter import MainCharacterError
from maincharacter.labels import Labels
from maincharacter.labels.variables import Variable, read_codebook, with_ours

UNIFORM = Variable("Uniform", "person", {"soldier": "in uniform", "civilian": ""}, "Dress")
OUTDOORS = Variable("out doors", "photo", {"yes": "", "no": ""})
HEADER = "variable,describes,values,meaning\n"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "Uniform,person,soldier = in uniform; civilian,Dress\nout doors,photo,yes|no,\n",
        "\ufeffMy codebook\n\nMeaning;Variable;Describes;Values\n"
        "Dress; Uniform ;Person;soldier=in uniform, civilian\n;;;\n"
        ';out  doors;PHOTO;"yes\nno\n"\n',
    ],
)
def test_codebook_as_people_save_it(tmp_path, content):
    (tmp_path / "codebook.csv").write_text(content, "utf-8")
    assert read_codebook(tmp_path / "codebook.csv") == [UNIFORM, OUTDOORS]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "expected 1 to 100 variables"),
        ("a,group,x;y,", "expected person or photo"),
        ("a,person,x,", "expected 2 to 100 values"),
        ("a,person,x;X,", "the value x twice"),
        ("a,person,x;y,\nA,photo,x;y,", "two rows"),
        ("Status,person,x;y,", "choose another name"),
        (",person,x;y,", "names no variable"),
    ],
)
def test_bad_codebooks_are_refused(tmp_path, rows, message):
    (tmp_path / "codebook.csv").write_text(HEADER + rows)
    with pytest.raises(MainCharacterError, match=f"codebook.csv: .*{message}"):
        read_codebook(tmp_path / "codebook.csv")


def coded(*codes):
    key = {"photo": "a.jpg", "annotator": "x"}
    box = {"role": "main", "x1": 0, "y1": 0, "x2": 1, "y2": 1}
    labels = Labels.of([key], [{**key, **box, "codes": of_person} for of_person in codes])
    return labels.coded(with_ours([UNIFORM, OUTDOORS]))


def test_labels_keep_the_codebooks_variables_in_its_spelling():
    labels = coded(
        {"uniform": " Soldier", "Out-doors": True, "occluded": False},
        {"UNIFORM": "civilian", "angle": "Unsure", "contact": "__undefined__"},
    )
    assert labels.people.select("^code:.*$").to_dict(as_series=False) == {
        "code:angle": [None, "unsure"],
        "code:Uniform": ["soldier", "civilian"],
    }
    assert labels.reviews["code:out doors"].to_list() == ["yes"]


def test_a_value_outside_the_codebook_or_two_for_a_photo_are_refused():
    with pytest.raises(MainCharacterError, match=r"a\.jpg has 'sailor' for Uniform"):
        coded({"uniform": "sailor"})
    with pytest.raises(MainCharacterError, match="two values of out doors"):
        coded({"out doors": "yes"}, {"out doors": "no"})
