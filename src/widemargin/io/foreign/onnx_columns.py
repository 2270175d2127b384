"""The inputs of an ONNX graph, and the part of it that encodes and scales them."""

from typing import Any

import numpy as np

from widemargin.io.foreign.onnx_graph import Graph, Tensor
from widemargin.io.foreign.plain_columns import TRUTHS, places_by_spelling
from widemargin.tables.cells import missing_numbers
from widemargin.tables.columns import CYCLES, Date
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.numerals import NO_NUMBER
from widemargin.tables.ranks import Ranks
from widemargin.tables.scaling import Scaling

_DAY = "[12][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31)"
_DAYS_TO_1970 = 719_469  # From the day before 1 March of the year 0.


def encoded_rows(graph: Graph, encoding: TableEncoding | MatrixEncoding) -> Tensor:
    """What ``encode`` gives. Numbers alone are one input, ``X``. Other tables have one a column."""
    if isinstance(encoding, MatrixEncoding):
        rows = graph.input("X", (encoding.width,))
        used = rows if encoding.used is None else rows.take(encoding.used)
        return _finished(encoding.scaling, [_scaled(encoding.scaling, used)])
    columns: list[Any] = encoding.columns
    if all(column.kind == "number" for column in columns):
        values, flags = _numbers(graph.input("X", (len(columns),)), columns, encoding.missing)
        return _finished(encoding.scaling, [_scaled(encoding.scaling, values), *flags])
    measures, others = [], []
    for column in columns:
        _check(column)
        cells = graph.input(column.name, (), None if column.kind == "number" else object)
        if column.is_measured:
            read = _dates if column.kind == "date" else _numbers
            values, features = read(graph("Unsqueeze", cells, [1]), [column], encoding.missing)
            measures.append(values)
            others += features
            continue
        spellings = places_by_spelling(column, encoding.missing)
        places = graph("Unsqueeze", graph.looked_up(cells, spellings), [1])
        if column.kind == "boolean":
            others.append(graph("Gather", TRUTHS, places))
        else:
            width = len(column.other_features())
            others.append(graph.cast(graph("Equal", places, np.arange(width))))
    scaled = [_scaled(encoding.scaling, graph.joined(measures))] if measures else []
    return _finished(encoding.scaling, scaled + others)


def _check(column: Any) -> None:
    reasons = {
        "text": "it is text, and no standard operator cuts text into words as widemargin does",
        "sequence": "it holds sequences, and no standard operator computes their kernel",
    }
    reason = reasons.get(column.kind)
    if isinstance(column, Date) and (column.zone or "hour" in column.cycles or column.median % 0.5):
        reason = "it has times of day, which no standard operator reads"
    if reason:
        raise ValueError(
            f"ONNX export cannot hold the column {column.name!r}: {reason}. Train without it, or "
            "keep widemargin's format."
        )


def _numbers(cells: Tensor, columns: list[Any], words: list[str]) -> tuple[Tensor, list[Tensor]]:
    graph, missing = cells.graph, cells.graph("IsNaN", cells)
    for number in filter(np.isfinite, missing_numbers(words)):
        missing = graph("Or", missing, graph("Equal", cells, number))
    return _filled(cells, missing, columns)


def _filled(values: Tensor, missing: Tensor, columns: list[Any]) -> tuple[Tensor, list[Tensor]]:
    graph, flagged = values.graph, np.flatnonzero([column.flags_missing for column in columns])
    values = graph("Where", missing, [float(column.median) for column in columns], values)
    return values, [graph.cast(missing).take(flagged)] if len(flagged) else []


def _dates(cells: Tensor, columns: list[Any], words: list[str]) -> tuple[Tensor, list[Tensor]]:
    graph, (column,) = cells.graph, columns
    blanks = dict.fromkeys([*NO_NUMBER, *words], 1)
    missing = graph("Equal", graph.looked_up(cells, blanks), 1)
    is_date = graph("RegexFullMatch", cells, pattern=_DAY)
    text = graph("Where", is_date, cells, "1970-01-01")
    parts = graph.cast(graph.several(2, "StringSplit", text, delimiter="-")[0], np.int64)
    year, month, day = (parts.take(place, axis=2) for place in range(3))
    # Counted from March, a year has its leap day last. These divisions are of integers.
    year, month = year - graph.cast(graph("Less", month, 3), np.int64), graph("Mod", month + 9, 12)
    days = year * 365 + year / 4 - year / 100 + year / 400 + (month * 153 + 2) / 5 + day
    are_bad = graph("Not", graph("Or", is_date, missing))
    message = f"Column {column.name!r} takes dates such as 2024-01-31"
    values = graph.checked(graph.cast(days - _DAYS_TO_1970), are_bad, message)
    filled, features = _filled(values, missing, columns)
    if periods := np.array([CYCLES[cycle] for cycle in column.cycles] * 2).tolist():
        turns = graph("Mod", values, periods, fmod=1) / periods
        turns += np.repeat([0.0, 0.25], len(column.cycles))  # Not every runtime has Cos in float64.
        features.append(graph("Where", missing, 0.0, graph("Sin", turns * (2 * np.pi)) / 2.0))
    return filled, features


def _scaled(scaling: Scaling, values: Tensor) -> Tensor:
    if scaling.ranks is None:
        return (values - scaling.centres) / scaling.scales
    return _ranked(scaling.ranks, values)


def _ranked(ranks: Ranks, values: Tensor) -> Tensor:
    """A binary search of all columns at once finds the knot below each value."""
    graph, first, last = values.graph, ranks.starts[:-1], ranks.starts[1:] - 1
    rises, runs = (np.diff(own, append=0.0) for own in (ranks.ranks, ranks.values))
    rises[last], runs[last] = 0.0, 1.0
    knots = graph("Identity", ranks.values)
    values = graph("Max", values, ranks.values[first])
    below: Any = first
    for power in reversed(range(max(1, int((last - first).max()).bit_length()))):
        further = graph("Min", graph("Add", below, 2**power), last)
        below = graph("Where", graph("LessOrEqual", knots.take(further, 0), values), further, below)
    slopes = graph("Gather", rises / runs, below)
    return graph("Gather", ranks.ranks, below) + (values - knots.take(below, 0)) * slopes


def _finished(scaling: Scaling, parts: list[Tensor]) -> Tensor:
    rows = parts[0].graph.joined(parts)
    if scaling.method == "unit":
        rows = rows.over_root_of((rows * rows).row_sums())
    return rows if scaling.widths is None else rows / scaling.widths
