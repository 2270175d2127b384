"""The result of ``margin_report``, and how it prints."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import NDArray

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.inputs import Label

_ROLES = {
    "outside": ("Outside the margin", "y f(x) > 1"),
    "on": ("On the margin", "y f(x) = 1"),
    "inside": ("Inside the margin", "0 < y f(x) < 1"),
    "error": ("Errors", "y f(x) <= 0"),
}


@dataclass(frozen=True, eq=False, repr=False)
class MarginReport:
    """A classifier's margin, its capacity, and where each sample lies.

    With several binary problems it gives the worst of them, and ``report[i]`` gives each.

    Attributes
    ----------
    margin : float
        The distance from the boundary to the margin's edge in feature space, ``1 / |w|``.
    weight_norm : float
        ``|w|``.
    radius : float
        The radius of the smallest ball around the samples in feature space.
    dimension : float
        The dimension of the feature space, without its constant. Infinite if no bound is known.
    vc_bound : float
        ``min(floor(radius**2 * weight_norm**2), dimension) + 1``. It is proved only for
        ``separable`` samples.
    leave_one_out_bound : float
        The share of the training samples that are support vectors.
    n_support : int
        The number of support vectors.
    rows : ndarray of int
        Which rows of ``X`` the next three describe: all, except in one problem of several.
    functional_margins : ndarray
        ``y f(x)`` for each row.
    slacks : ndarray
        ``max(0, 1 - y f(x))`` for each row, and 0 on the margin.
    roles : ndarray of str
        ``"outside"``, ``"on"`` or ``"inside"`` the margin, or ``"error"``, for each row. On the
        margin means within the fit's KKT violation of it.
    separable : bool
        Whether every slack is zero.
    sides : tuple of two lists, or None
        The classes on the positive and on the negative side. None for several problems.
    """

    weight_norm: float
    radius: float
    dimension: float
    vc_bound: float
    leave_one_out_bound: float
    n_support: int
    rows: Indices
    functional_margins: Floats
    sides: tuple[list[Label], list[Label]] | None
    _tolerance: float
    _parts: tuple["MarginReport", ...] = ()

    @property
    def margin(self) -> float:
        return 1 / self.weight_norm if self.weight_norm else math.inf

    @property
    def slacks(self) -> Floats:
        return np.where(
            self.functional_margins < 1 - self._tolerance, 1 - self.functional_margins, 0
        )

    @property
    def roles(self) -> NDArray[np.str_]:
        edges = [1 + self._tolerance, 1 - self._tolerance, 0]
        return np.array(list(_ROLES))[np.digitize(self.functional_margins, edges, right=True)]

    @property
    def separable(self) -> bool:
        """Whether every slack is zero."""
        return not self.slacks.any()

    def __len__(self) -> int:
        return len(self._parts) or 1

    def __getitem__(self, problem: int) -> "MarginReport":
        return (self._parts or (self,))[problem]

    def __iter__(self) -> Iterator["MarginReport"]:
        return iter(self._parts or (self,))

    def _title(self) -> str:
        if self.sides is None:
            what = f"the worst of {len(self)} binary problems"
        else:
            positive, negative = (
                ", ".join(map(str, side)) if len(side) < 4 else f"{len(side)} classes"
                for side in self.sides
            )
            what = f"{positive} (+) against {negative} (-)"
        return f"Margin report on {len(self.rows):,} samples: {what}"

    def _lines(self) -> list[tuple[str, str, str]]:
        dimension = f"n = {self.dimension:,}" if self.dimension < math.inf else "n unbounded"
        return [
            ("Margin", f"{self.margin:.4g}", "1/|w|: half of the full width"),
            ("|w|", f"{self.weight_norm:.4g}", "in feature space"),
            ("Radius R", f"{self.radius:.4g}", "of the smallest ball around the samples"),
            ("VC bound", f"{self.vc_bound:,}", f"min(floor(R^2 |w|^2), n) + 1, with {dimension}"),
            (
                "Leave-one-out bound",
                f"{self.leave_one_out_bound:.1%}",
                f"{self.n_support:,} support vectors, over the samples",
            ),
            ("Sum of slacks", f"{self.slacks.sum():.4g}", "at least the number of errors"),
            *(
                (name, f"{np.count_nonzero(self.roles == role):,}", meaning)
                for role, (name, meaning) in _ROLES.items()
            ),
        ]

    def _note(self) -> str:
        if math.isnan(self.radius):
            return (
                "The kernel is not positive semi-definite on these samples, so it has no feature "
                "space in which to measure lengths."
            )
        if not self.separable:
            return (
                "The VC bound is proved for separable data. Some slacks here are not zero, so it "
                "is only a guide."
            )
        return "Every slack is zero: the samples are separated with this margin."

    def __repr__(self) -> str:
        lines = self._lines()
        width = max(len(value) for _, value, _ in lines)
        table = [f"  {name:<20} {value:>{width}}   {meaning}" for name, value, meaning in lines]
        return "\n".join([self._title(), *table, textwrap.fill(self._note(), 80)])

    def _repr_html_(self) -> str:
        row = (
            '<tr><th style="text-align:left">{}</th><td style="text-align:right">{}</td>'
            '<td style="text-align:left;padding-left:1.5em">{}</td></tr>'
        )
        rows = "".join(row.format(*map(escape, line)) for line in self._lines())
        return f"<p><b>{escape(self._title())}</b></p><table>{rows}</table><p>{self._note()}</p>"
