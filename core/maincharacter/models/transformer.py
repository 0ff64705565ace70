"""The parts that transformers share, as nodes of an ONNX graph."""

from collections.abc import Mapping
from dataclasses import dataclass

from maincharacter.base.arrays import Floats
from maincharacter.models.graph import Graph


@dataclass(frozen=True)
class Layers:
    """Adds layers by their names in `tensors`. Values are `(tokens, width)`."""

    graph: Graph
    tensors: Mapping[str, Floats]
    width: int
    heads: int

    def pair(self, name: str) -> tuple[Floats, Floats]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]

    def normalise(self, value: str, name: str) -> str:
        return self.graph.op("LayerNormalization", value, *self.pair(name), epsilon=1e-6)

    def dense(self, value: str | Floats, name: str, gain: Floats | float = 1.0) -> str:
        weight, bias = self.pair(name)
        return self.graph.op("Gemm", value, weight.T * gain, bias * gain)

    def attend(
        self, asking: str | Floats, value: str, query: str, key: str, content: str
    ) -> tuple[str, str]:
        """What the `asking` tokens take from `value`, and the `(heads, asking, tokens)` attention.

        `query`, `key` and `content` name the three projections.
        """
        op, depth = self.graph.op, self.width // self.heads

        def heads(projected: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", projected, [-1, self.heads, depth]), perm=order)

        queries = heads(self.dense(asking, query, depth**-0.5), [1, 0, 2])
        attention = op("Softmax", op("MatMul", queries, heads(self.dense(value, key), [1, 2, 0])))
        mixed = op("MatMul", attention, heads(self.dense(value, content), [1, 0, 2]))
        return op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [-1, self.width]), attention
