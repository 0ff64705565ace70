"""The Evaluate tab: accuracy and agreement, each a click away from its photos."""

from typing import Any

from fiftyone import ViewField as F

from maincharacter_fiftyone import evaluation
from maincharacter_fiftyone.app import markdown
from maincharacter_fiftyone.app.forms import colours
from maincharacter_fiftyone.app.panel.state import State
from maincharacter_fiftyone.app.panel.widgets import Box
from maincharacter_fiftyone.store.collection import Photos
from maincharacter_fiftyone.store.fields import label_fields

_MOST_DISPUTES = 5000  # that the grid shows; a view holds its ids


class EvaluateEvents:
    def toggle_annotator(self, ctx: Any) -> None:
        state = State(ctx)
        state.set(others=sorted(set(_others(state)) ^ {ctx.params["field"]}), evaluated=None)

    def evaluate(self, ctx: Any) -> None:
        state = State(ctx)
        others, label_field = _others(state), state.fields.label
        result = evaluation.evaluate_main_characters(
            state.samples,
            state.expert,
            label_field,
            annotator_fields=others,
            main_label=state.main_label,
        )
        overall, outcomes = result.overall, result.matches["outcome"]
        headline = {
            "F1": overall.f1,
            "precision": overall.precision,
            "recall": overall.recall,
            "top-1": overall.top1,
        }
        state.set(
            evaluated={
                "key": evaluation.default_key(label_field, state.expert),
                "headline": [
                    (name, *str(value).partition(" ")[::2]) for name, value in headline.items()
                ],
                "errors": {kind: int((outcomes == kind).sum()) for kind in ("fp", "fn")},
                "tables": markdown.figures(result),
                "revision": state.revision,
            }
        )
        ctx.ops.reload_dataset()
        ctx.trigger("set_color_scheme", colours(state.dataset))
        if others:
            agreed, disputed = _agreement(state)
            shown = {"agreement": markdown.figures(agreed), "disputed": len(disputed)}
            state.set(evaluated=state.get("evaluated") | shown)

    def show_errors(self, ctx: Any) -> None:
        state = State(ctx)
        key = state.get("evaluated")["key"]
        kind, view = ctx.params["kind"], state.dataset.load_evaluation_view(key)
        view = Photos.of(view).whole(state.fields.detections, f"{state.expert}.detections")
        if kind == "patches":
            patches = view.to_evaluation_patches(key)
            ctx.ops.set_view(patches.match(F("type").is_in(["fp", "fn"])))
        else:
            view = view.match({f"{key}_{kind}": {"$gt": 0}})
            for field in (state.fields.label, state.expert):  # only the errors keep their boxes
                view = view.filter_labels(field, F(key) == kind, only_matches=False)
            ctx.ops.set_view(view)

    def show_disputed(self, ctx: Any) -> None:
        state = State(ctx)
        disputed = _agreement(state)[1][:_MOST_DISPUTES]
        ctx.ops.set_view(state.photos.view().select(disputed, ordered=True))

    def open_model_evaluation(self, ctx: Any) -> None:
        ctx.ops.open_panel("model_evaluation_panel_builtin")


def choose_expert(box: Box, state: State) -> None:
    if state.expert:
        names = {name: name for name in label_fields(state.dataset)}
        box.select("Expert's field", names, state.expert, "expert")
        if words := state.main_labels:
            options = {word: word for word in words}
            box.select("Label of main characters", options, state.main_label or "", "main_label")


def render(page: Box, state: State) -> None:
    if not state.expert:
        box = page.empty_state(
            "No labels to compare with",
            "Add a Detections field in which an expert has marked people as main or side, around "
            "the face or the body. You can draw it here, import it, or load it from Label Studio.",
        )
        box.button("Import a label file", "prompt", primary=True, operator="import_labels")
        return
    choose_expert(page.columns(150), state)
    if offered := [name for name in label_fields(state.dataset) if name != state.expert]:
        annotators = page.box(gap=0.25)
        annotators.hint("Other annotators, for votes and agreement")
        chips = annotators.row()
        for name in offered:
            mark = "\N{BALLOT BOX WITH CHECK}" if name in _others(state) else "\N{BALLOT BOX}"
            chips.button(f"{mark} {name}", "toggle_annotator", field=name)
    actions = page.row()
    actions.button("Run evaluation", "evaluate", primary=True)
    actions.button("Import a label file", "prompt", operator="import_labels")
    done = state.get("evaluated")
    if done and done.get("revision") != state.revision:
        page.notice("The photos have changed since the last evaluation. Run it again.", "warning")
    elif done and done["key"] in state.dataset.list_evaluations():
        _results(page, done)
    else:
        page.hint(
            "Compares the photos that have both results and the expert's labels, and stores a "
            "FiftyOne evaluation. Each label gains its outcome; nothing else about it changes."
        )


def _results(page: Box, done: dict[str, Any]) -> None:
    figures = page.columns(105, gap=1)
    for name, value, interval in done["headline"]:
        figures.figure(value, markdown.plain(f"{name}\n{interval}"))
    page.hint("The method's own roles, without corrections. The expert's main characters are blue.")
    links, errors = page.row(), done["errors"]
    for kind, words in {"fp": "Wrongly main", "fn": "Missed"}.items():
        links.button(
            f"{words}: {errors[kind]:,}", "show_errors", disabled=not errors[kind], kind=kind
        )
    links.button(
        "Errors as patches", "show_errors", disabled=not any(errors.values()), kind="patches"
    )
    links.button("Model Evaluation", "open_model_evaluation")
    page.card().text(done["tables"])
    if "agreement" in done:
        card = page.card()
        card.text(done["agreement"])
        card.button(
            f"Disputed photos: {done['disputed']:,}", "show_disputed", disabled=not done["disputed"]
        )


def _others(state: State) -> list[str]:
    chosen = state.get("others", [])
    return [name for name in label_fields(state.dataset) if name in chosen and name != state.expert]


def _agreement(state: State) -> tuple[Any, list[str]]:
    fields = [state.expert, *_others(state)]
    return evaluation.label_agreement(state.samples, fields, main_label=state.main_label)
