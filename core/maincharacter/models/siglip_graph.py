"""The two halves of SigLIP-base as ONNX graphs, built from its published tensors."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from maincharacter.base.arrays import Floats
from maincharacter.models.graph import Graph
from maincharacter.models.transformer import Layers

_LAYERS, _HEADS, _WIDTH, _PATCH = 12, 12, 768, 16
_PROJECTIONS = ("q_proj", "k_proj", "v_proj")


def build_image_graph(tensors: Mapping[str, Floats]) -> bytes:
    """`(1, 3, 224, 224)` RGB from 0 to 255 in, and a `(1, 768)` vector of length 1 out."""
    pooling = {
        f"head.attention.{name}.{part}": third
        for part in ("weight", "bias")
        for name, third in zip(
            _PROJECTIONS, np.split(tensors[f"head.attention.in_proj_{part}"], 3), strict=True
        )
    }
    layers = Layers(graph := Graph(), {**tensors, **pooling}, _WIDTH, _HEADS)
    image = graph.op("Sub", graph.op("Div", "image", 127.5), 1.0)
    projection = layers.pair("embeddings.patch_embedding")
    patches = graph.op("Conv", image, *projection, strides=[_PATCH] * 2)
    tokens = graph.op("Transpose", graph.op("Reshape", patches, [_WIDTH, -1]))
    tokens = layers.normalise(_encode(layers, tokens), "post_layernorm")
    pooled = _attend(layers, tensors["head.probe"][0], tokens, "head.attention")
    vector = _feed_forward(layers, pooled, "head.layernorm", "head.mlp")
    return graph.serialize("image", {graph.op("LpNormalization", vector): [1, _WIDTH]})


def build_text_graph(tensors: Mapping[str, Floats]) -> bytes:
    """The numbers of 64 tokens in, and a `(1, 768)` vector of length 1 out."""
    layers = Layers(graph := Graph(), tensors, _WIDTH, _HEADS)
    numbers = graph.op("Cast", "text", to=TensorProto.INT64)
    tokens = graph.op("Gather", tensors["embeddings.token_embedding.weight"], numbers)
    last = graph.op("Gather", _encode(layers, tokens), [-1])
    vector = layers.dense(layers.normalise(last, "final_layer_norm"), "head")
    return graph.serialize("text", {graph.op("LpNormalization", vector): [1, _WIDTH]}, ["tokens"])


def _encode(layers: Layers, tokens: str) -> str:
    op = layers.graph.op
    tokens = op("Add", tokens, layers.tensors["embeddings.position_embedding.weight"])
    for layer in (f"encoder.layers.{index}" for index in range(_LAYERS)):
        normal = layers.normalise(tokens, f"{layer}.layer_norm1")
        tokens = op("Add", tokens, _attend(layers, normal, normal, f"{layer}.self_attn"))
        tokens = _feed_forward(layers, tokens, f"{layer}.layer_norm2", f"{layer}.mlp")
    return tokens


def _attend(layers: Layers, asking: str | Floats, tokens: str, name: str) -> str:
    mixed, _ = layers.attend(asking, tokens, *(f"{name}.{part}" for part in _PROJECTIONS))
    return layers.dense(mixed, f"{name}.out_proj")


def _feed_forward(layers: Layers, tokens: str, norm: str, name: str) -> str:
    hidden = layers.dense(layers.normalise(tokens, norm), f"{name}.fc1")
    hidden = layers.graph.op("FastGelu", hidden, domain="com.microsoft")  # GELU by way of tanh
    return layers.graph.op("Add", tokens, layers.dense(hidden, f"{name}.fc2"))
