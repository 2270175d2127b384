"""A user's function as a kernel on data frames."""

from typing import Any

import numpy as np

from widemargin.kernels.base import Function
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.samples.base import Plain, as_rows
from widemargin.samples.frames import FrameRows


class FunctionOfFrames(Function):
    """A ``function(A, B)`` that gets frames. Bare arrays are given the training ``columns``."""

    def __init__(self, function: Any, frame_type: type, columns: list[Any]) -> None:
        self.function = function
        self.frame_type = frame_type
        self.columns = columns

    def __call__(self, A: Any, B: Any = None) -> Floats:
        left = self._encode(A).rows.frame
        return self.function(left, left if B is None else self._encode(B).rows.frame)

    def _encode(self, X: Any) -> Plain:
        if isinstance(X, FrameRows) and X.frame is not None:
            return Plain(X)
        if not isinstance(X, self.frame_type):
            X = self.frame_type(dict(zip(self.columns, as_rows(X).T.tolist(), strict=True)))
        return Plain(FrameRows.of(X))


def as_kernel(function: Any, rows: Matrix) -> Function:
    """``function`` gets frames if ``rows`` came from one, unless it can take only arrays."""
    on_arrays = Function(function)
    if not isinstance(rows, FrameRows) or (frame := rows.frame) is None:
        return on_arrays
    on_frames = FunctionOfFrames(function, type(frame), list(frame.columns))
    if (error := _failure(on_frames, rows)) is None:
        return on_frames
    if _failure(on_arrays, rows) is None:
        return on_arrays
    raise error


def _failure(kernel: Function, rows: Matrix) -> Exception | None:
    """What it raises on a small tile. Like the solver's, that repeats a row and is not square."""
    samples = kernel._encode(rows[np.array([0, -1, 0])])
    try:
        kernel._block(samples, samples.take(np.arange(2)))
    except Exception as error:
        return error
    return None
