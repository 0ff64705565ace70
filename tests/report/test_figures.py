import numpy as np
import polars as pl
import pytest

from maincharacter.report.charts import heat_maps, trend
from maincharacter.report.collection import Collection
from maincharacter.report.groups import POOLED, Grouping
from maincharacter.report.measures import OVERVIEW
from maincharacter.report.study import Study
from maincharacter.report.wording import distinct


def facing(table, **options):
    """The figures of the share that faces the viewer by group, in the last comparison."""
    comparison = Study.of(table, **options).comparisons[-1]
    return dict(zip(comparison.grouping.labels, comparison.figures["contact=facing"], strict=True))


def folder(name, photos, facing, people=1):
    return [
        {"photo": f"{name}/{at}.jpg", "contact": "facing" if at < facing else "averted"}
        for at in range(photos)
        for _ in range(people)
    ]


def test_overview_leaves_out_unreadable_photos_and_weak_detections(table_of):
    rows = [
        {"photo": "broken", "role": None, "status": "unreadable"},
        {"photo": "a", "status": "ok"},
        {"photo": "a", "role": "side", "status": "ok"},
        {"photo": "a", "role": None, "status": "weak"},
        {"photo": "b", "status": "ok", "y2": 75.0},
        {"photo": "b", "status": "ok"},
        {"photo": "b", "status": "ok"},
        {"photo": "empty", "role": None, "status": "nobody"},
    ]
    whole = Study.of(table_of(rows)).whole
    found = [whole[measure.key] for measure in OVERVIEW.measures]
    assert [f.raw for f in found] == pytest.approx([1 / 3, 2 / 3, 4 / 3, 0.15, 2 / 3, 2.5])
    assert [f.count for f in found] == [3, 3, 3, 4, 3, 2]


def test_intervals_are_those_of_a_share_and_of_a_difference(table_of):
    found = facing(table_of(folder("b", 400, 120) + folder("a", 200, 120)))
    first, second = (share * (1 - share) / n for share, n in ((0.6, 200), (0.3, 400)))
    for estimate, value, variance in (
        (found["a"].estimate, 0.6, first),
        (found["b"].estimate, 0.3, second),
        (found["a"].difference, 0.3, first + second),
        (found["b"].difference, -0.3, first + second),
    ):
        margin = 1.96 * variance**0.5
        assert estimate.value == pytest.approx(value)
        expected = pytest.approx([value - margin, value + margin], abs=0.004)
        assert [estimate.low, estimate.high] == expected
    assert found["a"].is_marked


def test_more_people_in_the_same_photos_do_not_narrow_an_interval(table_of):
    single, crowded = (
        facing(table_of(folder("a", 40, 20, people) + folder("b", 40, 9, people)))["a"]
        for people in (1, 5)
    )
    assert crowded.count == 5 * single.count
    assert str(crowded.estimate) == str(single.estimate)


def test_a_difference_is_marked_only_if_it_stands_among_all_comparisons(table_of):
    found = facing(table_of(folder("a", 100, 60) + folder("b", 100, 45) + folder("c", 4, 2)))
    assert found["a"].difference.low > 0 and not found["a"].is_marked
    assert (found["c"].raw, found["c"].estimate.low, found["c"].difference.low) == (0.5, None, None)


@pytest.mark.parametrize(
    "labels",
    [
        ["day 2", "day 10", "Night"],
        ["January", "Feb", "april", "Sept.", "Dec", "unknown"],
        ["Mon", "Tue", "Fri"],
        ["<1950", "1950-1969", "1970\N{EN DASH}1999", "2000+", "unknown"],
        ["before 1950", "1950", "after 1950"],
        ["-2.5", "-1", "0.25", "0.5", "900", "1,000-5,000", ">= 5,000"],
        ["Dec 1989", "March 1990", "3 April 1990"],
    ],
)
def test_groups_come_in_their_order(labels):
    grouping = Grouping.of("", pl.Series(labels[::-1]))
    assert grouping.number.tolist() == list(range(len(labels)))[::-1]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1991.0", "1990", "1991", "n.d."], ["1990", "1991"]),
        (["1960s", "1950s"], ["1950s", "1960s"]),
        ([f"{day}.3.1990" for day in (10, 9)], ["1990-03-09", "1990-03-10"]),
        (["13/02/1990", "01/03/1990"], ["1990-02-13", "1990-03-01"]),
        (["02/13/1990", "01/03/1990"], ["1990-01-03", "1990-02-13"]),
        (["02/01/1991", "01/03/1990"], ["1990", "1991"]),
        ([f"1990:0{1 + at % 2 * 4}:{at} 10:00:00" for at in range(1, 20)], ["1990-01", "1990-05"]),
        ([f"{1990 + at % 2 * 9}-05-{at}" for at in range(1, 20)], ["1990", "1999"]),
        (["1950-1959", "1960-1969", "12"], []),
    ],
)
def test_years_and_dates_are_a_time_axis(values, expected):
    assert list(Grouping.of("", pl.Series(values)).years) == expected


def test_no_year_is_pooled_and_other_pooled_groups_are_named():
    years = Grouping.of("", pl.Series(range(1900, 2000)).cast(pl.String))
    assert (len(years.labels), years.pooled) == (100, [])
    days = Grouping.of("", pl.Series([f"day {day}" for day in [*range(1, 41), *range(1, 30)]]))
    assert days.labels == [*(f"day {day}" for day in range(1, 30)), POOLED]
    assert days.pooled == [f"day {day}" for day in range(30, 41)]


def test_spellings_of_one_value_are_one_group():
    values = pl.Series(["Späť A", "Späť A", "späť  a", "Spa\u0308t\u030c A", "B"])
    assert Grouping.of("", values).labels == ["B", "Späť A"]


def test_long_names_stay_distinct():
    names = [f"{'Archive ' * 20}{word}{' of photographs' * 20}" for word in ("east", "west")]
    east, west = distinct(names, 60)
    assert "east" in east and "west" in west and len(east) < 70


def test_crossed_groups_are_compared_within_the_second_and_get_a_line_each(table_of):
    shares = {"a/1990": 2, "a/1991": 8, "b/1990": 4, "b/1991": 5}
    table = table_of([row for name, count in shares.items() for row in folder(name, 10, count)])
    options = {"groups": {"year": {name: name[2:6] for name in table["photo"]}}}
    found = facing(table, group_by=["folder"], **options)
    assert [f.difference.value for f in found.values()] == pytest.approx([-0.2, 0.2, 0.3, -0.3])
    grouping = Study.of(table, cross=("year", "folder"), **options).groupings[-1]
    chart = trend(grouping, list(found.values()))
    assert [(line.label, line.dots.count("M")) for line in chart.lines] == [("a", 2), ("b", 2)]
    assert list(chart.across.values()) == ["1990", "1991"]


def test_photos_without_a_group_stay_out(table_of):
    groups = {"year": {"a/0.jpg": 1990, "a/1.jpg": 1991, "a/2.jpg": float("nan"), "a/3.jpg": " "}}
    found = facing(table_of(folder("a", 5, 1)), groups=groups)
    assert {year: f.difference.value for year, f in found.items()} == {"1990": 1, "1991": -1}


def test_heat_map_has_rows_from_the_top_and_columns_from_the_left(table_of):
    top_right = {"photo": "a", "x1": 180.0, "x2": 200.0, "y1": 0.0, "y2": 10.0, "width": 200}
    table = table_of([top_right, {"photo": "b"}, {"photo": "b", "role": "side"}])
    main, side = (np.array(chart.shares) for chart in heat_maps(Collection.of(table)))
    assert (main[0, -1], main[4, 4], side[4, 4]) == (0.5, 0.5, 1)


def test_faces_are_placed_in_the_upright_picture_without_its_mount(table_of):
    picture = {"picture_x1": 50.0, "picture_y1": 0.0, "picture_x2": 100.0, "picture_y2": 100.0}
    face = {"x1": 50.0, "y1": 0.0, "x2": 60.0, "y2": 20.0}
    table = table_of([{"photo": "a", "turned": 90, **picture, **face}])
    found = Collection.of(table).people.select("face_x", "face_y", "face_height").row(0)
    assert found == pytest.approx((0.9, 0.1, 0.2))


def test_group_affect_counts_photos_and_expression_people(table_of):
    table = table_of(
        [{"photo": "a", "expression": "happy", "group_affect": "positive"}] * 3
        + [{"photo": "b", "expression": "sad", "group_affect": "negative"}]
    ).with_columns(status=pl.lit("ok"))
    whole = Study.of(table).whole
    assert (whole["expression=happy"].raw, whole["group_affect=positive"].raw) == (0.75, 0.5)
