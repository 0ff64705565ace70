"""A small builder of ONNX graphs, and convolutions read from a checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from maincharacter.base.arrays import Floats
from maincharacter.models.checkpoint import Module

Shape = Sequence[int | str]
_ANY_IMAGE = (1, 3, "height", "width")


@dataclass(frozen=True)
class Convolution:
    """A convolution with its batch normalisation folded in, and whether SiLU follows."""

    weight: Floats
    bias: Floats
    stride: tuple[int, int]
    padding: tuple[int, int]
    groups: int
    silu: bool

    @classmethod
    def read(cls, module: Module) -> Self:
        """From a bare `Conv2d`, or from Ultralytics' `Conv` block around one."""
        conv = module if module.kind == "Conv2d" else module["conv"]
        weight, bias = conv.tensor("weight"), conv.tensor("bias")
        assert weight is not None
        if bias is None:
            bias = np.zeros(len(weight), np.float32)
        if "bn" in module:
            norm = module["bn"]
            names = ("weight", "bias", "running_mean", "running_var")
            gain, shift, mean, variance = (np.asarray(norm.tensor(name)) for name in names)
            gain = gain / np.sqrt(variance + np.float32(norm.settings["eps"]))
            weight, bias = weight * gain[:, None, None, None], (bias - mean) * gain + shift
        activation = module["act"].kind if "act" in module else "Identity"
        if activation not in ("SiLU", "Identity"):
            raise ValueError(f"it has an unknown activation, {activation}")
        stride, padding, groups = (conv.settings[key] for key in ("stride", "padding", "groups"))
        return cls(weight, bias, stride, padding, groups, activation == "SiLU")

    def halves(self) -> tuple[Self, Self]:
        """Two convolutions that give the two halves of the channels, which saves a split."""
        half = len(self.bias) // 2
        return (
            replace(self, weight=self.weight[:half], bias=self.bias[:half]),
            replace(self, weight=self.weight[half:], bias=self.bias[half:]),
        )


class Graph:
    """Collects nodes. An input is the name of a value, or else a constant."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self.channels: dict[str, int] = {}  # of each convolution's result

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        output = f"{kind}_{len(self._nodes)}"
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], output, **attributes))
        return output

    def slice(self, value: str, start: int, end: int, axis: int) -> str:
        return self.op("Slice", value, [start], [end], [axis])

    def silu(self, value: str) -> str:
        return self.op("Mul", value, self.op("Sigmoid", value))

    def convolve(self, value: str, conv: Convolution) -> str:
        settings = {"strides": conv.stride, "pads": conv.padding * 2, "group": conv.groups}
        value = self.op("Conv", value, conv.weight, conv.bias, **settings)
        value = self.silu(value) if conv.silu else value
        self.channels[value] = len(conv.bias)
        return value

    def serialize(
        self, image: str, outputs: Mapping[str, Shape], shape: Shape = _ANY_IMAGE
    ) -> bytes:
        """The model, whose one input has the `shape`. `outputs` has shapes too."""
        describe = helper.make_tensor_value_info
        graph = helper.make_graph(
            self._nodes,
            "network",
            [describe(image, TensorProto.FLOAT, shape)],
            [describe(name, TensorProto.FLOAT, sides) for name, sides in outputs.items()],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
