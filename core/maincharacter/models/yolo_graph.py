"""The ONNX graph of a YOLO11 pose checkpoint, driven by the checkpoint's own module tree."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maincharacter.models.checkpoint import Module
from maincharacter.models.graph import Convolution, Graph
from maincharacter.models.yolo_head import pose_head

_IMAGE = "images"
_BACKBONE_LAYERS = (4, 6)  # the last at strides 8 and 16


@dataclass(frozen=True)
class _Enlarged:
    """A coarse map that is yet to be enlarged, and the fine map whose channels follow its own.

    The 1x1 convolutions that read it do less work, to the same result, before it is enlarged.
    """

    coarse: str
    factor: float
    beside: str = ""


def build_pose_graph(model: Module, min_confidence: float, same_person_iou: float) -> bytes:
    """A model from `[1, 3, height, width]` RGB/255 to `[1, 56, people]`, and five feature maps.

    The first is the layout of Ultralytics' export, with only the best anchor of each person.
    The maps are `[1, channels, rows, columns]`: two of the backbone, and the three of the neck.
    """
    blocks = _Blocks()
    *layers, head = model["model"]
    if head.kind != "Pose" or list(head.settings["kpt_shape"]) != [17, 3]:
        raise ValueError(f"expected a Pose head with 17 keypoints, got {head.kind}")
    outputs: list[Any] = []
    for layer in layers:
        source = layer.settings["f"]
        if layer.kind == "Upsample":
            outputs.append(_Enlarged(outputs[source], float(layer.settings["scale_factor"])))
        elif layer.kind == "Concat":
            first, second = (outputs[index] for index in source)
            is_late = isinstance(first, _Enlarged)
            outputs.append(
                replace(first, beside=second) if is_late else blocks.join([first, second])
            )
        else:
            outputs.append(blocks.run(layer, outputs[source] if outputs else _IMAGE))
    levels = [outputs[index] for index in head.settings["f"]]
    maps = [blocks.run(branch, level) for branch, level in zip(head["cv3"], levels, strict=True)]
    output = pose_head(blocks.graph, head, levels, maps, min_confidence, same_person_iou)
    features = [outputs[index] for index in _BACKBONE_LAYERS] + levels
    shapes: dict[str, list[int | str]] = {
        name: [1, *(f"{name}_{axis}" for axis in ("channels", "rows", "columns"))]
        for name in features
    }
    return blocks.graph.serialize(_IMAGE, {output: [1, 56, "people"], **shapes})


class _Blocks:
    """The forward pass of each kind of block, as graph nodes."""

    def __init__(self) -> None:
        self.graph = Graph()

    def join(self, values: list[str]) -> str:
        return self.graph.op("Concat", *values, axis=1)

    def run(self, block: Module, value: str) -> str:
        op = self.graph.op
        match block.kind:
            case "Conv" | "DWConv" | "Conv2d":
                return self.graph.convolve(value, Convolution.read(block))
            case "Sequential":
                for child in block:
                    value = self.run(child, value)
                return value
            case "Bottleneck":
                return self._residual(block, value, self._chain(block, value, "cv1", "cv2"))
            case "C3k2" | "C2f":
                parts = self._halves(block["cv1"], value)
                for child in block["m"]:
                    parts.append(self.run(child, parts[-1]))
                return self.run(block["cv2"], self.join(parts))
            case "C3k":
                parts = [self._chain(block, value, "cv1", "m"), self.run(block["cv2"], value)]
                return self.run(block["cv3"], self.join(parts))
            case "SPPF":
                side = block["m"].settings["kernel_size"]
                parts = [self.run(block["cv1"], value)]
                for _ in range(3):
                    pool = {"kernel_shape": [side] * 2, "pads": [side // 2] * 4}
                    parts.append(op("MaxPool", parts[-1], **pool))
                return self.run(block["cv2"], self.join(parts))
            case "C2PSA":
                kept, attended = self._halves(block["cv1"], value)
                return self.run(block["cv2"], self.join([kept, self.run(block["m"], attended)]))
            case "PSABlock":
                value = self._residual(block, value, self._attention(block["attn"], value))
                return self._residual(block, value, self.run(block["ffn"], value))
        raise ValueError(f"it has an unknown block, {block.kind}")

    def _chain(self, block: Module, value: str, first: str, second: str) -> str:
        return self.run(block[second], self.run(block[first], value))

    def _halves(self, conv: Module, value: str | _Enlarged) -> list[str]:
        halves = Convolution.read(conv).halves()
        if isinstance(value, _Enlarged):
            return [self._convolve_enlarged(value, half) for half in halves]
        return [self.graph.convolve(value, half) for half in halves]

    def _convolve_enlarged(self, value: _Enlarged, conv: Convolution) -> str:
        graph, linear = self.graph, replace(conv, silu=False)
        first, second = np.split(conv.weight, [graph.channels[value.coarse]], axis=1)
        coarse = graph.convolve(value.coarse, replace(linear, weight=first, bias=0 * conv.bias))
        rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        enlarged = graph.op("Resize", coarse, "", [1.0, 1.0, *[value.factor] * 2], **rule)
        fine = graph.convolve(value.beside, replace(linear, weight=second))
        return graph.silu(graph.op("Add", fine, enlarged))

    def _residual(self, block: Module, value: str, change: str) -> str:
        return self.graph.op("Add", value, change) if block.settings["add"] else change

    def _attention(self, block: Module, value: str) -> str:
        op, cut = self.graph.op, self.graph.slice
        heads, keys, width = (block.settings[key] for key in ("num_heads", "key_dim", "head_dim"))
        joined = op("Reshape", self.run(block["qkv"], value), [1, heads, 2 * keys + width, -1])
        query, key = cut(joined, 0, keys, axis=2), cut(joined, keys, 2 * keys, axis=2)
        values = cut(joined, 2 * keys, 2 * keys + width, axis=2)
        swap = {"perm": [0, 1, 3, 2]}
        affinity = op("MatMul", op("Transpose", query, **swap), key)
        weights = op("Softmax", op("Mul", affinity, block.settings["scale"]), axis=-1)
        shape = op("Shape", value)
        mixed = op("Reshape", op("MatMul", values, op("Transpose", weights, **swap)), shape)
        position = self.run(block["pe"], op("Reshape", values, shape))
        return self.run(block["proj"], op("Add", mixed, position))
