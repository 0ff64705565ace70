"""Train the networks of the coding variables, and write them into the package.

    python training/coding.py DATA .cache/corpus

The printed figures are cross-validated, on the plain copies of press-train.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import cohen_kappa_score
from torch.nn.functional import cross_entropy

from examples import FOLDS, load_examples
from fitting import Components, Noise, Tensors, new_layers, optimise, save, scaling
from maincharacter.base.arrays import Floats, Ints
from maincharacter.cues.coding import LEARNED, VARIABLES, model_file
from maincharacter.cues.features import CODING_NAMES, PROJECTIONS
from maincharacter.cues.posture import posture
from maincharacter.detectors.base import KINDS
from maincharacter.models.layers import outputs, standardised

STEPS, BATCH, DECAY, COMPONENTS = 2000, 256, 0.5, 256
NOISE, SEEN_NOISE, UNSEEN = 0.25, 1.0, 0.25
UNKNOWN = -100  # the label that `cross_entropy` ignores


def forward(own: torch.Tensor, seen: torch.Tensor, weights: Tensors) -> torch.Tensor:
    return outputs(torch.cat([own, seen @ weights["reduce"]], 1), weights)


def train(own: torch.Tensor, seen: torch.Tensor, codes: torch.Tensor) -> Tensors:
    torch.manual_seed(0)
    count, noise, varies = own.shape[1] + len(CODING_NAMES), Noise(), own.any(dim=0)
    weights = new_layers(
        {
            "reduce": (seen.shape[1], len(CODING_NAMES)),
            "wide": (count, 48),
            "narrow": (48, 32),
            "output": (32, 9),
        }
    )

    def batch_loss() -> torch.Tensor:
        rows = torch.randint(len(own), (BATCH,))
        # Some examples come without the detector's features, as older tables do.
        kept = (torch.rand(BATCH, 1) >= UNSEEN) & seen[rows, :1].bool()
        found = forward(
            noise.on(own[rows], NOISE * varies), noise.on(seen[rows], SEEN_NOISE) * kept, weights
        )
        return sum(
            cross_entropy(found[:, part], codes[rows, index])
            for index, part in enumerate(LEARNED.values())
        )

    optimise(weights, batch_loss, STEPS, DECAY)
    return weights


def even_shares(merits: Floats, codes: Ints) -> Floats:
    """Offsets by which each value is chosen as often as it was labelled; rare ones would lose."""
    offsets, wanted = np.zeros(merits.shape[1]), np.bincount(codes, minlength=merits.shape[1])
    for _ in range(200):
        chosen = np.bincount((merits + offsets).argmax(axis=1), minlength=len(wanted))
        offsets += 0.1 * np.log((wanted + 1) / (chosen + 1))
    return offsets


def build(data: Path, corpus: Path, kind: str) -> None:
    examples = load_examples(data, corpus, kind)
    table = examples.cues.table
    codes = np.column_stack(
        [
            table[name].replace_strict(
                {value: code for code, value in enumerate(VARIABLES[name].values)}, default=UNKNOWN
            )
            for name in LEARNED
        ]
    )
    codes[examples.rows_of("^[^/]*/[^/]*(crop|wide)"), 2] = (
        UNKNOWN  # another frame, another distance
    )
    rows = (codes != UNKNOWN).any(axis=1)
    inputs, codes = posture(examples.cues)[rows], codes[rows]
    scale = scaling(inputs)
    own, seen = torch.tensor(standardised(inputs, scale)).float(), torch.zeros(len(inputs), 1)
    if examples.pooled is not None:
        components = Components.of(examples.pooled[rows], COMPONENTS)
        seen = torch.tensor(components(examples.pooled[rows]))

    held_out, fold = np.empty((2, len(own), 9)), examples.cues["fold"][rows]
    for out in (fold == index for index in range(FOLDS)):
        weights = train(own[~out], seen[~out], torch.tensor(codes[~out]))
        held_out[:, out] = [forward(own[out], seen[out] * kept, weights) for kept in (1, 0)]
    weights = train(own, seen, torch.tensor(codes))
    plain = (examples.rows_of("/plain/") & examples.cues.repeats.best(examples.cues["confidence"]))[
        rows
    ]
    for index, (name, part) in enumerate(LEARNED.items()):
        known = plain & (codes[:, index] != UNKNOWN)
        offsets = even_shares(held_out[0, known, part], codes[known, index])
        weights["output_bias"][part] += torch.tensor(offsets)
        chosen = (held_out[:, known, part] + offsets).argmax(axis=2)
        full, bare = (cohen_kappa_score(each, codes[known, index]) for each in chosen)
        print(
            f"{kind} {name}: kappa {full:.3f}; without the detector's features {bare:.3f}",
            flush=True,
        )

    reduce, _ = weights.pop("reduce"), weights.pop("reduce_bias")
    if examples.pooled is not None:
        save(PROJECTIONS["coding"], components.followed_by(reduce))
    mean, spread = (
        np.zeros(len(CODING_NAMES)),
        np.full(len(CODING_NAMES), 1 if kind == "pose" else np.inf),
    )
    save(
        model_file(kind),
        weights | {"mean": np.r_[scale["mean"], mean], "scale": np.r_[scale["scale"], spread]},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus", type=Path)
    options = parser.parse_args()
    for kind in KINDS:
        build(options.data, options.corpus, kind)


if __name__ == "__main__":
    main()
