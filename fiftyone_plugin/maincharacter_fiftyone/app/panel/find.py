"""The Find tab: main characters by words, or like those of the ticked photos."""

from typing import Any

from maincharacter.base.columns import MAIN
from maincharacter.errors import MainCharacterError
from maincharacter_fiftyone.actions import search
from maincharacter_fiftyone.app.markdown import plain
from maincharacter_fiftyone.app.panel.state import State
from maincharacter_fiftyone.app.panel.widgets import Box

_LIMITS = "It compares how people appear: clothes, pose and surroundings. It identifies nobody."


class FindEvents:
    def find(self, ctx: Any) -> None:
        state = State(ctx)
        if path := ctx.params.get("words"):
            if not (text := (ctx.panel.get_state(path) or "").strip()):
                raise MainCharacterError("Type what to look for, such as: a surgeon")
            query = {"text": text}
        else:  # the ids of patches are those of their labels
            query = {"like": list(ctx.selected)}
            ctx.ops.clear_selected_samples()
        ctx.ops.set_view(_found(state, query))
        state.set(found=query)

    def show_found_as_patches(self, ctx: Any) -> None:
        state = State(ctx)
        view = _found(state, state.get("found"))
        ctx.ops.set_view(view.to_patches(state.fields.label))


def render(page: Box, state: State) -> None:
    if not search.has_index(state.dataset, state.fields.label):
        box = page.empty_state(
            "Find people by words or example",
            "Ask for a surgeon, or for more like a photo. First each main character is embedded: "
            f"described in numbers, once. {_LIMITS}",
        )
        box.button(
            "Embed main characters", "prompt", primary=True, operator="embed_main_characters"
        )
        return
    line = page.box(gridTemplateColumns="minmax(0, 1fr) auto", alignItems="center", gap=1)
    path = line.words("Words to find", "a surgeon")
    line.button("Find", "find", primary=True, words=path)
    actions, ticked = page.row(), len(state.ticked)
    like = f"More like the {ticked} ticked photos" if ticked > 1 else "More like the ticked photo"
    actions.button(like, "find", disabled=not ticked)
    actions.button("All photos", "show_all")
    if found := state.get("found"):
        asked = f'"{found["text"]}"' if "text" in found else "your example"
        told = f"The grid has up to {search.FOUND} people, by how well they fit {asked}."
        page.notice(plain(f"{told} Someone comes first even if nobody fits."))
        actions.button("As patches", "show_found_as_patches")
    embedded = search.index_of(state.dataset, state.fields.label).total_index_size
    page.hint(f"{embedded:,} main characters are embedded. Use English words. {_LIMITS}")
    more = page.row()
    is_behind = state.counted.roles[MAIN] > embedded
    more.button("Embed new main characters", "prompt", is_behind, operator="embed_main_characters")
    more.button("Code a variable", "prompt", operator="code_main_characters")


def _found(state: State, query: dict[str, Any]) -> Any:
    return search.find_main_characters(state.samples, label_field=state.fields.label, **query)
