"""Each chart as an SVG file that stands alone, with its title and what its marks mean."""

from collections.abc import Iterator
from typing import Any

from maincharacter.report import charts
from maincharacter.report.figures import Figure
from maincharacter.report.measures import F1, SIDES
from maincharacter.report.study import Study
from maincharacter.report.wording import TEMPLATES

_AS_COUNTED = "As counted in the table, not corrected for the model's errors."


def chart_files(study: Study) -> Iterator[tuple[str, str]]:
    """A name, which may be any text, and the SVG of each chart."""
    draw: Any = TEMPLATES.get_template("charts.svg").module
    for histogram in charts.histograms(study.collection):
        yield (
            f"histogram {histogram.name}",
            draw.histogram(histogram, True, f"Photos. {_AS_COUNTED}"),
        )
    for heat_map in charts.heat_maps(study.collection):
        yield f"faces {heat_map.role}", draw.heat_map(heat_map, True, _AS_COUNTED)

    def dots(labels: list[str], figures: list[Figure], title: str) -> str:
        marks = " * differs from the rest." if any(f.is_marked for f in figures) else ""
        remark = _remark(figures[0], "rings") + marks
        return draw.dots(labels, figures, charts.axis(figures), title, remark)

    for topic in study.topics:
        if topic.variable:
            figures = [study.whole[measure.key] for measure in topic.measures]
            name = f"side {topic.variable.name}" if topic.unit == SIDES else topic.variable.name
            yield name, dots([measure.label for measure in topic.measures], figures, topic.heading)
        for measure in topic.measures if topic.unit != SIDES else ():
            if not topic.variable:
                yield measure.key, dots(["All"], [study.whole[measure.key]], measure.label)
            for comparison in study.comparisons:
                grouping, figures = comparison.grouping, comparison.figures[measure.key]
                name = f"{measure.key} by {grouping.name}"
                title = f"{topic.title_of(measure)}, by {grouping.name}"
                if trend := charts.trend(grouping, figures):
                    yield name, draw.trend(trend, title, True, _remark(figures[0], "thin lines"))
                else:
                    yield name, dots(grouping.labels, figures, title)


def _remark(figure: Figure, raw_mark: str) -> str:
    if figure.measure == F1:
        return "With 95% intervals."
    if figure.labelled is None:
        return f"With 95% intervals. {_AS_COUNTED}"
    return f"Corrected by a labelled sample, with 95% intervals; {raw_mark} are uncorrected."
