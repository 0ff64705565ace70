"""Fit the face projection and the multiple-instance networks of `affect`, and cross-validate them.

    python training/affect.py DATA .cache/affect

It reads what `affect_corpus.py` measured, and needs PyTorch, which the package itself does not.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import torch
from tabulate import tabulate
from torch import Tensor, nn
from torch.nn.functional import silu

from affect_analysis import BASELINES, top1_estimates
from affect_corpus import SETS
from maincharacter import evaluate, read_labels, rescore
from maincharacter.base.arrays import Bools, Floats, Groups
from maincharacter.cues import Cues, embedding
from maincharacter.cues.base import split_columns
from maincharacter.methods import affect

FOLDS, EPOCHS, BATCH_PHOTOS, WIDTH = 5, 40, 16, 32
LEARNING_RATE, MOMENTUM, WEIGHT_DECAY = 0.01, 0.9, 1e-3
VARIANTS = [
    (("framing",), "mean"),
    *((kinds, pooling) for kinds in (("embedding",), affect.KINDS) for pooling in affect.POOLINGS),
]


class Network(nn.Module):
    """`affect.influence`, for `(photos, 3, inputs)` bags that `present` marks as filled."""

    def __init__(self, inputs: int, pooling: str) -> None:
        super().__init__()
        self.pooling = pooling
        self.first, self.second = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.joined, self.output = nn.Linear(2 * WIDTH, WIDTH), nn.Linear(WIDTH, 1)

    def forward(self, bags: Tensor, present: Tensor) -> Tensor:
        own, present = silu(self.second(silu(self.first(bags)))), present[..., None]
        if self.pooling == "max":
            pooled = own.masked_fill(~present, -torch.inf).amax(1, keepdim=True)
        else:
            pooled = (own * present).sum(1, keepdim=True) / present.sum(1, keepdim=True)
        joined = torch.cat([own, pooled.expand_as(own)], 2)
        return self.output(silu(self.joined(joined)))[..., 0].sigmoid()


def train(
    cues: Cues, is_main: Bools, rows: Bools, pooling: str, kinds: Sequence[str]
) -> affect.Weights:
    """A network fitted on the top-three faces among `rows`, by mean squared error."""
    by_kind = cues.once(affect.instances)
    rows = rows & ~np.isnan(by_kind["embedding"][:, 0])
    inputs = np.hstack([by_kind[kind][rows] for kind in kinds])
    weights = {"mean": inputs.mean(axis=0), "scale": inputs.std(axis=0)}
    groups = Groups(np.unique(cues.groups.photo[rows], return_counts=True)[1])
    slots = np.arange(embedding.SHORTLIST)
    present = torch.tensor(slots < groups.sizes[:, None])
    index = np.minimum(groups.starts[:, None] + slots, len(inputs) - 1)
    bags = torch.tensor(affect.standardised(inputs, weights)[index], dtype=torch.float32)
    targets = torch.tensor(is_main[rows][index], dtype=torch.float32)

    torch.manual_seed(0)
    network = Network(inputs.shape[1], pooling)
    optimiser = torch.optim.SGD(
        network.parameters(), LEARNING_RATE, MOMENTUM, weight_decay=WEIGHT_DECAY, foreach=True
    )
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(bags)).split(BATCH_PHOTOS):
            errors = network(bags[batch], present[batch]) - targets[batch]
            optimiser.zero_grad()
            errors[present[batch]].square().mean().backward()
            optimiser.step()
    weights |= {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    expected = network(bags, present)[present].detach().numpy()
    np.testing.assert_allclose(
        affect.influence(inputs, groups, weights, pooling), expected, atol=1e-4
    )
    return weights


def fit_projection(features: Floats) -> Floats:
    """The first principal components, scaled to unit variance, in the form that `project` takes."""
    mean = features.mean(axis=0)
    _, spread, axes = np.linalg.svd(features - mean, full_matrices=False)
    matrix = (axes.T / spread * np.sqrt(len(features)))[:, : len(embedding.NAMES)]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float32)


def groups_of(data: Path, cache: Path, name: str) -> pl.DataFrame:
    """The shown people of a set's photos with two or more, with their `truth`."""
    people = pl.read_parquet(cache / f"{name}.parquet").with_columns(
        pl.col("photo").str.split("/").list.last()
    )
    matches = evaluate(
        rescore(people, method="largest"), read_labels(data / name / "labels.json"), intervals=False
    ).matches
    shown = people.join(
        matches.select("photo", "person", "truth"), on=["photo", "person"], maintain_order="left"
    )
    return shown.filter(pl.len().over("photo") > 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    people = pl.concat(groups_of(options.data, options.cache, name) for name in SETS)
    features = people["features"].to_numpy()
    projection = fit_projection(features[~np.isnan(features[:, 0])])
    short = split_columns(embedding.NAMES, embedding.project(features, projection).round(2))
    cues = Cues(people.with_columns(**short))
    is_main = people["truth"].eq_missing("main").to_numpy()

    np.save(embedding.PROJECTION, projection)
    for pooling, path in affect.MODELS.items():
        np.savez(path, **train(cues, is_main, np.ones(len(cues), bool), pooling, affect.KINDS))

    chosen = {
        name: rescore(people, method=name).drop_nulls("person")["role"].to_numpy() == "main"
        for name in BASELINES
    }
    fold = np.random.default_rng(0).permutation(len(cues.groups.sizes))[cues.groups.photo] % FOLDS
    for kinds, pooling in VARIANTS:
        named = np.zeros(len(cues), bool)
        for held_out in (fold == index for index in range(FOLDS)):
            weights = train(cues, is_main, ~held_out, pooling, kinds)
            named |= held_out & affect.decide_with(cues, weights, pooling, kinds).main
        chosen[f"{' + '.join(kinds)}, {pooling}"] = named
    right = {name: named & is_main for name, named in chosen.items()}
    right["a main character is in the top three"] = is_main & ~np.isnan(features[:, 0])
    by_photo = {name: np.maximum.reduceat(hit, cues.groups.starts) for name, hit in right.items()}
    print(f"{len(cues.groups.sizes)} photos with two or more detected people, {FOLDS} folds")
    print(tabulate(top1_estimates(by_photo, f"{' + '.join(affect.KINDS)}, mean"), "keys", "github"))


if __name__ == "__main__":
    main()
