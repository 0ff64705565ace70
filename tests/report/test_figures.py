import numpy as np
import polars as pl
import pytest

from maincharacter.report import figures
from maincharacter.report.charts import heat_maps
from maincharacter.report.collection import Collection


def facing(table):
    """The figures of the share that faces the viewer, by group, and their comparison."""
    collection = Collection.of(table)
    topics = figures.coded_topics(collection, "main")
    comparison = figures.compare("folder", collection.groupings["folder"], topics)
    return {f.label: f for f in comparison.figures["Contact"]["facing"]}, comparison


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
    (found,) = figures.estimate([figures.overview(Collection.of(table_of(rows)))])
    assert [f.estimate.value for f in found] == pytest.approx([2 / 3, 2.5, 2, 0.5, 0.15])
    assert [f.count for f in found] == [3, 2, 2, 2, 4]


def test_intervals_are_those_of_a_share_and_of_a_difference(table_of):
    found, _ = facing(table_of(folder("b", 400, 120) + folder("a", 200, 120)))
    first, second = (share * (1 - share) / n for share, n in ((0.6, 200), (0.3, 400)))
    for estimate, value, variance in (
        (found["a"].estimate, 0.6, first),
        (found["b"].estimate, 0.3, second),
        (found["a"].difference, 0.3, first + second),
        (found["b"].difference, -0.3, first + second),
    ):
        margin = 1.96 * variance**0.5
        assert estimate.value == pytest.approx(value)
        expected = pytest.approx([value - margin, value + margin], abs=0.008)
        assert [estimate.low, estimate.high] == expected


def test_more_people_in_the_same_photos_do_not_narrow_an_interval(table_of):
    single, crowded = (
        facing(table_of(folder("a", 40, 20, people) + folder("b", 40, 9, people)))[0]["a"]
        for people in (1, 5)
    )
    assert (crowded.count, crowded.estimate) == (5 * single.count, single.estimate)


@pytest.mark.parametrize(
    ("photos", "share", "has_difference"), [(4, 0.5, False), (6, 0, False), (60, 0, True)]
)
def test_no_interval_where_resampling_cannot_tell(table_of, photos, share, has_difference):
    found, _ = facing(table_of(folder("a", photos, photos * share) + folder("b", 50, 20)))
    assert (found["a"].estimate.value, found["a"].estimate.low) == (share, None)
    assert [f.difference.low is not None for f in found.values()] == [has_difference] * 2


def test_groups_are_in_natural_order_and_the_smallest_are_pooled(table_of):
    rows = [row for day in range(1, 41) for row in folder(f"all/day {day}", 1 + (day < 30), 1)]
    _, comparison = facing(table_of(rows))
    assert comparison.sizes == {f"day {day}": 2 for day in range(1, 30)} | {figures.POOLED: 11}


def test_photos_without_a_group_stay_out(table_of):
    groups = {"year": {"a/0.jpg": 1990, "a/1.jpg": 1991, "a/2.jpg": float("nan"), "a/3.jpg": " "}}
    collection = Collection.of(table_of(folder("a", 5, 1)), groups)
    topics = figures.coded_topics(collection, "main")
    comparison = figures.compare("year", collection.groupings["year"], topics)
    assert (comparison.sizes, comparison.ungrouped) == ({"1990": 1, "1991": 1}, 3)
    assert [f.difference.value for f in comparison.figures["Contact"]["facing"]] == [1, -1]


def test_heat_map_has_rows_from_the_top_and_columns_from_the_left(table_of):
    top_right = {"photo": "a", "x1": 180.0, "x2": 200.0, "y1": 0.0, "y2": 10.0, "width": 200}
    table = table_of([top_right, {"photo": "b"}, {"photo": "b", "role": "side"}])
    main, side = (np.array(chart.shares) for chart in heat_maps(Collection.of(table)))
    assert (main[0, -1], main[4, 4], side[4, 4]) == (0.5, 0.5, 1)


def test_group_affect_counts_photos_and_expression_people(table_of):
    table = table_of(
        [{"photo": "a", "expression": "happy", "group_affect": "positive"}] * 3
        + [{"photo": "b", "expression": "sad", "group_affect": "negative"}]
    ).with_columns(status=pl.lit("ok"))
    collection = Collection.of(table)
    topics = figures.coded_topics(collection, "main") + figures.affect_topics(collection)
    shares = {f.label: f.estimate.value for topic in figures.estimate(topics) for f in topic}
    assert [topic.title for topic in topics] == ["Apparent expression", "Group affect"]
    assert (shares["happy"], shares["positive"]) == (0.75, 0.5)
