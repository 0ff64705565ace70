"""The App reads labels and messages as Markdown, where users' names must stay text."""

import re

from maincharacter.evaluation.accuracy import Evaluation
from maincharacter.evaluation.agreement import Agreement
from maincharacter.evaluation.text import Table


def plain(text: object) -> str:
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))
    return escaped.replace("\r", " ").replace("\n", "  \n")


def table(source: Table) -> str:
    rows = [list(map(_cell, row)) for row in [source.header, *source.rows]]
    rows.insert(1, ["---"] * len(source.header))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(text: str) -> str:
    """An interval is in emphasis, which the panel sets small and on a line of its own."""
    value, interval = re.fullmatch(r"(.*?)( \[[-\d., ]+\])?", " ".join(text.split())).groups()  # type: ignore[union-attr]
    return f"{plain(value)} *{plain(interval.strip())}*" if interval else plain(value)


def figures(result: Evaluation | Agreement) -> str:
    tables = [f"**{plain(t.title)}**\n\n{table(t)}" for t in result.tables() if t.rows]
    return "\n\n".join([*tables, *map(plain, result.notes())])
