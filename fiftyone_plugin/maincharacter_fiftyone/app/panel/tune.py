"""The Tune tab: sliders with a preview, fitting, and profiles."""

import base64
import json
import math
from typing import Any

from maincharacter.base.columns import MAIN, SIDE
from maincharacter.errors import MainCharacterError
from maincharacter.formats.draw import COLOURS
from maincharacter.methods import METHODS, get_method
from maincharacter.methods.profile import MAX_PROFILE_BYTES, Profile
from maincharacter_fiftyone.actions import preview, tuning
from maincharacter_fiftyone.app.markdown import plain
from maincharacter_fiftyone.app.panel.evaluate import choose_expert
from maincharacter_fiftyone.app.panel.state import State
from maincharacter_fiftyone.app.panel.widgets import ACCENT, Box


class TuneEvents:
    def slide(self, ctx: Any) -> None:
        state, name = State(ctx), ctx.params["path"].rpartition(".")[2]
        moved = state.profile.with_parameters(**{name: round(ctx.params["value"], 3)})
        state.set(draft=moved.to_dict())

    def reset(self, ctx: Any) -> None:
        state = State(ctx)
        set_sliders(state, Profile(state.profile.method) if ctx.params["to_defaults"] else None)

    def apply(self, ctx: Any) -> None:
        state = State(ctx)
        profile = state.profile
        if state.counted.profiles.total() > preview.MAX_PREVIEWED:  # it has a progress bar
            chosen = {"method": profile.method, "parameters": dict(profile.parameters)}
            state.prompt("rescore_main_characters", **chosen)
            return
        summary = tuning.rescore_main_characters(
            state.samples, state.fields.label, profile=profile, progress=False
        )
        ctx.ops.notify(str(summary), variant="success")
        ctx.ops.reload_dataset()

    def show_changes(self, ctx: Any) -> None:
        state = State(ctx)
        changed = preview.preview(state.photos, state.fields, state.profile).changed_photos
        ctx.ops.set_view(state.photos.view().select(changed))

    def fit(self, ctx: Any) -> None:
        state = State(ctx)
        result = tuning.fit_main_characters(
            state.samples,
            state.expert,
            state.fields.label,
            profile=state.profile,
            main_label=state.main_label,
        )
        set_sliders(state, result.profile, str(result))

    def save_profile(self, ctx: Any) -> None:
        text = json.dumps(State(ctx).profile.to_dict(), indent=2) + "\n"
        url = f"data:application/json;base64,{base64.b64encode(text.encode()).decode()}"
        ctx.ops.browser_download(url, "profile.json")

    def load_profile(self, ctx: Any) -> None:
        upload = ctx.params["value"]
        try:
            profile = Profile.from_dict(json.loads(base64.b64decode(upload["content"])))
        except (ValueError, RecursionError, MainCharacterError) as error:
            raise MainCharacterError(
                f"{upload['name']} is not a usable profile: {error}"
            ) from error
        set_sliders(State(ctx), profile)


def set_sliders(state: State, profile: Profile | None, fitted: str | None = None) -> None:
    """The upload field is emptied too, by giving it a new name."""
    state.set(
        draft=profile and profile.to_dict(),
        fitted=fitted and profile and {"text": fitted, "profile": profile.label},
        uploads=state.get("uploads", 0) + 1,
    )


def is_in_place(state: State, params: dict[str, Any]) -> bool:
    """Whether a slider only reports the place where we put it."""
    value = state.profile.parameters.get(params["path"].rpartition(".")[2])
    return value is None or math.isclose(value, params["value"], abs_tol=1e-3)


def render(page: Box, state: State) -> None:
    profile = state.profile
    method = get_method(profile.method)
    choices = page.columns(150)
    choices.select("Method", {name: name for name in METHODS}, profile.method, "method")
    choose_expert(choices, state)
    page.hint(plain(method.summary))

    outlook = page.box(gap=1)
    try:
        _preview(outlook, state)
    except MainCharacterError as error:
        outlook.notice(plain(error), "warning")
        outlook.button(f"Compute {method.name}", "compute", primary=True, method=method.name)
    if fitted := state.get("fitted"):
        moved = "" if fitted["profile"] == profile.label else "\nYou have moved the sliders since."
        outlook.notice(plain(fitted["text"] + moved))

    tools = page.row()
    can_fit = bool(state.expert and method.fit)
    tools.button(f"Fit to {state.expert or 'labels'}", "fit", disabled=not can_fit)
    tools.button("Defaults", "reset", to_defaults=True)
    tools.button("Save profile", "save_profile")
    if any(parameter.tunable for parameter in method.parameters.values()):
        _sliders(page.card("Weights and thresholds"), state)
    name = f"upload-{state.get('uploads', 0)}"
    page.upload(name, "a saved profile, to load it", "load_profile", MAX_PROFILE_BYTES)


def _sliders(card: Box, state: State) -> None:
    profile = state.profile
    grid = card.columns(180, columnGap=3, rowGap=1.25, pt=0.5)
    for name, parameter in get_method(profile.method).parameters.items():
        if not parameter.tunable:
            continue
        value, title = profile.parameters[name], name.replace("_", " ").capitalize()
        control = grid.box(gap=0, alignContent="start")
        heading = control.box(gridTemplateColumns="1fr auto")
        heading.text(title)
        changed = {"color": ACCENT} if value != parameter.default else {}
        heading.text(f"{value:.2f}", fontWeight=600, **changed)
        step = 0.01 if parameter.high - parameter.low <= 1 else 0.05
        control.slider(name, title, value, parameter.low, parameter.high, step)
        control.hint(plain(parameter.meaning))


def _preview(box: Box, state: State) -> None:
    profile = state.profile
    scored = state.counted.profiles.total()
    if is_applied := set(state.counted.profiles) == {profile.label}:
        change = preview.Preview(scored, scored)
    else:
        change = preview.preview(state.photos, state.fields, profile, hurry=True)
    figures = box.columns(105, gap=1)
    figures.figure(f"{change.to_main:,}", "become main", COLOURS[MAIN] if change.to_main else None)
    figures.figure(
        f"{change.to_side:,}", "stop being main", COLOURS[SIDE] if change.to_side else None
    )
    figures.figure(f"{len(change.changed_photos):,}", "photos change")
    if state.expert:
        try:
            (before, photos), (after, _) = (
                preview.preview_f1(state.photos, state.fields, p, state.expert, state.main_label)
                for p in (state.applied, profile)
            )
            figures.figure(_f1(after), f"F1, now {_f1(before)}")
            box.hint(f"What Apply would do; corrections stay. F1 is on {photos:,} photos.")
        except MainCharacterError as error:
            box.hint(plain(f"No F1: {error}"))
    if change.photos < change.total:
        box.hint(f"The preview is of {change.photos:,} photos spread over all {change.total:,}.")
    if change.vanishing:
        box.notice(f"{change.vanishing:,} people would vanish: neither main nor side.", "warning")
    if change.appearing:
        box.hint(f"{change.appearing:,} people who are not shown now would appear.")
    actions = box.row()
    actions.button(
        f"Apply to {change.total:,} photos",
        "apply",
        primary=True,
        disabled=is_applied or not change.total,
    )
    actions.button("Show those that change", "show_changes", disabled=not change.changed_photos)
    actions.button(
        "Undo", "reset", disabled=profile.label == state.applied.label, to_defaults=False
    )
    if is_applied:
        preview.prepare_preview(state.photos, state.fields, profile)


def _f1(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{value:.3f}"
