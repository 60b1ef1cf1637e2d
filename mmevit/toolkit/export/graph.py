"""Write an ONNX graph operator by operator, around parts that torch has traced.

torch cannot trace what has a shape that depends on the data, such as NMS and all that follows it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

OPSET = 18
FLOAT, UINT8, INT64, BOOL = 1, 2, 7, 9  # ONNX's codes


class Graph:
    """`graph.Add(a, 1.0)` appends that operator, and returns the name of its output.

    An input is the name of an earlier output, '' to leave it out, or numbers.
    """

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return partial(self._append, operator)

    def _append(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        from onnx import helper

        name = f'{operator}_{len(self.nodes)}'
        names = [f'{name}_{i}' for i in range(outputs)]
        given = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, given, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def _constant(self, value: Any) -> str:
        from onnx import numpy_helper

        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == 'f' else np.int64)
        self.constants.append(numpy_helper.from_array(array, f'constant_{len(self.constants)}'))
        return self.constants[-1].name

    def include(self, name: str, traced: Any, *inputs: str) -> list[str]:
        """Run a traced model on these inputs. Returns the names of its outputs."""
        from onnx import compose, helper

        part = compose.add_prefix(traced, f'{name}/').graph
        for given, own in zip(inputs, part.input, strict=True):
            self.nodes.append(helper.make_node('Identity', [given], [own.name], own.name))
        self.nodes += part.node
        self.constants += part.initializer
        return [output.name for output in part.output]

    def model(self, inputs: dict[str, tuple], outputs: dict[str, tuple]) -> Any:
        """An input is (type, shape), and an output (the name of its value, type, shape)."""
        from onnx import helper

        renames = [helper.make_node('Identity', [x[0]], [name]) for name, x in outputs.items()]
        graph = helper.make_graph(
            [*self.nodes, *renames],
            'detector',
            [helper.make_tensor_value_info(name, *x) for name, x in inputs.items()],
            [helper.make_tensor_value_info(name, *x[1:]) for name, x in outputs.items()],
            self.constants,
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid('', OPSET)], ir_version=10
        )

    def nms(self, boxes: str, scores: str, limit: int, iou_thr: float, score_thr: float) -> str:
        """The rows to keep of boxes (N, 4), by falling score."""
        boxes, scores = self.Unsqueeze(boxes, [0]), self.Unsqueeze(scores, [0])
        return self.Gather(self.batched_nms(boxes, scores, limit, iou_thr, score_thr), 1, axis=1)

    def batched_nms(
        self, boxes: str, scores: str, limit: int, iou_thr: float, score_thr: float
    ) -> str:
        """The image and the row of each to keep, of boxes (B, N, 4)."""
        scores = self.Unsqueeze(scores, [1])
        rows = self.NonMaxSuppression(boxes, scores, [limit], [float(iou_thr)], [float(score_thr)])
        return self.Gather(rows, [0, 2], axis=1)

    def rows_where(self, condition: str) -> str:
        return self.Squeeze(self.NonZero(condition), [0])
