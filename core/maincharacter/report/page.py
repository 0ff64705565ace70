"""The HTML page. It has no script, and its policy lets it load nothing."""

import base64
import hashlib
from datetime import date

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from maincharacter.base.columns import MAIN, SIDE, UNREADABLE
from maincharacter.evaluation.accuracy import Evaluation
from maincharacter.evaluation.agreement import Agreement
from maincharacter.evaluation.intervals import Estimate
from maincharacter.report import figures
from maincharacter.report.charts import heat_maps, histograms
from maincharacter.report.collection import Collection
from maincharacter.report.galleries import Gallery
from maincharacter.report.settings import describe_runs
from maincharacter.version import __version__

SIGNATURE = '<meta name="generator" content="maincharacter report'
_MINUS, _DASH = "\N{MINUS SIGN}", "\N{EN DASH}"
_UNREADABLE_SHOWN = 20

TEMPLATES = Environment(
    loader=PackageLoader("maincharacter.report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(
    collection: Collection,
    galleries: list[Gallery],
    evaluation: Evaluation | None,
    agreement: Agreement | None,
    title: str | None,
) -> str:
    readable = collection.readable
    overview, affect = figures.overview(collection), figures.affect_topics(collection)
    mains, sides = (figures.coded_topics(collection, role) for role in (MAIN, SIDE))
    topics = [overview, *mains, *affect]
    found = figures.estimate([*topics, *sides])
    style = TEMPLATES.get_template("report.css").render()
    hashes = readable["content_hash"].drop_nulls()
    return TEMPLATES.get_template("report.html").render(
        title=title or "Main characters",
        today=date.today().isoformat(),
        version=__version__,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        photos=collection.photos.height,
        readable=readable.height,
        people=collection.people.height,
        main_characters=readable["main_characters"].sum(),
        copies=len(hashes) - hashes.n_unique(),
        unreadable=collection.photos.filter(pl.col("status") == UNREADABLE)
        .select("photo", "error")
        .head(_UNREADABLE_SHOWN)
        .rows(),
        overview=found[0],
        coded=list(zip(mains, found[1:], found[len(topics) :], strict=False)),
        affect=list(zip(affect, found[1 + len(mains) :], strict=False)),
        histograms=histograms(collection),
        heat_maps=heat_maps(collection),
        comparisons=[
            figures.compare(name, groups.head(readable.height), topics)
            for name, groups in collection.groupings.items()
        ],
        min_photos=figures.MIN_PHOTOS,
        few_photos=figures.FEW_PHOTOS,
        galleries=galleries,
        evaluation=evaluation,
        agreement=agreement,
        runs=describe_runs(collection),
    )


def _amount(value: float | None, is_share: bool, signed: bool = False) -> str:
    if value is None:
        return _DASH
    sign = "+z" if signed else "z"
    digits = f"{100 * value:{sign}.1f}" if is_share else f"{value:{sign}.2f}"
    return digits.replace("-", _MINUS) + ("%" if is_share and not signed else "")


def _interval(found: Estimate, is_share: bool, signed: bool = False) -> str:
    if found.low is None:
        return ""
    low, high = (_amount(end, is_share, signed).rstrip("%") for end in (found.low, found.high))
    return f"[{low}, {high}]"


def _shortened(text: object, most: int = 160) -> str:
    """The middle goes, since paths differ at either end."""
    whole = str(text)
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[-most // 2 :]}"


TEMPLATES.filters |= {
    "amount": _amount,
    "interval": _interval,
    "short": _shortened,
    "thousands": "{:,}".format,
    "percent": lambda share: f"{100 * share:.2f}%",
}
