"""A made-up archive whose truth is known, and the words on a page."""

import html
import re

import numpy as np
import polars as pl

from maincharacter.labels import Labels


def words(path):
    text = re.sub("<style>.*</style>", "", path.read_text("utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())


def archive(photos=1200):
    """A table and its full labels. A sixth of the photos are in the folder `b`.

    Each has two people, of whom the second is main in half of them. The model misses them in 5%
    of those in `a`, and in 80% in `b`: so it sees a difference between the folders that is none.
    """
    random, number = np.random.default_rng(0), np.repeat(np.arange(photos), 2)
    is_first, in_b = np.tile([True, False], photos), number % 12 >= 10
    is_main = is_first | (number % 2 == 0)
    is_found = is_first | (is_main & (random.random(2 * photos) > np.where(in_b, 0.8, 0.05)))
    x1 = np.where(is_first, 10.0, 60.0)
    table = pl.DataFrame(
        {
            "photo": [f"{'ab'[int(b)]}/{at}.jpg" for at, b in zip(number, in_b, strict=True)],
            "person": np.where(is_first, 1, 2),
            "role": np.where(is_found, "main", "side"),
            "score": np.where(is_found, 0.9, 0.1),
            **{"x1": x1, "y1": 10.0, "x2": x1 + 20, "y2": 30.0, "status": "ok"},
            "certainty": np.repeat(random.random(photos), 2),
            **{"width": 100, "height": 100, "candidates": 2, "confidence": 0.9},
            "content_hash": [f"sha256:{at:016x}" for at in number],
        }
    ).with_columns(model_role="role")
    truth = table.select("photo", "x1", "y1", "x2", "y2", annotator=pl.lit("x")).with_columns(
        role=np.where(is_main, "main", "side")
    )
    return table, Labels.of(truth.unique("photo", maintain_order=True), truth)


def only(labels, photos):
    return labels.filter(pl.col("photo").is_in(list(photos)))
