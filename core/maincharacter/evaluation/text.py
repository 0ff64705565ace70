"""Tables of figures, ready for a terminal, a panel or a page."""

from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Table:
    """Cells may hold users' text, such as names: escape them for HTML and Markdown."""

    title: str
    header: list[str]
    rows: list[list[str]]


def as_text(tables: list[Table], notes: list[str]) -> str:
    blocks = [
        f"{t.title}\n{tabulate(t.rows, t.header, disable_numparse=True)}" for t in tables if t.rows
    ]
    return "\n\n".join([*blocks, "\n".join(notes)]).rstrip()
