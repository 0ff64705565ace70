"""YOLO11's pose head, computed only around the anchors that hold a person.

The box and keypoint branches are a third of the network's work, yet only a few dozen of their
thousands of outputs are ever read. Here each convolution gathers the 3x3 neighbourhoods of the
cells that matter and multiplies those, which gives the same numbers for the kept anchors.
"""

import numpy as np
from onnx import TensorProto

from maincharacter.models.checkpoint import Module
from maincharacter.models.graph import Convolution, Graph

_BORDER = [0, 0, 1, 1] * 2  # one cell of padding around a [1, channels, height, width] map


def pose_head(
    graph: Graph, head: Module, levels: list[str], logits: list[str], min_confidence: float
) -> str:
    """`[1, 56, anchors]`: centre, size, score and 17 keypoints of each kept anchor."""
    if head.settings["nc"] != 1:
        raise ValueError(f"expected one class, got {head.settings['nc']}")
    rows = []
    for index, stride in enumerate(np.asarray(head.tensor("stride"))):
        level = _Level(graph, levels[index], logits[index], min_confidence)
        box = level.box(level.branch(head["cv2"][index]), head.settings["reg_max"], float(stride))
        keypoints = level.keypoints(level.branch(head["cv4"][index]), float(stride))
        rows.append(graph.op("Concat", box, level.score, keypoints, axis=1))
    return graph.op("Unsqueeze", graph.op("Transpose", graph.op("Concat", *rows, axis=0)), [0])


class _Level:
    """One feature map. Cells are numbered row by row on the map padded by one cell."""

    def __init__(self, graph: Graph, features: str, logits: str, min_confidence: float) -> None:
        self.graph, op = graph, graph.op
        scores = op("Sigmoid", logits)
        kept = op("Cast", op("Greater", scores, min_confidence), to=TensorProto.FLOAT)
        near = op("MaxPool", kept, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
        kept_cells, near_cells = (self._cells(mask) for mask in (kept, near))

        width = op("Add", op("Shape", features, start=3), 2)
        down, right = np.mgrid[-1:2, -1:2].reshape(2, 9)
        around = op("Add", op("Mul", width, down), right)
        self.score = op("Gather", self._flat(scores), kept_cells)
        place = op("Concat", op("Mod", kept_cells, width), op("Div", kept_cells, width), axis=1)
        self.place = op("Sub", op("Cast", place, to=TensorProto.FLOAT), 1.0)

        table = op(
            "Flatten", op("Transpose", op("Pad", features, _BORDER), perm=[0, 2, 3, 1]), axis=3
        )
        self.patches = op("Flatten", op("Gather", table, op("Add", near_cells, around)))
        # The first convolution's row for each cell, counted from 1; 0 stands for the padding.
        is_near = op("Cast", self._flat(near), to=TensorProto.INT64)
        row_of_cell = op("Mul", op("CumSum", is_near, 0), is_near)
        self.neighbours = op("Gather", row_of_cell, op("Add", kept_cells, around))

    def branch(self, branch: Module) -> str:
        """Two 3x3 convolutions and a 1x1 one, as `(kept anchors, channels)`."""
        op = self.graph.op
        first, second, last = (Convolution.read(block) for block in branch)
        hidden = self._multiply(self.patches, first)
        hidden = op("Concat", np.zeros((1, len(first.bias))), hidden, axis=0)
        hidden = self._multiply(op("Flatten", op("Gather", hidden, self.neighbours)), second)
        return self._multiply(hidden, last)

    def box(self, bins: str, count: int, stride: float) -> str:
        """Centre and size, from a distribution over the distance to each of the four sides."""
        op = self.graph.op
        shares = op("Softmax", op("Reshape", bins, [-1, 4, count]), axis=2)
        to_box = np.array([[-0.5, 0, 1, 0], [0, -0.5, 0, 1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
        by_bin = np.kron(to_box, np.arange(count)[:, None])
        offset = op("MatMul", op("Flatten", shares), by_bin)
        anchor = op("MatMul", op("Add", self.place, 0.5), np.eye(2, 4))
        return op("Mul", op("Add", offset, anchor), stride)

    def keypoints(self, raw: str, stride: float) -> str:
        op = self.graph.op
        is_confidence = np.tile([0.0, 0.0, 1.0], 17)
        anchor = op("MatMul", self.place, np.tile(np.eye(2, 3), 17))
        position = op("Mul", op("Add", op("Mul", raw, 2.0), anchor), stride * (1 - is_confidence))
        return op("Add", position, op("Mul", op("Sigmoid", raw), is_confidence))

    def _flat(self, single_channel: str) -> str:
        return self.graph.op("Reshape", self.graph.op("Pad", single_channel, _BORDER), [-1])

    def _cells(self, mask: str) -> str:
        """`(cells, 1)` numbers of the cells that are set."""
        return self.graph.op("Transpose", self.graph.op("NonZero", self._flat(mask)))

    def _multiply(self, patches: str, conv: Convolution) -> str:
        matrix = conv.weight.transpose(2, 3, 1, 0).reshape(-1, len(conv.bias))
        value = self.graph.op("Add", self.graph.op("MatMul", patches, matrix), conv.bias)
        return self.graph.silu(value) if conv.silu else value
