"""A checksum for each row, which does not depend on how the rows are divided among machines."""

from typing import Any
from zlib import crc32

import joblib
import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Matrix
from widemargin.samples.vectors import Vectors


def row_checksums(rows: Matrix) -> Any:
    if sparse.issparse(rows):
        matrix = Vectors(rows).matrix
        columns = matrix.indices.astype(np.int64)
        spans = map(slice, matrix.indptr, matrix.indptr[1:])
        sums = (crc32(matrix.data[span], crc32(columns[span])) for span in spans)
    elif rows.dtype == object:
        sums = (_of_cells(cells) for cells in rows.reshape(len(rows), -1 if len(rows) else 1))
    else:
        sums = (crc32(row.tobytes()) for row in rows)
    return np.fromiter(sums, np.uint32, rows.shape[0])


def _of_cells(cells: Any) -> int:
    plain = str | int | float
    return crc32(ascii([c if isinstance(c, plain) else joblib.hash(c) for c in cells]).encode())
