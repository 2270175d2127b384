"""Telling a table's header, and the rows that describe its columns, from its data."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.tables.cells import MISSING
from widemargin.tables.dates import DATE
from widemargin.tables.names import name_key
from widemargin.tables.numerals import NO_NUMBER
from widemargin.tables.spellings import number_key

NUMBER = re.compile(r"[-+(\N{MINUS SIGN}$€£]?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)?[-)%]?")

_COLUMNS = 200  # At each end of a row, those that decide.
_ORANGE_TYPES = {"", "c", "d", "s", "t", "continuous", "discrete", "string", "time", "basket"}
_ORANGE_ROLES = {"class", "meta", "ignore", "weight", "c", "m", "i", "w"}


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
    names = 0  # Words above numbers or dates.
    recurring = usual_words = 0  # Cells that are also found below, and the words among them.
    lone_words = 0  # Words above a column of a few other words.
    values = []  # Where the row has a number or a date.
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
            lone_words += top not in below and len(set(below)) < len(below) / 4
            usual_words += top in below
    if names:
        return names > recurring or not values
    if values:
        numbers = np.array([[_number(row[place]) for place in values] for row in [first, *body]])
        return not usual_words and _is_axis(numbers, bool(lone_words))
    return not recurring and all(len(cell) <= 30 for cell in first)


def _number(cell: str) -> float:
    try:
        return float(number_key(cell))
    except ValueError:
        return float(re.sub("[^0-9]", "", cell)) if DATE.fullmatch(cell) else np.nan


def _is_axis(numbers: Floats, has_lone_word: bool) -> bool:
    """Whether the first row's numbers, such as wavelengths or years, run in a way the rest do not.

    A row of data may rise by chance. So the fewer other signs of a header there are (a lone word,
    or numbers far from those below), the more numbers it takes.
    """
    rows, count = numbers.shape
    if rows < 2 or count < 2 or not np.isfinite(numbers[0]).all():
        return False
    with np.errstate(invalid="ignore"):
        steps = np.diff(numbers, axis=1)
        in_order: Any = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
        usual = np.median(steps, axis=1, keepdims=True)
        evenly = in_order & (np.isclose(steps, usual, rtol=0.01).mean(axis=1) >= 0.75)
    low, high = np.fmin.reduce(numbers[1:]), np.fmax.reduce(numbers[1:])
    is_apart = rows > 5 and np.mean(abs(numbers[0] - (low + high) / 2) > 1.5 * (high - low)) > 0.5
    signs = has_lone_word + int(is_apart)
    if evenly[0] and evenly[1:].mean() < 0.2 and count >= (6, 3, 2)[signs]:
        return True
    is_unusual = in_order[1:].mean() < 0.2 if has_lone_word else not in_order[1:].any()
    return bool(in_order[0] and (signs == 2 or (is_unusual and count >= (30, 4)[signs])))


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


def are_orange_rows(types: list[str], roles: list[str], below: list[list[str]]) -> bool:
    """Whether these are the second and third lines of Orange's header. ``roles`` may be empty."""
    named = {place: cell for place, cell in enumerate(types) if " " not in cell}  # Or else values.
    recurs = [
        any(row[place : place + 1] == [cell] for row in below)
        for place, cell in named.items()
        if cell
    ]
    return (
        set(named.values()) <= _ORANGE_TYPES
        and not all(recurs)
        and all(word in _ORANGE_ROLES or "=" in word for cell in roles for word in cell.split())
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
