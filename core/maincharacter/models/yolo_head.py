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
_ALL = 1 << 30


def pose_head(
    graph: Graph,
    head: Module,
    levels: list[str],
    logits: list[str],
    min_confidence: float,
    same_person_iou: float,
) -> str:
    """`[1, 56, people]`: centre, size, score and 17 keypoints of each person's best anchor."""
    if head.settings["nc"] != 1:
        raise ValueError(f"expected one class, got {head.settings['nc']}")
    op, strides = graph.op, np.asarray(head.tensor("stride")).tolist()
    scores = [op("Sigmoid", level) for level in logits]
    marks = [op("Greater", level, min_confidence) for level in scores]
    tables = [
        op("Flatten", op("Transpose", op("Pad", level, _BORDER), perm=[0, 2, 3, 1]), axis=3)
        for level in levels
    ]
    boxes = []
    for table, marked, score, branch, stride in zip(
        tables, marks, scores, head["cv2"], strides, strict=True
    ):
        cells = _Cells(graph, table, marked)
        box = cells.box(cells.branch(branch), head.settings["reg_max"], stride)
        boxes.append(op("Concat", box, cells.read(score), axis=1))
    found = op("Concat", *boxes, axis=0)
    best, marks = _best_of_each_person(graph, found, marks, same_person_iou)
    points = []
    for table, marked, branch, stride in zip(tables, marks, head["cv4"], strides, strict=True):
        cells = _Cells(graph, table, marked)
        points.append(cells.keypoints(cells.branch(branch), stride))
    rows = op("Concat", op("Gather", found, best), op("Concat", *points, axis=0), axis=1)
    return op("Unsqueeze", op("Transpose", rows), [0])


def _best_of_each_person(
    graph: Graph, found: str, marks: list[str], same_person_iou: float
) -> tuple[str, list[str]]:
    """The rows of `found` that no surer box overlaps, in order, and the marks of those alone."""
    op = graph.op
    boxes = op("Unsqueeze", graph.slice(found, 0, 4, axis=1), [0])
    scores = op("Reshape", graph.slice(found, 4, 5, axis=1), [1, 1, -1])
    picks = op("NonMaxSuppression", boxes, scores, [_ALL], [same_person_iou], center_point_box=1)
    best = op("Unique", op("Gather", picks, 2, axis=1))  # which also sorts
    flat = op("Concat", *(op("Reshape", marked, [-1]) for marked in marks), axis=0)
    anchors = op("Gather", op("Reshape", op("NonZero", flat), [-1]), best)
    kept = op("ScatterElements", op("Xor", flat, flat), anchors, op("Gather", flat, anchors))
    fewer, start = [], op("Identity", [0])
    for marked in marks:
        end = op("Add", start, op("Size", marked))
        fewer.append(op("Reshape", op("Slice", kept, start, end), op("Shape", marked)))
        start = end
    return best, fewer


class _Cells:
    """The marked cells of one feature map.

    Cells are numbered row by row on the map padded by one cell, and `table` has their features.
    """

    def __init__(self, graph: Graph, table: str, marked: str) -> None:
        self.graph, op = graph, graph.op
        kept = op("Cast", marked, to=TensorProto.FLOAT)
        near = self._flat(op("MaxPool", kept, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))
        self.cells, near_cells = (
            op("Transpose", op("NonZero", mask)) for mask in (self._flat(kept), near)
        )

        width = op("Add", op("Shape", marked, start=3), 2)
        down, right = np.mgrid[-1:2, -1:2].reshape(2, 9)
        around = op("Add", op("Mul", width, down), right)
        place = op("Concat", op("Mod", self.cells, width), op("Div", self.cells, width), axis=1)
        self.place = op("Sub", op("Cast", place, to=TensorProto.FLOAT), 1.0)

        self.patches = op("Flatten", op("Gather", table, op("Add", near_cells, around)))
        # The first convolution's row for each cell, counted from 1; 0 stands for the padding.
        is_near = op("Cast", near, to=TensorProto.INT64)
        row_of_cell = op("Mul", op("CumSum", is_near, 0), is_near)
        self.neighbours = op("Gather", row_of_cell, op("Add", self.cells, around))

    def read(self, single_channel: str) -> str:
        return self.graph.op("Gather", self._flat(single_channel), self.cells)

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

    def _multiply(self, patches: str, conv: Convolution) -> str:
        matrix = conv.weight.transpose(2, 3, 1, 0).reshape(-1, len(conv.bias))
        value = self.graph.op("Add", self.graph.op("MatMul", patches, matrix), conv.bias)
        return self.graph.silu(value) if conv.silu else value
