"""Train the network that says whether a picture is turned or its people tiny.

    python training/doubt.py .cache/corpus

The printed confusion matrix is of a fifth of the photos, from a network that did not see them.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import torch
from sklearn.metrics import confusion_matrix
from torch.nn.functional import cross_entropy

from examples import fold_of
from fitting import Noise, Tensors, new_layers, optimise, save, scaling
from maincharacter.detectors.doubt import EMPTY, FAR, MODEL
from maincharacter.models.layers import outputs, standardised

STEPS, BATCH, DECAY, NOISE = 2500, 256, 0.5, 0.7


def train(inputs: torch.Tensor, kinds: torch.Tensor) -> Tensors:
    torch.manual_seed(0)
    weights = new_layers(
        {"wide": (inputs.shape[1], 32), "narrow": (32, 32), "output": (32, EMPTY + 1)}
    )
    noise = Noise()

    def batch_loss() -> torch.Tensor:
        rows = torch.randint(len(inputs), (BATCH,))
        return cross_entropy(outputs(noise.on(inputs[rows], NOISE), weights), kinds[rows])

    optimise(weights, batch_loss, STEPS, DECAY)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    files = sorted((parser.parse_args().corpus / "yolo").glob("*.photos.parquet"))
    photos = pl.concat(map(pl.read_parquet, files))
    summaries = np.vstack(
        [np.load(str(f).replace("photos.parquet", "summaries.npy")) for f in files]
    )
    variant = pl.col("photo").str.split("/").list[1]
    kind = (
        pl.when(variant == "far").then(FAR).when(variant.str.contains("empty|pattern")).then(EMPTY)
    )
    kinds = photos.select(kind.otherwise("quarters")).to_series().to_torch().long()
    scale = scaling(summaries.astype(np.float32))
    inputs = torch.tensor(standardised(summaries, scale)).float()

    out = torch.tensor(fold_of(photos["photo"]) == 0)
    guessed = outputs(inputs[out], train(inputs[~out], kinds[~out])).argmax(dim=1)
    print("Rows: upright, three turns, far, empty", confusion_matrix(kinds[out], guessed), sep="\n")
    save(MODEL, train(inputs, kinds) | scale)


if __name__ == "__main__":
    main()
