"""The order in which a reader expects groups: in time, by number, or by name."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_BAND = re.compile(
    r"(?:(?P<below><=?|≤|before|under|below|until|up to|less than|pre-?)"
    r"|(?P<above>>=?|≥|after|over|above|since|from|more than|post-?))?\s*(?P<number>-?\d+(\.\d+)?)"
)
_YEAR = r"(?P<year>1[89]\d\d|20\d\d)"
_CLOCK = r"(?:[t ]\d\d?:.*)?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}(?:\.0|'?s)?",
        rf"{_YEAR}[-/.:](?P<month>\d\d?)(?:[-/.:](?P<day>\d\d?){_CLOCK})?",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?:(?P<day>\d\d?)\. ?)?(?P<month>\d\d?)[./] ?{_YEAR}{_CLOCK}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}{_CLOCK}",
        rf"(?:(?P<day>\d\d?)\.?[ -])?(?P<name>[a-z]+)\.?[ -]{_YEAR}",
        rf"(?P<name>[a-z]+)\.? (?P<day>\d\d?),? {_YEAR}",
    )
]
_MOSTLY = 0.8  # of the values with a digit must be dates; `unknown` or `c. 1950` stay off the axis
_FEW_DATES, _MONTHS_SPAN, _DAYS_SPAN = 12, 3, 1 / 12  # the spans are in years
UNITS = ("year", "month", "day")


@dataclass(frozen=True)
class Timeline:
    """`periods`: each date's group. `years`: each group's place in time, in order."""

    periods: dict[str, str]
    years: dict[str, float]
    note: str


def in_order(labels: Collection[str]) -> list[str]:
    """Months and weekdays by the calendar, bands by number, and `day 2` before `day 10`."""
    for names in (_MONTHS, _DAYS):
        places = {label: _place_in(names, label) for label in labels}
        if 2 * sum(map(bool, places.values())) > len(places):
            return sorted(labels, key=lambda label: (places[label] or 99, _by_number(label)))
    return sorted(labels, key=_by_number)


def timeline(values: Collection[str]) -> Timeline | None:
    """The values as years, months or days, if they are dates."""
    found = {v: parts for v in values if (parts := _parts(v.casefold())) is not None}
    slashed = [parts for parts in found.values() if "first" in parts]
    day_is = [side for side in ("first", "second") if any(p[side] > 12 for p in slashed)]
    if len(day_is) == 1:
        for parts in slashed:
            day = parts.pop(day_is[0])
            parts.update(day=day, month=parts.get("first") or parts["second"])
    dates = {v: tuple(parts[unit] for unit in UNITS if unit in parts) for v, parts in found.items()}
    if not dates or len(dates) < _MOSTLY * sum(bool(re.search(r"\d", v)) for v in values):
        return None

    span = _in_years(max(dates.values())) - _in_years(min(dates.values()))
    is_few = len(set(dates.values())) <= _FEW_DATES
    fitting = 3 if is_few or span <= _DAYS_SPAN else 2 if span <= _MONTHS_SPAN else 1
    depth = min(fitting, *map(len, dates.values()))
    periods = {
        value: value if value.endswith("s") else "-".join(f"{part:02}" for part in date[:depth])
        for value, date in dates.items()
    }
    years = {periods[v]: _in_years(dates[v][:depth]) for v in sorted(dates, key=dates.__getitem__)}
    note = ""
    if slashed and len(day_is) != 1:
        note = "Dates are grouped by year, since day and month could be either way round."
    elif depth < max(map(len, dates.values())):
        note = f"Dates are grouped by {UNITS[depth - 1]}."
    return Timeline(periods, years, note)


def _parts(value: str) -> dict[str, int] | None:
    if not (match := next(filter(None, (form.fullmatch(value) for form in _DATES)), None)):
        return None
    words = {name: word for name, word in match.groupdict().items() if word}
    parts = {name: int(word) for name, word in words.items() if name != "name"}
    if "name" in words:
        parts["month"] = _place_in(_MONTHS, words["name"])
    return parts if 1 <= parts.get("month", 1) <= 12 and parts.get("day", 1) <= 31 else None


def _in_years(date: tuple[int, ...]) -> float:
    year, month, day = (*date, 1, 1)[:3]
    return year + (month - 1) / 12 + (day - 1) / 372


def _place_in(names: str, label: str) -> int:
    """From 1, for a name or its first three or more letters; else 0."""
    word = label.casefold().rstrip(".")
    fits = (at for at, name in enumerate(names.split(), 1) if name.startswith(word))
    return next(fits, 0) if len(word) >= 3 else 0


def _by_number(label: str) -> tuple[float, int, str, str]:
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", label.casefold())
    natural = re.sub(r"\d+", lambda digits: digits[0].zfill(20), plain)
    if band := _BAND.match(plain):
        return float(band["number"]), bool(band["above"]) - bool(band["below"]), natural, label
    return float("inf"), 0, natural, label
