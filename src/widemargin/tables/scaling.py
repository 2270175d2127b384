"""Scaling columns of numbers: fitted by scikit-learn's scalers, kept as centres and scales."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from widemargin.runtime.arrays import Floats, Mask, Matrix
from widemargin.tables.ranks import Ranks

METHODS = ("auto", "standard", "range", "rank", "unit", "none")

_PIXEL_COLUMNS = 8  # From this many columns on, a shared range is no coincidence.


@dataclass
class Scaling:
    """``(x - centres) / scales``, or ranks. Sparse rows are never centred, and so stay sparse.

    Attributes
    ----------
    widths
        If they were learnt, what each feature is divided by last, be it a number or not.
    """

    method: str
    centres: Floats
    scales: Floats
    ranks: Ranks | None = None  # Format 1 has neither of these.
    widths: Floats | None = None

    def __post_init__(self) -> None:
        usable = self.centres.shape == self.scales.shape and self.scales.ndim == 1
        if not (usable and np.isfinite([self.centres, self.scales]).all() and self.scales.all()):
            raise ValueError("a column's values are too large or too small to scale")
        if self.ranks is not None and len(self.ranks) != len(self.scales):
            raise ValueError("its ranks do not match its columns")

    @classmethod
    def learn(cls, method: str, numbers: Matrix, centred: bool = True) -> "Scaling":
        """Unless it is ``centred``, neither ``"auto"`` nor ``"rank"`` makes a value negative."""
        from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

        width = numbers.shape[1]
        keeps_zero = sparse.issparse(numbers) or (method == "auto" and not centred)
        if method == "auto":
            method = _suitable_method(numbers, keeps_zero)
        if method in ("unit", "none") or width == 0:
            return cls(method, np.zeros(width), np.ones(width))
        if method == "rank":
            return cls(method, np.zeros(width), np.ones(width), Ranks.learn(numbers, centred))
        if keeps_zero:
            scaler = MaxAbsScaler() if method == "range" else StandardScaler(with_mean=False)
            return cls(method, np.zeros(width), scaler.fit(numbers).scale_)
        if method == "standard":
            scaler = StandardScaler().fit(numbers)
            return cls(method, scaler.mean_, scaler.scale_)
        scaler = MinMaxScaler((-1, 1)).fit(numbers)
        return cls(method, scaler.data_min_ + scaler.data_range_ / 2, 1 / scaler.scale_)

    def keeping(self, columns: Mask) -> "Scaling":
        """Of only these columns. Widths are learnt afterwards."""
        ranks = None if self.ranks is None else self.ranks.keeping(columns)
        return Scaling(self.method, self.centres[columns], self.scales[columns], ranks)

    def apply(self, numbers: Matrix) -> Matrix:
        if self.ranks is not None:
            return self.ranks.apply(numbers)
        if not sparse.issparse(numbers):
            scaled = numbers - self.centres
            scaled /= self.scales
            return scaled
        return divided(numbers.copy(), self.scales)

    def invert(self, scaled: Floats) -> Floats:
        """The inverse of ``apply``, for an array."""
        return (
            scaled * self.scales + self.centres if self.ranks is None else self.ranks.invert(scaled)
        )

    def finish(self, rows: Matrix) -> Matrix:
        """The steps that act on whole rows, once all their features are there. It overwrites."""
        if self.method == "unit":
            from sklearn.preprocessing import normalize

            rows = normalize(rows, copy=False)
        return rows if self.widths is None else divided(rows, self.widths)

    def export(self) -> dict[str, Any]:
        fields = vars(self) | {"ranks": None if self.ranks is None else vars(self.ranks)}
        return {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Scaling":
        fields: dict[str, Any] = {"ranks": Ranks(**saved["ranks"])} if "ranks" in saved else {}
        return cls(**saved | fields)


def divided(rows: Matrix, divisors: Floats) -> Matrix:
    """An array or a CSR matrix, with each column divided in place."""
    if sparse.issparse(rows):
        rows.data /= divisors[rows.indices]
    else:
        rows /= divisors
    return rows


def _suitable_method(numbers: Matrix, keeps_zero: bool) -> str:
    """Standardising would blow up a rare word, or a pixel that is nearly always blank."""
    if keeps_zero:
        lengths = row_norms(numbers)
        return "none" if np.allclose(lengths[lengths > 0], 1, atol=0.01) else "range"
    if numbers.shape[1] < _PIXEL_COLUMNS:
        return "standard"
    lows, highs = numbers.min(axis=0), numbers.max(axis=0)
    shares_range = (lows == lows.min()) & (highs == highs.max())
    return "range" if shares_range.mean() >= 0.5 else "standard"
