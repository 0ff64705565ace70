"""Test whether expression and attention help `learned`, and fit the `accurate` method.

    python training/accurate.py .cache/corpus .cache/affect

It is a logistic regression on the held-out log-odds that `learned.py` saved and the cues from
`affect_corpus.py`, cross-validated in the same folds. Run it again whenever `learned` is trained.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from tabulate import tabulate

from affect_corpus import SETS
from maincharacter import Profile
from maincharacter.base.arrays import Floats
from maincharacter.cues import Cues, expression
from maincharacter.evaluation.intervals import bootstrap
from maincharacter.evaluation.outcomes import f1_score
from maincharacter.methods.accurate import MODEL, attention_features, with_contrasts
from maincharacter.methods.learned import choose

INVERSE_PENALTY = 0.1


def fit(log_odds: Floats, features: Floats, votes: Floats) -> dict[str, Floats]:
    """As for `learned`, the target lies halfway between the label and the share of votes."""
    mean, scale = features.mean(axis=0), features.std(axis=0)
    inputs, target = np.c_[log_odds, (features - mean) / scale], (votes + (votes > 0.5)) / 2
    model = LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky").fit(
        np.vstack([inputs, inputs]), np.repeat([1, 0], len(inputs)), np.r_[target, 1 - target]
    )
    slope, weights, shift = model.coef_[0, 0], model.coef_[0, 1:] / scale, model.intercept_[0]
    # The soft target ranks well but is too modest, so the labels alone set the final scale.
    raw = slope * log_odds + (features - mean) @ weights + shift
    platt = LogisticRegression(C=1e6).fit(raw[:, None], votes > 0.5)
    gain, offset = platt.coef_.item(), platt.intercept_.item()
    return {
        "slope": gain * slope,
        "shift": gain * shift + offset,
        "mean": mean,
        "weights": gain * weights,
    }


def cross_validate(cues: Cues, features: Floats) -> Floats:
    log_odds, held_out = cues["log_odds"], np.empty(len(cues))
    for fold in np.unique(cues["fold"]):
        rest = cues["fold"] != fold
        model = fit(log_odds[rest], features[rest], cues["votes"][rest])
        correction = (features[~rest] - model["mean"]) @ model["weights"]
        held_out[~rest] = model["slope"] * log_odds[~rest] + model["shift"] + correction
    return held_out


def totals_by_photo(cues: Cues, log_odds: Floats, wanted: Floats) -> Floats:
    """`(photos, 5)`: true and false positives, false negatives, log loss and candidates."""
    is_main = cues["votes"] > 0.5
    chosen = choose(cues, log_odds, Profile("learned").parameters, {}).main
    loss = np.logaddexp(0, np.where(is_main, -log_odds, log_odds))
    rows = np.c_[chosen & is_main, chosen & ~is_main, loss]
    hits, false, loss = np.add.reduceat(rows, cues.groups.starts).T
    return np.c_[hits, false, wanted - hits, loss, cues.groups.sizes]


def compare(totals: Floats, reference: Floats) -> dict[str, object]:
    def statistics(counts: Floats) -> Floats:
        ours, theirs = (
            np.c_[f1_score(t), t[:, 3] / t[:, 4]] for t in (counts @ totals, counts @ reference)
        )
        return np.c_[ours, ours - theirs]

    f1, loss, f1_gain, loss_change = bootstrap(len(totals), statistics)
    return {
        "F1": f"{f1.value:.3f}",
        "Change in F1": f1_gain,
        "Log loss": f"{loss.value:.3f}",
        "Change in log loss": loss_change,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("cache", type=Path)
    options = parser.parse_args()
    people = pl.concat(pl.read_parquet(options.cache / f"{name}.parquet") for name in SETS)
    held_out = pl.read_parquet(options.corpus / "held-out-pose.parquet")
    cues = Cues(people.join(held_out, on=["photo", "person"], maintain_order="left"))
    labels = pl.concat(
        pl.read_parquet(options.corpus / "yolo" / f"{name}.plain.labels.parquet") for name in SETS
    )
    mains = labels.group_by("photo").agg(wanted=(pl.col("votes") > 0.5).sum())
    photos = cues.table.select("photo").unique(maintain_order=True)
    wanted = photos.join(mains, on="photo", maintain_order="left")["wanted"].to_numpy()

    log_odds = cues["log_odds"]
    attention = attention_features(cues, log_odds)
    faces = with_contrasts(cues, np.nan_to_num(cues.matrix(expression.NAMES)), log_odds)
    added = {"expression": faces, "attention": attention, "both": np.c_[faces, attention]}
    results = {"nothing": log_odds} | {name: cross_validate(cues, x) for name, x in added.items()}
    totals = {name: totals_by_photo(cues, found, wanted) for name, found in results.items()}
    rows = [{"Added": name} | compare(t, totals["nothing"]) for name, t in totals.items()]
    print(
        f"{photos.height} photos", tabulate(rows, "keys", "github", disable_numparse=True), sep="\n"
    )

    model = fit(log_odds, attention, cues["votes"])
    MODEL.write_text(json.dumps({k: np.round(v, 5).tolist() for k, v in model.items()}) + "\n")


if __name__ == "__main__":
    main()
