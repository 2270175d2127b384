"""JSON Lines: an object on each line. One array of objects is read too."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pandas as pd
import pyarrow as pa

from widemargin.io.data.table_layout import MOST_COLUMNS
from widemargin.io.streams import Chunking, Chunks, check_size, checked_utf8, numbered
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import with_text_inferred

_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*"\s*:')


def looks_like_json(start: bytes) -> bool:
    return _START.match(start) is not None


def parse_json(path: FilePath, chunks: Chunks, chunking: Chunking | None) -> Iterator[pd.DataFrame]:
    rest = ((line, checked_utf8(path, line, chunk)) for line, chunk in numbered(chunks))
    texts = chain([first := next(rest, (1, b""))], rest)
    if first[1].lstrip().startswith(b"["):
        records = _parsed(path, 1, b"".join(text for _, text in texts))
        yield _frame(path, dict(enumerate(records, 1)), "row")
        return
    frames = (
        _frame(path, {n: _parsed(path, n, row) for n, row in lines if row.strip()}, "line")
        for lines in (enumerate(text.splitlines(), n) for n, text in texts if text.strip())
    )
    if (frame := next(frames, None)) is None:
        raise ValueError(f"{path} is empty.")
    if chunking is None and (others := list(frames)):
        parts = [frame, *others]
        _check_shape(path, sum(map(len, parts)), len({name for part in parts for name in part}))
        frame = _typed(pd.concat([part.astype(object) for part in parts]))
    yield from chain([frame], frames)


def _parsed(path: FilePath, line: int, text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{path}, line {line + error.lineno - 1}: this is not JSON ({error.msg}, at character "
            f"{error.colno}). JSON Lines has one whole object on each line."
        ) from None
    except (RecursionError, ValueError) as error:
        raise ValueError(f"{path}, line {line}: this JSON cannot be read: {error}.") from None


def _frame(path: FilePath, records: dict[int, Any], unit: str) -> pd.DataFrame:
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(
                f'{path}, {unit} {number}: each row must be an object, such as {{"age": 31}}, and '
                f"this is {str(record)[:40]!r}."
            )
    if len(records) == 1 and _is_whole_table(*records.values()):
        raise ValueError(
            f"{path} is one object for the whole table. Save only the array of its rows, as "
            "pandas does with orient='records'."
        )
    rows = [dict(_flat(r)) if dict in map(type, r.values()) else r for r in records.values()]
    _check_shape(path, len(rows), len(set().union(*rows)))
    return _typed(pd.DataFrame(rows, pd.Index(list(records), name=unit), dtype=object))


def _is_whole_table(record: dict[str, Any]) -> bool:
    """As pandas writes one by default or with orient='split', or as a web service wraps rows."""
    values = record.values()
    is_by_column = bool(record) and all(isinstance(own, dict) and "0" in own for own in values)
    lists = [own for own in values if isinstance(own, list) and len(own) > 1]
    has_rows = len(lists) == len(values) == 1 and all(isinstance(row, dict) for row in lists[0])
    return is_by_column or has_rows or {"columns", "data"} <= record.keys()


def _flat(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """``{"a": {"b": 1}}`` has the column ``a.b``."""
    inside = [("", record)]
    for prefix, values in inside:
        for key, value in values.items():
            if isinstance(value, dict):
                inside.append((f"{prefix}{key}.", value))
            else:
                yield prefix + key, value


def _check_shape(path: FilePath, count: int, width: int) -> None:
    if not 0 < width <= MOST_COLUMNS:
        raise ValueError(
            f"{path} has {width:,} keys, and a table has 1 to {MOST_COLUMNS:,} columns."
        )
    check_size(path, 8 * count * width)


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers stay whole beside empty cells: floats would round long codes."""
    columns = {}
    for name, cells in frame.items():
        kind, filled = pd.api.types.infer_dtype(cells), cells.notna()
        if kind == "integer" and cells[filled].abs().max() < 2**63 and not filled.all():
            cells = pd.Series(cells.where(filled, None), dtype=pd.ArrowDtype(pa.int64()))
        elif kind == "floating" or (
            kind == "mixed-integer-float" and cells[filled].abs().max() < 1e300
        ):
            cells = cells.astype(float)
        columns[name] = cells
    return with_text_inferred(pd.DataFrame(columns, frame.index))
