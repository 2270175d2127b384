"""LIBSVM's model files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.estimators.multiclass.strategies import MOST_PAIRED_CLASSES
from widemargin.io.data.libsvm_text import Records, parse_libsvm
from widemargin.io.foreign.pairwise import (
    CLASSIFIERS,
    INFINITE_RHO,
    MACHINES,
    REGRESSORS,
    Pairwise,
    in_faster_form,
)
from widemargin.io.foreign.ranges import MinMax, Ranges
from widemargin.io.foreign.scaled import Encoding, boundary_for, exportable, with_ranges
from widemargin.io.foreign.text import Lines, ModelHeader, are_ints, formatted
from widemargin.io.streams import check_size, write_lines, writing
from widemargin.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import listed
from widemargin.tables.encoding import on_columns

# In the order of svm-train's -t: the file's name, the estimators' name, the class, its parameters.
KERNELS: dict[str, tuple[str, Any, tuple[str, ...]]] = {
    "linear": ("linear", Linear, ()),
    "polynomial": ("poly", Polynomial, ("degree", "gamma", "coef0")),
    "rbf": ("rbf", RBF, ("gamma",)),
    "sigmoid": ("sigmoid", Sigmoid, ("gamma", "coef0")),
    "precomputed": ("precomputed", type(None), ()),
}
MARKS = 10  # In a one-class model's prob_density_marks.
MOST_FEATURES = 2**25  # Prediction holds a few numbers for each.

_LEAST_PROBABLE = 50.0  # A probB that gives a pair's first label the least probability.
_KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


def read_libsvm_model(
    path: FilePath, *, n_features: int | None = None, range_path: FilePath | None = None
) -> BaseEstimator:
    """Read a model that ``svm-train`` wrote.

    The file has no training rows, ``C`` or ``nu``, so the certificate's figures are NaN and those
    parameters have their defaults. The first column is index 1, or 0 if the file uses index 0.

    Parameters
    ----------
    path : str or path-like
        The model file. It may be compressed.
    n_features : int, optional
        How many columns the rows will have. By default, up to the last one that the file mentions.
    range_path : str or path-like, optional
        The file that ``svm-scale -s`` saved. The result is then a ``TableModel``, which takes
        unscaled rows.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR, OneClassSVM or TableModel
        A fitted estimator that predicts as ``svm-predict`` does.

    Raises
    ------
    ValueError
        The file is malformed or cut short. The message gives the line.
    """
    return as_model(parse_model(path), n_features, range_path)[0]


def as_model(
    model: Pairwise, n_features: int | None, range_path: FilePath | None
) -> tuple[Any, int]:
    """What ``read_libsvm_model`` returns, and the index of its first column."""
    if len(model.labels) == 1:
        raise ValueError(f"The model has one class, {model.labels[0]}, and a classifier needs two.")
    if model.kernel is None and range_path is not None:
        raise ValueError("A precomputed kernel has no features for a range file to scale.")
    written = model.index + 1 if model.kernel is None else model.support.indices

    def build(select: Any, width: int) -> Any:
        return as_estimator(model, None if model.kernel is None else select(model.support), width)

    return on_features(build, written, n_features, range_path)


def on_features(
    build: Any, written: Indices, n_features: int | None, range_path: FilePath | None
) -> tuple[Any, int]:
    """Settles which indices are the columns, for a model that mentions the indices ``written``.

    ``build(select, width)`` makes the estimator. ``select`` takes a matrix to those columns.
    """
    ranges = None if range_path is None else Ranges.read(range_path)
    if ranges is not None:
        if not len(ranges.indices):
            raise ValueError(f"{range_path} has no features.")
        written = np.concatenate([written, ranges.indices])
    first = int(written.all())
    needed = max(1, int(written.max(initial=0)) + 1 - first)
    width = needed if n_features is None else n_features
    if not needed <= width <= MOST_FEATURES:
        raise ValueError(
            f"The model cannot have {width:,} features: it uses {needed:,}, and the limit is "
            f"{MOST_FEATURES:,}."
        )
    if ranges is None:
        return build(lambda matrix: _from_index(matrix, first, width), width), first

    def select(matrix: Matrix) -> Matrix:
        if len(strays := np.setdiff1d(matrix.indices[matrix.data != 0], ranges.indices)):
            raise ValueError(
                f"The model uses feature {strays[0]}, which {range_path} does not have. Give the "
                "range file that scaled the training data."
            )
        return on_columns(matrix, ranges.indices)

    return with_ranges(build(select, len(ranges.indices)), ranges, width, first), first


def _from_index(matrix: Matrix, first: int, width: int) -> Matrix:
    parts = (matrix.data, matrix.indices - first, matrix.indptr)
    return sparse.csr_matrix(parts, shape=(matrix.shape[0], width))


def as_estimator(model: Pairwise, support: Matrix | None, width: int) -> Any:
    """``support`` is the support vectors on the columns that the estimator is to take."""
    name, parameters = _described(model.kernel)
    if support is not None:
        model = replace(model, support=in_faster_form(support))
    return model.estimator({"kernel": KERNELS[name][0], **parameters}, n_features_in_=width)


def _described(kernel: Kernel | None) -> tuple[str, dict[str, Any]]:
    for name, (_, kind, parameters) in KERNELS.items():
        if type(kernel) is kind:
            values = {"gamma": kernel._gamma} if isinstance(kernel, RBF) else {}
            return name, values or {each: getattr(kernel, each) for each in parameters}
    raise ValueError(
        "LIBSVM's files hold only the linear, polynomial, Gaussian and sigmoid kernels, and this "
        f"model has {kernel!r}."
    )


def parse_model(path: FilePath) -> Pairwise:
    """In its ``support``, column ``i`` holds index ``i``."""
    lines = Lines(path)
    header = ModelHeader(lines, "LIBSVM", _KEYWORDS, "SV")
    machine, kernel = header.choice("svm_type", MACHINES), _kernel(header)
    limits = (1, MOST_PAIRED_CLASSES) if machine in CLASSIFIERS else (2, 2)
    count, total = header.whole("nr_class", *limits), header.total_sv()
    pairs, extras = count * (count - 1) // 2, {}
    if machine in CLASSIFIERS:
        counts = header.numbers("nr_sv", count)
        if not (are_ints(counts) and counts.min() >= 0 and counts.sum() == total):
            raise header.fault("nr_sv", "must be whole numbers that add up to total_sv")
        extras = {"labels": header.labels(count), "counts": counts.astype(np.int64)}
        if "probA" in header or "probB" in header:
            extras["prob_a"] = header.numbers("probA", pairs)
            extras["prob_b"] = header.numbers("probB", pairs)
    elif (keyword := _spread_keyword(machine)) in header:
        extras["spread"] = header.numbers(keyword, MARKS if machine == "one_class" else 1)
    rho = (header.numbers if machine in REGRESSORS else header.numbers_or_infinities)("rho", pairs)
    if "prob_a" in extras:
        # Zero times infinity is NaN, which LIBSVM takes for its least probability.
        extras["prob_b"][np.isinf(rho) & (extras["prob_a"] == 0)] = _LEAST_PROBABLE
    rho = np.nan_to_num(rho, posinf=INFINITE_RHO, neginf=-INFINITE_RHO)
    coef, support = _vectors(lines, header.end, count - 1)
    index = np.arange(total)
    if kernel is None:
        index = row_numbers(path, support) - 1
    return Pairwise(machine, kernel, support.matrix, index, coef, rho, **extras)


def _spread_keyword(machine: str) -> str:
    return "prob_density_marks" if machine == "one_class" else "probA"


def _kernel(header: ModelHeader) -> Kernel | None:
    _, kind, names = KERNELS[header.choice("kernel_type", KERNELS)]
    values = {name: (header.whole if name == "degree" else header.number)(name) for name in names}
    if values.get("gamma", 0) < 0:
        raise header.fault("gamma", "is negative")
    return kind(**values)


def _vectors(lines: Lines, start: int, count: int) -> tuple[Any, Records]:
    """Each line is ``count`` coefficients and then a row of LIBSVM text, without its label."""
    if start == len(lines):
        nothing = np.empty(0)
        return np.empty((count, 0)), Records(sparse.csr_matrix((0, 1)), nothing, nothing)
    coef, rows, previous = [], [], 0
    for place in range(start, len(lines)):
        words = lines.texts[place].split(None, count)
        coef.append(lines.parse(place, words[:count], count, "the vector's coefficients"))
        # Blank lines stand in for the header, so that errors give the true line.
        gap, previous = lines.numbers[place] - previous - 1, lines.numbers[place]
        rows.append(b"\n" * gap + b" ".join([b"0", *words[count:]]) + b"\n")
    step = max(1, 2**22 * len(rows) // sum(map(len, rows)))
    chunks = (b"".join(rows[first : first + step]) for first in range(0, len(rows), step))
    return np.array(coef).T, parse_libsvm(lines.path, chunks)


def row_numbers(path: FilePath, records: Records) -> Indices:
    """With a precomputed kernel, index 0 holds each training row's number, counted from 1."""
    numbers = on_columns(records.matrix, np.zeros(1, np.int64)).toarray()[:, 0]
    if len(bad := np.flatnonzero((numbers < 1) | (numbers > 2**31 - 2) | (numbers % 1 != 0))):
        raise ValueError(
            f"{path}, line {records.lines[bad[0]]}: with a precomputed kernel a row must start "
            "with 0:N, where N is its number among the training rows, counted from 1."
        )
    return numbers.astype(np.int64)


def kernel_columns(path: FilePath, records: Records, numbers: Indices) -> Floats:
    """From a precomputed kernel's rows, their values with the training rows of these numbers."""
    columns, places = np.unique(numbers, return_inverse=True)
    values = on_columns(records.matrix, columns)
    if len(short := np.flatnonzero(np.diff(values.indptr) < len(columns))):
        absent = np.setdiff1d(columns, records.matrix[short[0]].indices)[0]
        raise ValueError(
            f"{path}, line {records.lines[short[0]]}: index {absent} is missing. A precomputed "
            "kernel needs a value for each training row, zeros included."
        )
    check_size(path, 8 * len(numbers) * len(records.lines))
    return values.toarray()[:, places]


def write_libsvm_model(
    model: BaseEstimator, path: FilePath, *, range_path: FilePath | None = None
) -> None:
    """Write a model for ``svm-predict``, with every digit.

    Parameters
    ----------
    model : estimator
        A fitted SVM. It may be inside a search, or a ``TableModel`` of numbers.
    path : str or path-like
        The file. A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is compressed.
    range_path : str or path-like, optional
        Where to write a ``TableModel``'s scaling, for ``svm-scale -r``. It is required if the model
        scales its features.

    Raises
    ------
    TypeError
        The model is not one of widemargin's SVMs.
    ValueError
        The format cannot hold some part of the model. The message names it.
    """
    fitted, encoding = exportable(model, "A LIBSVM model")
    pairwise = Pairwise.of(fitted.estimator)
    _described(pairwise.kernel)
    if boundary := boundary_for(model, "A LIBSVM model"):  # Its values are for its first label.
        sign = 1 if pairwise.labels[0] == fitted.classes[1] else -1
        pairwise = replace(pairwise, rho=pairwise.rho + sign * boundary)
    pairwise = replace(
        pairwise,
        coef=pairwise.coef * fitted.scale,
        rho=pairwise.rho * fitted.scale - fitted.centre,
        spread=pairwise.spread * fitted.scale,
        labels=_as_ints(pairwise.labels),
    )
    used = getattr(encoding, "used", None)
    indices = np.arange(fitted.estimator.n_features_in_) if used is None else used
    indices = indices + getattr(encoding, "first_index", 1)
    ranges = _ranges(encoding, indices)
    if ranges is not None and range_path is None:
        raise ValueError(
            "This model scales its features, which LIBSVM keeps in a second file. Give "
            "`range_path` a name for it, and pass that to svm-scale -r."
        )
    with ExitStack() as stack:  # The old range file stays if the model cannot be written.
        if range_path is not None:
            ones = np.ones(len(indices))
            ranges = ranges or Ranges(indices, MinMax(-1.0, 1.0, -ones, ones))
            stack.enter_context(writing(range_path)).write(ranges.text().encode())
        write_model(pairwise, indices, path)


def _as_ints(labels: Any) -> Any:
    try:
        numbers = labels.astype(np.float64)
        if are_ints(numbers) and len(np.unique(numbers)) == len(labels):
            return numbers
    except (ValueError, TypeError):
        pass
    raise ValueError(
        "LIBSVM's files hold only whole numbers as labels, and this model's are "
        f"{listed(labels.tolist(), 6)}. Train it on numbered classes."
    )


def _ranges(encoding: Encoding | None, indices: Indices) -> Ranges | None:
    if encoding is None:
        return None
    for column in getattr(encoding, "columns", ()):
        if column.flags_missing:
            raise ValueError(
                f"LIBSVM's files have no empty cells, and this model learnt from those of column "
                f"{column.name!r}. Fill them in before training."
            )
    centres, scales = encoding.scaling.centres, encoding.scaling.scales
    scales = scales if encoding.scaling.widths is None else scales * encoding.scaling.widths
    if encoding.scaling.method == "unit":
        raise ValueError("svm-scale cannot give rows unit length, as this model's scaling does.")
    if not centres.any() and (scales == 1).all() and getattr(encoding, "used", None) is None:
        return None
    return Ranges(indices, MinMax(-1.0, 1.0, centres - scales, centres + scales))


def write_model(model: Pairwise, indices: Indices, path: FilePath) -> None:
    """``indices`` has the index for each column of the support vectors."""
    name, parameters = _described(model.kernel)
    classifies = model.machine in CLASSIFIERS
    numbers = {
        **{keyword: [value] for keyword, value in parameters.items()},
        "nr_class": [len(model.labels) if classifies else 2],
        "total_sv": [len(model.index)],
        "rho": model.rho if model.machine in REGRESSORS else _with_infinities(model.rho),
        **({"label": model.labels} if classifies else {}),
        **({"probA": model.prob_a, "probB": model.prob_b} if len(model.prob_a) else {}),
        **({_spread_keyword(model.machine): model.spread} if len(model.spread) else {}),
        **({"nr_sv": model.counts} if classifies else {}),
    }
    vectors = _formatted_rows(model.support, indices)
    if model.kernel is None:
        vectors = (f"0:{row + 1} " for row in model.index.tolist())
    header = [f"svm_type {model.machine}\n", f"kernel_type {name}\n"]
    header += [f"{keyword} {formatted(*values)}\n" for keyword, values in numbers.items()]
    rows = zip(model.coef.T + 0.0, vectors, strict=True)  # + 0.0: never "-0".
    lines = (f"{formatted(*coef)} {vector}\n" for coef, vector in rows)
    write_lines(path, chain(header, ["SV\n"], lines), is_costly=True)


def _with_infinities(rho: Floats) -> Floats:
    return np.where(np.abs(rho) == INFINITE_RHO, np.copysign(np.inf, rho), rho)


def _formatted_rows(support: Matrix, indices: Indices) -> Iterator[str]:
    matrix = sparse.csr_matrix(support).sorted_indices()
    # The format has no width, so a zero in the first row marks each end that no row reaches.
    ends = {0, len(indices) - 1} if len(indices) and indices[0] == 0 else {len(indices) - 1}
    marks = {int(indices[end]): 0.0 for end in ends if end >= 0 and end not in matrix.indices}
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        columns, values = indices[matrix.indices[start:stop]], matrix.data[start:stop]
        pairs: Any = zip(columns.tolist(), values.tolist(), strict=True)
        if marks:
            pairs, marks = sorted([*pairs, *marks.items()]), {}
        yield "".join([f"{index}:{value!r} " for index, value in pairs]).replace(".0 ", " ")
