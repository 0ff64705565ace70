"""What the training of all the small networks shares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from maincharacter.base.arrays import Floats

Tensors = dict[str, torch.Tensor]

torch.set_num_threads(1)
torch.set_flush_denormal(True)


def scaling(inputs: Floats) -> dict[str, Floats]:
    """The `mean` and `scale` for `standardised`. What a detector never gives gets no weight."""
    known = np.ma.masked_invalid(inputs)
    spread = known.std(axis=0).filled(0)
    return {"mean": known.mean(axis=0).filled(0), "scale": np.where(spread > 1e-3, spread, np.inf)}


@dataclass(frozen=True)
class Components:
    """The leading principal components of a network's features, half whitened."""

    mean: Floats
    axes: Floats

    @classmethod
    def of(cls, features: Floats, count: int) -> "Components":
        sample = features[:: max(1, len(features) // 15_000)].astype(np.float32)
        sample = sample[~np.isnan(sample[:, 0])]
        mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
        sample = (sample - mean) / spread
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        variances, axes = variances[: -count - 1 : -1], axes[:, : -count - 1 : -1]
        gain = variances**-0.25 / np.sqrt(np.sqrt(variances).mean())
        return cls(mean, axes * gain / spread[:, None])

    def __call__(self, features: Floats) -> Floats:
        return np.vstack([(part - self.mean) @ self.axes for part in np.array_split(features, 20)])

    def followed_by(self, matrix: torch.Tensor, layer: str = "reduce") -> dict[str, Floats]:
        """One layer that takes the features to their components, and those through `matrix`."""
        weights = self.axes @ matrix.numpy()
        return {layer: weights, f"{layer}_bias": -self.mean @ weights}


class Noise:
    """Normal noise cut from one long draw, since drawing it anew would take most of the time."""

    def __init__(self) -> None:
        self._drawn = torch.randn(1 << 21)

    def on(self, values: torch.Tensor, spread: torch.Tensor | float) -> torch.Tensor:
        start = int(torch.randint(len(self._drawn) - values.numel(), ()))
        return values + spread * self._drawn[start : start + values.numel()].view(values.shape)


def new_layers(shapes: dict[str, tuple[int, int]]) -> Tensors:
    weights = {
        name: (torch.rand(shape) * 2 - 1) / shape[0] ** 0.5 for name, shape in shapes.items()
    }
    return weights | {f"{name}_bias": torch.zeros(shape[1]) for name, shape in shapes.items()}


def optimise(
    weights: Tensors, batch_loss: Callable[[], torch.Tensor], steps: int, decay: float
) -> None:
    groups = [
        {
            "params": [w.requires_grad_() for w in weights.values() if w.ndim == axes],
            "weight_decay": pull,
        }
        for axes, pull in ((2, decay), (1, 0))
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, steps, pct_start=0.1, cycle_momentum=False
    )
    for _ in range(steps):
        optimiser.zero_grad()
        batch_loss().backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
    for weight in weights.values():
        weight.requires_grad_(False)


def save(path: Path, weights: Mapping[str, torch.Tensor | Floats]) -> None:
    np.savez_compressed(path, **{name: np.asarray(w, np.float32) for name, w in weights.items()})
