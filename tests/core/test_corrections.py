"""People's word on top of the model's: edits in a spreadsheet, `correct`, and tables as labels."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from maincharacter import (
    MainCharacterError,
    Profile,
    correct,
    detect,
    evaluate,
    fit,
    read_labels,
    read_people,
    rescore,
    write_people,
)
from maincharacter.formats.draw import draw_rectangles
from maincharacter.labels import Labels, write_labels
from maincharacter.photos.pixels import Photo
from maincharacter.table.carrying import carried
from maincharacter.table.columns import missing_photos, per_photo, shown
from maincharacter.table.corrections import model_view, review_counts
from studies import editing, row_of, rows_of, typed

BOX = ("x1", "y1", "x2", "y2")
EVERYONE_MAIN = Profile("learned", {"threshold": 0})


@pytest.fixture
def out(tmp_path, people):
    write_people(people, tmp_path / "people.csv")
    return tmp_path / "people.csv"


def roles(people, photo):
    return shown(people).filter(photo=photo)["role"].to_list()


def labels_of(**annotators):
    """Each annotator's `{photo: [(role, box)]}`."""
    reviews = [{"photo": p, "annotator": a} for a, photos in annotators.items() for p in photos]
    boxes = [
        {"photo": photo, "annotator": name, "role": role, **dict(zip(BOX, box, strict=True))}
        for name, photos in annotators.items()
        for photo, drawn in photos.items()
        for role, box in drawn
    ]
    return Labels.of(reviews, boxes)


@pytest.fixture(scope="module")
def heads(people):
    """The lead of one-lead.jpg, and its two side characters."""
    return shown(people).filter(photo="one-lead.jpg").sort("role", "person")[BOX].rows()


@pytest.fixture
def edited(out):
    with editing(out) as rows:
        row_of(rows, "one-lead.jpg", 2)["role"] = " Main"
        row_of(rows, "admiral.jpg")["role"] = ""
        row_of(rows, "astronaut.jpg").update(angle="Back", x1="100")
        row_of(rows, "nobody.jpg", None).update(typed("nobody.jpg", "side"))
        rows.append(typed("cameraman.jpg", person=1, **{"News Paper": "-33.9"}))
    return out


def test_each_kind_of_edit_survives_rescoring(run, edited, tmp_path):
    EVERYONE_MAIN.save(tmp_path / "all.json")
    steps = [["--profile", tmp_path / "all.json"], ["--method", "largest"], ["--method", "learned"]]
    for number, options in enumerate(steps):
        status, printed, _ = run(
            "rescore", edited, "--out", edited := tmp_path / f"{number}.csv", *options
        )
        assert status == 0
        people = read_people(edited)
        assert people.filter(photo="one-lead.jpg", person=2)["role"].item() == "main"
        assert people.filter(photo="admiral.jpg", person=1)["role"].item() is None
        assert people.filter(photo="astronaut.jpg", person=1)["angle", "x1"].row(0) == ("back", 100)
        assert people.filter(photo="nobody.jpg", status="ok")["role", "model_role"].rows() == [
            ("side", None)
        ]
        (added,) = (row for row in rows_of(edited) if row["News Paper"])
        assert (added["News Paper"], added["role"], added["status"]) == ("-33.9", "main", "ok")
        assert int(added["person"]) > int(added["candidates"])
    assert "5 changed" in printed
    assert per_photo(people).filter(photo="admiral.jpg")["status", "people"].row(0) == ("nobody", 0)
    assert people.filter(photo="admiral.jpg", person=1)["status", "model_role"].row(0) == (
        "removed",
        "main",
    )


def test_the_models_word_is_what_it_was_before_any_edit(edited, people):
    assert (
        model_view(read_people(edited))
        .drop("News Paper")
        .filter(pl.col("status") != "note")
        .select("photo", "person", "role", "status", "angle")
        .filter(pl.col("status") != "removed")
        .sort("photo", "person")
        .equals(people.select("photo", "person", "role", "status", "angle").sort("photo", "person"))
    )


def test_corrections_are_never_credited_to_the_model(run, out, people, heads, tmp_path):
    labels = labels_of(
        ann={
            "one-lead.jpg": [("main", heads[1])],
            "nobody.jpg": [("main", (5, 5, 25, 25))],
            "admiral.jpg": [],
        }
    )
    corrected = correct(people, labels).people
    assert roles(corrected, "nobody.jpg") == ["main"] and roles(corrected, "admiral.jpg") == []
    assert evaluate(corrected, labels).to_dict() == evaluate(people, labels).to_dict()
    assert evaluate(corrected, labels).overall.f1.value == 0
    assert review_counts(corrected) == (3, 3, 3)


def test_a_reviewed_photo_keeps_its_roles_under_another_profile(out):
    with editing(out) as rows:
        row_of(rows, "one-lead.jpg")["reviewer"] = "ann"
    people = rescore(read_people(out), EVERYONE_MAIN).filter(photo="one-lead.jpg", status="ok")
    assert sorted(people["role"]) == ["main", "side", "side"] and set(people["model_role"]) == {
        "main"
    }
    assert set(people["reviewer"]) == {"ann"}


def test_rescoring_keeps_the_tables_profile(people):
    tuned = rescore(people, EVERYONE_MAIN)
    assert rescore(tuned).equals(tuned) and not tuned.equals(people)


@pytest.mark.parametrize("person", ["1", "2", "9", ""])
@pytest.mark.parametrize("source", ["one-lead.jpg", "admiral.jpg"])
def test_a_row_copied_and_given_a_new_box_is_an_added_person(out, people, person, source):
    with editing(out) as rows:
        rows.insert(0, row_of(rows, source) | typed("one-lead.jpg", person=person))
    photo = rescore(read_people(out)).filter(photo="one-lead.jpg", status="ok")
    assert photo["score"].to_list() == [*shown(people).filter(photo="one-lead.jpg")["score"], None]
    assert photo["content_hash"].n_unique() == 1 and photo["person"].is_unique().all()


def test_a_row_that_is_there_twice_is_one_person(out, people):
    with editing(out) as rows:
        rows.append(row_of(rows, "one-lead.jpg", 2) | {"role": "main"})
    assert roles(read_people(out), "one-lead.jpg") == ["main", "main", "side"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (typed("onelead.jpg"), "'onelead.jpg', which is not a photo of this table"),
        ({"photo": "new.jpg", "person": 9}, "'new.jpg', which is not a photo of this table"),
        ({"photo": "admiral.jpg", "role": "main"}, "has no box: give x1"),
    ],
)
def test_a_typed_row_that_cannot_be_a_person_is_named(out, row, cause):
    with editing(out) as rows:
        rows.append(row)
    with pytest.raises(MainCharacterError, match=rf"people\.csv: data row {len(rows)}.*{cause}"):
        read_people(out)


def test_a_deleted_row_is_a_removed_person_and_still_the_models_error(out, photos, people, heads):
    labels = labels_of(ann={"one-lead.jpg": [("main", heads[1])], "astronaut.jpg": []})
    with editing(out) as rows:
        rows.remove(row_of(rows, "one-lead.jpg"))
    for table in (read_people(out), rescore(read_people(out), Profile("learned", {"bias": -5}))):
        assert (
            evaluate(table, labels).matches.filter(photo="one-lead.jpg", outcome="fp").height >= 1
        )
    assert review_counts(read_people(out)).changed == 1
    assert detect(photos, out).restored == ["one-lead.jpg"]
    assert roles(read_people(out), "one-lead.jpg") == ["side", "side"]
    assert evaluate(read_people(out), labels).to_dict() == evaluate(people, labels).to_dict()


def test_a_photo_without_rows_is_noticed_and_comes_back(out, photos, people):
    with editing(out) as rows:
        rows[:] = [row for row in rows if row["photo"] != "shared-lead.jpg"]
    assert missing_photos(read_people(out)) == 1
    assert "keep the row): 1." in str(detect(photos, out))
    assert read_people(out).equals(people)


def test_a_note_on_a_photo_with_nobody_outlives_its_row(out):
    with editing(out) as rows:
        row_of(rows, "nobody.jpg", None)["Source"] = "album 3"
        rows.append(typed("nobody.jpg"))
    photo = rescore(read_people(out)).filter(photo="nobody.jpg")
    assert photo.drop_nulls("Source")["status", "Source"].rows() == [("note", "album 3")]
    assert per_photo(photo)["status", "people"].row(0) == ("ok", 1)


def test_a_column_that_another_method_needs_is_never_overwritten(out):
    with editing(out) as rows:
        rows[0].update(position="left wing", Gaze="direct", expression="stern")
    people = rescore(read_people(out))
    assert people["position", "Gaze", "expression"].row(0) == ("left wing", "direct", "stern")
    with pytest.raises(MainCharacterError, match="paper has a column position: rename yours"):
        rescore(people.filter(photo="admiral.jpg"), method="paper")


def test_text_from_python_is_guarded_but_numbers_are_not(people, tmp_path):
    write_people(people.head(2).with_columns(cell=pl.Series(["-33.9", "=1+1"])), tmp_path / "a.csv")
    assert [row["cell"] for row in rows_of(tmp_path / "a.csv")] == ["-33.9", "'=1+1"]


def test_correct_changes_adds_and_removes(run, out, heads, tmp_path):
    drawn = [("side", heads[0]), ("main", heads[1]), ("main", (900, 600, 930, 630))]
    write_labels(labels_of(ann={"one-lead.jpg": drawn}), labels := tmp_path / "labels.csv")
    _, printed, _ = run("correct", out, labels, "--out", once := tmp_path / "once.csv")
    assert printed.startswith("1 photos reviewed: 2 roles changed, 1 people added, 1 removed.")
    photo = read_people(once).filter(photo="one-lead.jpg")
    assert shown(photo).select("role", pl.concat_list(BOX)).rows() == [
        (r, list(b)) for r, b in drawn
    ]
    assert set(photo["reviewer"]) == {"ann"}
    assert (
        "0 roles changed, 0 people added, 0"
        in run("correct", once, labels, "--out", tmp_path / "twice.csv")[1]
    )
    assert (tmp_path / "twice.csv").read_bytes() == once.read_bytes()


def test_the_majority_decides_and_ties_are_listed(people, heads):
    def opinion(*chosen):
        return {"one-lead.jpg": [(role, box) for role, box in zip(chosen, heads, strict=False)]}

    labels = labels_of(a=opinion("main", "main", "side"), b=opinion("side", "main", "side"))
    result = correct(people, labels)
    assert roles(result.people, "one-lead.jpg") == ["main", "main", "side"]
    assert result.ties["photo", "person", "role"].rows() == [("one-lead.jpg", 1, "main")]
    assert "one-lead.jpg: person 1 (main)" in str(result)
    assert roles(correct(people, labels, expert="b").people, "one-lead.jpg") == [
        "side",
        "main",
        "side",
    ]
    labels = labels_of(
        a=opinion("main", "side", "main"), b=opinion("main", "side"), c=opinion("main", "side")
    )
    assert roles(correct(people, labels).people, "one-lead.jpg") == ["main", "side"]


def test_labels_of_main_characters_alone_remove_nobody(people, heads):
    corrected = correct(people, labels_of(ann={"one-lead.jpg": [("main", heads[1])]})).people
    assert roles(corrected, "one-lead.jpg") == ["side", "main", "side"]


def test_a_table_is_labels_only_where_it_is_marked_as_reviewed(run, out):
    status, _, message = run("evaluate", out, out)
    assert status == 2 and "type your name into the column reviewer" in message
    with editing(out) as rows:
        row_of(rows, "admiral.jpg").update(role="", reviewer="ann")
        row_of(rows, "astronaut.jpg")["Reviewed"] = "Yes"
        row_of(rows, "one-lead.jpg", 2)["role"] = "main"
    result = json.loads(run("evaluate", out, out, "--json")[1])
    assert (result["photos"], result["precision"], result["recall"]) == (2, 0.5, 1)


def test_labels_with_hashes_follow_their_photos(out, people):
    with editing(out) as rows:
        for name in ("admiral.jpg", "one-lead.jpg", "astronaut.jpg"):
            row_of(rows, name)["reviewer"] = "ann"
    later = people.with_columns(
        pl.col("photo").replace({"admiral.jpg": "one-lead.jpg", "one-lead.jpg": "x/1.jpg"}),
        content_hash=pl.when(photo="astronaut.jpg")
        .then(pl.lit("sha256:0"))
        .otherwise("content_hash"),
    )
    result = evaluate(later, read_labels(out))
    assert (result.overall.photos, result.overall.f1.value) == (2, 1)
    assert "1 photos changed after labelling (astronaut.jpg)" in str(result)


def test_files_of_one_name_are_two_annotators_only_on_the_same_photos(tmp_path):
    for folder, photo in {"a": "1.jpg", "b": "2.jpg", "c": "1.jpg"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "labels.csv").write_text(
            f"photo,role,x1,y1,x2,y2\n{photo},main,1,1,9,9"
        )
    a, b, c = (tmp_path / folder / "labels.csv" for folder in "abc")
    assert read_labels([a, b]).annotators == ["labels"]
    assert read_labels([a, c]).annotators == [str(a), str(c)]


def test_drawn_people_differ_in_grey_and_show_their_numbers():
    def grey(*rectangle):
        photo = Photo("wall", Image.new("RGB", (400, 400), "grey"))
        return np.asarray(draw_rectangles(photo, [rectangle]).convert("L")).astype(int)

    main, side = (grey(role, 100, 100, 300, 300, 1)[99, 150:250] for role in ("main", "side"))
    assert np.ptp(main) == 0 and np.ptp(side) > 60  # solid, and dashed
    assert (grey("side", 100, 100, 300, 300, 1) != grey("side", 100, 100, 300, 300, 7)).any()


def test_a_saved_table_is_not_lost_to_a_run_that_was_rewriting_it(
    out, photos, tmp_path, monkeypatch
):
    from maincharacter.jobs import job

    folder, real, saves = shutil.copytree(photos, tmp_path / "photos"), job.alike, []
    (folder / "admiral.jpg").rename(folder / "renamed.jpg")

    def saving_meanwhile(*arguments):
        if not saves:
            with editing(out) as rows:
                saves.append(row_of(rows, "astronaut.jpg").update(role="side"))
        return real(*arguments)

    monkeypatch.setattr(job, "alike", saving_meanwhile)
    detect(folder, out)
    assert roles(read_people(out), "astronaut.jpg") == ["side"] and roles(
        read_people(out), "renamed.jpg"
    )


def test_fitting_from_a_poor_start_finds_its_way_back_to_the_defaults(people):
    drawn = shown(people).with_columns(annotator=pl.lit("ann"))
    labels = Labels.of(drawn.select("photo", "annotator").unique(), drawn)
    result = fit(people, labels, profile=EVERYONE_MAIN)
    assert result.better and result.before < result.after == 1
    assert result.profile.parameters["threshold"] > 0 and result.profile.model in Profile().label


def test_corrections_from_two_places_are_joined_and_a_clash_is_marked(people):
    def with_roles(**by_photo):
        role = pl.col("role")
        for photo, value in by_photo.items():
            role = pl.when(photo=f"{photo}.jpg", person=1).then(pl.lit(value)).otherwise(role)
        return people.with_columns(role.alias("role"))

    joined = carried(
        with_roles(admiral="side", astronaut=None), with_roles(cameraman="side", astronaut="side")
    )
    firsts = joined.filter(person=1).drop_nulls("corrected")
    assert firsts.select("photo", "role", pl.col("recheck").is_not_null()).rows() == [
        ("admiral.jpg", "side", False),
        ("astronaut.jpg", "side", True),
        ("cameraman.jpg", "side", False),
    ]
