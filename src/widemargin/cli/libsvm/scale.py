"""``svm-scale``."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from widemargin.cli.console import note
from widemargin.cli.libsvm import flags
from widemargin.cli.libsvm.flags import FILE, Flag
from widemargin.io.atomic import replacing
from widemargin.io.data.libsvm_text import parse_libsvm
from widemargin.io.data.output import check_output
from widemargin.io.foreign.ranges import Ranges, Stretch, on_columns
from widemargin.runtime.arrays import Matrix

_FLAGS = {
    "l": Flag("LOWER", "What each feature's minimum becomes", default=-1.0),
    "u": Flag("UPPER", "What its maximum becomes", default=1.0),
    "y": Flag("LOWER UPPER", "Scale the target too"),
    "s": Flag("FILE", "Save the ranges", FILE),
    "r": Flag("FILE", "Use ranges that were saved", FILE),
}
_VALUES_AT_ONCE = 2**18


def run(words: Sequence[str]) -> None:
    options, (data,) = flags.parse(words, "svm-scale", _FLAGS, "data_file")
    if options["l"] >= options["u"] or (options["y"] and options["y"][0] >= options["y"][1]):
        raise ValueError("Each lower limit must be below its upper limit.")
    if options["s"] and options["r"]:
        raise ValueError("Give -s to save ranges or -r to use them, not both.")
    check_output(options["s"], data, name="-s")
    records = parse_libsvm(data)
    matrix, labels = records.matrix, records.labels
    if options["r"]:
        ranges = Ranges.read(options["r"])
        if len(new := np.setdiff1d(Ranges.learn(matrix, 0, 1).indices, ranges.indices)):
            listed = ", ".join(map(str, new[:5])) + ", ..." * (len(new) > 5)
            note(f"Left out the features that {options['r']} does not have: {listed}.", "Warning")
    else:
        ranges = Ranges.learn(matrix, options["l"], options["u"])
    if options["y"] and ranges.target is None:
        extremes = labels.min(keepdims=True), labels.max(keepdims=True)
        ranges = replace(ranges, target=Stretch(options["y"][0], options["y"][1], *extremes))
    targets = iter((labels if ranges.target is None else ranges.target.apply(labels)).tolist())
    blocks = _scaled(ranges, on_columns(matrix, ranges.indices))
    if options["s"]:
        with replacing(options["s"]) as scratch:
            scratch.write_text(ranges.text())
    written = 0
    for block in blocks:
        indices, values = ranges.indices[block.indices].tolist(), block.data.tolist()
        pairs = [f"{index}:{value:g} " for index, value in zip(indices, values, strict=True)]
        for start, stop in zip(block.indptr[:-1], block.indptr[1:], strict=True):
            sys.stdout.write(f"{next(targets):.17g} {''.join(pairs[start:stop])}\n")
        written += block.nnz
    if written > matrix.nnz:
        note(
            f"The data had {matrix.nnz:,} values, and now has {written:,}. If it is sparse and "
            "not negative, -l 0 keeps it sparse.",
            "Warning",
        )


def _scaled(ranges: Ranges, matrix: Matrix) -> Iterator[Matrix]:
    """Blocks of scaled rows. Whatever can fail does so at once, before the first is taken."""
    stretch, width = ranges.features, matrix.shape[1]
    values = stretch.apply(matrix.data, matrix.indices)
    zeros = stretch.apply(np.zeros(len(ranges.indices)))
    filled = np.flatnonzero(zeros)  # Where a value that is not written becomes one that must be.
    step = max(1, _VALUES_AT_ONCE // (1 + len(filled) + matrix.nnz // matrix.shape[0]))

    def block(start: int) -> Matrix:
        starts = matrix.indptr[start : start + step + 1]
        rows, part = np.arange(len(starts) - 1), slice(starts[0], starts[-1])
        given = np.repeat(rows * width, np.diff(starts)) + matrix.indices[part]
        cells = np.concatenate([given, (rows[:, None] * width + filled).ravel()])
        cells, firsts = np.unique(cells, return_index=True)
        numbers = np.concatenate([values[part], np.tile(zeros[filled], len(rows))])[firsts]
        kept = numbers != 0
        return sparse.csr_matrix((numbers[kept], divmod(cells[kept], width)), (len(rows), width))

    return map(block, range(0, matrix.shape[0], step))
