"""Why a person is main or side, in words."""

from collections.abc import Mapping
from typing import Any

PREFIX = "why_"
_WORDS = {"colour": "colour and contrast", "company": "the others in the photo"}


def contributions(person: Mapping[str, Any]) -> dict[str, float]:
    """The `why_` columns of a table row by their terms, the strongest first."""
    terms = {
        name.removeprefix(PREFIX): value
        for name, value in person.items()
        if name.startswith(PREFIX)
    }
    found = {_WORDS.get(term, term): value for term, value in terms.items() if value is not None}
    return dict(sorted(found.items(), key=lambda item: -abs(item[1])))


def explain(person: Mapping[str, Any]) -> str:
    """One line, such as `size +1.20, place +0.41, gaze -0.15`, or the reason for a gate."""
    parts = [
        f"{term} {value:+.2f}" for term, value in contributions(person).items() if round(value, 2)
    ]
    gate = [f"gated: {person['gate']}"] if person.get("gate") else []
    return ", ".join(gate + parts)
