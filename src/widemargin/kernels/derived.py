"""New kernels from one old one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from widemargin.kernels.base import Input, Kernel, Wrapper
from widemargin.runtime.arrays import Floats
from widemargin.samples.base import Bundle, Plain, as_rows


class Exp(Wrapper):
    """The exponential of a kernel, ``exp(kernel(x, z))``.

    Parameters
    ----------
    kernel : Kernel
        The inner kernel.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Exp(K.Linear())([[1, 0]], [[0, 1]])
    array([[1.]])
    """

    def _transform(self, values: Floats) -> Floats:
        return np.exp(values)


class Normalized(Wrapper):
    """A kernel scaled to ``k(x, z) / sqrt(k(x, x) * k(z, z))``.

    Each sample then has unit length in feature space. One of length zero stays at the origin.

    Parameters
    ----------
    kernel : Kernel
        The inner kernel.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Normalized(K.Linear())([[3, 4]], [[1, 0]]).round(2)
    array([[0.6]])
    """

    def _encode(self, X: Any) -> Bundle:
        """The inner kernel's samples, and the reciprocal of each one's length."""
        samples = self.kernel._encode(X)
        diagonal = self.kernel._diag(samples)
        if len(bad := np.flatnonzero(~((diagonal >= 0) & (diagonal < np.inf)))):
            raise ValueError(
                f"Cannot normalise: k(x, x) is {diagonal[bad[0]]:g} for sample {bad[0]}, where a "
                "finite squared length is needed. Scale the data or change the inner kernel."
            )
        scales = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(samples)), where=diagonal > 0)
        return Bundle(samples, Plain(scales))

    def _block(self, A: Bundle, B: Bundle) -> Floats:
        tile = self.kernel._block(A.parts[0], B.parts[0])
        tile *= A.parts[1].rows[:, None]
        tile *= B.parts[1].rows
        return tile

    def _diag(self, A: Bundle) -> Floats:
        return (A.parts[1].rows > 0).astype(np.float64)


class Mapped(Wrapper):
    """A kernel on transformed samples, ``kernel(function(x), function(z))``.

    A model that holds a function can be pickled, but ``save`` refuses it.

    Parameters
    ----------
    kernel : Kernel
        The inner kernel.
    function : callable
        Takes an array of samples, and returns one sample for each. It must transform each sample
        independently of the others.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.Mapped(K.Linear(), abs)([[-1, 2]], [[3, -4]])
    array([[11.]])
    """

    def __init__(self, kernel: Kernel, function: Callable[[Any], Any]) -> None:
        self.kernel = kernel
        self.function = function

    _input: Input = "anything"

    def _check(self) -> None:
        super()._check()
        if not callable(self.function):
            raise TypeError(f"Mapped's function must be callable, not {self.function!r}.")

    def _encode(self, X: Any) -> Any:
        rows = as_rows(X)
        samples = self.kernel._encode(self.function(rows))
        if len(samples) != rows.shape[0]:
            raise ValueError(
                f"Mapped's function turned {rows.shape[0]} samples into {len(samples)}. It must "
                "return one sample for each that it gets."
            )
        return samples


class OnColumns(Wrapper):
    """A kernel on some of the columns only.

    Parameters
    ----------
    kernel : Kernel
        The inner kernel.
    columns : int, str, slice or sequence
        A position or a data frame's column name, a list of those, a slice, or a boolean mask. An
        ``OnColumns`` inside another cannot use names.

    Examples
    --------
    >>> from widemargin import kernels as K
    >>> K.OnColumns(K.Linear(), [1])([[1, 2]], [[3, 4]])
    array([[8.]])
    """

    def __init__(self, kernel: Kernel, columns: int | str | slice | Sequence[int | str]) -> None:
        self.kernel = kernel
        self.columns = columns

    _input: Input = "anything"  # The other columns may hold anything.

    def _check(self) -> None:
        super()._check()
        for inner in self.kernel._walk():
            if isinstance(inner, OnColumns) and (names := inner._names()):
                raise ValueError(
                    "An OnColumns inside another gets columns that have lost their names, so it "
                    f"cannot ask for {names[0]!r}. Give its position among the outer one's columns."
                )

    def _names(self) -> list[str]:
        return [c for c in np.ravel(np.array(self.columns, dtype=object)) if isinstance(c, str)]

    def _is_mask(self) -> bool:
        return np.asarray(self.columns).dtype == bool

    def _positions(self, names: Sequence[Any] | None) -> slice | list[int]:
        if isinstance(self.columns, slice):
            return self.columns
        known = [] if names is None else list(names)
        wanted = np.atleast_1d(np.array(self.columns, dtype=object))
        if missing := [name for name in self._names() if name not in known]:
            raise ValueError(f"OnColumns asks for {missing[0]!r}, but the columns are {known}.")
        if self._is_mask():
            return np.flatnonzero(wanted).tolist()
        return [known.index(c) if isinstance(c, str) else int(c) for c in wanted]

    def _encode(self, X: Any) -> Any:
        rows, positions = as_rows(X), self._positions(getattr(X, "columns", None))
        if rows.ndim != 2:
            raise ValueError(f"OnColumns needs a table of rows, but got shape {rows.shape}.")
        width = rows.shape[1]
        if self._is_mask() and (size := np.size(np.asarray(self.columns))) != width:
            raise ValueError(f"OnColumns has a mask of {size} columns, but there are {width}.")
        if isinstance(positions, list) and not all(-width <= p < width for p in positions):
            raise ValueError(f"OnColumns asks for columns {positions}, but there are {width}.")
        return self.kernel._encode(rows[:, positions])
