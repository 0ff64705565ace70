"""Why a person is main or side, in one sentence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from maincharacter.base.columns import MAIN, WEAK, text
from maincharacter.methods import get_method
from maincharacter.methods.profile import Profile

PREFIX = "why_"
REASON = "reason"
COLUMNS = {REASON: text("Why the method gave its role: the deciding rule, and the strongest terms")}
_WORDS = {"company": "the others in the photo"}
_WORTH_NAMING, _NAMED = 0.1, 2  # the least size of a term, and how many on each side


def contributions(person: Mapping[str, Any]) -> dict[str, float]:
    """The `why_` columns of a table row by their terms, the strongest first."""
    found = {
        _word(name): value
        for name, value in person.items()
        if name.startswith(PREFIX) and isinstance(value, float)
    }
    return dict(sorted(found.items(), key=lambda item: -abs(item[1])))


def explain(person: Mapping[str, Any]) -> str:
    """The sentence for a whole table row: the method's reason, after any correction of the role."""
    role, theirs = person.get("role"), person.get("model_role", person.get("role"))
    reason = person.get(REASON) or ""
    if theirs and not reason:
        profile = Profile.from_label(person["profile"])
        reason = reasons(pl.DataFrame([dict(person)]), profile).item()
    if role == theirs:
        is_weak = person.get("status") == WEAK
        return "Not counted, as a doubtful or repeated detection." if is_weak else reason
    who = person.get("reviewer") or "a reviewer"
    if theirs:
        change = f"Set to {role}" if role else "Removed"
        return f"{change} by {who}; the method said {reason[0].lower()}{reason[1:]}"
    missed = "did not find" if person.get("confidence") is None else "did not count"
    return f"Added as {role} by {who}; the method {missed} this person."


def reasons(people: pl.DataFrame, profile: Profile) -> pl.Series:
    """The method's own sentence for each row that `profile` gave a role, and else null."""
    method = get_method(profile.method)
    role = pl.col("model_role" if "model_role" in people else "role").cast(pl.String)
    terms = [name for name in method.columns if name.startswith(PREFIX) and name in people]
    rule = method.rule(role == MAIN, profile.parameters)
    sentence = pl.concat_str(
        role.str.to_titlecase(), pl.lit(", as "), rule, _strongest(people, terms), pl.lit(".")
    )
    return people.select(sentence.alias(REASON)).to_series()


def _word(column: str) -> str:
    term = column.removeprefix(PREFIX)
    return _WORDS.get(term, term)


def _strongest(people: pl.DataFrame, terms: list[str]) -> pl.Expr:
    """Each row's clause on its terms. Rows share few clauses, so each is worded only once."""
    if not terms:
        return pl.lit("")
    values = people.select(pl.col(terms).cast(pl.Float64).fill_null(0)).to_numpy()
    order = np.argsort(-values, axis=1, kind="stable")
    ends = np.hstack([order[:, :_NAMED], order[:, : -_NAMED - 1 : -1]])
    strength = np.take_along_axis(values, ends, axis=1) * np.repeat([1, -1], _NAMED)
    named = np.where(strength >= _WORTH_NAMING, ends + 1, 0)
    keys = np.ravel_multi_index(tuple(named.T), [len(terms) + 1] * 2 * _NAMED)
    _, first, clause = np.unique(keys, return_index=True, return_inverse=True)
    words = ["", *map(_word, terms)]
    clauses = [_clause([words[index] for index in row]) for row in named[first].tolist()]
    return pl.lit(pl.Series(clauses, dtype=pl.String).gather(clause))


def _clause(words: list[str]) -> str:
    sides = {"for": words[:_NAMED], "against": words[_NAMED:]}
    listed = {side: " and ".join(filter(None, some)) for side, some in sides.items()}
    parts = [f"{side} main: {terms}" for side, terms in listed.items() if terms]
    return f" ({'; '.join(parts)})" if parts else ""
