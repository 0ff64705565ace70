"""The method of Ghosh and Dhall: a multiple-instance network over the three most intense faces."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Groups
from maincharacter.base.columns import whole
from maincharacter.cues import embedding, expression
from maincharacter.cues.anatomy import body_box
from maincharacter.cues.base import Cues, Parameters
from maincharacter.methods.base import Decision, Method, Parameter
from maincharacter.methods.baselines import GHOSH_AND_DHALL, name_one, one_named
from maincharacter.methods.learned import probability
from maincharacter.models import DATA_FOLDER

KINDS = ("embedding", "framing")
POOLINGS = ("mean", "max")
MODELS = {pooling: DATA_FOLDER / f"affect-{pooling}.npz" for pooling in POOLINGS}
Weights = Mapping[str, Floats]


def instances(cues: Cues) -> dict[str, Floats]:
    """The network's `(n, k)` inputs, by their kind."""
    head, body = cues.box("head"), body_box(cues.people, cues.size)
    frame = np.tile(cues.size, 2)
    sizes = [np.log(boxes.area(box / frame) + 1e-5) for box in (head, body)]
    x, y = np.stack([boxes.centre(box / frame) - 0.5 for box in (head, body)], axis=1).T
    return {
        "embedding": cues.matrix(embedding.NAMES),
        "framing": np.column_stack([*sizes, *np.abs(x), *y, cues["confidence"]]),
    }


def standardised(inputs: Floats, weights: Weights) -> Floats:
    return np.clip((inputs - weights["mean"]) / weights["scale"], -5, 5)


def influence(inputs: Floats, bags: Groups, weights: Weights, pooling: str) -> Floats:
    """An output from 0 to 1 for each instance, given the others in its bag."""

    def dense(values: Floats, layer: str) -> Floats:
        return values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]

    def swish(values: Floats) -> Floats:
        return values * probability(values)

    own = swish(dense(swish(dense(standardised(inputs, weights), "first")), "second"))
    pooled = bags.max(own) if pooling == "max" else bags.sum(own) / bags.sizes[bags.photo, None]
    return probability(dense(swish(dense(np.hstack([own, pooled]), "joined")), "output"))[:, 0]


def decide_with(cues: Cues, weights: Weights, pooling: str, kinds: Sequence[str]) -> Decision:
    """The verdict of a network that takes these `kinds` of inputs."""
    shown, inputs = expression.in_group(cues.people, cues.repeats), cues.once(instances)
    compared = shown & ~np.isnan(inputs["embedding"]).any(axis=1)
    alone = shown & (cues.groups.sum(shown) == 1)
    score = alone.astype(np.float64)
    if compared.any():
        bags = Groups(np.unique(cues.groups.photo[compared], return_counts=True)[1])
        chosen = np.hstack([inputs[kind][compared] for kind in kinds])
        score[compared] = influence(chosen, bags, weights, pooling)
    decision = name_one(cues, score, shown)
    decision.details["top_three"] = np.where(shown, compared | alone, np.nan)
    return decision


def decide(cues: Cues, parameters: Parameters) -> Decision:
    pooling = POOLINGS[round(parameters["max_pooling"])]
    return decide_with(cues, _weights(pooling), pooling, KINDS)


def _rule(is_main: pl.Expr, _: Parameters) -> pl.Expr:
    return (
        pl.when(~is_main & (pl.col("top_three") == 0))
        .then(pl.lit("the face is not among the photo's three most intense"))
        .otherwise(one_named(is_main, "the highest influence among the most intense faces"))
    )


@cache
def _weights(pooling: str) -> Weights:
    with np.load(MODELS[pooling], allow_pickle=False) as arrays:
        return {name: array.astype(np.float64) for name, array in arrays.items()}


METHOD = Method(
    "affect",
    "Ghosh and Dhall: the one most influential person among the three most intense faces",
    decide,
    _rule,
    {
        "max_pooling": Parameter(
            0, 0, 1, "0 pools the faces by their mean, 1 by their maximum", False
        )
    },
    {"top_three": whole("1 if the face is among the photo's three most intense, else 0")},
    needs=("expression", "embedding"),
    models=(*MODELS.values(), embedding.PROJECTION, expression.MODEL),
    training="faces of FER2013, and photographs of Flickr30k with labels derived from captions",
    references=(GHOSH_AND_DHALL,),
)
