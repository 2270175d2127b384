"""Writing an ONNX graph as arithmetic."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.extras import import_extra

_ML = "ai.onnx.ml"
_OPSET, _OPSET_OF_TEXT, _OPSET_OF_ML = 17, 20, 2
_OF_TEXT = ("RegexFullMatch", "StringSplit")
_MOST_BYTES = 2**31 - 2**24  # A protocol buffer holds 2 GB, nodes included.


class Graph:
    """``graph("Exp", x)`` adds a node. Inputs that are not a ``Tensor`` become constants."""

    def __init__(self, precision: str) -> None:
        self._onnx = import_extra("onnx", "ONNX export", "onnx")
        self.dtype = np.dtype(precision)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._bytes = 0
        self._names = (f"widemargin/{number}" for number in itertools.count())  # No column's.

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list["Tensor"]:
        """A node that has ``count`` outputs."""
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        outputs = list(itertools.islice(self._names, count))
        self._nodes.append(self._onnx.helper.make_node(operator, names, outputs, **attributes))
        return [Tensor(self, name) for name in outputs]

    def reserve(self, values: int) -> None:
        """Refuse, before they are made, this many more constants than a file can hold."""
        if self._bytes + values * self.dtype.itemsize > _MOST_BYTES:
            raise ValueError(
                "An ONNX file holds at most 2 GB, and this model needs more: its support vectors "
                "and weights are stored there with all their zeros."
            )

    def dense(self, matrix: Matrix) -> Floats:
        self.reserve(math.prod(matrix.shape))
        return matrix.toarray() if sparse.issparse(matrix) else matrix

    def _constant(self, value: Any) -> str:
        array = self.dense(value if sparse.issparse(value) else np.asarray(value))
        if array.dtype.kind == "f":
            if np.abs(array).max(initial=0) > np.finfo(self.dtype).max:
                raise ValueError(f"A number in this model is too large for {self.dtype}.")
            array = array.astype(self.dtype)
        elif array.dtype.kind == "i":
            array = array.astype(np.int64)
        return self.exactly(array.astype(object) if array.dtype.kind == "U" else array).name

    def exactly(self, array: Any) -> "Tensor":
        """A constant that keeps its own type."""
        self._bytes += array.nbytes
        self._constants.append(self._onnx.numpy_helper.from_array(array, next(self._names)))
        return Tensor(self, self._constants[-1].name)

    def cast(self, tensor: "Tensor", dtype: Any = None) -> "Tensor":
        return self("Cast", tensor, to=self._type(dtype))

    def joined(self, parts: list["Tensor"]) -> "Tensor":
        return parts[0] if len(parts) == 1 else self("Concat", *parts, axis=1)

    def looked_up(self, text: "Tensor", places: dict[str, int]) -> "Tensor":
        """Each string's place, or -1 if it has none."""
        table = {"keys_strings": list(places), "values_int64s": list(places.values())}
        return self("LabelEncoder", text, domain=_ML, default_int64=-1, **table)

    def checked(self, values: "Tensor", are_bad: "Tensor", message: str) -> "Tensor":
        """``values``, or an error at run time. ONNX has no assertion, but it checks indices."""
        return values + self("Gather", [0.0], self.cast(are_bad, np.int64), name=self._of(message))

    def _of(self, message: str) -> str:
        return f"{message} ({next(self._names)})"

    def summed_over_features(
        self, term: Callable[["Tensor", "Tensor"], "Tensor"], rows: "Tensor", support: Floats
    ) -> "Tensor":
        """(rows, support vectors), in a loop: all terms at once would take too much memory."""
        zeros = rows.row_sums() * np.zeros(len(support))
        columns = self("Transpose", self("Unsqueeze", rows, [2]), perm=[1, 0, 2])
        outer, self._nodes = self._nodes, []
        total, x, z = (Tensor(self, next(self._names)) for _ in range(3))
        result = total + term(x, z)
        count = len(support)
        sources = [self._declared(t.name, (n,)) for t, n in ((total, count), (x, 1))]
        sources.append(
            self._onnx.helper.make_tensor_value_info(z.name, self._type(None), [1, count])
        )
        ends = sources, [self._declared(result.name, (count,))]
        body, self._nodes = self._onnx.helper.make_graph(self._nodes, "feature", *ends), outer
        return self("Scan", zeros, columns, support.T[:, None], body=body, num_scan_inputs=2)

    def _type(self, dtype: Any) -> int:
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        return self._onnx.helper.np_dtype_to_tensor_dtype(dtype)

    def input(self, name: str, shape: tuple[int, ...], dtype: Any = None) -> "Tensor":
        self._inputs.append(self._declared(name, shape, dtype))
        return Tensor(self, name)

    def output(
        self, name: str, tensor: "Tensor", shape: tuple[int, ...], dtype: Any = None
    ) -> None:
        if any(name == each.name for each in self._inputs):
            raise ValueError(f"ONNX export gives an output the name {name!r}. Rename that column.")
        self._nodes.append(self._onnx.helper.make_node("Identity", [tensor.name], [name]))
        self._outputs.append(self._declared(name, shape, dtype))

    def _declared(self, name: str, shape: tuple[int, ...], dtype: Any = None) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])

    def serialized(self, metadata: dict[str, str]) -> bytes:
        """In the oldest versions that have its operators, so that old runtimes take it."""
        helper, used = self._onnx.helper, {(node.domain, node.op_type) for node in self._nodes}
        has_text = any(operator in _OF_TEXT for _, operator in used)
        versions = {"": _OPSET_OF_TEXT if has_text else _OPSET, _ML: _OPSET_OF_ML}
        model = helper.make_model(
            helper.make_graph(self._nodes, "svm", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(d, versions[d]) for d in sorted(dict(used))],
            ir_version=9 if has_text else 8,
            producer_name="widemargin",
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())


def _binary(operator: str) -> Any:
    return lambda self, other: self.graph(operator, self, other)


class Tensor:
    """A value in a graph, with a row for each sample."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__ = _binary("Add"), _binary("Sub"), _binary("Mul")
    __truediv__, __matmul__, __pow__ = _binary("Div"), _binary("MatMul"), _binary("Pow")

    def __neg__(self) -> "Tensor":
        return self.graph("Neg", self)

    def take(self, places: Any, axis: int = 1) -> "Tensor":
        return self.graph("Gather", self, places, axis=axis)

    def row_sums(self) -> "Tensor":
        return self.graph("ReduceSum", self, [1], keepdims=1)

    def over(self, divisors: "Tensor") -> "Tensor":
        """Divided, but not by zero."""
        return self / self.graph("Where", self.graph("Greater", divisors, 0.0), divisors, 1.0)

    def over_root_of(self, squares: "Tensor") -> "Tensor":
        return self.over(self.graph("Sqrt", squares))
