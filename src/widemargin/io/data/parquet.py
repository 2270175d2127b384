"""A Parquet file, or a folder of them, as data frames."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from widemargin.io.streams import Chunking, check_size
from widemargin.runtime.compat import text_dtype
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.memory import MEGABYTE
from widemargin.runtime.notes import warn
from widemargin.tables.cells import listed

_MOST_GROWTH = 100  # Times its stored size, for text that a file holds once and repeats.
_HARMLESS = 128 * MEGABYTE
_DASKS_INDEX = "__null_dask_index__"  # What Dask calls an index that has no name.


@dataclass(frozen=True)
class RowGroups:
    """Some of one file's row groups.

    Attributes
    ----------
    keys
        The values that the names of the folders above it give to all its rows.
    first, first_in_file
        The number of the first row, in the table from 1 and in the file from 0.
    size
        About how many bytes it takes in memory.
    """

    path: FilePath
    keys: dict[str, Any]
    groups: list[int]
    first: int
    first_in_file: int
    n_rows: int
    size: int

    def frames(self, chunking: Chunking | None = None) -> Iterator[pd.DataFrame]:
        with _opened(self.path) as (file, source):
            _check_unpacked_size(self, file, source.metadata, is_whole=chunking is None)
            if chunking is None:
                yield self._frame(source.read_row_groups(self.groups), 0)
                return
            done, rows = 0, chunking.rows(source.metadata.num_columns)
            for group in self.groups:  # Given all at once, it would keep what it has read.
                for batch in source.iter_batches(rows, [group]):
                    yield self._frame(pa.Table.from_batches([batch], source.schema_arrow), done)
                    done += len(batch)

    def _frame(self, table: pa.Table, done: int) -> pd.DataFrame:
        texts = dict.fromkeys([pa.string(), pa.large_string()], text_dtype())
        table = _without_bytes(self.path, table)
        frame = table.to_pandas(date_as_object=False, types_mapper=texts.get)
        for name, cells in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_integer(cells.type) and name in frame and frame[name].dtype.kind == "f":
                frame[name] = pd.arrays.ArrowExtensionArray(cells)  # Floats would round long codes.
        for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict):  # A range is stored as its ends, which a part does not fit.
                whole = pd.RangeIndex(index["start"], index["stop"], index["step"])
                own = whole[self.first_in_file + done :][: len(frame)]
                frame.index = own.rename(index["name"]) if len(own) == len(frame) else frame.index
        frame = frame.reset_index(drop=not any(set(frame.index.names) - {_DASKS_INDEX}))
        frame = frame.rename(columns=str).assign(**self.keys)
        return frame.set_axis(pd.RangeIndex(self.first + done, self.first + done + len(frame)))


def read_parquet(path: FilePath, chunking: Chunking | None) -> Iterator[pd.DataFrame]:
    files = row_groups(path)
    if chunking is None:
        check_size(path, sum(each.size for each in files))
        yield joined(files)
        return
    for each in files:
        for frame in each.frames(chunking):
            chunking.report(frame.index[-1] / (files[-1].first + files[-1].n_rows - 1))
            yield frame


def joined(parts: list[RowGroups]) -> pd.DataFrame:
    frames = [frame for part in parts for frame in part.frames()]
    return frames[0] if len(frames) == 1 else pd.concat(frames)


def row_groups(path: FilePath, most_bytes: float = float("inf")) -> list[RowGroups]:
    """The table's rows in order, in runs of about ``most_bytes``. No run is empty."""
    runs: list[RowGroups] = []
    first, columns = 1, None
    for file, keys in _files(path):
        with _opened(file) as (_, source):
            facts, names = source.metadata, set(source.schema_arrow.names) | set(keys)
        names = {name for name in names if not re.fullmatch("__.*index.*__", name)}
        if facts.num_rows:
            columns = columns or names
            if odd := listed(sorted(names ^ columns)):
                raise ValueError(f"{file} and the files before it differ in the column {odd}.")
        start = first
        for number, group in enumerate(map(facts.row_group, range(facts.num_row_groups))):
            count = group.num_rows
            size = max(group.total_byte_size, 8 * count * len(names))
            if first > start and runs[-1].size + size <= most_bytes:
                last = runs.pop()
                more = {"n_rows": last.n_rows + count, "size": last.size + size}
                runs.append(replace(last, groups=[*last.groups, number], **more))
            elif count:
                runs.append(RowGroups(file, keys, [number], first, first - start, count, size))
            first += count
    if not (runs and columns):
        raise ValueError(f"{path} has no rows.")
    return runs


def _files(path: FilePath) -> list[tuple[FilePath, dict[str, Any]]]:
    if not os.path.isdir(path):
        return [(path, {})]
    from pyarrow import dataset

    with _reading(path):
        found = dataset.dataset(path, format="parquet", partitioning="hive")
        keys = {
            f.path: dataset.get_partition_keys(f.partition_expression)
            for f in found.get_fragments()
        }
    blank = {name: None for own in keys.values() for name in own}
    files = {file: blank | own for file, own in keys.items()}
    if not files:
        raise ValueError(f"{path} is a folder with no Parquet files in it.")
    # part.10 comes after part.9.
    return sorted(files.items(), key=lambda f: re.sub("[0-9]+", lambda n: n[0].zfill(20), f[0]))


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, LookupError) as error:
        what = "a folder of Parquet files" if os.path.isdir(path) else "Parquet"
        raise ValueError(f"{path} cannot be read as {what}: {error}") from error


@contextmanager
def _opened(path: FilePath) -> Iterator[tuple[BinaryIO, parquet.ParquetFile]]:
    with open(path, "rb") as file, _reading(path):
        yield file, parquet.ParquetFile(file, buffer_size=2**16)


def _without_bytes(path: FilePath, table: pa.Table) -> pa.Table:
    """Some programs store text as bytes. Other bytes, such as pictures, are left out."""
    for name, kind in zip(table.column_names, table.schema.types, strict=True):
        if kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind):
            try:
                table[name].cast(pa.large_string())
            except pa.ArrowInvalid:
                warn(f"{path}: skipped the column {name!r}, which is not text.")
                table = table.drop_columns(name)
    return table


def _check_unpacked_size(part: RowGroups, file: BinaryIO, facts: Any, is_whole: bool) -> None:
    """A few hundred bytes can stand for millions of copies of a long string."""
    path, places = part.path, range(facts.num_columns)
    chunks = [facts.row_group(i).column(j) for i in part.groups for j in places]
    stored = max(
        sum(chunk.total_uncompressed_size for chunk in chunks),
        8 * max(part.n_rows * facts.num_columns, sum(chunk.num_values for chunk in chunks)),
    )
    if is_whole:
        check_size(path, stored)
    texts = [chunk for chunk in chunks if chunk.physical_type.endswith("BYTE_ARRAY")]
    names = {chunk.path_in_schema for chunk in texts}
    # Strings that share their starts cannot be read as a dictionary, so few are read at once.
    shared = {c.path_in_schema for c in texts if any("DELTA" in name for name in c.encodings)}
    source = parquet.ParquetFile(file, read_dictionary=sorted(names - shared))
    widths = [facts.schema.column(place).length for place in places]
    rows = 64 if shared or max(widths, default=0) > 1000 else 2**16
    size = 0
    for batch in source.iter_batches(rows, part.groups, sorted(names)) if names else ():
        size += sum(map(_unpacked_size, batch.columns))
        if is_whole:
            check_size(path, size)
        if size > max(_HARMLESS, _MOST_GROWTH * stored):
            raise ValueError(
                f"{path} repeats text so often that it unpacks to over {_MOST_GROWTH} times its "
                "stored size, the most that is read. Write short codes in place of that text."
            )


def _unpacked_size(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if pa.types.is_struct(cells.type):
        return sum(map(_unpacked_size, cells.flatten()))
    return _unpacked_size(cells.values) if pa.types.is_nested(cells.type) else cells.nbytes
