"""Deciding what each column of a table holds."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widemargin.runtime.notes import warn
from widemargin.tables.cells import as_text, contains, counted, listed, matches, reading_as
from widemargin.tables.columns import KINDS, TRUTH
from widemargin.tables.dates import SERIAL_OF_1970, is_date
from widemargin.tables.names import match_name
from widemargin.tables.numerals import NO_NUMBER, Numerals
from widemargin.tables.plain_numbers import as_array
from widemargin.tables.spellings import alike, are_slips, loose_key, plain_spellings
from widemargin.tables.tokens import tokens

_SAMPLE = 2000  # Distinct values looked at to tell prose from codes.
_ROWS_A_COLUMN = 20  # With more, a column's own arithmetic outweighs the cost of taking it alone.
_MOSTLY = 0.9  # With this share of numbers or dates, a column's other cells are errors.
_FEW = 10  # This few distinct numbers beside words are grades, such as 1, 2, "3 or more".
_IDENTIFIER_NAME = re.compile(
    r"(^|.* )(id|uuid|guid)|id( .*)|index|idx|unnamed [01]"
    r"|(row|sample|record|serial|case|customer|patient|account|order) ?(id|number|num|no|nr)"
)
# These may also name a measurement, so the values must look like a count of the rows as well.
_COUNTER_NAME = re.compile(
    r"(subject|subj|participant|respondent|patient|person|sample|specimen|case|record|row|obs"
    r"|observation|serial|no|nr)( ?(number|num|no|nr))?"
)
_NAME_OF_EITHER = re.compile(f"{_IDENTIFIER_NAME.pattern}|{_COUNTER_NAME.pattern}")
_DATE_NAME = re.compile(r"\b(date|datum|dob)\b|(\bday|when|time|stamp|\bat|\bon|[^e]ed)$")
_AMINO_ACIDS = "[AC-IK-NP-TVWXY][AC-IK-NP-TVWXY*-]*"


class ColumnKind(NamedTuple):
    """How a column is read.

    ``reason`` says why, for a column that is left out. ``caveat`` names another likely reading.
    """

    name: str
    reason: str = ""
    caveat: str = ""


_IDENTIFIER = ColumnKind("drop", "it looks like an identifier")
_NUMBER = ColumnKind("number")
ASKED_FOR = {kind: ColumnKind(kind) for kind in KINDS} | {"drop": ColumnKind("drop", "as asked")}
_SERIAL_YEARS, _LIKELY_YEARS = (1930, 2070), (2010, 2032)  # With a date's name, and without.


def column_kinds(frame: pd.DataFrame, chosen: Mapping[Any, str] | None) -> dict[str, ColumnKind]:
    """Each column's kind: the one ``chosen`` for it, or else the one that its cells suggest."""
    names = frame.columns.tolist()
    given, present = {}, set(names)
    for name, kind in (chosen or {}).items():
        if (found := name if name in present else match_name(str(name), names)) is None:
            raise ValueError(f"There is no column {name!r}. The columns are {listed(names, 30)}.")
        if kind not in (*KINDS, "drop"):
            raise ValueError(
                f"{kind!r} is no kind of column. Choose from {', '.join(KINDS)} and drop."
            )
        given[found] = ASKED_FOR[kind]
    given |= dict.fromkeys(_measurements(frame, [n for n in names if n not in given]), _NUMBER)
    kinds = {name: given.get(name) or infer_kind(frame[name]) for name in names}
    if all(kind.name == "drop" for kind in kinds.values()):
        # With nothing else to learn from, 1, 2, 3, ... is a measurement and short phrases are text.
        for name in (name for name in names if kinds[name] == _IDENTIFIER):
            if frame[name].dtype.kind in "iuf":
                kinds[name] = ColumnKind("number")
            elif contains(as_text(frame[name]), " ").any():
                kinds[name] = ColumnKind("text")
    if all(kind.name == "drop" for kind in kinds.values()):
        why = "; ".join(f"{name!r}: {kind.reason}" for name, kind in list(kinds.items())[:8])
        raise ValueError(
            f"No column is left to learn from ({why}). Use `columns` to say how to read one."
        )
    for name in names:
        if caveat := kinds[name].caveat:
            warn(f"Column {name!r}: {caveat}")
    return kinds


def _measurements(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Columns that ``infer_kind`` is sure to call numbers with no caveat, found all at once."""
    if len(names) < len(frame) / _ROWS_A_COLUMN:
        return []
    names, values = as_array(frame, names)
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    slack = np.where(counts < 30, 0, np.maximum(1, counts // 100))
    places = np.array([0 * slack, slack, counts - 1 - slack, counts - 1])
    least, low, high, most = np.take_along_axis(ordered, places, axis=0)
    with np.errstate(invalid="ignore"):
        distinct, steps = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0), np.diff(values, axis=0)
        is_in_order = np.minimum((steps < 0).sum(axis=0), (steps > 0).sum(axis=0)) <= slack
        is_dense = (counts - distinct <= slack) & (high - low <= 1.5 * counts)
    is_whole: Any = ~(np.abs(values - np.round(values)) > 0).any(axis=0)
    may_be_dates = (_SERIAL_YEARS[0] < _year(least)) & (_year(most) < _SERIAL_YEARS[1])
    may_count = is_whole & (distinct >= 20) & (is_in_order | is_dense)
    is_plain = (least < most) & ~may_be_dates & ~may_count
    return [
        name
        for name, whole in compress(zip(names, is_whole.tolist(), strict=True), is_plain.tolist())
        if not (whole and _NAME_OF_EITHER.fullmatch(_words_of(name)))
    ]


def _year(serial: Any) -> Any:
    return 1970 + (serial - SERIAL_OF_1970) / 365.25


def infer_kind(cells: pd.Series) -> ColumnKind:
    if cells.dtype.kind not in "biufmM":
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return ColumnKind("category")
        cells = as_text(cells)
    filled = cells.dropna()
    if filled.empty:
        return ColumnKind("drop", "it is empty")
    if len(filled) == len(cells) and (filled == filled.iloc[0]).all():
        return ColumnKind("drop", "it has one value throughout")
    match cells.dtype.kind:
        case "b":
            return ColumnKind("boolean")
        case "M":
            return ColumnKind("date")
        case "m":
            return ColumnKind("number")
        case "i" | "u" | "f":
            return _kind_of_numbers(filled)
    return _kind_of_text(filled, complete=len(filled) == len(cells))


def _kind_of_numbers(numbers: pd.Series) -> ColumnKind:
    values, name = numbers.to_numpy(np.float64), _words_of(numbers.name)
    if (values == np.round(values)).all():
        if _is_named_identifier(numbers):
            return _IDENTIFIER
        if (kind := _kind_of_counter(values, numbers.name)) is not None:
            return kind
    years = _year(np.array([values.min(), values.max()]))
    first, last = _SERIAL_YEARS if _DATE_NAME.search(name) else _LIKELY_YEARS
    if first < years[0] and years[1] < last and np.mean(values % 10 == 0) < 0.5 < np.ptp(values):
        return ColumnKind(
            "number",
            caveat=f"{values[0]:.0f} and the like may be a spreadsheet's numbers for dates. They "
            f"are read as numbers. If they are dates, give {reading_as(numbers.name, 'date')}.",
        )
    return ColumnKind("number")


def _kind_of_counter(values: Any, name: Any) -> ColumnKind | None:
    """In a file that is sorted by class, a count of the rows gives the answer away."""
    (distinct, repeats), steps = np.unique(values, return_counts=True), np.diff(values)
    if len(distinct) < 20:
        return None
    slack = 0 if len(values) < 30 else max(1, len(values) // 100)  # For a few odd rows.
    is_unique = len(values) - len(distinct) <= slack
    low, high = np.sort(values)[[slack, -1 - slack]]
    if is_unique and low >= 0 and high <= 1.5 * len(values):
        return _IDENTIFIER
    is_dense = high - low <= 1.5 * len(distinct)
    is_in_order = min((steps < 0).sum(), (steps > 0).sum()) <= slack
    # A sorted measurement has uneven steps, and is spread widely for its size.
    is_even = np.ptp(repeats) <= 1 and np.ptp(np.diff(distinct)) == 0
    is_narrow = is_unique and high < 1.2 * low
    is_count = (is_unique and is_dense) or (is_in_order and (is_even or is_narrow))
    if (is_count or is_unique) and _COUNTER_NAME.fullmatch(_words_of(name)):
        return _IDENTIFIER
    if not is_count or re.search(r"\b(year|age)s?\b", _words_of(name)):
        return None
    return ColumnKind(
        "number",
        caveat="it looks like a count of the rows, and is used as a measurement. If it is a "
        f"count, the score may be far too good: give {reading_as(name, 'drop')}.",
    )


def _kind_of_text(text: pd.Series, complete: bool) -> ColumnKind:
    distinct = text.drop_duplicates().rename(text.name)
    if len(distinct) <= 16 and _are_yes_and_no({loose_key(value).lower() for value in distinct}):
        return ColumnKind("boolean")
    sample = distinct.head(_SAMPLE)
    if sample.str.contains("[0-9]").any():
        if is_date(as_text(text, NO_NUMBER).dropna()).mean() >= _MOSTLY:
            return ColumnKind("date")
        numerals = Numerals(text, units=True)
        share = numerals.valid.sum() / max(1, numerals.filled.sum())
        numbers = text[numerals.valid]
        are_numbers = share == 1 or (share >= _MOSTLY and numbers.nunique() > _FEW)
        if are_numbers and not _are_codes(numbers):
            return _IDENTIFIER if _is_named_identifier(text) else ColumnKind("number")
    if (kind := _kind_of_words(text, sample, len(distinct) / len(text))) is not None:
        return kind
    return _kind_of_categories(text, complete)


def _are_yes_and_no(words: set[str]) -> bool:
    """T, F, Y and N together are codes, such as those of amino acids."""
    letters = {word for word in words if len(word) == 1}
    is_one_pair = letters <= {"t", "f"} or letters <= {"y", "n"}
    return is_one_pair and {TRUTH.get(word) for word in words} == {0, 1}


def _kind_of_categories(text: pd.Series, complete: bool) -> ColumnKind:
    counts = counted(text).to_dict()
    counts = {value: counts[value] for value in plain_spellings(counts).values()}
    groups = alike(counts, loose_key)
    if kept := [group for group in groups if not are_slips(group, counts)]:
        return ColumnKind(
            "category",
            caveat=f"{listed(kept[0])} count as different values. If they are one, give "
            f"{reading_as(text.name, 'category-loose')}.",
        )
    if complete and len(set(map(loose_key, counts))) == 1:
        return ColumnKind("drop", "it has one value throughout")
    if groups:
        others = f", as do {len(groups) - 1:,} more such groups" * (len(groups) > 1)
        return ColumnKind(
            "category-loose",
            caveat=f"{listed(groups[0])} count as one value{others}. If they differ, give "
            f"{reading_as(text.name, 'category')}.",
        )
    return ColumnKind("category")


def _are_codes(numbers: pd.Series) -> bool:
    """Digits padded with zeros, as postcodes are. A stray 07 among 7, 8 and 9 is no padding."""
    if not numbers.str.isdecimal().all():
        return False
    lengths = numbers.str.len()
    padded = lengths[numbers.str.startswith("0") & (lengths > 1)]
    return len(padded) > (lengths < padded.min()).sum()


def _kind_of_words(text: pd.Series, sample: pd.Series, distinct_share: float) -> ColumnKind | None:
    if distinct_share > 0.5 or len(sample) > 200:
        length = sample.str.len().mean()
        residues = matches(sample, f"[ACGTUNacgtun-]+|[A-Z*-]{{20,}}|{_AMINO_ACIDS}")
        if residues.mean() >= _MOSTLY and length >= 8:
            return ColumnKind("sequence")
        if length >= 40 and matches(sample, "[A-Za-z*-]+").mean() >= _MOSTLY:
            return ColumnKind("sequence")
        has_words = np.mean([len(tokens(value[:200])) for value in sample]) >= 3
        if has_words and sample.str.contains(r"\s|[^\x00-\x7f]").mean() > 0.5:
            return ColumnKind("text")
    is_unique = distinct_share > _MOSTLY and len(text) >= 10
    if _is_named_identifier(text):
        return _IDENTIFIER
    if not is_unique:
        return None
    # Words and codes have B, J, O, U or Z too often to pass for short peptides.
    are_peptides = matches(sample, _AMINO_ACIDS, case=False).mean() >= _MOSTLY
    is_telling = len(sample) >= 20 and sample.str.len().mean() >= 4
    return ColumnKind("sequence") if are_peptides and is_telling else _IDENTIFIER


def _words_of(name: Any) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(name)).lower().strip()


def _is_named_identifier(cells: pd.Series) -> bool:
    """Named like one, and with too many values to be a grouping such as a store's."""
    is_named = bool(_IDENTIFIER_NAME.fullmatch(_words_of(cells.name)))
    return is_named and cells.nunique() > len(cells) / 4
