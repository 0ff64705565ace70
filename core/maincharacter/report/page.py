"""The HTML page. It has no script, and its policy lets it load nothing."""

import base64
import hashlib
from datetime import date

import polars as pl

from maincharacter.base.columns import UNREADABLE
from maincharacter.evaluation.accuracy import Evaluation
from maincharacter.evaluation.agreement import Agreement
from maincharacter.evaluation.estimation import MIN_PHOTOS
from maincharacter.report import charts, measures
from maincharacter.report.galleries import Gallery
from maincharacter.report.prose import Methods
from maincharacter.report.study import Study
from maincharacter.report.wording import TEMPLATES
from maincharacter.version import __version__

SIGNATURE = '<meta name="generator" content="maincharacter report'
_UNREADABLE_SHOWN = 20
_MAX_ROWS, _MAX_POINTS = 9000, 30_000  # of all comparisons, which keeps the page under 15 MB


def render(
    study: Study,
    galleries: list[Gallery],
    evaluation: Evaluation | None,
    agreement: Agreement | None,
    methods: Methods,
    title: str | None,
) -> str:
    collection, readable = study.collection, study.collection.readable
    style = TEMPLATES.get_template("report.css").render()
    hashes = readable["content_hash"].drop_nulls()
    comparisons = max(len(study.comparisons), 1)
    return TEMPLATES.get_template("report.html").render(
        title=title or "Main characters",
        today=date.today().isoformat(),
        version=__version__,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        study=study,
        readable=readable.height,
        people=collection.people.height,
        main_characters=readable["main_characters"].sum(),
        copies=len(hashes) - hashes.n_unique(),
        unreadable=collection.photos.height - readable.height,
        causes=collection.photos.filter(pl.col("status") == UNREADABLE)
        .select("photo", "error")
        .head(_UNREADABLE_SHOWN)
        .rows(),
        measures=measures,
        histograms=charts.histograms(collection),
        heat_maps=charts.heat_maps(collection),
        axis=charts.axis,
        trend=charts.trend,
        min_photos=MIN_PHOTOS,
        max_rows=_MAX_ROWS // comparisons,
        max_points=_MAX_POINTS // comparisons,
        galleries=galleries,
        evaluation=evaluation,
        agreement=agreement,
        methods=methods,
    )
