"""Write an ONNX graph operator by operator, around parts that torch has traced.

torch cannot trace operators whose output shape depends on the data, such as NMS.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

OPSET, IR_VERSION = 18, 8  # the lowest IR version for this opset, which older runtimes can read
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
        """Return the ONNX model. An input is (type, shape), and an output (value, type, shape)."""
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
            graph, opset_imports=[helper.make_opsetid('', OPSET)], ir_version=IR_VERSION
        )

    def by_group(self, scores: str, groups: str, count: int) -> str:
        """Spread scores (B, N) over (B, count, N), with 0 outside each box's class or level."""
        is_member = self.Equal(self.Unsqueeze(groups, [1]), np.arange(count)[:, None])
        return self.Mul(self.Unsqueeze(scores, [1]), self.Cast(is_member, to=FLOAT))

    def nms(self, boxes: str, scores: str, limit: int, iou_thr: float, score_thr: float) -> str:
        """Run NMS on boxes (B, N, 4) within each group of the scores (B, groups, N).

        Returns the scores as (B, N), with 0 for the suppressed boxes. Unlike mmcv's `batched_nms`,
        it adds no offset for each group to the boxes, which would round or overflow in fp16.
        """
        thresholds = [float(iou_thr)], [max(float(score_thr), 0.0)]
        kept = self.NonMaxSuppression(boxes, scores, [limit], *thresholds)  # image, group, box
        ungrouped = self.ReduceMax(scores, [1], keepdims=0)
        return self.keep_only(ungrouped, self.Gather(kept, [0, 2], axis=1))

    def top_k(self, scores: str, limit: int) -> str:
        """Return the (image, box) indices of each image's highest scores above 0, in order."""
        count = self.Min(self.Shape(scores, start=1), [limit])
        values, boxes = self.TopK(scores, count, outputs=2)
        kept = self.Transpose(self.NonZero(self.Greater(values, 0.0)))  # image, rank
        images = self.Gather(kept, [0], axis=1)
        return self.Concat(images, self.Unsqueeze(self.GatherND(boxes, kept), [1]), axis=1)

    def keep_only(self, scores: str, indices: str) -> str:
        """Return the scores (B, N) with 0 everywhere but at these (image, box) indices."""
        return self.ScatterND(self.Mul(scores, 0.0), indices, self.GatherND(scores, indices))
