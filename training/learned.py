"""Fit the learned method's networks on the cues from `corpus.py`, and write them into the package.

    python training/learned.py .cache/corpus

It first cross-validates, with all variants of a photo in one fold. The held-out log-odds give the
calibration and the printed figures, and are saved beside the corpus for models built on this one.
"""

import argparse
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import torch
from sklearn.linear_model import LogisticRegression

from bystanders import with_bystanders
from maincharacter import Profile
from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.base.columns import box_names
from maincharacter.base.matching import Figures, match
from maincharacter.cues import Cues
from maincharacter.cues.anatomy import VISIBILITY, head_rectangle
from maincharacter.cues.base import KEYPOINT_NAMES, split_columns
from maincharacter.detectors.base import KINDS, Detections
from maincharacter.evaluation.units import numbered
from maincharacter.methods.features import Scene
from maincharacter.methods.learned import (
    as_inputs,
    choose,
    first_features,
    model_file,
    plainly_peopled,
    second_features,
)
from maincharacter.methods.network import MAX_DEVIATIONS, Ensemble
from maincharacter.table.scoring import candidates_of

FOLDS, HIDDEN, BYSTANDER_SHARE = 5, (48, 24), 0.15
FIRST_MEMBERS, SECOND_MEMBERS = 3, 3
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY, NOISE = 2000, 512, 4e-3, 0.3, 0.5


@dataclass(frozen=True)
class Corpus:
    """Candidates, the share of the captions that made each the subject, and the main labels.

    `empty` names the photos without people.
    """

    cues: Cues
    votes: Floats
    fold: Ints
    wanted: pl.DataFrame
    empty: pl.Series

    def rows_of(self, prefix: str) -> Bools:
        return self.cues.table["photo"].str.contains(prefix).to_numpy()

    def chosen(self, log_odds: Floats) -> Bools:
        return choose(self.cues, log_odds, Profile("learned").parameters, {}).main

    def false_leads(self, log_odds: Floats) -> float:
        led = self.cues.table["photo"].filter(self.chosen(log_odds))
        return self.empty.is_in(led.implode()).mean()

    def f1(self, log_odds: Floats, prefix: str) -> float:
        chosen = self.chosen(log_odds) & self.rows_of(prefix)
        wanted = self.wanted["photo"].str.contains(prefix).sum()
        return 2 * (self.votes[chosen] > 0.5).sum() / (chosen.sum() + wanted)


def load_corpus(folder: Path, kind: str) -> Corpus:
    folder = folder / ("face" if kind == "face" else "yolo")
    table = pl.concat(map(pl.read_parquet, sorted(folder.glob("*.cues.parquet"))), how="diagonal")
    labels = pl.concat(map(pl.read_parquet, sorted(folder.glob("*.labels.parquet"))))
    photos = table.select("photo").unique(maintain_order=True).with_row_index("photo_number")
    candidates, labels = numbered(candidates_of(table), photos), numbered(labels, photos)
    # People whom no caption mentions have no box, so some windows are not as empty as they seem.
    peopled = candidates.filter(plainly_peopled(Cues(candidates)))
    empty = photos.join(labels, "photo", "anti").join(peopled, "photo", "anti")["photo"]
    candidates = candidates.filter(
        pl.col("photo").is_in(pl.concat([labels["photo"], empty]).implode())
    )
    if kind == "keypoints":
        candidates = candidates.filter(
            pl.col("confidence") >= 0.2, pl.max_horizontal(KEYPOINT_NAMES[2::3]) >= VISIBILITY
        )
    # Of two detections of one body, the more confident is the person and the other a duplicate.
    partner = match(
        Figures.of(candidates), Figures.of(labels), 0.7 * candidates["confidence"].to_numpy()
    )
    candidates = candidates.with_columns(
        votes=np.append(labels["votes"].to_numpy(), 0)[partner],
        fold=np.array(
            [zlib.crc32(name.split("/")[-1].encode()) % FOLDS for name in candidates["photo"]]
        ),
    )
    candidates = pl.concat(
        [candidates, with_bystanders(candidates, int(BYSTANDER_SHARE * labels["photo"].n_unique()))]
    )
    if kind == "keypoints":
        candidates = as_openpose(candidates)
    votes, fold = (candidates[name].to_numpy() for name in ("votes", "fold"))
    return Corpus(Cues(candidates), votes, fold, labels.filter(pl.col("votes") > 0.5), empty)


def as_openpose(candidates: pl.DataFrame) -> pl.DataFrame:
    """Pose detections as OpenPose would give them: the seen keypoints, and no box or confidence."""
    cues, random = Cues(candidates), np.random.default_rng(0)
    points = cues.people.keypoints * (cues.people.keypoints[..., 2:] >= VISIBILITY)
    # OpenPose's confidences are lower than YOLO's and say less, so half of the photos get such.
    lowered = random.integers(2, size=len(cues.groups.sizes))[cues.groups.photo, None]
    points[..., 2] *= 1 - lowered * random.uniform(0.05, 0.4, points.shape[:2])
    people = Detections.from_keypoints(points)
    head, estimated = head_rectangle(people, cues.size)
    return candidates.with_columns(
        detector_kind=pl.lit("keypoints"),
        confidence=people.confidence,
        head_estimated=estimated,
        **split_columns(KEYPOINT_NAMES, points.reshape(len(points), -1)),
        **split_columns(box_names("body"), people.body),
        **split_columns(box_names("head"), head),
    )


def train(inputs: Floats, votes: Floats, members: int) -> Ensemble:
    """The target lies halfway between the label and the share of votes, which says more."""
    torch.manual_seed(members)
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0)
    scale = np.where(scale > 1e-6, scale, 1.0)  # a detector may not give what a feature needs
    x = torch.tensor((inputs - mean) / scale).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).float()
    target = torch.tensor((votes + (votes > 0.5)) / 2).float()
    varies = (x.std(dim=0) > 1e-3).float()
    weights = []
    for before, after in zip((x.shape[1], *HIDDEN), (*HIDDEN, 1), strict=True):
        weights += [
            (torch.rand(members, rows, after) * 2 - 1) / before**0.5 for rows in (before, 1)
        ]
    weights[0] *= varies[:, None]
    w1, b1, w2, b2, w3, b3 = (weight.requires_grad_() for weight in weights)
    optimiser = torch.optim.AdamW(weights, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.15)
    noise = NOISE * torch.randn(8192, x.shape[1]) * varies
    for _ in range(STEPS):
        rows = torch.randint(len(x), (members, BATCH))
        noisy = x[rows] + noise[torch.randint(len(noise), rows.shape)]
        output = ((noisy @ w1 + b1).relu() @ w2 + b2).relu() @ w3 + b3
        loss = torch.nn.functional.binary_cross_entropy_with_logits(output[..., 0], target[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return Ensemble(
        mean, scale, *(weight.detach().numpy().astype(np.float64) for weight in weights)
    )


def cross_validate(inputs: Floats, corpus: Corpus, members: int) -> Floats:
    """Each candidate's log-odds from networks that did not see its photo."""
    held_out = np.empty(len(inputs))
    for fold in range(FOLDS):
        rest = corpus.fold != fold
        held_out[~rest] = train(inputs[rest], corpus.votes[rest], members).predict(inputs[~rest])
    return held_out


def build(folder: Path, kind: str) -> None:
    corpus = load_corpus(folder, kind)
    scene = Scene(corpus.cues)
    features = first_features(scene)
    inputs = as_inputs(features)
    train(inputs, corpus.votes, FIRST_MEMBERS).save(model_file(kind, "first"))
    glance = cross_validate(inputs, corpus, FIRST_MEMBERS)
    inputs = as_inputs(second_features(scene, features, glance))
    held_out = cross_validate(inputs, corpus, SECOND_MEMBERS)
    plain = corpus.rows_of("/plain/")
    platt = LogisticRegression(C=1e6).fit(held_out[plain, None], corpus.votes[plain] > 0.5)
    slope, shift = platt.coef_.item(), platt.intercept_.item()
    held_out = slope * held_out + shift
    model = train(inputs, corpus.votes, SECOND_MEMBERS)
    replace(model, w3=model.w3 * slope, b3=model.b3 * slope + shift).save(
        model_file(kind, "second")
    )

    table = corpus.cues.table.select("photo", "person")
    table.with_columns(log_odds=held_out, votes=corpus.votes, fold=corpus.fold).write_parquet(
        folder / f"held-out-{kind}.parquet"
    )
    for name in ("captions-train/plain", "captions-train-224/plain"):
        print(f"{kind}: cross-validated F1 on {name}: {corpus.f1(held_out, f'^{name}/'):.3f}")
    share = corpus.false_leads(held_out)
    print(f"{kind}: a lead in {share:.1%} of {len(corpus.empty)} empty windows", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    for kind in options.kinds:
        build(options.corpus, kind)


if __name__ == "__main__":
    main()
