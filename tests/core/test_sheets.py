"""Sheets as people save and type them: quotation marks, totals, repeated headings, workbooks."""

import csv
import datetime
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from maincharacter import MainCharacterError, read_people, write_people
from maincharacter.formats import workbook
from maincharacter.formats.spreadsheet import find_sheet

NAMES = [f"{letter}.jpg" for letter in "abcd"]


def read(tmp_path, text, only=None):
    (tmp_path / "sheet.csv").write_bytes(text.encode())
    return find_sheet(tmp_path / "sheet.csv", ["photo"]).read({}, only)


def noted(notes, separator=",", end="\n"):
    """Cells joined without any quoting, as a text editor or a script would."""
    rows = [("photo", "note", "year"), *zip(NAMES, notes, "1234", strict=True)]
    return "".join(separator.join(row) + end for row in rows)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", [",", ";", "\t", ", "])
@pytest.mark.parametrize(
    "notes",
    [
        ['5x7" print', "x", "y", '8x10" print'],
        ['5x7"', "x", "y", "z"],
        ['5"x7"', 'the "Duke"', "y", 'é 6"'],
    ],
)
def test_a_mark_within_a_cell_is_text(tmp_path, notes, separator, end):
    text = 'Our 5" prints' + end + noted(notes, separator, end)
    assert read(tmp_path, text)["note"].to_list() == notes
    assert read(tmp_path, text, ["photo"])["photo"].to_list() == NAMES


@pytest.mark.parametrize(
    "notes",
    [
        ["x", '"', "y", '"'],
        ["x", '"', '"', "y"],
        ["x", '"Migrant Mother', "y", "z"],
        ["x", '"Migrant Mother', "y", '5x7"'],
        ["x", '"Migrant Mother', "y", '5x7" print'],
    ],
)
def test_a_cell_that_swallows_rows_is_refused(tmp_path, notes):
    with pytest.raises(MainCharacterError, match=r"sheet\.csv: line 4: a cell starts with"):
        read(tmp_path, "Title\n" + noted(notes), ["photo"])


@given(
    st.lists(st.text('a,"\n é', min_size=1).map("({})".format), min_size=3, max_size=3),
    st.booleans(),
)
def test_quoted_cells_are_read_to_the_letter(tmp_path, notes, has_stray):
    csv.writer(text := io.StringIO()).writerows(
        [("photo", "my\nnote"), *zip(NAMES, notes, strict=False)]
    )
    table = read(tmp_path, text.getvalue() + 'd.jpg,5"\r\n' * has_stray)
    assert table["my_note"].to_list() == notes + ['5"'] * has_stray


@pytest.fixture
def results(people, tmp_path):
    write_people(people, tmp_path / "people.csv")
    return tmp_path / "people.csv"


@pytest.mark.parametrize(
    "row", ["Total", "Grand total,12,6 main,3.5", "SUMME,1.5", "1990 Total,,,"]
)
def test_a_total_is_no_photo(results, people, row):
    results.write_bytes(results.read_bytes() + f"{row}\n".encode())
    assert read_people(results).equals(people)


def test_a_remark_is_no_photo_and_is_not_thrown_away(results):
    results.write_bytes(results.read_bytes() + b"Checked by Ann on Monday,,,\n")
    with pytest.raises(MainCharacterError, match="'Checked by Ann on Monday' is not about a photo"):
        read_people(results)


def test_a_photo_may_be_called_total(tmp_path):
    assert read(tmp_path, "photo\na.jpg\ntotal.jpg\n").height == 2
    assert read(tmp_path, "photo\na\ntotal\n").height == 2


def test_inch_marks_in_results_outlive_a_rerun(run, results, photos, people):
    header, *rows = results.read_text(encoding="utf-8").splitlines()
    notes = ['5" print' if at in (0, len(rows) - 2) else "" for at in range(len(rows))]
    kept = [
        f"{row},{note}" for row, note in zip(rows, notes, strict=True) if "nobody.jpg" not in row
    ]
    results.write_text("\n".join([f"{header},note", *kept, ""]), encoding="utf-8")
    assert run("detect", photos, "--out", results)[1].startswith("1 photos")
    table = read_people(results)
    assert table.height == people.height
    assert table["note"].drop_nulls().to_list() == ['5" print'] * 2


def test_a_repeated_heading_matters_only_if_it_is_needed(tmp_path):
    text = "photo,Subject,Subject,year\na.jpg,x,y,1\n"
    assert read(tmp_path, text, ["photo", "year"]).rows() == [("a.jpg", "1")]
    with pytest.raises(MainCharacterError, match="two columns are named subject"):
        read(tmp_path, text, ["subject"])


def book(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as made:
        for name, rows in sheets.items():
            sheet = made.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 0, row)
            if name == "hidden":
                sheet.hide()
    return path


def test_a_workbook_is_read_as_its_csv(tmp_path):
    rows = [
        ["My study, 1990"],
        ["Photo", "Taken, when", "x1", "Note"],
        [1000268201, datetime.date(1990, 1, 2), 10.5, '5x7", two\nlines'],
        [],
        ["007", "unknown", "3", None],
    ]
    path = book(tmp_path / "a.XLSX", about=[["Read me"]], empty=[], data=rows, hidden=rows)
    assert find_sheet(path, ["photo"]).read({"x1": pl.Float64}).rows() == [
        ("1000268201", "1990-01-02", 10.5, '5x7", two\nlines'),
        ("007", "unknown", 3, None),
    ]


def test_results_are_read_from_a_workbook_but_never_written_to_one(run, people, photos, tmp_path):
    path = book(tmp_path / "people.xlsx", people=[people.columns, *people.rows()])
    assert read_people(path).equals(people)
    before = path.read_bytes()
    for out in (path, tmp_path / "new.xlsx"):
        status, _, message = run("detect", photos, "--out", out)
        assert status == 2 and "workbooks are only read" in message
    assert path.read_bytes() == before


def test_a_workbook_that_cannot_be_used_names_the_cause(tmp_path, monkeypatch):
    rows = [["photo"], ["a.jpg"]]
    path = book(tmp_path / "a.xlsx", early=rows, late=rows)
    with pytest.raises(MainCharacterError, match="worksheets early and late each have"):
        find_sheet(path, ["photo"])
    with pytest.raises(MainCharacterError, match="with the columns role"):
        find_sheet(path, ["role"])
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(MainCharacterError, match="limit"):
        find_sheet(path, ["photo"])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(MainCharacterError, match=r"a\.xlsx: a damaged"):
        find_sheet(path, ["photo"])


def test_a_quoted_empty_cell_is_empty_and_a_typographic_minus_is_a_minus(tmp_path):
    (path := tmp_path / "a.csv").write_bytes('"photo","x1","note"\n"a.jpg","\u22122",""\n'.encode())
    assert find_sheet(path, ["photo"]).read({"x1": pl.Float64}).rows() == [("a.jpg", -2, None)]


@pytest.mark.parametrize("style", [{}, {"separator": ";", "decimal_comma": True}])
def test_results_as_r_writes_them(run, photos, people, tmp_path, style):
    """Row numbers come first, text is quoted, and empty cells are NA."""
    numbered = people.with_row_index("", 1).with_columns(country=pl.lit("NA"))
    kept, path = numbered.filter(pl.col("photo") != "nobody.jpg"), tmp_path / "people.csv"
    kept.write_csv(path, null_value="NA", quote_style="non_numeric", **style)
    assert read_people(path, only=[])["reviewer"].count() == 0
    assert run("detect", photos, "--out", path)[1].startswith("1 photos")
    table = read_people(path).sort("photo", maintain_order=True)
    assert table.select(people.columns).equals(people)
    assert table["country"].count() == kept.height


def test_a_reviewer_may_have_the_initials_na(people, tmp_path):
    write_people(people.with_columns(reviewer=pl.lit("NA")), tmp_path / "people.csv")
    assert read_people(tmp_path / "people.csv")["reviewer"].unique().to_list() == ["NA"]
