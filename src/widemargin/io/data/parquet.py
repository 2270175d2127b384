"""A Parquet file as a data frame."""

from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from widemargin.io.streams import check_size
from widemargin.runtime.compat import text_dtype
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.memory import MEGABYTE
from widemargin.runtime.notes import warn

_MOST_GROWTH = 100  # Times its stored size, for text that a file holds once and repeats.
_HARMLESS = 128 * MEGABYTE


def read_parquet(path: FilePath) -> pd.DataFrame:
    texts = dict.fromkeys([pa.string(), pa.large_string()], text_dtype())
    with open(path, "rb") as file:
        try:
            source = parquet.ParquetFile(file)
            _check_unpacked_size(path, file, source.metadata)
            table = _without_bytes(path, source.read())
            frame = table.to_pandas(date_as_object=False, types_mapper=texts.get)
        except (pa.ArrowException, OSError, LookupError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from error
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(cells.type) and name in frame and frame[name].dtype.kind == "f":
            frame[name] = pd.arrays.ArrowExtensionArray(cells)  # Floats would round long codes.
    if frame.empty:
        raise ValueError(f"{path} has no rows.")
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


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


def _check_unpacked_size(path: FilePath, file: BinaryIO, facts: parquet.FileMetaData) -> None:
    """A few hundred bytes can stand for millions of copies of a long string."""
    places = range(facts.num_columns)
    chunks = [facts.row_group(i).column(j) for i in range(facts.num_row_groups) for j in places]
    stored = max(
        sum(chunk.total_uncompressed_size for chunk in chunks),
        8 * max(facts.num_rows * facts.num_columns, sum(chunk.num_values for chunk in chunks)),
    )
    check_size(path, stored)
    texts = [chunk for chunk in chunks if chunk.physical_type.endswith("BYTE_ARRAY")]
    names = {chunk.path_in_schema for chunk in texts}
    # Strings that share their starts cannot be read as a dictionary, so few are read at once.
    shared = {c.path_in_schema for c in texts if any("DELTA" in name for name in c.encodings)}
    source = parquet.ParquetFile(file, read_dictionary=sorted(names - shared))
    widths = [facts.schema.column(place).length for place in places]
    rows = 64 if shared or max(widths, default=0) > 1000 else 2**16
    size = 0
    for batch in source.iter_batches(rows, columns=sorted(names)) if names else ():
        size += sum(map(_unpacked_size, batch.columns))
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
