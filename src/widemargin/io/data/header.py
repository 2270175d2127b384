"""Telling a table's header, and the rows that describe its columns, from its data."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from widemargin.tables.cells import MISSING, name_key
from widemargin.tables.dates import DATE
from widemargin.tables.numerals import NO_NUMBER
from widemargin.tables.spellings import number_key

NUMBER = re.compile(r"[-+(\N{MINUS SIGN}$€£]?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)?[-)%]?")

_COLUMNS = 200  # At each end of a row, those that decide.
_ORANGE_TYPE = re.compile(r"[cdst]?|continuous|discrete|string|time|basket|\S+( \S+)+")
_ORANGE_ROLE = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S+) ?)*")


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def names_any(cells: list[str], expected: Collection[str]) -> bool:
    """Whether a row has ``expected`` names: any that is a word, or most of those that are not."""
    numbers = {name_key(name) for name in expected if is_value(name)}
    words = set(map(name_key, expected)) - numbers
    keys = set(map(name_key, cells))
    return bool(words & keys) or len(numbers & keys) > max(1, len(numbers) / 2)


def is_header(head: list[list[str]], width: int, expected: Collection[str]) -> bool:
    """Whether the first of the rows ``head`` names the columns."""
    first, body = head[0], [cells for cells in head[1:] if len(cells) == width]
    if names_any(first, expected):
        return True
    if width > 1 and body.count(first) <= max(1, len(body) / 3):  # Exports joined end to end.
        body = [cells for cells in body if cells != first]
    numbered = [cell for cell in first if cell.isdecimal()]
    counts_from_0 = len(numbered) >= 3 and numbered == list(map(str, range(len(numbered))))
    if counts_from_0 and (first[:3] == numbered[:3] or not first[0]):  # As pandas names columns.
        return True
    names, recurring, values, strangers = 0, 0, [], 0
    places = range(min(width, len(first)))
    for place in sorted({*places[:_COLUMNS], *places[-_COLUMNS:]}):
        top, below = first[place], [row[place] for row in body if row[place] not in NO_NUMBER]
        if top in NO_NUMBER:
            continue
        recurring += top in below
        if is_value(top):
            values.append(place)
        else:
            names += sum(map(is_value, below)) > 0.8 * len(below)
            strangers += top not in below and len(set(below)) < len(below) / 4
    if names:
        return names > recurring or not values
    if values:
        return _is_scale([[_number(row[p]) for p in values] for row in [first, *body]], strangers)
    return not recurring and all(len(cell) <= 30 for cell in first)


def _number(cell: str) -> float:
    try:
        return float(number_key(cell))
    except ValueError:
        return float(re.sub("[^0-9]", "", cell)) if DATE.fullmatch(cell) else np.nan


def _is_scale(rows: list[list[float]], strangers: int) -> bool:
    """Whether the first row's numbers, such as wavelengths or years, run in a way the rest do not.

    ``strangers`` of its words stand above a column of a few other words.
    """
    numbers = np.array(rows)
    if len(numbers) < 2 or numbers.shape[1] < 2 or not np.isfinite(numbers[0]).all():
        return False
    with np.errstate(invalid="ignore"):
        steps = np.diff(numbers, axis=1)
        in_order: Any = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
        evenly = in_order & (np.ptp(steps, axis=1) <= 0.01 * np.abs(steps[:, 0]))
    low, high = np.fmin.reduce(numbers[1:]), np.fmax.reduce(numbers[1:])
    is_apart = np.mean(np.abs(numbers[0] - (low + high) / 2) > 1.5 * (high - low)) > 0.5
    is_apart &= len(numbers) > 5
    stands_out = any(runs[0] and runs[1:].mean() < 0.2 for runs in (in_order, evenly))
    if is_apart and strangers:
        return bool(in_order[0])
    return stands_out and numbers.shape[1] >= (3 if is_apart else 5 if strangers else 8)


def has_row_names(head: list[list[str]], width: int) -> bool:
    """As R's ``write.table`` leaves them, with no cell above them in the header."""
    first, *body = head
    return (
        len(first) == width - 1
        and not any(map(is_value, first))
        and all(len(cells) == width for cells in body)
        and any(cells[-1] for cells in body)
        and len({cells[0] for cells in body}) == len(body)
    )


def are_orange_rows(types: list[str], roles: list[str]) -> bool:
    """Whether these are the second and third lines of Orange's header. ``roles`` may be empty."""
    return (
        all(map(_ORANGE_TYPE.fullmatch, types))
        and any(cell and " " not in cell for cell in types)
        and all(map(_ORANGE_ROLE.fullmatch, roles))
        and not (roles and all(len(cell) == 1 for cell in roles))
    )


def holds_units(body: list[list[str]]) -> bool:
    """Whether the first row has only short words, some of them above columns of numbers."""
    first, *rest = body
    if len(rest) < 2 or any(is_value(cell) or len(cell) > 12 for cell in first):
        return False
    above_numbers = []
    for place, cell in enumerate(first):
        below = [row[place] for row in rest if len(row) > place and row[place] not in MISSING]
        if below and all(map(is_value, below)):
            above_numbers.append(cell)
        elif cell in below:
            return False
    units = [cell for cell in above_numbers if cell not in MISSING]
    return bool(units) and not any(re.search(r"\b\d", cell) for cell in units)
