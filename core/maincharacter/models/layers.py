"""The package's own small networks: their files, and layers for numpy and PyTorch alike."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from maincharacter.base.arrays import Floats

Weights = Mapping[str, Any]
_MAX_DEVIATIONS = 5  # inputs further than this from the training mean are clipped


@cache
def load_weights(path: Path) -> Weights:
    with np.load(path, allow_pickle=False) as arrays:
        # Doubles, so that a rounded score does not depend on the batch that it came in.
        return {name: array.astype(np.float64) for name, array in arrays.items()}


def standardised(inputs: Floats, weights: Weights) -> Floats:
    """An input that was not measured counts as average."""
    scaled = np.subtract(inputs, weights["mean"], order="C")
    scaled /= weights["scale"]
    scaled[np.isnan(scaled)] = 0
    return scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled)


def dense(values: Any, weights: Weights, layer: str) -> Any:
    flat = values.reshape(-1, values.shape[-1]) @ weights[layer] + weights[f"{layer}_bias"]
    return flat.reshape(*values.shape[:-1], -1)


def outputs(inputs: Any, weights: Weights) -> Any:
    """Two hidden layers and the output layer."""
    hidden = dense(inputs, weights, "wide").clip(min=0)
    return dense(dense(hidden, weights, "narrow").clip(min=0), weights, "output")
