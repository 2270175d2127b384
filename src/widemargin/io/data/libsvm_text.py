"""LIBSVM's text format: ``label index:value ...``, one row to a line."""

import codecs
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin.io.streams import Chunks, checked_utf8, numbered, read_chunks
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.compat import align_sparse
from widemargin.runtime.inputs import FilePath, SparseMatrix

LARGEST_INDEX = 2**31 - 2

_NUMBER = rb"[-+.\deE]++"  # Only the letters are checked here: float() does the rest.
_ROW = re.compile(rb"%s(?:\s++\d++:%s)*+" % (_NUMBER, _NUMBER))
_QUERY = re.compile(rb"\sqid:\d+(?!\S)")


@dataclass(frozen=True)
class Records:
    """A file as it is written, with each row's label and the line that it is on.

    ``matrix`` is CSR, in which column ``i`` holds index ``i``. Written zeros are kept.
    """

    matrix: Matrix
    labels: Floats
    lines: Indices
    path: FilePath = ""

    @property
    def first_index(self) -> int:
        """0 if the file uses index 0, else 1."""
        return int(self.matrix.indices.all())

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Indices) -> "Records":
        return Records(self.matrix[index], self.labels[index], self.lines[index], self.path)

    def joined(self, other: "Records") -> "Records":
        width = max(self.matrix.shape[1], other.matrix.shape[1])
        both = (self.matrix, other.matrix)
        rows = [sparse.csr_matrix((m.data, m.indices, m.indptr), (m.shape[0], width)) for m in both]
        labels, lines = np.append(self.labels, other.labels), np.append(self.lines, other.lines)
        return Records(sparse.vstack(rows, "csr"), labels, lines, self.path)

    def features(self, first_index: int, width: int | None = None) -> Matrix:
        """The ``width`` columns from ``first_index`` on. Any others are left out."""
        if width is None:
            width = max(1, self.matrix.shape[1] - first_index)
        columns = self.matrix.indices - first_index
        kept = (columns >= 0) & (columns < width) & (self.matrix.data != 0)
        starts = np.concatenate([[0], np.cumsum(kept)])[self.matrix.indptr]
        parts = (self.matrix.data[kept], columns[kept], starts)
        return sparse.csr_matrix(parts, shape=(len(self.labels), width))


def read_libsvm(
    path: FilePath, *, n_features: int | None = None, first_index: int | None = None
) -> tuple[SparseMatrix, Floats]:
    """Read LIBSVM text. Comments, ``qid:`` fields, blank lines and a byte-order mark are skipped.

    Parameters
    ----------
    path : path
        The file. It may be compressed as ``.gz``, ``.bz2`` or ``.xz``.
    n_features : int, default=None
        How many columns to return. Features past them are left out. Give the training file's
        number when reading a test file.
    first_index : int, default=None
        The index of the first column. By default 1, or 0 if the file uses index 0.

    Returns
    -------
    X : sparse matrix of shape (n_samples, n_features)
        The rows, as CSR.
    y : ndarray of shape (n_samples,)
        Their labels.

    Raises
    ------
    ValueError
        The file is empty or malformed. The message gives the line.
    """
    records = parse_libsvm(path)
    first_index = records.first_index if first_index is None else first_index
    return align_sparse(records.features(first_index, n_features)), records.labels


def parse_libsvm(path: FilePath, chunks: Chunks | None = None) -> Records:
    """Read ``path``, or the ``chunks`` that ``read_chunks`` gives for it."""
    batches = _batches(read_chunks(path) if chunks is None else chunks)
    return _records(path, [_parse(path, batch) for batch in batches if batch])


def libsvm_parts(path: FilePath, chunks: Chunks) -> Iterator[Records]:
    """One for each chunk. Each is as wide as its own rows need."""
    parts = ([_parse(path, batch)] for batch in _batches(chunks) if batch)
    return (_records(path, part) for part in itertools.chain([next(parts, [])], parts))


def _records(path: FilePath, parts: list[tuple[Indices, ...]]) -> Records:
    if not parts:
        raise ValueError(f"{path} has no rows: it is empty, or holds only comments.")
    lines, labels, counts, indices, values = map(np.concatenate, zip(*parts, strict=True))
    starts = np.concatenate([[0], np.cumsum(counts)])
    shape = (len(labels), int(indices.max(initial=0)) + 1)
    matrix = sparse.csr_matrix((values, indices, starts), shape=shape)
    matrix.sort_indices()
    if not matrix.has_canonical_format:
        rows = np.repeat(np.arange(len(labels)), counts)
        twice = np.argmax((np.diff(matrix.indices) == 0) & (np.diff(rows) == 0))
        raise ValueError(
            f"{path}, line {lines[rows[twice]]}: index {matrix.indices[twice]} appears twice. "
            "Give each feature once."
        )
    return Records(matrix, labels, lines, path)


def looks_like_libsvm(start: bytes) -> bool:
    """Whether most of the first lines that have several fields go on with ``index:value``."""
    rows = [row.split(None, 2) for row in next(_batches([start[:65536]])).values()]
    pairs = [re.fullmatch(rb"(-?\d+|qid):[^:]*", row[1]) for row in rows if len(row) > 1]
    return 2 * sum(map(bool, pairs)) >= len(pairs) > 0


def _batches(chunks: Chunks) -> Iterator[dict[int, bytes]]:
    """For each chunk, its rows by line number, without comments."""
    for first, chunk in numbered(chunks):
        lines = chunk.removeprefix(codecs.BOM_UTF8).splitlines()
        rows = (line.partition(b"#")[0].strip() for line in lines)
        if b"qid:" in chunk:
            rows = (_QUERY.sub(b"", row) for row in rows)
        yield {number: row for number, row in enumerate(rows, first) if row}


def _parse(path: FilePath, rows: dict[int, bytes]) -> tuple[Indices, ...]:
    try:
        return _parse_all_at_once(rows)
    except ValueError:
        for line, row in rows.items():
            if cause := _fault(row):
                checked_utf8(path, line, row)  # PowerShell's > writes UTF-16.
                raise ValueError(f"{path}, line {line}: {cause}.") from None
        raise


def _parse_all_at_once(rows: dict[int, bytes]) -> tuple[Indices, ...]:
    if not all(map(_ROW.fullmatch, rows.values())):
        raise ValueError("a row is malformed")
    fields = b" ".join(rows.values()).replace(b":", b" ").split()
    numbers = np.fromiter(map(float, fields), np.float64, len(fields))
    counts = np.array([row.count(b":") for row in rows.values()])
    label_places = np.cumsum(2 * counts + 1) - (2 * counts + 1)
    indices, values = np.delete(numbers, label_places).reshape(-1, 2).T
    if not np.isfinite(numbers).all() or indices.max(initial=0) > LARGEST_INDEX:
        raise ValueError("a number is out of range")
    lines = np.array(list(rows))
    return lines, numbers[label_places], counts, indices.astype(np.int32), values.copy()


def _fault(row: bytes) -> str | None:
    """What is wrong with a row, if anything."""
    label, *pairs = row.split()
    if b":" in label:
        return f"the row starts with {shown(label)}, not with a label. Write 0 if it is unknown"
    if not _is_finite(label):
        return f"the label {shown(label)} is not one finite number"
    for pair in pairs:
        index, colon, value = pair.partition(b":")
        if not (colon and index.isdigit()):
            return f"{shown(pair)} is not index:value with a whole index of 0 or more"
        if float(index) > LARGEST_INDEX:
            return f"index {shown(index)} is past the largest allowed, {LARGEST_INDEX:,}"
        if not _is_finite(value):
            return f"the value in {shown(pair)} is not a finite number. Mend it or leave it out"
    return None


def _is_finite(field: bytes) -> bool:
    try:
        return bool(re.fullmatch(_NUMBER, field)) and math.isfinite(float(field))
    except ValueError:
        return False


def shown(field: bytes) -> str:
    return repr(field[:40].decode(errors="replace"))
