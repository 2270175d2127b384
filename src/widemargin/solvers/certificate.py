"""The evidence that a fit is optimal."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

Objectives = tuple[float, float]  # Primal, dual.

SMALL_ROWS = 200  # Problems of up to this many rows are solved to float64 accuracy, whatever tol.

_FIELDS = ("converged", "convex", "kkt_violation", "duality_gap", "primal", "dual")


def relative_gap(primal: float, dual: float) -> float:
    if math.isinf(primal):  # A hard margin that was stopped before it separated.
        return 1.0
    size = max(abs(primal), abs(dual))
    return (primal - dual) / size if size else 0.0


class Certificate:
    """How close a fit is to its optimum, measured in float64.

    A fit of several binary problems gives the worst of them, and ``certificate[i]`` gives each.

    Attributes
    ----------
    converged : bool
        Whether the fit reached ``tol``.
    convex : bool or None
        Whether the kernel is positive semi-definite by construction. None for callable and
        precomputed kernels. When False, the fit is only known to be stationary.
    kkt_violation : float
        The largest violation of the optimality conditions, over all rows.
    primal : float
        The primal objective. The optimum is no higher.
    dual : float
        The dual objective. The optimum is no lower.
    duality_gap : float
        ``(primal - dual) / max(|primal|, |dual|)``. NaN when ``convex`` is False.

    Examples
    --------
    >>> import widemargin as wm
    >>> certificate = wm.SVC().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).certificate_
    >>> certificate.converged, certificate.duality_gap < 1e-9
    (True, True)
    """

    def __init__(
        self,
        converged: bool,
        convex: bool | None,
        kkt_violation: float | Callable[[], float],
        objectives: Objectives | Callable[[], Objectives],
        parts: Sequence["Certificate"] = (),
    ) -> None:
        self.converged = bool(converged)
        self.convex = convex
        if callable(kkt_violation):
            self._check = kkt_violation
        else:
            self.kkt_violation = float(kkt_violation)
        self._objectives = objectives
        self._parts = tuple(parts)

    @classmethod
    def _worst_of(cls, parts: Sequence["Certificate"]) -> "Certificate":
        if len(parts) == 1:
            return parts[0]

        def violation() -> float:
            return max(part.kkt_violation for part in parts)

        return cls(
            all(part.converged for part in parts),
            parts[0].convex,
            violation() if all(part._is_checked for part in parts) else violation,
            lambda: max(parts, key=lambda part: part.duality_gap)._evaluate(),
            parts,
        )

    @property
    def _is_checked(self) -> bool:
        """False while a check that ``max_time`` left no time for is waiting for its first use."""
        return "_check" not in vars(self)

    @cached_property
    def kkt_violation(self) -> float:
        """The largest violation of the optimality conditions, over all rows."""
        violation = float(self._check())
        del self._check
        return violation

    def _evaluate(self) -> Objectives:
        # Left to first use: it costs a float64 pass over all pairs of support vectors.
        if callable(self._objectives):
            self._objectives = self._objectives()
        return self._objectives

    @property
    def primal(self) -> float:
        """The primal objective. The optimum is no higher."""
        return float(self._evaluate()[0])

    @property
    def dual(self) -> float:
        """The dual objective. The optimum is no lower."""
        return float(self._evaluate()[1])

    @property
    def duality_gap(self) -> float:
        """``(primal - dual) / max(|primal|, |dual|)``. NaN when ``convex`` is False."""
        return math.nan if self.convex is False else relative_gap(self.primal, self.dual)

    def __len__(self) -> int:
        return len(self._parts) or 1

    def __getitem__(self, problem: int) -> "Certificate":
        return (self._parts or (self,))[problem]

    def __iter__(self) -> Iterator["Certificate"]:
        return iter(self._parts or (self,))

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in _FIELDS)
        shown = (f"{n}={v:.6g}" if isinstance(v, float) else f"{n}={v}" for n, v in values)
        return f"Certificate({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        _ = self.kkt_violation, self._evaluate()
        return vars(self)

    def _export(self) -> list[list[Any]]:
        return [[c.converged, c.convex, c.kkt_violation, c.primal, c.dual] for c in self]

    @classmethod
    def _restore(cls, rows: list[list[Any]]) -> "Certificate":
        return cls._worst_of(
            [
                cls(converged, convex, violation, (float(primal), float(dual)))
                for converged, convex, violation, primal, dual in rows
            ]
        )
