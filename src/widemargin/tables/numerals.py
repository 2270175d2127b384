"""Numbers written as text: decimal points or commas, thousands marks, signs and units."""

from numbers import Number

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Floats, Mask
from widemargin.runtime.notes import warn
from widemargin.tables.cells import (
    MISSING,
    as_strings,
    as_text,
    contains,
    emptied,
    first_bad,
    matches,
)

# In a column of numbers these can only mean "no value". Elsewhere they may be a category.
NO_NUMBER = (
    *MISSING,
    *("-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "na", "n.a.", "NAN", "null", "None", "none"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)

LARGEST = 1e150  # The square of a larger number would overflow.

_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCY = "(?:[A-Z]{0,2}[$]|[€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
_UNIT = rf"^(?P<before>{_CURRENCY}?) ?(?P<number>.*[0-9]) ?(?P<after>[^0-9.,]{{0,12}})$"
_CLOCK = r"^(-?)([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?$"  # Or a duration.


def _pattern(point: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+)"
    return rf"[-+]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class Numerals:
    """A column of text that may hold numbers. Cells that are numbers already are not parsed.

    Attributes
    ----------
    filled
        Which cells hold anything.
    valid
        Which cells are a number with either decimal mark.
    evidence
        The decimal marks that some cell cannot be read without.
    has_comma
        Whether any cell has one.
    unit
        The unit that was taken off the cells, or "".
    """

    def __init__(self, cells: pd.Series, units: bool = False) -> None:
        self._cells = cells
        text, self._typed = as_text(cells, NO_NUMBER), _typed_numbers(cells)
        if self._typed is not None:  # These stand for them, and are no sign of a decimal mark.
            text = text.mask(self._typed.notna(), "1").mask(self._typed == 0, "0")
        self.filled: Mask = text.notna().to_numpy()
        self.has_comma = bool(contains(text, ",").any())
        if contains(text, r"[^\x00-\x7f]").any():
            text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        # As accountants write: (12), $(12) and 12-.
        text = text.str.replace(rf"^({_CURRENCY}?) ?\((.*[0-9])\)$", r"-\1\2", regex=True)
        text = text.str.replace(r"^([0-9][0-9.,]*)-$", r"-\1", regex=True)
        self._text, self.unit = _without_unit(text) if units else (text, "")
        self._fits = {m: matches(self._text, p).to_numpy(bool) for m, p in PATTERNS.items()}
        self.valid: Mask = self._fits["."] | self._fits[","]
        self.evidence = {m for m, other in (".,", ",.") if (self.valid & ~self._fits[other]).any()}

    def are_all_valid(self) -> bool:
        return bool((self.valid == self.filled).all())

    def values(self, decimal: str | None) -> Floats:
        """The numbers, and NaN for other cells. ``decimal`` settles cells such as ``1,234``."""
        if len(self.evidence) == 2:
            rarer = min(".,", key=lambda mark: self._fits[mark].sum())
            other = ",."[".,".index(rarer)]
            raise ValueError(
                f"{first_bad(self._cells, self.valid & ~self._fits[other])} has the decimal mark "
                f"{rarer!r}, and other cells have {other!r}. Use one mark throughout."
            )
        mark = next(iter(self.evidence), decimal)
        if mark is None:
            if (doubtful := self.valid & contains(self._text, "[.,]").to_numpy(bool)).any():
                raise ValueError(
                    f"{first_bad(self._cells, doubtful)} may have a decimal mark or a thousands "
                    "mark. Give `decimal` as '.' or ','."
                )
            mark = "."
        thousands = "," if mark == "." else "."
        text = self._text.where(self.valid).str.replace(f"[{thousands}{_SPACERS}]", "", regex=True)
        numbers = text.str.replace(",", ".").astype(np.float64)
        if self._typed is not None:
            numbers = numbers.mask(self._typed.notna() & self.valid, self._typed)
        return numbers.to_numpy()


def _typed_numbers(cells: pd.Series) -> pd.Series | None:
    """Of a column of objects, as a spreadsheet gives: its numbers, with NaN for other cells."""
    if cells.dtype != object or pd.api.types.infer_dtype(cells) == "string":
        return None
    are_numbers = [isinstance(cell, Number) and not isinstance(cell, bool) for cell in cells]
    return emptied(cells, np.logical_not(are_numbers)).astype(np.float64)


def _without_unit(text: pd.Series) -> tuple[pd.Series, str]:
    """``12 kg``, ``-$5`` or ``40%`` as a number, and the column's commonest unit.

    A cell in another unit, or in none, gives NaN. Only zero is the same in all of them.
    """
    head = text.dropna().head(100)
    if len(head) and matches(head, _CLOCK).mean() > 0.5:
        clock = text.str.extract(_CLOCK)
        hours = clock[[1, 2, 3]].astype(np.float64).fillna({3: 0}) @ [1, 1 / 60, 1 / 3600]
        return clock[0] + as_strings(hours), "hours"
    if not head.str.contains(f"^[-+]?{_CURRENCY}|[0-9] ?[^0-9.,]+$").any():
        return text, ""
    parts = text.str.replace(f"^([-+])({_CURRENCY}) ?", r"\2\1", regex=True).str.extract(_UNIT)
    units = (parts["before"] + parts["after"]).mask(is_zero := matches(text, "0[.,]?0*"))
    if units.isna().all() or not (unit := units.mode().iloc[0]):
        return text, ""
    return parts["number"].where((units == unit) | is_zero), unit


def to_numbers(cells: pd.Series) -> Floats:
    """A column as finite numbers, with NaN where it has none."""
    return numbers_and_unit(cells)[0]


def numbers_and_unit(cells: pd.Series) -> tuple[Floats, str]:
    """``to_numbers``, and the unit that every cell was written with, or ""."""
    unit = ""
    if cells.dtype.kind == "m":
        numbers = cells.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    elif cells.dtype.kind in "biuf":
        numbers = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        numerals = Numerals(cells, units=True)
        if (bad := numerals.filled & ~numerals.valid).any():
            like = f" in {numerals.unit!r}, as most cells are" if numerals.unit else ""
            raise ValueError(
                f"{first_bad(cells, bad)} is not a number{like}. Mend it, name it in `missing`, or "
                "use `columns` in training to read the column as a category."
            )
        numbers, unit = numerals.values(None if numerals.has_comma else "."), numerals.unit
    if (bad := np.abs(numbers) > LARGEST).any():
        raise ValueError(
            f"{first_bad(cells, bad)} is infinite or too large to compute with. Mend it, or leave "
            "the cell empty."
        )
    return numbers, unit


def numbers_in(trained_unit: str | None, cells: pd.Series) -> Floats:
    """``to_numbers``, with a warning if the unit is not that of training. None stands for any."""
    numbers, unit = numbers_and_unit(cells)
    units = {unit.casefold(), (unit if trained_unit is None else trained_unit).casefold()}
    # A bare number is in the other's unit, except that a spreadsheet keeps 4% as 0.04.
    if len(units) == 2 and (all(units) or "%" in units) and not np.isnan(numbers).all():
        now, then = (f"the unit {u!r}" if u else "no unit" for u in (unit, trained_unit))
        warn(
            f"Column {cells.name!r} has {now}, and had {then} in training. Its numbers are "
            "used as they are written: convert them if the scale differs."
        )
    return numbers
