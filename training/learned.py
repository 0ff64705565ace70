"""Train the networks of `learned` or `accurate`, and write them into the package.

    python training/learned.py DATA .cache/corpus --method learned
    python training/learned.py DATA .cache/corpus --method accurate

It first cross-validates, with all copies of a photo in one fold. The held-out log-odds give the
calibration and the printed figures, which are of one network and not of a method's mean.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import torch
from sklearn.linear_model import LogisticRegression

from examples import Examples, load_examples
from fitting import Components, save, scaling
from judge import Inputs, Judge, Packs, Recipe
from maincharacter.base.arrays import Bools, Floats
from maincharacter.cues import attention, features
from maincharacter.detectors.base import KINDS
from maincharacter.methods.accurate import attention_features
from maincharacter.methods.features import Scene, as_inputs, own_features
from maincharacter.methods.learned import METHOD, choose, model_file, rivals
from maincharacter.models.layers import standardised
from patches import dino_cues

HELD_OUT = (0, 1)  # the folds that are predicted, each by a network trained on the other four
COMPONENTS, MEMBERS = 192, 2
RECIPES = {"learned": Recipe(), "accurate": Recipe(decay=0.8, seen_noise=1, unseen=0.15, seed=10)}
CAPTION_WORTH, PERSON_WORTH, GAZE_WORTH = 0.5, 0.3, 0.5  # a press label of the role is worth 1
PEOPLE_LOST = 0.001  # the share of the labelled people in view that may be taken for patterns
DEFAULTS = {name: parameter.default for name, parameter in METHOD.parameters.items()}
REPORTED = (
    "press-train/plain",
    "press-train/flip+grey",
    "captions-train/plain",
    "captions-train-224/plain",
)


def targets_of(examples: Examples) -> tuple[Floats, Floats]:
    """A caption's target lies halfway between its label and the share of votes, which says more."""
    cues, is_caption = examples.cues, examples.rows_of("^captions")
    main = np.where(is_caption, (cues["votes"] + (cues["votes"] > 0.5)) / 2, cues["votes"])
    targets = np.c_[main, cues["real"], np.sqrt(cues["looked_at"])]
    worth = ~np.isnan(targets) * np.array([1, PERSON_WORTH, GAZE_WORTH])
    worth[is_caption, 0] = CAPTION_WORTH
    return targets, worth


def truth_of(votes: Floats) -> Floats:
    """The majority's word; where two passes disagree, a half."""
    return np.where(votes == 0.5, 0.5, votes > 0.5)


def calibration(examples: Examples, held_out: Floats, rows: Bools) -> tuple[float, Floats]:
    """The slope of the main log-odds, and the shifts of both outputs."""
    cues = examples.cues
    shown = rows & cues.confident(DEFAULTS) & rivals(cues).best(held_out[:, 0])
    plain = shown & examples.rows_of("-train/(plain|flip.grey)/")
    log_odds, truth = held_out[plain, :1], truth_of(cues["votes"][plain])
    platt = LogisticRegression(C=1e6).fit(
        np.vstack([log_odds, log_odds]), np.repeat([1, 0], len(truth)), np.r_[truth, 1 - truth]
    )
    people = (shown | (rows & (held_out[:, 0] > 0))) & (cues["real"] == 1)
    # OpenPose has left out what it doubts, so there everyone is a person.
    least = -1e3 if cues.kind == "keypoints" else np.quantile(held_out[people, 1], PEOPLE_LOST)
    return platt.coef_.item(), np.array([platt.intercept_.item(), -least])


def report(title: str, examples: Examples, log_odds: Floats, rows: Bools) -> None:
    cues, figures = examples.cues, []
    decision = choose(cues, *log_odds.T, DEFAULTS)
    for name in REPORTED:
        is_part = pl.col("photo").str.starts_with(f"{name}/") & pl.col("fold").is_in(HELD_OUT)
        wanted = truth_of(examples.wanted.filter(is_part)["votes"].to_numpy()).sum()
        chosen = decision.main & cues.table.select(is_part).to_series().to_numpy()
        if wanted:
            figures.append(
                f"{name} {2 * truth_of(cues['votes'][chosen]).sum() / (chosen.sum() + wanted):.3f}"
            )
    things = rows & cues.confident(DEFAULTS) & (cues["real"] == 0)
    figures.append(
        f"{decision.shown[things].mean():.1%} of {things.sum()} confident false detections shown"
    )
    print(f"{title}: F1 on", ", ".join(figures), flush=True)


class Trainer:
    """Trains a method's network for each kind. The first, for poses, settles the projection."""

    def __init__(self, data: Path, corpus: Path, method: str) -> None:
        self.data, self.corpus, self.method = data, corpus, method
        self.components: Components | None = None
        self.reduce: dict[int | None, torch.Tensor] = {}  # by the fold that was held out

    def build(self, kind: str) -> None:
        examples = load_examples(self.data, self.corpus, kind)
        cues, scene = examples.cues, Scene(examples.cues)
        own, seen = own_features(scene), examples.pooled
        if self.method == "accurate":
            density, seen = dino_cues(self.data, self.corpus, cues)
            own += attention_features(scene, density)
        if kind == "pose":
            self.components = Components.of(seen, COMPONENTS)
        reduced = np.zeros((len(cues), COMPONENTS)) if seen is None else self.components(seen)
        scale = scaling(as_inputs(own))
        inputs = Inputs(standardised(as_inputs(own), scale), reduced, *targets_of(examples))

        held_out, rows = np.zeros((2, len(cues), 2)), np.isin(cues["fold"], HELD_OUT)
        for fold in HELD_OUT:
            out = cues["fold"] == fold
            judge, packs = self._trained(inputs, Packs(scene, ~out), fold), Packs(scene, out)
            held_out[:, out] = [
                judge.predict(packs, with_seen)[:, :2] for with_seen in (True, False)
            ]
        slope, shifts = calibration(examples, held_out[0], rows)
        held_out = held_out * [slope, 1] + shifts
        report(kind, examples, held_out[0], rows)
        if seen is not None:
            report(f"{kind}, as in an older table", examples, held_out[1], rows)

        packs = Packs(scene, np.ones(len(cues), bool))
        judges = (self._trained(inputs, packs, None, member) for member in range(MEMBERS))
        members = [judge.finished(packs, slope, shifts) for judge in judges]
        weights = {name: torch.stack([member[name] for member in members]) for name in members[0]}
        spread = np.full(Recipe.reduced, np.inf if seen is None else 1)
        scale = {
            "mean": np.r_[scale["mean"], np.zeros(Recipe.reduced)],
            "scale": np.r_[scale["scale"], spread],
        }
        save(model_file(self.method, kind), weights | scale)
        if kind == "pose":
            file = (
                attention.PROJECTION if self.method == "accurate" else features.PROJECTIONS["role"]
            )
            save(file, self.components.followed_by(self.reduce[None]))

    def _trained(self, inputs: Inputs, packs: Packs, fold: int | None, member: int = 0) -> Judge:
        recipe = RECIPES[self.method]
        judge = Judge(inputs, replace(recipe, seed=recipe.seed + member), self.reduce.get(fold))
        judge.train(packs)
        self.reduce[fold] = judge.weights["reduce"]
        return judge


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--method", choices=("learned", "accurate"), required=True)
    options = parser.parse_args()
    trainer = Trainer(options.data, options.corpus, options.method)
    for kind in KINDS:
        trainer.build(kind)


if __name__ == "__main__":
    main()
