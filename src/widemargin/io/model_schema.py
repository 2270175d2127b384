"""Turns a model into a JSON tree and a list of arrays, and back.

An object is stored as its class's name, its constructor's arguments and, if it is fitted, what its
``_export()`` returns. ``_restore(fitted)`` takes that back and raises ``ValueError`` if it is
inconsistent. Only the classes named here are ever built.

What decoding allocates is in proportion to the file: each array's bytes are used once, and what is
only described, such as the padding of short strings, comes out of one allowance.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from widemargin.runtime.memory import MEGABYTE

# The names are part of the format. Where each class lives is not.
_CLASSES = {
    name: f"widemargin.{module}"
    for module, names in {
        "estimators.exact.classifiers": ["SVC", "NuSVC"],
        "estimators.exact.regressors": ["SVR", "NuSVR"],
        "estimators.exact.quantile": ["QuantileSVR"],
        "estimators.multi_target": ["MultiTarget"],
        "estimators.exact.one_class": ["OneClassSVM"],
        "estimators.linear.machines": ["LinearSVC", "LinearSVR"],
        "estimators.linear.low_rank": ["LowRankSVC", "LowRankSVR"],
        "kernels.base": ["Sum", "Product", "Scaled", "Power"],
        "kernels.derived": ["Exp", "Normalized", "OnColumns"],
        "kernels.featurewise": ["Laplacian", "Exponential", "Chi2", "Intersection", "Tanimoto"],
        "kernels.gapped": ["GappedKmer", "OverflowingGappedKmer"],
        "kernels.strings": [
            "Spectrum",
            "MixedSpectrum",
            "WeightedDegree",
            "Mismatch",
            "GappedSpectrum",
        ],
        "kernels.vector": ["Linear", "Polynomial", "RBF", "Sigmoid"],
        "sequences.residues": ["ResidueLabeler"],
        "tables.lenient_kernels": [
            "LenientGappedKmer",
            "LenientMixedSpectrum",
            "LenientWeightedDegree",
        ],
        "tables.model": ["TableModel"],
    }.items()
    for name in names
}
_NUMBER_TYPES = {
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
    *(f"datetime64[{unit}]" for unit in ("D", "s", "ms", "us", "ns")),
}
# The fitted fields that may hold a sparse matrix. One of any width costs a file nothing, and
# comparing it with a number makes it dense.
_SPARSE_FIELDS = ("machine", "coef_")
_MOST_PADDING = 64 * MEGABYTE
_MOST_NESTED_ESTIMATORS = 4  # The time to get scikit-learn's tags multiplies at each level.
_MOST_SHARED_HASHES = 64
_EMPTY_ROW = 128  # Bytes that a loop over an array's rows may take for each, even if it is empty.


def is_fitted(value: Any) -> bool:
    return hasattr(value, "_export") and any(
        name.endswith("_") and not name.startswith("_") for name in vars(value)
    )


class _Limits:
    """What one file may hold. Both directions keep to it, so that what is saved loads."""

    def __init__(self) -> None:
        self._padding = self._estimators = 0

    def _allows(self, padding: int) -> bool:
        """Take these bytes out of the allowance, if that many are left."""
        if fits := self._padding + padding <= _MOST_PADDING:
            self._padding += padding
        return fits

    @contextmanager
    def _inside(self, name: str) -> Iterator[None]:
        """For the fields of an object of this class. Kernels limit their own nesting."""
        step = "kernels" not in _CLASSES[name]
        self._estimators += step
        if self._estimators > _MOST_NESTED_ESTIMATORS:
            raise ValueError(
                f"a model file holds estimators nested at most {_MOST_NESTED_ESTIMATORS} deep"
            )
        yield
        self._estimators -= step


class Encoder(_Limits):
    """Writes one model. The bytes of its numeric arrays gather in ``arrays``."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: list[bytes] = []

    def encode(self, value: Any) -> Any:
        """``value`` as JSON data."""
        if type(value) is str:  # A wide table has many.
            return value
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | range):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"type": "tuple", "items": self.encode(list(value))}
        if isinstance(value, slice):
            return {"type": "slice", "items": self.encode([value.start, value.stop, value.step])}
        if isinstance(value, dict):
            return {"type": "dict", "items": self.encode([list(pair) for pair in value.items()])}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if hasattr(value, "to_numpy"):  # A data frame's columns, or a code in a data frame.
            return self._array(value.to_numpy())
        if sparse.issparse(value):
            rows = value.tocsr()  # Built again, it has the narrowest indices, as when it is loaded.
            matrix = sparse.csr_matrix((rows.data, rows.indices, rows.indptr), shape=rows.shape)
            parts = self.encode([matrix.data, matrix.indices, matrix.indptr])
            return {"type": "csr", "shape": [int(size) for size in matrix.shape], "items": parts}
        return self._object(value)

    def _array(self, array: Any) -> Any:
        shape = list(array.shape)
        if array.dtype.name not in _NUMBER_TYPES:
            items = array.ravel().tolist()
            are_strings = array.dtype.kind == "U" and self._allows(_padding_of(items))
            kind = "strings" if are_strings else "objects"
            return {"type": kind, "shape": shape, "items": self.encode(items)}
        index = len(self.arrays)
        self.arrays.append(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
        return {"type": "array", "dtype": array.dtype.name, "shape": shape, "index": index}

    def _object(self, value: Any) -> Any:
        name = type(value).__name__
        if _CLASSES.get(name) != type(value).__module__:
            what = f"your own code ({value!r})" if callable(value) else f"a {name}"
            remedy = "Use pickle for this one."
            if type(value).__module__.startswith(("sklearn.svm.", "sklearn.pipeline")):
                what = f"scikit-learn's {name}"
                remedy = "Convert it with widemargin.io.from_sklearn, or use pickle."
            raise TypeError(
                f"Cannot save a model that holds {what}: a model file holds only data and "
                f"widemargin's own classes, so that loading it never runs code. {remedy}"
            )
        parameters = value.get_params(deep=False)
        # These steer a fit, and are no part of its result.
        if parameters.get("callback") is not None:
            parameters["callback"] = None
        if isinstance(parameters.get("random_state"), np.random.RandomState):
            parameters["random_state"] = None
        if hasattr(getattr(value, "estimator_", None), "best_estimator_"):  # No search is stored.
            parameters["estimator"] = clone(value.estimator_.best_estimator_)
        with self._inside(name):
            node = {"type": "object", "class": name, "parameters": self._fields(parameters)}
            if is_fitted(value):
                node["fitted"] = self._fields(value._export())
        return node

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in fields.items()}


class Decoder(_Limits):
    """Reads one model, whose numeric arrays have these bytes."""

    def __init__(self, arrays: list[bytes]) -> None:
        super().__init__()
        self._unused = dict(enumerate(arrays))
        self._sparse_allowed = True

    def decode(self, node: Any) -> Any:
        """The inverse of ``Encoder.encode``, for a tree that cannot be trusted."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node:
            case {"type": "float"}:
                return float(node["value"])
            case {"type": "tuple", "items": list(items)}:
                return tuple(self.decode(items))
            case {"type": "slice", "items": list(items)}:
                return slice(*self.decode(items))
            case {"type": "dict", "items": list(items)}:
                return _dictionary(self.decode(items))
            case {"type": "strings", "items": list(items)}:
                return self._shaped(self._strings(items), node["shape"])
            case {"type": "objects", "items": list(items)}:
                values = np.fromiter(self.decode(items), object, len(items))
                return self._shaped(values, node["shape"])
            case {"type": "array", "dtype": dtype} if dtype in _NUMBER_TYPES:
                return self._shaped(self._numbers(node["index"], dtype), node["shape"])
            case {"type": "csr", "items": [_, _, _] as items}:
                return self._csr(self.decode(items), node["shape"])
            case {"type": "object", "class": name} if name in _CLASSES:
                return self._object(name, node)
        raise ValueError(f"it holds an unknown kind of value, {node.get('class', node['type'])!r}")

    def _strings(self, items: list[Any]) -> Any:
        if not all(isinstance(item, str) for item in items):
            raise ValueError("one of its arrays of strings holds something else")
        if not self._allows(_padding_of(items)):
            raise ValueError(
                f"its strings would need over {_MOST_PADDING // MEGABYTE} MB of padding, which "
                "save() never writes"
            )
        return np.array(items, dtype=str)

    def _numbers(self, index: int, dtype: str) -> Any:
        if index not in self._unused:
            raise ValueError(f"its array {index!r} is missing, or is named more than once")
        stored = np.frombuffer(self._unused.pop(index), np.dtype(dtype).newbyteorder("<"))
        return stored.astype(dtype)

    def _shaped(self, values: Any, shape: list[int]) -> Any:
        array = values.reshape(shape)
        if array.size == 0 and len(array):
            rows = math.prod(takewhile(bool, array.shape))
            if not self._allows(rows * _EMPTY_ROW):
                raise ValueError(f"it holds an array of {rows:,} rows with nothing in them")
        return array

    def _object(self, name: str, node: dict[str, Any]) -> Any:
        with self._inside(name):
            value = getattr(import_module(_CLASSES[name]), name)(**self._fields(node["parameters"]))
            if "fitted" in node:
                value._restore(_checked_fields(self._fields(node["fitted"], are_fitted=True)))
        return value

    def _fields(self, nodes: dict[str, Any], are_fitted: bool = False) -> dict[str, Any]:
        fields, outside = {}, self._sparse_allowed
        for name, node in nodes.items():
            self._sparse_allowed = not are_fitted or name in _SPARSE_FIELDS
            fields[name] = self.decode(node)
        self._sparse_allowed = outside
        return fields

    def _csr(self, parts: list[Any], shape: list[int]) -> Any:
        if not self._sparse_allowed:
            raise ValueError("it holds a sparse matrix where none belongs")
        if not all(isinstance(part, np.ndarray) and part.dtype != object for part in parts):
            raise ValueError("one of its sparse matrices is not made of arrays")
        matrix = sparse.csr_matrix(tuple(parts), shape=tuple(shape))
        matrix.check_format(full_check=True)
        return matrix


def _checked_fields(fitted: dict[str, Any]) -> dict[str, Any]:
    """These go to NumPy and SciPy, which would pad a list of strings and fill a tuple's shape."""
    if "machine" in fitted and not sparse.issparse(fitted["machine"]["weights"]):
        raise ValueError("its weights are not a sparse matrix")
    intercepts = np.array(fitted.get("intercept_", 0), dtype=object).flat
    if not all(isinstance(number, int | float) for number in intercepts):
        raise ValueError("its intercept_ is not made of numbers")
    if not isinstance(fitted.get("n_features_in_", 0), int):
        raise ValueError("its n_features_in_ is not a whole number")
    return fitted


def _padding_of(strings: list[str]) -> int:
    """In an array of strings each takes the room of the longest, at four bytes a character."""
    lengths = list(map(len, strings))
    return 4 * (len(lengths) * max(lengths, default=0) - sum(lengths))


def _dictionary(pairs: list[Any]) -> dict[Any, Any]:
    # Keys of one hash are compared each with each.
    if max(Counter(hash(key) for key, _ in pairs).values(), default=0) > _MOST_SHARED_HASHES:
        raise ValueError("one of its dictionaries has too many keys of one hash")
    return dict(pairs)
