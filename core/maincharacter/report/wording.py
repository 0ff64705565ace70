"""Numbers and names as the page and the charts show them, and the templates that use them."""

import re
from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from maincharacter.evaluation.intervals import Estimate

_MINUS, _DASH = "\N{MINUS SIGN}", "\N{EN DASH}"

TEMPLATES = Environment(
    loader=PackageLoader("maincharacter.report"),
    autoescape=select_autoescape(["html", "svg"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def amount(value: float | None, in_percent: bool, signed: bool = False) -> str:
    if value is None:
        return _DASH
    sign = "+z" if signed else "z"
    digits = f"{100 * value:{sign}.1f}" if in_percent else f"{value:{sign}.2f}"
    return digits.replace("-", _MINUS) + ("%" if in_percent and not signed else "")


def interval(found: Estimate, in_percent: bool, signed: bool = False) -> str:
    if found.low is None:
        return ""
    low, high = (amount(end, in_percent, signed).rstrip("%") for end in (found.low, found.high))
    return f"[{low}, {high}]"


def shortened(text: object, most: int = 160) -> str:
    """The middle goes, since paths differ at either end. So do characters that XML forbids."""
    whole = re.sub("[\x00-\x1f\ufffe\uffff]", " ", str(text))
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[-most // 2 :]}"


def distinct(labels: list[str], most: int) -> list[str]:
    """The labels shortened, but each with the part in which it differs from the others."""
    short = {label: shortened(label, most) for label in labels}
    uses = Counter(short.values())
    for label in (label for label in labels if uses[short[label]] > 1):
        others = (other for other in labels if other != label)
        shared = max((_shared_length(label, other) for other in others), default=0)
        start = max(most // 3, shared - most // 4)
        rest = label[start : start + 2 * most // 3]
        ending = "" if label.endswith(rest) else "…"
        short[label] = shortened(f"{label[: most // 3]}…{rest}{ending}", 2 * most)
    uses = Counter(short.values())
    return [
        short[label] + (f" ({number})" if uses[short[label]] > 1 else "")
        for number, label in enumerate(labels, 1)
    ]


def _shared_length(first: str, second: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


TEMPLATES.filters |= {
    "amount": amount,
    "interval": interval,
    "short": shortened,
    "distinct": distinct,
    "thousands": "{:,}".format,
    "percent": lambda share: f"{100 * share:.2f}%",
}
