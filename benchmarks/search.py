"""Measures search: its accuracy on WIDER's events, and its speed among many leads.

    python benchmarks/search.py accuracy people.csv PHOTOS
    python benchmarks/search.py speed [--leads 100000]

PHOTOS are named as in WIDER FACE, such as `30_Surgeons_Surgeons_30_8.jpg`. Each event with five
photos or more has one query, written before any result was seen. A hit is right if its photo is
of that event. `code` then learns each lead's event from the others'. `speed` searches random
vectors, with the real model for the words.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter import read_people
from maincharacter.base.columns import CORNERS
from maincharacter.models.siglip import DIMENSIONS
from maincharacter.search.coding import code_variable
from maincharacter.search.finding import Leads, embed_leads
from maincharacter.search.vectors import VectorFile
from stopwatch import time_call

QUERIES = {
    "0_Parade": "a person marching in a parade",
    "1_Handshaking": "people shaking hands",
    "4_Dancing": "a dancer",
    "13_Interview": "a person being interviewed",
    "16_Award": "a person at an award ceremony",
    "19_Couple": "a couple",
    "20_Family": "a family",
    "28_Sports": "a sports fan",
    "30_Surgeons": "a surgeon",
    "31_Waiter": "a waiter or waitress",
}


def accuracy(options):
    people = read_people(options.people).with_columns(
        event=pl.col("photo").str.extract(r"(\d+_[A-Za-z]+)_")
    )
    people = people.filter(pl.col("event").is_not_null())
    leads = embed_leads(people, options.photos, progress=True)
    event_of = dict(people.select("photo", "event").rows())
    print(f"{leads.people.height} leads in {len(event_of)} photos; precision at 5")
    print(f"{'query':32} photos  of leads  of photos")
    shares = []
    for event, words in QUERIES.items():
        ranked = leads.search(words)["photo"]
        tops = ranked[:5], ranked.unique(maintain_order=True)[:5]
        shares.append([np.mean([event_of[photo] == event for photo in top]) for top in tops])
        count = list(event_of.values()).count(event)
        print(f"{words:32} {count:6} {shares[-1][0]:9.1f} {shares[-1][1]:10.1f}")
    print("{:39} {:9.2f} {:10.2f}".format("mean", *np.mean(shares, axis=0)))
    known = people.filter(pl.col("event").is_in(list(QUERIES)))
    known = known.with_columns(pl.when(pl.col("role") == "main").then("event"))
    print(code_variable(known, None, "event", options.photos))


def speed(options):
    count = options.leads
    vectors = np.random.default_rng(0).standard_normal((count, DIMENSIONS), np.float32)
    keys = [f"sha256:{index:016x} 0 0 100 200 0" for index in range(count)]
    people = pl.DataFrame({"photo": keys}).with_columns(
        person=1, score=1.0, **dict.fromkeys(CORNERS, 0.0)
    )
    with tempfile.TemporaryDirectory() as folder:
        file = VectorFile(Path(folder) / "vectors.sqlite")
        file.write(zip(keys, vectors, strict=True))
        print(f"{count:,} leads: loading their vectors {time_call(file.read, keys):.2f} s")
    leads = Leads(people, vectors, [], file)
    print(f"  the first words, with loading the model {time_call(leads.search, 'a cook'):.2f} s")
    by_words = statistics.median(time_call(leads.search, words) for words in QUERIES.values())
    print(f"  by words {by_words:.2f} s, by a photo {time_call(leads.search, like=keys[7]):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    modes = parser.add_subparsers(required=True)
    (first := modes.add_parser("accuracy")).set_defaults(run=accuracy)
    first.add_argument("people")
    first.add_argument("photos")
    (second := modes.add_parser("speed")).set_defaults(run=speed)
    second.add_argument("--leads", type=int, default=100_000)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
