"""NumPy's and MATLAB's files of arrays, as a table. No pickle in them is ever loaded."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.io.data.table_layout import MOST_COLUMNS
from widemargin.io.streams import Chunking, check_size, format_suffix
from widemargin.runtime.arrays import slices
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import listed, with_text_inferred

# What a damaged file makes the libraries raise.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, EOFError, OSError, OverflowError, NotImplementedError),
    *(zipfile.BadZipFile, zlib.error, SyntaxError, TokenError, RuntimeError, UnboundLocalError),
)


def read_arrays(path: FilePath, chunking: Chunking | None) -> Iterator[pd.DataFrame]:
    """A vector ``y`` is a column. A matrix ``X`` gives ``X_1``, ``X_2`` and so on."""
    arrays = _with_one_length(path, _load(path))
    count = next(iter(arrays.values())).shape[0]
    width = sum(math.prod(array.shape[1:]) for array in arrays.values())
    if width > MOST_COLUMNS:
        raise ValueError(f"{path} has {width:,} columns, and a table may have {MOST_COLUMNS:,}.")
    if chunking is None:
        check_size(path, 8 * count * width)
    for rows in slices(count, chunking.rows(width) if chunking else count):
        frame = pd.concat([_columns(name, a[rows]) for name, a in arrays.items()], axis=1)
        if chunking:
            chunking.report((rows.start + len(frame)) / count)
        yield frame.set_axis(pd.RangeIndex(rows.start + 1, rows.start + 1 + len(frame)))


def _load(path: FilePath) -> dict[str, Any]:
    suffix = format_suffix(path)
    with open(path, "rb") as file:
        start = file.read(128)
    if start.startswith(b"MATLAB 7.3"):
        raise ValueError(f"{path} is in MATLAB's format 7.3, which is not read. Save it with -v7.")
    try:
        if suffix == ".mat":
            return _of_matlab(path)
        if not start.startswith(b"PK"):
            return {"": np.lib.format.open_memmap(path, "r")}
        with np.load(path, allow_pickle=False) as archive:
            check_size(path, sum(member.file_size for member in archive.zip.infolist()))
            if {"format", "shape", "data"} <= set(archive):
                return {"": _checked(sparse.load_npz(path))}
            return {name: np.asarray(archive[name]) for name in archive}
    except _DAMAGE as error:
        if str(error).startswith(str(path)):
            raise
        if "object" in str(error).lower():
            raise ValueError(
                f"{path} holds Python objects, whose loading could run any code. Save arrays of "
                "numbers or of strings, as array.astype(str) gives."
            ) from None
        raise ValueError(f"{path} cannot be read as a {suffix} file: {error}.") from None


def _checked(matrix: Any) -> Any:
    """SciPy trusts a sparse matrix's indices."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix.tocsr()


def _of_matlab(path: FilePath) -> dict[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat, whosmat

    with open(path, "rb") as file:
        try:
            sizes = (math.prod(shape) for _, shape, kind in whosmat(file) if kind != "sparse")
            check_size(path, 8 * sum(sizes))
            found = loadmat(file)
        except MatReadError as error:
            raise ValueError(error) from None
    arrays, waiting = {}, [item for item in found.items() if not item[0].startswith("__")]
    for name, value in waiting:
        if sparse.issparse(value):
            arrays[name] = _checked(value)
        elif value.dtype.names and value.size == 1:  # A structure.
            waiting += [(field, value.flat[0][field]) for field in value.dtype.names]
        elif value.dtype == object and all(_is_one_word(cell) for cell in value.flat):
            words = ["".join(cell.ravel()) for cell in value.flat]
            arrays[name] = np.reshape(words, value.shape)
        else:
            arrays[name] = np.char.rstrip(value) if value.dtype.kind == "U" else value
    return arrays


def _is_one_word(cell: Any) -> bool:
    return cell.dtype.kind == "U" and cell.size <= 1


def _with_one_length(path: FilePath, arrays: dict[str, Any]) -> dict[str, Any]:
    """The largest array, and those that have as many rows."""
    usable = {
        name: a.ravel() if a.ndim == 2 and 1 in a.shape and not sparse.issparse(a) else a
        for name, a in arrays.items()
        if a.ndim and all(a.shape) and (a.dtype.kind in "biufUSM" or _is_record_array(a))
    }
    if not usable:
        raise ValueError(f"{path} has no array of real numbers or of text that has rows.")
    name = max(usable, key=lambda name: math.prod(arrays[name].shape))
    largest, lengths = arrays[name], {a.shape[0] for n, a in usable.items() if n != name}
    if largest.ndim == 2 and largest.shape[0] not in lengths and largest.shape[1] in lengths:
        note(f"{path}: took each column of {name!r} for a row, as its other arrays suggest.")
        largest = largest.T.tocsr() if sparse.issparse(largest) else largest.T
    usable[name], count = largest, largest.shape[0]
    kept = {name: array for name, array in usable.items() if array.shape[0] == count}
    if all(any(word in name.lower() for name in kept) for word in ("train", "test")):
        warn(
            f"{path}: {listed(kept)} are read side by side. Save test rows in a file of their own."
        )
    if others := [name for name in arrays if name not in kept]:
        warn(f"{path}: skipped {listed(others)}, as only arrays with {count:,} rows are read.")
    return kept


def _is_record_array(array: Any) -> bool:
    fields = (array.dtype[name] for name in array.dtype.names or ())
    return bool(array.dtype.names) and array.ndim == 1 and not any(f.hasobject for f in fields)


def _columns(name: str, array: Any) -> pd.DataFrame:
    array = array.toarray() if sparse.issparse(array) else array
    if array.dtype.names:
        return pd.concat([_columns(field, array[field]) for field in array.dtype.names], axis=1)
    array = np.array(array, array.dtype.newbyteorder("=")).reshape(len(array), -1)
    if array.dtype.kind in "fS":
        array = array.astype(float) if array.dtype.kind == "f" else np.char.decode(array, "utf-8")
    if name and array.shape[1] == 1:
        names = [name]
    else:
        names = [f"{name}_{n}" if name else str(n) for n in range(1, array.shape[1] + 1)]
    return with_text_inferred(pd.DataFrame(array, columns=names, copy=False))
