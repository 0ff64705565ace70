"""Training the attention network of `maincharacter.methods.network`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from examples import MOST_PEOPLE
from fitting import Noise, Tensors, new_layers, optimise
from maincharacter.base.arrays import Bools, Floats
from maincharacter.methods.company import RELATION_TERMS, relations
from maincharacter.methods.features import Scene
from maincharacter.methods.network import HEADS, with_context
from maincharacter.models.layers import outputs


@dataclass(frozen=True)
class Recipe:
    steps: int = 1800
    packs: int = 20  # in a batch
    decay: float = 1.2
    width: int = 48
    depth: int = 8  # of a head
    reduced: int = 12  # the columns that a table keeps of a network's features
    noise: float = 0.6  # on the standardised inputs
    seen_noise: float = 0.5  # on the components of a network's features
    unseen: float = 0.25  # the share of examples without those, as in older tables
    dropout: float = 0.15
    seed: int = 0


@dataclass(frozen=True)
class Inputs:
    """For each candidate: standardised features, and components of a network's features or NaN.

    `targets` are `(n, 3)`: main, being a person, and being looked at. `worth` weighs each.
    """

    own: Floats
    seen: Floats
    targets: Floats
    worth: Floats


class Packs:
    """Whole photos side by side in rows of `MOST_PEOPLE` places, so that little is padding."""

    def __init__(self, scene: Scene, chosen: Bools) -> None:
        groups, packs = scene.groups, []
        with_room: list[list[list[int]]] = [[] for _ in range(MOST_PEOPLE + 1)]
        for photo in np.random.default_rng(0).permutation(np.unique(groups.photo[chosen])):
            start, size = groups.starts[photo], groups.sizes[photo]
            fitting = next((some for some in with_room[size:] if some), None)
            if not fitting:
                packs.append([])
            pack = fitting.pop() if fitting else packs[-1]
            pack += range(start, start + size)
            with_room[MOST_PEOPLE - len(pack)].append(pack)
        rows = np.array([pack + [-1] * (MOST_PEOPLE - len(pack)) for pack in packs])
        photo = np.where(rows < 0, -1, groups.photo[rows])
        is_other = (photo[:, :, None] == photo[:, None]) & ~np.eye(MOST_PEOPLE, dtype=bool)
        self.rows, self.is_other = torch.tensor(rows), torch.tensor(is_other[:, None])
        parts = np.array_split(rows, len(rows) // 50 + 1)
        self.relations = torch.cat([torch.tensor(relations(scene, part)).half() for part in parts])


class Judge:
    """A network in training. Given a `reduce` layer, it keeps that as it is."""

    def __init__(self, inputs: Inputs, recipe: Recipe, reduce: torch.Tensor | None = None) -> None:
        torch.manual_seed(recipe.seed)
        self._recipe = recipe
        self._own, self._seen, self._targets, self._worth = (
            torch.tensor(values).float().nan_to_num() for values in vars(inputs).values()
        )
        count, taken = inputs.own.shape[1] + recipe.reduced, HEADS * recipe.depth
        context = taken + HEADS * len(RELATION_TERMS)
        self.weights = new_layers(
            {
                "reduce": (inputs.seen.shape[1], recipe.reduced),
                "own": (count, recipe.width),
                **dict.fromkeys(("first", "second"), (recipe.width, 3 * taken)),
                **dict.fromkeys(
                    ("first_relations", "second_relations"), (len(RELATION_TERMS), HEADS)
                ),
                "mix": (recipe.width + context, recipe.width),
                "wide": (count + context, 64),
                "narrow": (64, 32),
                "output": (32, 3),
            }
        )
        del self.weights["reduce_bias"]
        self._learning = {k: w for k, w in self.weights.items() if k != "reduce" or reduce is None}
        self.weights |= {"usual_context": torch.zeros(context)} | (
            {} if reduce is None else {"reduce": reduce}
        )

    def train(self, packs: Packs) -> None:
        recipe, noise, varies = self._recipe, Noise(), self._own.any(dim=0)

        def batch_loss() -> torch.Tensor:
            some = torch.randint(len(packs.rows), (recipe.packs,))
            rows = packs.rows[some]
            own, seen = noise.on(self._own[rows], recipe.noise * varies), self._seen[rows]
            kept = seen[..., :1].bool() & (torch.rand(recipe.packs, 1, 1) >= recipe.unseen)
            joined = self._joined(packs, some, own, noise.on(seen, recipe.seen_noise) * kept)
            joined = torch.nn.functional.dropout(joined, recipe.dropout)
            worth = self._worth[rows] * (rows >= 0)[..., None]
            return 3 * log_loss(outputs(joined, self.weights), self._targets[rows], worth)

        optimise(self._learning, batch_loss, recipe.steps, recipe.decay)

    def predict(self, packs: Packs, with_seen: bool = True) -> Floats:
        """The outputs for the packs' candidates, in the order of their rows."""
        return outputs(self._all_joined(packs, with_seen), self.weights).numpy()

    def finished(self, packs: Packs, slope: float, shifts: Floats) -> Tensors:
        """The weights as the package reads them: calibrated, and centred on the usual context."""
        weights, count = dict(self.weights), len(self.weights["own"])
        weights["usual_context"] = usual = self._all_joined(packs, True)[:, count:].mean(dim=0)
        weights["wide_bias"] = weights["wide_bias"] + usual @ weights["wide"][count:]
        gain = torch.tensor([slope, 1])
        weights["output"] = weights["output"][:, :2] * gain
        weights["output_bias"] = weights["output_bias"][:2] * gain + torch.tensor(shifts)
        del weights["reduce"]
        return weights

    def _all_joined(self, packs: Packs, with_seen: bool) -> torch.Tensor:
        found = []
        for some in torch.arange(len(packs.rows)).split(200):
            rows = packs.rows[some]
            found.append(
                self._joined(packs, some, self._own[rows], self._seen[rows] * with_seen)[rows >= 0]
            )
        return torch.cat(found)[packs.rows[packs.rows >= 0].argsort()]

    def _joined(
        self, packs: Packs, some: torch.Tensor, own: torch.Tensor, seen: torch.Tensor
    ) -> torch.Tensor:
        inputs = torch.cat([own, seen @ self.weights["reduce"]], 2)
        return with_context(
            inputs, packs.relations[some].float(), packs.is_other[some], self.weights, torch
        )
