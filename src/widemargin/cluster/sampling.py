"""Drawing a sample of a table whose pieces the workers read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from distributed import Client

from widemargin.cluster.sharded import Sharded
from widemargin.io.data.examples import Examples, forms_of, joined, lines_of, taken
from widemargin.io.data.written import WrittenTable
from widemargin.runtime.arrays import Floats
from widemargin.runtime.notes import holding_warnings, warn
from widemargin.runtime.threads import using_threads
from widemargin.tables.encoding import as_frame

_MOST_CELLS, _FEWEST_ROWS = 2**22, 2000


@dataclass
class Sample:
    """The ``rows`` with the least random ``keys``, of ``count``, and examples of every form."""

    rows: Any
    keys: Floats
    count: int
    examples: Any
    warnings: list[str]


def frame_pieces(frame: Any, missing: Sequence[str] = ()) -> list[Any]:
    """A Dask data frame's partitions, as delayed tables."""
    return [dask.delayed(_as_table)(block, missing) for block in frame.to_delayed()]


def _as_table(block: pd.DataFrame, missing: Sequence[str]) -> WrittenTable:
    return WrittenTable(
        "the table", as_frame(block) if len(block) else block, missing, is_typed=True
    )


def draw_sample(client: Client, pieces: Sequence[Any], size: int, seed: int) -> Sample:
    """``size`` rows in their order, or fewer if they are wide, and then any of a rarer form.

    A piece is a delayed table, or a function that reads one.
    """
    level = [
        dask.delayed(partial(_of_piece, size, [seed, number]))(piece)
        for number, piece in enumerate(pieces)
    ]
    while len(level) > 1:
        pairs = (level[start : start + 2] for start in range(0, len(level), 2))
        level = [dask.delayed(partial(_merged, size))(*pair) for pair in pairs]
    (sample,) = Sharded(client, client.compute(level)).gather()
    for text in sample.warnings:
        warn(text)
    if not sample.count:
        raise ValueError("The table is empty.")
    known = Examples(_kinds_of_cell)
    known.new_in(sample.rows)
    if len(rare := known.new_in(sample.examples)):
        sample.rows = joined(sample.rows, taken(sample.examples, rare))
    return sample


def _kinds_of_cell(cells: pd.Series) -> pd.Series:
    """A column of nearly one value may be the target, and the sample needs its other class."""
    is_plain = cells.dtype != object and cells.head(1000).nunique() <= 2
    return cells.astype(str) if is_plain and cells.nunique() <= 10 else forms_of(cells).astype(str)


def _of_piece(size: int, seed: list[int], piece: Any) -> Sample:
    with holding_warnings() as said, using_threads(1):
        part = piece() if callable(piece) else piece
    if not (count := len(lines_of(part))):
        return Sample(None, np.zeros(0), 0, None, said)
    (examples := Examples(_kinds_of_cell)).add(part)
    keys = np.random.default_rng(seed).random(count)
    return _reduced(Sample(part, keys, count, examples.rows, said), size)


def _merged(size: int, first: Sample, second: Sample | None = None) -> Sample:
    if second is None or not second.count:
        return first
    (examples := Examples(_kinds_of_cell)).add(joined(first.examples, second.examples))
    rows, keys = joined(first.rows, second.rows), np.append(first.keys, second.keys)
    said = list(dict.fromkeys(first.warnings + second.warnings))
    return _reduced(Sample(rows, keys, first.count + second.count, examples.rows, said), size)


def _reduced(sample: Sample, size: int) -> Sample:
    rows = sample.rows
    width = rows.cells.shape[1] if isinstance(rows, WrittenTable) else 1
    size = min(size, max(_FEWEST_ROWS, _MOST_CELLS // width))
    places = np.sort(np.argsort(sample.keys)[:size])
    sample.rows, sample.keys = taken(rows, places), sample.keys[places]
    return sample
