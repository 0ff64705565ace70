"""The Why tab: for the open or selected photo, what made each person main or side."""

import base64
import io
from pathlib import Path

import numpy as np
from bson import ObjectId
from PIL import Image

from maincharacter.base import boxes
from maincharacter.base.columns import MAIN, SIDE
from maincharacter.cues import coding
from maincharacter.errors import UnreadablePhoto
from maincharacter.formats.draw import COLOURS
from maincharacter.methods import get_method
from maincharacter.methods.explain import PREFIX, contributions
from maincharacter.methods.profile import Profile
from maincharacter.photos import Source
from maincharacter.photos.pixels import open_photo
from maincharacter_fiftyone.app.markdown import plain
from maincharacter_fiftyone.app.panel.state import State
from maincharacter_fiftyone.app.panel.widgets import MUTED, Box
from maincharacter_fiftyone.store import frames, record
from maincharacter_fiftyone.store.collection import Document, Photos

_MOST_PEOPLE, _VIEW_SIDE, _FACE_SIDE = 12, 1280, 96


def render(page: Box, state: State) -> None:
    fields, sample = state.fields, _sample(state)
    if sample is None:
        page.empty_state(
            "Select a photo",
            "Tick one in the grid to see why each person is main or side. An open photo has this "
            "panel as a tab too.",
        )
        return
    name, labels = plain(Path(sample["filepath"]).name), sample.get(fields.label) or {}
    if not (people := labels.get("detections")):
        error = sample.get(fields["error"])
        title = "Nobody there" if labels else "Unreadable" if error else "Not processed"
        page.empty_state(title, f"{name}: {plain(error)}" if error else name)
        return
    stored = labels.get(record.KEY) or {}
    page.text(name, fontSize=16, fontWeight=600)
    if sample["edited"]:
        page.notice("A person edited these labels. The scores and reasons are still the method's.")
    if stored:
        method = get_method(Profile.from_label(stored["profile"]).method)
        reasons = "A bar to the right speaks for main, and one to the left against."
        has_reasons = any(column.startswith(PREFIX) for column in method.columns)
        certainty = f"Certainty {sample.get(fields['certainty']) or 0:.2f}, by {method.name}."
        page.hint(f"{certainty} {reasons if has_reasons else plain(method.summary)}")
    people = sorted(people, key=lambda p: (p.get("label") != MAIN, -(p.get("confidence") or 0)))
    shown = people[:_MOST_PEOPLE]
    reach = max((abs(v) for person in shown for v in contributions(person).values()), default=0)
    for person, face in zip(shown, _faces(sample["filepath"], shown), strict=True):
        _person(page.card(), person, face, reach or 1)
    if len(people) > len(shown):
        page.hint(f"And {len(people) - len(shown)} more. Each box has its explanation.")


def _sample(state: State) -> Document | None:
    ctx, fields = state.ctx, state.fields
    if not (chosen := ctx.current_sample or next(reversed(ctx.selected), None)):
        return None
    if ctx.view._is_patches:
        chosen = next(iter(ctx.view.select(chosen).values("sample_id")), chosen)
    read = dict.fromkeys(("filepath", fields.label, fields["error"], fields["certainty"]), True)
    photo = Photos(state.dataset, (ObjectId(chosen),))
    return next(photo.find(read | {"edited": fields.is_edited}), None)


def _person(card: Box, person: Document, face: str | None, reach: float) -> None:
    role, score = person.get("label") or "", person.get("confidence")
    colour = COLOURS.get(role, MUTED)
    parts = card.box(gridTemplateColumns=f"{_FACE_SIDE + 20}px minmax(0, 1fr)")
    who = parts.box(gap=0.25, alignContent="start")
    if face:
        frame = {"borderRadius": 1.5, "border": f"2px solid {colour}"}
        who.box(width=_FACE_SIDE, height=_FACE_SIDE, background=f"url({face}) 0 / cover", **frame)
    who.text(
        plain(role) + ("" if score is None else f" {score:.2f}"),
        color=colour,
        fontWeight=600,
        fontSize=16,
    )
    if terms := contributions(person):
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
        zero = {"zeroline": True, "zerolinecolor": MUTED}
        parts.plot(
            [bars],
            20 * max(len(terms), 5),
            xaxis=span | zero,
            yaxis={"autorange": "reversed", "showgrid": False},
        )
    facts = [
        f"{name}: {person[name]}"
        for name in ("gate", *coding.COLUMNS, "expression")
        if person.get(name)
    ]
    if facts:
        card.hint(plain(" \N{MIDDLE DOT} ".join(facts)))


def _faces(filepath: str, people: list[Document]) -> list[str | None]:
    """A small picture of each face, as a data URL; None if the file or the box is unusable."""
    try:
        with open_photo(Source(filepath, Path(filepath))) as photo:
            image = Image.fromarray(photo.view(_VIEW_SIDE))
    except UnreadablePhoto:
        return [None] * len(people)
    orientation = frames.ignored_orientation(filepath)

    def face(box: list[float]) -> str | None:
        if len(box) != 4 or not (np.abs(box) < 2).all():
            return None
        corners = frames.to_corners(box, image.size, orientation)
        square = boxes.square(boxes.centre(corners), 1.5 * boxes.extent(corners).max(axis=1) + 2)
        file = io.BytesIO()
        image.crop(tuple(square[0])).resize((2 * _FACE_SIDE,) * 2).save(file, "JPEG")
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

    return [face(person.get("bounding_box") or []) for person in people]
