"""A few small ReLU networks in numpy, whose mean output is split exactly among their inputs."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from maincharacter.base.arrays import Floats

MAX_DEVIATIONS = 5  # inputs further than this from the training mean are clipped


@dataclass(frozen=True)
class Ensemble:
    """`members` networks with two hidden layers, on standardised inputs.

    Shapes: `mean` and `scale` `(inputs,)`; `w1` `(members, inputs, a)`; `w2` `(members, a, b)`;
    `w3` `(members, b, 1)`; each bias `(members, 1, outputs of its layer)`.
    """

    mean: Floats
    scale: Floats
    w1: Floats
    b1: Floats
    w2: Floats
    b2: Floats
    w3: Floats
    b3: Floats

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as arrays:
            # Doubles, so that a rounded score does not depend on the batch that it came in.
            return cls(*(arrays[field.name].astype(np.float64) for field in fields(cls)))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{k: v.astype(np.float32) for k, v in vars(self).items()})

    def predict(self, features: Floats) -> Floats:
        hidden = np.maximum(self._standardised(features) @ self.w1 + self.b1, 0)
        hidden = np.maximum(hidden @ self.w2 + self.b2, 0)
        return (hidden @ self.w3 + self.b3).mean(axis=0)[:, 0]

    def explain(self, features: Floats) -> tuple[float, Floats]:
        """The output for the average input, and `(n, inputs)` parts that add up to the rest.

        The parts follow DeepLIFT's rescale rule (Shrikumar et al., 2017): each ReLU counts with
        its slope between the average input and this one.
        """
        inputs = self._standardised(features)
        slopes, base = np.zeros_like(inputs), 0.0
        for w1, b1, w2, b2, w3, b3 in zip(
            self.w1, self.b1, self.w2, self.b2, self.w3, self.b3, strict=True
        ):
            change, first = _through_relu(b1, inputs @ w1)
            middle = np.maximum(b1, 0) @ w2 + b2
            _, second = _through_relu(middle, change @ w2)
            first *= second @ (w2 * w3.T).T
            slopes += first @ w1.T
            base += (np.maximum(middle, 0) @ w3 + b3).item()
        return base / len(self.w1), inputs * slopes / len(self.w1)

    def _standardised(self, features: Floats) -> Floats:
        inputs = np.subtract(features, self.mean, order="C")
        inputs /= self.scale
        return inputs.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=inputs)


def _through_relu(reference: Floats, change: Floats) -> tuple[Floats, Floats]:
    """The change after a ReLU, and its ratio to the change before."""
    after = np.maximum(change, -reference)
    after += np.minimum(reference, 0)
    return after, after / (change + 1e-300)
