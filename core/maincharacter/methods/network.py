"""A small attention network that judges the people of a photo together.

Each person's features are compared with the others' twice, which gives a context. Two layers turn
features and context into the outputs, so the first output can be split exactly among them.
The forward pass uses only what numpy and PyTorch share, so training runs this same code.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from maincharacter.base.arrays import Floats
from maincharacter.models.layers import Weights, dense

HEADS = 4


def members(weights: Weights) -> list[Weights]:
    """The networks of a file, which stacks their layers. They share the scaling of the inputs."""
    layers = {name: stacked for name, stacked in weights.items() if name not in ("mean", "scale")}
    return [dict(zip(layers, each, strict=True)) for each in zip(*layers.values(), strict=True)]


def with_context(inputs: Any, relations: Any, is_other: Any, weights: Weights, library: Any) -> Any:
    """`(photos, people, k)` inputs, followed by what each person takes from the others.

    That is a vector, and then each head's mean of the `relations`. `is_other` is
    `(photos, 1, person, other)`, and `library` is numpy or torch.
    """
    photos, people, _ = inputs.shape
    join: Callable[..., Any] = library.concatenate

    def attend(state: Any, layer: str) -> Any:
        parts = dense(state, weights, layer).reshape(photos, people, 3 * HEADS, -1).swapaxes(1, 2)
        query, key, value = (
            parts[:, start : start + HEADS] for start in range(0, 3 * HEADS, HEADS)
        )
        pull = library.moveaxis(dense(relations, weights, f"{layer}_relations"), 3, 1)
        share = library.exp((query @ key.swapaxes(2, 3) + pull).clip(max=30)) * is_other
        share = share / (1 + share.sum(3)[..., None])  # the rest goes to nobody, so heads can count
        taken = (share @ value).swapaxes(1, 2), share.swapaxes(1, 2) @ relations
        return join([part.reshape(photos, people, -1) for part in taken], 2)

    state = dense(inputs, weights, "own").clip(min=0)
    state = state + dense(join([state, attend(state, "first")], 2), weights, "mix").clip(min=0)
    return join([inputs, attend(state, "second") - weights["usual_context"]], 2)


def explained(inputs: Floats, weights: Weights) -> tuple[Floats, Floats]:
    """The `outputs` of `(n, k)` inputs, and `(n, k)` parts of the first one's rise from all zeros.

    The parts follow DeepLIFT's rescale rule (Shrikumar et al., 2017): each ReLU counts with its
    slope between the average input and this one.
    """
    wide, narrow, output = (weights[layer] for layer in ("wide", "narrow", "output"))
    change, slopes = _through_relu(weights["wide_bias"], inputs @ wide)
    usual = dense(weights["wide_bias"].clip(min=0), weights, "narrow")
    change, later = _through_relu(usual, change @ narrow)
    slopes *= later @ (narrow * output[:, 0]).T
    return dense(usual.clip(min=0) + change, weights, "output"), inputs * (slopes @ wide.T)


def _through_relu(reference: Floats, change: Floats) -> tuple[Floats, Floats]:
    """The change after a ReLU, and its ratio to the change before."""
    after = np.maximum(change, -reference)
    after += np.minimum(reference, 0)
    return after, after / (change + 1e-300)
