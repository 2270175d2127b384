"""Matching a kernel to a table: the columns that it speaks of, and the values that it takes."""

from typing import Any

import numpy as np

from widemargin.kernels import RBF, Kernel, Mapped, OnColumns
from widemargin.kernels.featurewise import most_negative_feature, refusing_negatives
from widemargin.runtime.arrays import Matrix
from widemargin.tables.cells import listed
from widemargin.tables.encoding import MatrixEncoding, TableEncoding


def _kernel_of(estimator: Any) -> Any:
    """Also through wrappers, such as a search."""
    while hasattr(estimator, "estimator"):
        estimator = estimator.estimator
    return getattr(estimator, "kernel", None)


def takes_negatives(estimator: Any) -> bool:
    return refusing_negatives(_kernel_of(estimator)) is None


def check_signs(estimator: Any, encoding: TableEncoding | MatrixEncoding, rows: Matrix) -> None:
    """The kernel would refuse these rows too, but it does not know the columns' names."""
    name = refusing_negatives(_kernel_of(estimator))
    if name is None or rows.dtype == object or rows.min() >= 0:
        return
    if reads_columns(estimator):
        return  # That part may never see the value.
    column = encoding.features()[most_negative_feature(rows)][0]
    cause, remedy = "", "Give `scale='rank'`, drop the column, or choose another `kernel`."
    if isinstance(encoding, TableEncoding) and encoding.kinds()[column] == "date":
        cause, remedy = ", for its seasons and weekdays", "Drop it, or choose another `kernel`."
    elif encoding.scaling.centres.any():
        cause, remedy = " once it is centred", "Leave `scale` out, or choose another `kernel`."
    raise ValueError(
        f"The {name} kernel takes no negative values, and column {column!r} has some{cause}. "
        f"{remedy}"
    )


def reads_columns(estimator: Any) -> bool:
    """Whether its kernel has a part that goes by the columns' names or positions."""
    kernel = _kernel_of(estimator)
    return isinstance(kernel, Kernel) and any(
        type(k) in (Mapped, OnColumns) for k in kernel._walk()
    )


def for_encoded_rows(kernel: Any, encoding: TableEncoding) -> Any:
    """``kernel``, changed in place where needed, for the rows that ``encoding`` makes."""
    sequences = [column.name for column in encoding.columns if column.kind == "sequence"]
    needs = kernel._input if isinstance(kernel, Kernel) else "anything"
    if sequences and (isinstance(kernel, str) or needs == "vectors"):
        raise ValueError(
            f"Column {sequences[0]!r} holds sequences, which need a string kernel, and {kernel!r} "
            "takes numbers. Choose another kernel, or use `columns` to drop the column."
        )
    if needs == "strings" and not sequences:
        raise ValueError(
            f"{kernel!r} takes sequences, and no column is read as one. Use `columns` to name it."
        )
    if not isinstance(kernel, Kernel):
        return kernel
    if needs == "strings" and len(encoding.columns) > 1:
        return _summed_over_columns(kernel, sequences, encoding)
    return _resolved(kernel, encoding)


def _summed_over_columns(kernel: Kernel, sequences: list[str], encoding: TableEncoding) -> Any:
    """The string kernel on each sequence column, plus a Gaussian kernel on all the others."""
    is_sequence = np.isin([column for column, _ in encoding.features()], sequences)
    terms = [OnColumns(kernel, int(place)) for place in np.flatnonzero(is_sequence)]
    if rest := np.flatnonzero(~is_sequence).tolist():
        terms.append(OnColumns(RBF(1 / (len(encoding.columns) - len(sequences))), rest))
    return sum(terms[1:], terms[0])


def _resolved(kernel: Kernel, encoding: TableEncoding) -> Kernel:
    if not isinstance(kernel, OnColumns):
        for name, part in vars(kernel).items():
            if isinstance(part, Kernel):
                setattr(kernel, name, _resolved(part, encoding))
        return kernel
    try:
        wanted = np.array(encoding.names, dtype=object)[kernel._positions(encoding.names)].tolist()
    except IndexError:
        raise ValueError(
            f"OnColumns asks for columns {kernel.columns}, but there are {len(encoding.names)}."
        ) from None
    if not isinstance(kernel.columns, slice) and (left := set(wanted) & encoding.dropped.keys()):
        raise ValueError(
            f"OnColumns asks for {listed(sorted(left))}, which the model leaves out. Use `columns` "
            "to say how to read it."
        )
    places = np.flatnonzero(np.isin([column for column, _ in encoding.features()], wanted))
    is_lone_sequence = [column.kind for column in encoding.columns] == ["sequence"]
    return kernel.kernel if is_lone_sequence else OnColumns(kernel.kernel, places.tolist())
