"""DINOv2-small as an ONNX graph, built from its published tensors."""

from collections.abc import Mapping

import numpy as np

from maincharacter.base.arrays import Floats
from maincharacter.models.graph import Graph
from maincharacter.models.transformer import Layers

_LAYERS, _HEADS, _WIDTH, _PATCH, _TRAINED_GRID = 12, 6, 384, 14, 37
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None] * 255


def build_dino_graph(tensors: Mapping[str, Floats]) -> bytes:
    """RGB from 0 to 255 in, with sides that are multiples of 14.

    Out come the `(tokens, 384)` features, the class token first, and the `(6, tokens, tokens)`
    attention of the last layer.
    """
    graph = Graph()
    layers = Layers(graph, tensors, _WIDTH, _HEADS)
    pair, normalise, dense = layers.pair, layers.normalise, layers.dense

    def gelu(value: str) -> str:
        bell = graph.op("Add", graph.op("Erf", graph.op("Div", value, np.sqrt(2))), 1.0)
        return graph.op("Mul", graph.op("Mul", value, bell), 0.5)

    image = graph.op("Div", graph.op("Sub", "image", _MEAN), _SPREAD)
    projection = pair("embeddings.patch_embeddings.projection")
    patches = graph.op("Conv", image, *projection, strides=[_PATCH] * 2)
    places = tensors["embeddings.position_embeddings"][0]
    grid = places[1:].T.reshape(1, _WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    grid_now = graph.op("Resize", grid, "", "", graph.op("Shape", patches), mode="cubic")
    patches = graph.op("Reshape", graph.op("Add", patches, grid_now), [_WIDTH, -1])
    first = tensors["embeddings.cls_token"][0] + places[:1]
    tokens = graph.op("Concat", first, graph.op("Transpose", patches), axis=0)

    for layer in (f"encoder.layer.{index}" for index in range(_LAYERS)):
        normal, within = normalise(tokens, f"{layer}.norm1"), f"{layer}.attention.attention"
        names = (f"{within}.{part}" for part in ("query", "key", "value"))
        mixed, attention = layers.attend(normal, normal, *names)
        gains = [tensors[f"{layer}.layer_scale{index}.lambda1"] for index in (1, 2)]
        tokens = graph.op("Add", tokens, dense(mixed, f"{layer}.attention.output.dense", gains[0]))
        hidden = gelu(dense(normalise(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
        tokens = graph.op("Add", tokens, dense(hidden, f"{layer}.mlp.fc2", gains[1]))

    features = normalise(tokens, "layernorm")
    return graph.serialize(
        "image", {features: ["tokens", _WIDTH], attention: [_HEADS, "tokens", "tokens"]}
    )
