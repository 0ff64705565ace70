"""The Main characters panel: its frame and tabs. Each tab's module has its events and layout."""

from typing import Any

import fiftyone.operators as foo
from fiftyone.operators import types

from maincharacter.errors import MainCharacterError
from maincharacter.methods.profile import Profile
from maincharacter_fiftyone import PANEL
from maincharacter_fiftyone.actions import preview
from maincharacter_fiftyone.app.markdown import plain
from maincharacter_fiftyone.app.panel import evaluate, find, overview, tune, why
from maincharacter_fiftyone.app.panel.state import DATASET, VIEW, State
from maincharacter_fiftyone.app.panel.widgets import Box, event
from maincharacter_fiftyone.store import private
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import result_fields
from maincharacter_fiftyone.store.following import watch
from maincharacter_fiftyone.store.upgrades import upgrade

_TABS = {"Overview": overview, "Find": find, "Why": why, "Tune": tune, "Evaluate": evaluate}
_SCOPES = {DATASET: "Whole dataset", VIEW: "Current view"}


class MainCharactersPanel(
    overview.OverviewEvents,
    find.FindEvents,
    why.WhyEvents,
    tune.TuneEvents,
    evaluate.EvaluateEvents,
    foo.Panel,
):
    @property
    def config(self) -> Any:
        return foo.PanelConfig(PANEL, "Main characters", icon="portrait", surfaces="grid modal")

    def execute(self, ctx: Any) -> Any:
        if _is_echo(ctx):
            return None
        try:
            return super().execute(ctx)
        except MainCharacterError as error:
            ctx.ops.notify(str(error), variant="error")
            ctx.ops.show_panel_output(self.render(ctx))
            return None

    def on_load(self, ctx: Any) -> None:
        if ctx.dataset is not None and not ctx.current_sample and result_fields(ctx.dataset):
            upgrade(ctx.dataset, (state := State(ctx)).fields)
            watch(ctx.dataset)
            if state.counted.profiles:
                preview.prepare_preview(state.photos, state.fields, state.applied)

    def refresh(self, ctx: Any) -> None:
        """Every event ends in a render."""

    on_change_ctx = on_change_current_sample = refresh

    def choose(self, ctx: Any) -> None:
        state, value = State(ctx), ctx.params["value"]
        setting = ctx.params["path"].rpartition(".")[2]
        if setting == "method":
            tune.set_sliders(state, None if value == state.applied.method else Profile(value))
        elif setting == "tab":
            state.set(tab=value)
        else:
            state.set(**{setting: value}, evaluated=None, found=None)
            tune.set_sliders(state, state.draft)

    def compute(self, ctx: Any) -> None:
        method = ctx.params.get("method")
        adding = {"cues_for": method, "overwrite": True} if method else {}
        State(ctx).prompt("compute_main_characters", **adding)

    def prompt(self, ctx: Any) -> None:
        State(ctx).prompt(ctx.params["operator"])

    def render(self, ctx: Any) -> Any:
        page = Box(p=2, pt=1, maxWidth=1000, mx="auto")
        if ctx.dataset is not None:
            state = State(ctx)
            if not state.is_shown:
                state.set()
            try:
                _render(page, state)
            except MainCharacterError as error:
                page.notice(plain(error), "warning")
            # A slider reads its position from the state; a default would come back as an event.
            moved = {k: v for k, v in page.positions.items() if ctx.panel.get_state(k) != v}
            if moved:
                ctx.panel.set_state(moved)
        return types.Property(page.content, view=page.view)


def _is_echo(ctx: Any) -> bool:
    """Widgets report their first values, and the App a new context after each of our events."""
    match ctx.params.get("__method__"):
        case "on_change_ctx":
            return ctx.dataset is None or State(ctx).is_shown
        case "load_profile":
            return not ctx.params.get("value")
        case "slide":
            return tune.is_in_place(State(ctx), ctx.params)
        case "choose" if ctx.params["path"].endswith(".tab"):
            return ctx.params["value"] == State(ctx).one_of("tab", list(_TABS))
    return False


def _render(page: Box, state: State) -> None:
    Photos.check(state.dataset)
    if not (results := result_fields(state.dataset)):
        _invite(page, "No main characters yet")
        return
    in_modal = bool(state.ctx.current_sample)
    tab = "Why" if in_modal else state.one_of("tab", list(_TABS))
    top = page.box(
        display="flex",
        flexWrap="wrap",
        justifyContent="space-between",
        alignItems="center",
        gap=0.5,
        **{"& > .MuiBox-root": {"width": "auto"}},
    )
    if not in_modal:
        choices = [types.Choice(name, label=name) for name in _TABS]
        narrow = {"sx": {"minWidth": 0, "px": 1}}  # so that all fit on a laptop
        tabs = types.TabsView(
            choices=choices, componentsProps={"tabs": {"value": tab}, "tab": narrow}
        )
        top.content.str("tab", view=tabs, on_change=event("choose"))
    pickers = top.row()
    if len(results) > 1:
        pickers.select(
            "Results",
            {name: name for name in results},
            state.fields.label,
            "label_field",
            titled=False,
        )
    if tab != "Why":
        pickers.select(
            "Photos", _SCOPES, state.one_of("scope", list(_SCOPES)), "scope", titled=False
        )
    body = page.box(tab)
    if tab != "Why" and state.get("scope") == VIEW and private.has_stages(state.ctx.view):
        body.row().button("Back to all photos", "show_all")
    if tab == "Why" or state.counted.profiles:
        _TABS[tab].render(body, state)
    elif not state.counted.statuses:
        body.empty_state("No photos in this view", "Change the view, or go back to all photos.")
    else:
        _invite(body, "None of these photos has been scored")


def _invite(page: Box, title: str) -> None:
    box = page.empty_state(
        title,
        "Mark everyone in your photos as main or side, with a score and the reasons for it. "
        "Then filter by them, tune the method, and measure it against an expert.",
    )
    box.button("Compute main characters", "compute", primary=True)
