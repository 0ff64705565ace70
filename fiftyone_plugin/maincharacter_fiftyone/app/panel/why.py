"""The Why tab: what made each person of a photo main or side, and correcting it with one click."""

import getpass
from pathlib import Path
from typing import Any

import polars as pl
from bson import ObjectId
from PIL import Image, ImageOps

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.errors import UnreadablePhoto
from maincharacter.formats.cutting import cut, regions, same_photo
from maincharacter.formats.draw import COLOURS, draw_rectangles
from maincharacter.methods.explain import contributions, explain
from maincharacter.table.columns import shown
from maincharacter.table.framing import HEAD, padded, person_boxes
from maincharacter_fiftyone.actions.correcting import correct_photo, least_certain
from maincharacter_fiftyone.app.markdown import plain
from maincharacter_fiftyone.app.panel.state import State
from maincharacter_fiftyone.app.panel.widgets import MUTED, Box
from maincharacter_fiftyone.store import private
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.reading import stored_rows

_MOST_PEOPLE, _PHOTO_SIDE, _FACE_SIDE, _REMEMBERED = 20, 720, 96, 500
_CHOICES = {"Main": MAIN, "Side": SIDE, "Remove": None}


class WhyEvents:
    def set_role(self, ctx: Any) -> None:
        _correct(State(ctx), ctx.params["person"], role=ctx.params["role"] or None)

    def review(self, ctx: Any) -> None:
        reviewer = _user(ctx) if ctx.params["done"] else None
        _correct(State(ctx), None, reviewer=reviewer, recheck=None)

    def show_next(self, ctx: Any) -> None:
        state = State(ctx)
        passed = [*state.get("passed", []), *state.ticked[-1:]][-_REMEMBERED:]
        photos = Photos(state.dataset) if private.is_patches(ctx.view) else Photos.of(ctx.view)
        if not (sample := least_certain(photos, state.fields, passed)):
            ctx.ops.notify("No other photo of this view is left to review.", variant="success")
            passed = []
        elif ctx.current_sample:
            ctx.trigger("open_sample", {"id": sample})
        else:
            ctx.ops.set_selected_samples([sample])
        state.set(passed=passed)


def render(page: Box, state: State) -> None:
    fields = state.fields
    photo = Photos(state.dataset, tuple(map(ObjectId, state.ticked[-1:])))
    read = {"filepath": True, "error": f"${fields['error']}", "rows": f"${fields.record}.rows"}
    if (sample := next(photo.find(read), None)) is None:
        box = page.empty_state(
            "Select a photo",
            "Tick one in the grid to see why each person is main or side, and to correct it. An "
            "open photo has this panel as a tab too.",
        )
        box.button("Start with the least certain", "show_next", primary=True)
        return
    name, error = plain(Path(sample["filepath"]).name), sample.get("error")
    if "rows" not in sample:
        title = "Unreadable" if error else "Not processed"
        page.empty_state(title, f"{name}: {plain(error)}" if error else name)
        return
    rows = stored_rows(photo, fields)
    about = rows.select(pl.col("certainty", "method", "reviewer", "recheck").drop_nulls().first())
    certainty, method, reviewer, recheck = about.row(0)
    page.text(name, fontSize=16, fontWeight=600, overflowWrap="anywhere")
    actions = page.row()
    ids: Document = {"sample": str(sample["_id"])}
    is_done = bool(reviewer) and not recheck
    label = f"\N{CHECK MARK} Reviewed by {reviewer}" if is_done else "Mark as reviewed"
    actions.button(label, "review", primary=not is_done, done=not is_done, **ids)
    actions.button("Next least certain", "show_next", primary=is_done)
    if recheck:
        page.notice(plain(f"Check it again: {recheck}."), "warning")
    people = rows.filter(pl.col("role").is_not_null() | pl.col("model_role").is_not_null())
    # By score, so that no card moves when its role is changed.
    people = people.sort("score", descending=True, nulls_last=True, maintain_order=True)
    faces = _pictures(page, Path(sample["filepath"]), rows, people[:_MOST_PEOPLE], state)
    listed = people[:_MOST_PEOPLE].to_dicts()
    reach = max((abs(v) for person in listed for v in contributions(person).values()), default=0)
    sure = "" if certainty is None else f"Certainty {certainty:.2f}, by {method}. "
    bars = "A bar to the right speaks for main, and one to the left against." if reach else ""
    page.hint(
        sure + (bars if listed else "Nobody there. To add someone, draw a box under Annotate.")
    )
    for person, face in zip(listed, faces, strict=True):
        _person(page.card(), person, face, reach or 1, state, ids)
    if people.height > len(listed):
        page.hint(f"And {people.height - len(listed)} more. Each box has its explanation.")


def _correct(state: State, person: int | None, **cells: str | None) -> None:
    photo = Photos(state.dataset, (ObjectId(state.ctx.params["sample"]),))
    correct_photo(photo, state.fields, person, **cells)
    state.set()
    state.ctx.ops.reload_samples()


def _user(ctx: Any) -> str:
    """FiftyOne's user where it has accounts, and else the computer's."""
    return getattr(ctx.user, "name", None) or getpass.getuser()


def _pictures(
    page: Box, file: Path, rows: pl.DataFrame, people: pl.DataFrame, state: State
) -> list[Image.Image | None]:
    """Show the photo unless it is open beside the panel, and give each person's head."""
    heads = regions(people, padded(person_boxes(people, HEAD), 0.1)).select(*CORNERS, "turns")
    try:
        with same_photo(file, rows["content_hash"][0]) as photo:
            if not state.ctx.current_sample:
                drawn = shown(rows).select("role", *CORNERS, "person").rows()
                page.picture(draw_rectangles(photo, drawn, _PHOTO_SIDE), height=260)
            cuts = [cut(photo, box, turns, 2 * _FACE_SIDE) for *box, turns in heads.rows()]
    except UnreadablePhoto as error:
        page.notice(plain(f"No picture: {error}."), "warning")
        return [None] * people.height
    return [ImageOps.fit(Image.fromarray(pixels), (2 * _FACE_SIDE,) * 2) for pixels in cuts]


def _person(
    card: Box, person: Document, face: Image.Image | None, reach: float, state: State, ids: Document
) -> None:
    role, score = person["role"], person["score"]
    colour = COLOURS.get(role, MUTED)
    parts = card.box(gridTemplateColumns=f"{_FACE_SIDE}px minmax(0, 1fr)")
    who = parts.box(gap=0.25, alignContent="start")
    if face:
        frame = {"borderRadius": 1.5, "border": f"2px solid {colour}"}
        who.picture(face, width=_FACE_SIDE, height=_FACE_SIDE, **frame)
    told = parts.box(gap=0.5, alignContent="start")
    scored = "" if score is None else f" {score:.2f}"
    title = f"Person {person['person']}: {role or 'removed'}{scored}"
    told.text(title, color=colour, fontWeight=600, fontSize=16)
    told.text(plain(explain(person)), fontSize=13)
    buttons = told.row()
    for label, choice in _CHOICES.items():
        now = choice == role
        buttons.button(
            label, "set_role", disabled=now, person=person["person"], role=choice or "", **ids
        )
    if terms := contributions(person):
        _bars(card, terms, reach)
    facts = [f"{name}: {person[name]}" for name in state.fields.coded if person.get(name)]
    if facts:
        card.hint(plain(" \N{MIDDLE DOT} ".join(facts)))


def _bars(card: Box, terms: dict[str, float], reach: float) -> None:
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(terms),
        "x": list(terms.values()),
        "text": [f"{value:+.2f}" for value in terms.values()],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": [COLOURS[MAIN if value > 0 else SIDE] for value in terms.values()]},
    }
    span = {"range": [-1.5 * reach, 1.5 * reach], "showticklabels": False, "showgrid": False}
    card.plot(
        [bars],
        18 * max(len(terms), 3),
        xaxis=span | {"zeroline": True, "zerolinecolor": MUTED},
        yaxis={"autorange": "reversed", "showgrid": False},
    )
