"""What a kernel is, and the combinations that its operators build."""

import sys
from collections.abc import Iterator
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import SamplesLike
from widemargin.samples.base import Bundle, Plain, as_rows

Input = Literal["vectors", "strings", "anything"]

_DIAGONAL_TILE = 64
# Copying, pickling and saving take four of Python's 1,000 frames for each level.
_MOST_LEVELS = 200
_MOST_PARTS = 10_000
_LONGEST_CHAIN = 32


class Kernel(BaseEstimator):
    """The base class of kernels. ``kernel(A, B=None)`` gives the Gram matrix, in float64.

    Kernels combine with ``+``, ``*`` and ``**``. Like estimators, they can be cloned and have
    nested parameters.

    To write your own, subclass this, store each argument of ``__init__`` under its own name, and
    write ``__call__``. A fit calls it on one tile of the matrix at a time, from several threads.

    Examples
    --------
    >>> import numpy as np
    >>> import widemargin as wm
    >>> class Overlap(wm.kernels.Kernel):
    ...     def __call__(self, A, B=None):
    ...         B = A if B is None else B
    ...         return np.minimum(A[:, None], B).sum(axis=2)
    >>> (2 * Overlap())(np.array([[1, 2], [3, 0]]))
    array([[6., 2.],
           [2., 6.]])
    """

    __array_ufunc__ = None  # Makes a NumPy number times a kernel come to __rmul__.

    def __call__(self, A: SamplesLike, B: SamplesLike | None = None) -> Floats:
        """Compute the kernel for each pair of samples.

        Parameters
        ----------
        A : array-like, sparse matrix or sequence of str
            The samples of the result's rows.
        B : array-like, sparse matrix or sequence of str, default=None
            The samples of its columns. None stands for ``A``.

        Returns
        -------
        ndarray of shape (len(A), len(B))
            The Gram matrix.
        """
        raise NotImplementedError(f"{type(self).__name__} must define __call__(A, B=None).")

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum._of(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> "Kernel":
        return self if other == 0 else NotImplemented  # So that sum(kernels) works.

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Product._of(self, other)
        return Scaled(self, other)._checked() if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> "Kernel":
        return Power(self, exponent)._checked()

    @property
    def _input(self) -> Input:
        """What the rows must be."""
        return "anything"

    @property
    def _convex(self) -> bool | None:
        """Whether the kernel is positive semi-definite by construction. None if unknown."""
        return None

    def _check(self) -> None:
        """Raise if one of this kernel's own parameters is out of range."""

    def _encode(self, X: Any) -> Any:
        """The rows as the samples that ``_block`` takes. It depends on no other rows."""
        return Plain(as_rows(X))

    def _block(self, A: Any, B: Any) -> Floats:
        """The Gram matrix of two sets of encoded samples, in a fresh array."""
        tile: Any = self(A.rows, B.rows)
        tile = np.array(tile.toarray() if sparse.issparse(tile) else tile, np.float64, order="C")
        if tile.shape != (len(A), len(B)):
            raise ValueError(
                f"The kernel returned shape {tile.shape} for {len(A)} and {len(B)} samples. It "
                "must return one value for each pair, computed from its two arguments alone."
            )
        return tile

    def _diag(self, A: Any) -> Floats:
        diagonal = np.empty(len(A))
        for start in range(0, len(A), _DIAGONAL_TILE):
            index = np.arange(start, min(len(A), start + _DIAGONAL_TILE))
            part = A.take(index)
            diagonal[index] = self._block(part, part).diagonal()
        return diagonal

    def _walk(self) -> Iterator["Kernel"]:
        """This kernel and all that it is made of."""
        waiting: list[Any] = [self]
        while waiting:
            if isinstance(value := waiting.pop(), Kernel):
                yield value
                waiting += reversed(value.__dict__.values())

    def _checked(self) -> "Kernel":
        for kernel in self._walk():
            kernel._check()
        return self


class BuiltIn(Kernel):
    """A kernel that writes ``_encode`` and ``_block`` in place of ``__call__``."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__call__" in vars(cls):
            raise TypeError(
                f"{cls.__name__} replaces the __call__ of a built-in kernel, which a fit never "
                "uses. Subclass Kernel, and call the built-in kernel from there."
            )

    def __call__(self, A: SamplesLike, B: SamplesLike | None = None) -> Floats:
        left = self._checked()._encode(A)
        return self._block(left, left if B is None else self._encode(B))

    def _require(self, name: str, least: float = -np.inf, whole: bool = False) -> None:
        value, subject = getattr(self, name), f"{type(self).__name__}'s {name}"
        # Python's integers are unbounded, but the arithmetic is in 64 bits.
        if isinstance(value, int) and abs(value) > (most := 2**62 if whole else sys.float_info.max):
            raise ValueError(
                f"{subject} can be at most {most:.2g} in size, not {Decimal(value):.2g}."
            )
        is_number = isinstance(value, Integral if whole else Real)
        if not (is_number and least <= value and abs(value) < np.inf):
            kind = "an integer" if whole else "a finite number"
            bound = f" of at least {least:g}" if least > -np.inf else ""
            raise ValueError(f"{subject} must be {kind}{bound}, not {value!r}.")

    def _require_at_most(self, name: str, most: float, reason: str = "") -> None:
        if (value := getattr(self, name)) > most:
            subject = f"{type(self).__name__}'s {name}"
            raise ValueError(f"{subject} can be at most {most}{reason}, not {value}.")


class Composite(BuiltIn):
    """A kernel made of others. One that is too large to work with cannot be built."""

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Kernel):
            _check_size(self, {**vars(self), name: value})
        super().__setattr__(name, value)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        # scikit-learn's, on one line. Its search for line breaks doubles in time with each level.
        settings = [f"{name}={value!r}" for name, value in self.get_params(deep=False).items()]
        text, half = f"{type(self).__name__}({', '.join(settings)})", N_CHAR_MAX // 2
        return text if len(text) <= N_CHAR_MAX else f"{text[:half]} ... {text[-half:]}"

    def _require_kernel(self, name: str) -> None:
        if not isinstance(value := getattr(self, name), Kernel):
            raise TypeError(f"{type(self).__name__}'s {name} must be a Kernel, not {value!r}.")


def _check_size(kernel: Kernel, attributes: dict[str, Any]) -> None:
    """Raise if, with these attributes, the kernel would have too many levels or parts."""
    level, parts = [attributes], 0
    for _ in range(_MOST_LEVELS):
        if (parts := parts + len(level)) > _MOST_PARTS:
            raise ValueError(
                f"A kernel can have at most {_MOST_PARTS:,} parts, counting each term and operator "
                "as often as it occurs. Use fewer, or give their matrix as a precomputed kernel."
            )
        inner = [part for each in level for part in each.values() if isinstance(part, Kernel)]
        if not inner:
            return
        level = [attributes if part is kernel else part.__dict__ for part in inner]
    raise ValueError(
        f"Kernels can be nested at most {_MOST_LEVELS} deep. Write a long sum or product from left "
        "to right, as sum(kernels) does, which nests little."
    )


class Function(Kernel):
    """A plain ``function(A, B)`` given as an estimator's kernel."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, A: SamplesLike, B: SamplesLike | None = None) -> Floats:
        return self.function(A, A if B is None else B)


class _Pair(Composite):
    """Two kernels, combined value by value."""

    _combine: np.ufunc

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        self.k2 = k2

    @classmethod
    def _of(cls, first: Kernel, second: Kernel) -> Kernel:
        """The pair. A long chain of them is regrouped as a balanced tree, to keep it shallow."""
        inner = first
        for _ in range(_LONGEST_CHAIN):
            if not isinstance(inner, cls):
                return cls(first, second)
            inner = inner.k1
        return cls._balanced([*cls._operands(first), second])

    @classmethod
    def _operands(cls, kernel: Kernel) -> list[Kernel]:
        if not isinstance(kernel, cls):
            return [kernel]
        return cls._operands(kernel.k1) + cls._operands(kernel.k2)

    @classmethod
    def _balanced(cls, operands: list[Kernel]) -> Kernel:
        if not (half := len(operands) // 2):
            return operands[0]
        return cls(cls._balanced(operands[:half]), cls._balanced(operands[half:]))

    @property
    def _input(self) -> Input:
        first = self.k1._input
        return first if first == self.k2._input else "anything"

    @property
    def _convex(self) -> bool | None:
        parts = (self.k1._convex, self.k2._convex)
        return False if False in parts else None if None in parts else True

    def _check(self) -> None:
        self._require_kernel("k1")
        self._require_kernel("k2")

    def _encode(self, X: Any) -> Bundle:
        return Bundle(self.k1._encode(X), self.k2._encode(X))

    def _block(self, A: Bundle, B: Bundle) -> Floats:
        tile = self.k1._block(A.parts[0], B.parts[0])
        return self._combine(tile, self.k2._block(A.parts[1], B.parts[1]), out=tile)

    def _diag(self, A: Bundle) -> Floats:
        return self._combine(self.k1._diag(A.parts[0]), self.k2._diag(A.parts[1]))


class Sum(_Pair):
    """The kernel that ``k1 + k2`` builds. Its parameters are ``k1`` and ``k2``."""

    _combine = np.add


class Product(_Pair):
    """The kernel that ``k1 * k2`` builds. Its parameters are ``k1`` and ``k2``."""

    _combine = np.multiply


class Wrapper(Composite):
    """A kernel made from one other. By default it has that one's input and values."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _input(self) -> Input:
        return self.kernel._input

    @property
    def _convex(self) -> bool | None:
        return self.kernel._convex

    def _check(self) -> None:
        self._require_kernel("kernel")

    def _encode(self, X: Any) -> Any:
        return self.kernel._encode(X)

    def _block(self, A: Any, B: Any) -> Floats:
        return self._transform(self.kernel._block(A, B))

    def _diag(self, A: Any) -> Floats:
        return self._transform(self.kernel._diag(A))

    def _transform(self, values: Floats) -> Floats:
        return values


class Scaled(Wrapper):
    """The kernel that ``factor * kernel`` builds. The factor cannot be negative."""

    def __init__(self, kernel: Kernel, factor: float) -> None:
        self.kernel = kernel
        self.factor = factor

    def _check(self) -> None:
        super()._check()
        self._require("factor", least=0)

    def _transform(self, values: Floats) -> Floats:
        return values * self.factor


class Power(Wrapper):
    """The kernel that ``kernel ** exponent`` builds. The exponent is an integer, at least 0."""

    def __init__(self, kernel: Kernel, exponent: int) -> None:
        self.kernel = kernel
        self.exponent = exponent

    def _check(self) -> None:
        super()._check()
        self._require("exponent", least=0, whole=True)

    def _transform(self, values: Floats) -> Floats:
        return values**self.exponent
