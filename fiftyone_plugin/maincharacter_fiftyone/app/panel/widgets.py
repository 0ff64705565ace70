"""The panel's building blocks. Each render is the whole truth about what they show."""

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from fiftyone.operators import types
from PIL import Image

from maincharacter_fiftyone import PANEL, PLUGIN

ACCENT, MUTED = "#ff6d04", "#8a8f98"
_SECONDARY = "var(--fo-palette-text-secondary)"
_LINE = "1px solid var(--fo-palette-divider)"
_TABLES = {
    "& table": {"minWidth": 0},
    "& td, & th": {"px": 0.4, "py": 0.5, "fontSize": 12, "lineHeight": 1.3, "verticalAlign": "top"},
    "& td:first-of-type": {"overflowWrap": "anywhere", "minWidth": 64},
    "& td em": {
        "display": "block",
        "fontStyle": "normal",
        "fontSize": 10,
        "color": _SECONDARY,
    },
    "& .MuiTableContainer-root": {"my": 1, "boxShadow": "none", "background": "none"},
}


def event(name: str) -> str:
    """How the App calls a method of the panel."""
    return f"{PLUGIN}/{PANEL}#{name}"


class Box:
    """A container of widgets. Its keyword arguments are MUI's `sx` styles."""

    def __init__(self, **style: Any) -> None:
        self.content = types.Object()
        self.positions: dict[str, float] = {}  # of all the page's sliders, by their paths
        self._path = ""
        self._numbers = count()
        grid = {"display": "grid", "gridTemplateColumns": "minmax(0, 1fr)", "gap": 1.5, **style}
        self.view = types.GridView(componentsProps={"grid": {"sx": grid}})

    def box(self, name: str = "box", /, **style: Any) -> "Box":
        inner = Box(**style)
        name = self._name(name)
        inner.positions, inner._path = self.positions, f"{self._path}{name}."
        self.content.define_property(name, inner.content, view=inner.view)
        return inner

    def columns(self, narrowest: int, **style: Any) -> "Box":
        """As many equal columns as fit."""
        layout = f"repeat(auto-fit, minmax(min({narrowest}px, 100%), 1fr))"
        level = {"& > .MuiBox-root": {"display": "grid"}, "& > * > *": {"display": "grid"}}
        return self.box(gridTemplateColumns=layout, **level | style)

    def row(self) -> "Box":
        tight = {"& > .MuiBox-root": {"width": "auto"}}
        return self.box(display="flex", flexWrap="wrap", alignItems="center", gap=1, **tight)

    def card(self, title: str = "", hint: str = "", **style: Any) -> "Box":
        card = self.box(
            **{"border": _LINE, "borderRadius": 2, "p": 1.5, "gap": 0.5, "alignContent": "start"}
            | style
        )
        if title:
            card.text(title, fontWeight=600, fontSize=15)
        if hint:
            card.hint(hint)
        return card

    def text(self, markdown: str, **style: Any) -> None:
        """Users' text must have been through `markdown.plain`."""
        font = {"fontSize": 14, "color": "var(--fo-palette-text-primary)"} | style
        inherit = dict.fromkeys(("fontSize", "fontWeight", "color", "lineHeight"), "inherit")
        sx = {**font, "width": "100%", "minWidth": 0, "& p": inherit, **_TABLES}
        view = types.Header(
            label=markdown, componentsProps={"label": {"sx": sx, "component": "div"}}
        )
        self.content.view(self._name("text"), view)

    def hint(self, markdown: str) -> None:
        self.text(markdown, fontSize=12.5, color=_SECONDARY)

    def figure(self, value: str, meaning: str, colour: str | None = None) -> None:
        card = self.card(gap=0, p=1)
        card.text(
            value,
            fontSize=24,
            fontWeight=600,
            lineHeight=1.25,
            **{"color": colour} if colour else {},
        )
        card.hint(meaning)

    def notice(self, markdown: str, severity: str = "info") -> None:
        self.content.view(self._name("notice"), types.AlertView(label=markdown, severity=severity))

    def empty_state(self, title: str, advice: str) -> "Box":
        centred = {"textAlign": "center", "& .MuiStack-root": {"justifyContent": "center"}}
        box = self.box(py=8, px=2, maxWidth=480, mx="auto", **centred)
        box.text(title, fontSize=20, fontWeight=600)
        box.text(advice, color=_SECONDARY)
        return box

    def button(
        self,
        label: str,
        on_click: str,
        primary: bool = False,
        disabled: bool = False,
        **params: Any,
    ) -> None:
        look = {"textTransform": "none", "whiteSpace": "nowrap", "px": 1.5}
        self.content.btn(
            self._name("button"),
            label,
            on_click=event(on_click),
            params=params,
            disabled=disabled,
            variant="contained" if primary else "outlined",
            componentsProps={"button": {"sx": look}},
        )

    def words(self, label: str, placeholder: str) -> str:
        """A line to type in. Gives the path of its text in the panel's state."""
        field = {"placeholder": placeholder, "inputProps": {"aria-label": label}}
        name = self._name("words")
        self.content.str(name, view=types.View(componentsProps={"field": field}))
        return self._path + name

    def picture(self, image: Image.Image, **style: Any) -> None:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=85)
        url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        self.box(background=f"url({url}) center / contain no-repeat", **style)

    def upload(self, name: str, label: str, on_change: str, max_bytes: int) -> None:
        """A JSON file from the user's own computer."""
        drop = {"caption": label}
        view = types.FileView(
            types=".json",
            max_size=max_bytes,
            componentsProps={"fileDrop": drop, "fileContainer": {"sx": {"pt": 0}}},
        )
        self.content.uploaded_file(name, view=view, on_change=event(on_change))

    def select(
        self, label: str, options: Mapping[str, str], value: str, setting: str, titled: bool = True
    ) -> None:
        """A dropdown that stores its value as the panel's `setting`."""
        choices = [types.Choice(key, label=text) for key, text in options.items()]
        opaque = {".MuiSelect-select": {"opacity": 1}}
        shown = {"value": value, "inputProps": {"aria-label": label}, "sx": opaque}
        view = types.Dropdown(choices=choices, componentsProps={"select": shown})
        field = self.box(gap=0.25, minWidth=150)
        if titled:
            field.hint(label)
        field.content.str(setting, view=view, on_change=event("choose"))

    def slider(
        self, name: str, label: str, value: float, low: float, high: float, step: float
    ) -> None:
        track = {"step": step, "size": "small", "aria-label": label}
        view = types.SliderView(
            label="",
            min=low,
            max=high,
            value_precision=2,
            value_label_display="auto",
            componentsProps={"slider": track},
        )
        tight = {
            "& .MuiBox-root .MuiBox-root": {"p": 0},
            "& .MuiGrid-root.MuiGrid-root.MuiGrid-root": {"m": 0, "p": 0, "width": "100%"},
            "& .MuiSlider-root": {"py": 1, "display": "block"},
            "& .MuiSlider-thumb": {"width": 14, "height": 14},
        }
        holder = self.box(**tight)
        holder.content.float(name, view=view, on_change=event("slide"))
        self.positions[holder._path + name] = value

    def plot(
        self,
        traces: Sequence[Mapping[str, Any]],
        height: int,
        on_click: str | None = None,
        **layout: Any,
    ) -> None:
        axis = {"fixedrange": True, "zeroline": False, "automargin": True, "gridcolor": "#8882"}
        axes = {name: axis | layout.pop(name, {}) for name in ("xaxis", "yaxis")}
        clear = dict.fromkeys(("paper_bgcolor", "plot_bgcolor"), "rgba(0,0,0,0)")
        margin = {"l": 4, "r": 4, "t": 4, "b": 4, "pad": 2}
        base = {"margin": margin, "showlegend": False, "font": {"size": 12}, "dragmode": False}
        self.content.plot(
            self._name("plot"),
            data=list(traces),
            layout=base | clear | axes | layout,
            config={"displayModeBar": False, "scrollZoom": False},
            height=f"{height}px",
            **{"on_click": event(on_click)} if on_click else {},
        )

    def _name(self, kind: str) -> str:
        return f"{kind}{next(self._numbers)}"
