"""Scoring every window of sequences too long to hold."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.fitted.model import check_count
from widemargin.kernels.strings import WeightedDegree
from widemargin.runtime.inputs import FilePath, Label
from widemargin.samples.strings import SequenceError
from widemargin.sequences.regions import records_with_regions
from widemargin.sequences.scorer import Scorer

_LETTERS_AT_ONCE = 2**21


def scan(
    model: BaseEstimator,
    path: FilePath,
    *,
    window: int | None = None,
    step: int | None = None,
    label: Label | None = None,
    relative: bool = False,
) -> Iterator[pd.DataFrame]:
    """Slide a window along each record of a FASTA file, in constant memory.

    A window's score is given to the ``step`` letters in its middle, so that the intervals do not
    overlap. Windows with more than half of their letters unknown, as in a run of N, are left out. A
    record named for a region, such as ``chr8:1000-1300(-)``, gets that chromosome's coordinates.

    Parameters
    ----------
    model : estimator
        A fitted model with a string kernel. It may be inside a search or a ``TableModel``.
    path : str or path-like
        The FASTA file, which may be compressed.
    window : int, optional
        The window's length. By default the median length of the support vectors.
    step : int, optional
        How far the window moves. By default a tenth of its length, but 1 for ``WeightedDegree``,
        which looks for a site at an exact position.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.
    relative : bool, default=False
        Keep each record's name and count from its start, even if it names a region.

    Returns
    -------
    iterator of DataFrame
        Frames with bedGraph's columns ``name``, ``start``, ``end`` and ``score``, in file order.
        Intervals count from 0 and leave out their end.

    Raises
    ------
    TypeError
        The model's input is not one sequence.
    ValueError
        The kernel cannot take such a window, or the model has no support vectors.
    """
    scorer = Scorer.of(model, label)
    if not scorer.support:
        raise ValueError("The model has no support vectors, so all windows have the same score.")
    usual = int(np.median([len(string) for string in scorer.support]))
    is_positional = any(isinstance(kernel, WeightedDegree) for kernel in scorer.string_kernels)
    check_count("The window", window, may_be_none=True)
    check_count("The step", step, may_be_none=True)
    window = window or usual
    if is_positional and window != usual:
        raise ValueError(f"The window must be {usual}, as in this model's training, not {window}.")
    if window < (least := max((k._shortest for k in scorer.string_kernels), default=1)):
        raise ValueError(f"The window must hold a word of {least} letters, and {window} cannot.")
    step = step or (1 if is_positional else max(1, window // 10))
    return _scan(scorer, path, window, step, relative)


def _scan(
    scorer: Scorer, path: FilePath, window: int, step: int, relative: bool
) -> Iterator[pd.DataFrame]:
    width, pending, letters = min(step, window), [], 0
    for header, region, pieces in records_with_regions(path, relative):
        # The minus strand is read from its end, so that its intervals too ascend. The windows are
        # the same as from its start, and each is turned round again to be scored.
        direction, skipped, margin = 1, 0, (window - width) // 2
        if region.is_reversed:
            direction, skipped = -1, (region.length - window) % step
            margin = window - width - margin
        for first, text in _segments(pieces, window, step, skipped):
            try:
                known = np.append(0, np.cumsum(scorer.alphabet.encode([text]).codes > 0))
            except SequenceError as error:
                raise ValueError(f"{path}: record {header.name!r} {error.problem}") from None
            starts = np.arange(0, len(text) - window + 1, step)
            starts = starts[2 * (known[starts + window] - known[starts]) >= window]
            middle = region.start + first + margin
            pending += [
                (region.name, middle + at, text[at : at + window][::direction])
                for at in starts.tolist()
            ]
            letters += len(starts) * window
            if letters >= _LETTERS_AT_ONCE // 2:  # Short records share a call.
                yield _scored(scorer, pending, width)
                pending, letters = [], 0
    if pending:
        yield _scored(scorer, pending, width)


def _scored(scorer: Scorer, windows: list[tuple[str, int, str]], width: int) -> pd.DataFrame:
    names, starts, strings = map(list, zip(*windows, strict=True))
    ends, scores = np.add(starts, width), scorer(strings)
    return pd.DataFrame({"name": names, "start": starts, "end": ends, "score": scores})


def _segments(
    pieces: Iterable[str], window: int, step: int, first: int
) -> Iterator[tuple[int, str]]:
    """Where each segment starts, and its text. Between them they hold each window just once."""
    advance = step * max(1, _LETTERS_AT_ONCE // max(window, step))
    size = advance - step + window
    held, held_from = "", 0
    for piece in pieces:
        dropped = min(first - held_from, len(held))
        held, held_from = held[dropped:] + piece, held_from + dropped
        while first + size <= held_from + len(held):
            yield first, held[first - held_from : first - held_from + size]
            first += advance
    if first + window <= held_from + len(held):
        yield first, held[first - held_from :]
