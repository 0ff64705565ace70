"""The Overview tab: counts, scores and places. Each mark filters the grid."""

from typing import Any

from maincharacter.base.columns import MAIN, SIDE, UNREADABLE
from maincharacter.formats.draw import COLOURS
from maincharacter_fiftyone.app.markdown import plain
from maincharacter_fiftyone.app.panel.state import State
from maincharacter_fiftyone.app.panel.widgets import MUTED, Box
from maincharacter_fiftyone.store import statistics, views
from maincharacter_fiftyone.store.statistics import (
    COLUMNS,
    MOST_LEADS,
    ROWS,
    SCORE_BINS,
    Statistics,
)

_ROLES = (SIDE, MAIN)
_UNFINISHED = {"Not processed": None, "Unreadable": UNREADABLE}


class OverviewEvents:
    def show_scores(self, ctx: Any) -> None:
        state, role = State(ctx), _ROLES[ctx.params["trace_idx"]]
        ctx.ops.set_view(statistics.with_score(state.whole, state.fields, role, ctx.params["idx"]))

    def show_place(self, ctx: Any) -> None:
        state, column, row = State(ctx), int(ctx.params["x"]), int(ctx.params["y"])
        ctx.ops.set_view(statistics.with_place(state.whole, state.fields, column, row))

    def show_leads(self, ctx: Any) -> None:
        state = State(ctx)
        ctx.ops.set_view(statistics.with_leads(state.whole, state.fields, ctx.params["idx"]))

    def show_question(self, ctx: Any) -> None:
        state, name = State(ctx), ctx.params["question"]
        if name in _UNFINISHED:
            ctx.ops.set_view(state.whole.match({state.fields["status"]: _UNFINISHED[name]}))
        elif name in (marks := statistics.marked(state.fields)):
            ctx.ops.set_view(state.whole.match(marks[name]))
        else:
            ctx.ops.set_view(views.questions(state.whole, state.fields)[name][1])

    def show_all(self, ctx: Any) -> None:
        ctx.ops.clear_view()


def render(page: Box, state: State) -> None:
    counted = state.counted
    figures = page.columns(105, gap=1)
    figures.figure(f"{counted.profiles.total():,}", "photos scored")
    for role in (MAIN, SIDE):
        figures.figure(f"{counted.roles[role]:,}", f"{role} characters", COLOURS[role])
    figures.figure(f"{counted.empty:,}", "with nobody")

    shortcuts = page.row()
    shortcuts.button("All photos", "show_all")
    for name in views.questions(state.dataset, state.fields):
        shortcuts.button(name, "show_question", question=name)
    unfinished = {name: counted.statuses[status] for name, status in _UNFINISHED.items()}
    for name, count in (unfinished | dict(counted.marked)).items():
        if count:
            shortcuts.button(f"{name}: {count:,}", "show_question", question=name)
    if counted.statuses[None]:
        shortcuts.button("Compute the rest", "compute", primary=True)

    _scores(page.card("Scores", "People by their score. Click a bar to see them."), counted)
    pair = page.columns(240)
    _places(pair.card("Place in the frame", "Where main characters' faces are."), counted)
    _leads(pair.card("Leads per photo", "Photos by their number of main characters."), counted)
    used = (f"{plain(label)} ({count:,})" for label, count in counted.profiles.most_common(3))
    page.hint(f"Scored with {'; '.join(used)}")


def _scores(card: Box, counted: Statistics) -> None:
    bins = range(SCORE_BINS)
    traces = [
        {
            "type": "bar",
            "name": role,
            "x": [(index + 0.5) / SCORE_BINS for index in bins],
            "y": [counted.scores[role, index] for index in bins],
            "customdata": [f"{i / SCORE_BINS:.2f} to {(i + 1) / SCORE_BINS:.2f}" for i in bins],
            "hovertemplate": f"%{{y:,}} {role}, %{{customdata}}<extra></extra>",
            "marker": {"color": COLOURS[role]},
        }
        for role in _ROLES
    ]
    legend = {"orientation": "h", "x": 0.5, "xanchor": "center", "y": 1, "yanchor": "bottom"}
    card.plot(
        traces,
        190,
        "show_scores",
        barmode="stack",
        bargap=0.12,
        showlegend=True,
        legend=legend | {"bgcolor": "rgba(0,0,0,0)"},
        xaxis={"range": [0, 1], "dtick": 0.2, "showgrid": False},
        yaxis=_count_axis(traces),
    )


def _places(card: Box, counted: Statistics) -> None:
    cells = {
        "type": "heatmap",
        "z": [[counted.places[column, row] for column in range(COLUMNS)] for row in range(ROWS)],
        "x": list(range(COLUMNS)),
        "y": list(range(ROWS)),
        "zmin": 0,
        "zmax": max(1, *(counted.places[x, y] for x in range(COLUMNS) for y in range(ROWS))),
        "colorscale": [[0, "rgba(128,128,128,0.12)"], [1, COLOURS[MAIN]]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hovertemplate": "%{z:,} main<extra></extra>",
    }

    def thirds(count: int, *names: str) -> dict[str, Any]:
        middles = [count * (2 * third + 1) / 6 - 0.5 for third in range(3)]
        return {"tickvals": middles, "ticktext": names, "ticks": "", "showgrid": False}

    card.plot(
        [cells],
        180,
        "show_place",
        xaxis=thirds(COLUMNS, "left", "centre", "right"),
        yaxis=thirds(ROWS, "top", "middle", "bottom") | {"autorange": "reversed"},
    )


def _leads(card: Box, counted: Statistics) -> None:
    bars = {
        "type": "bar",
        "x": ["none", *map(str, range(1, MOST_LEADS)), f"{MOST_LEADS}+"],
        "y": [counted.leads[leads] for leads in range(MOST_LEADS + 1)],
        "marker": {"color": [MUTED] + [COLOURS[MAIN]] * MOST_LEADS},
        "hovertemplate": "%{y:,} photos<extra></extra>",
    }
    card.plot([bars], 180, "show_leads", xaxis={"type": "category"}, yaxis=_count_axis([bars]))


def _count_axis(traces: list[dict[str, Any]]) -> dict[str, Any]:
    """Small counts would get ticks at fractions."""
    is_small = max(max(trace["y"]) for trace in traces) <= 5
    return {"tickformat": ",d", "rangemode": "nonnegative"} | ({"dtick": 1} if is_small else {})
