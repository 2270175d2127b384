"""Scoring every window of sequences too long to hold."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.fitted.model import check_count
from widemargin.io.data.genome import is_2bit
from widemargin.runtime.inputs import FilePath, Label
from widemargin.samples.strings import SequenceError
from widemargin.sequences.regions import Stretch, records_with_regions, stretches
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
    regions: FilePath | None = None,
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
        The FASTA file, which may be compressed, or a genome in 2bit.
    window : int, optional
        The window's length. By default the median length of the support vectors.
    step : int, optional
        How far the window moves. By default a tenth of its length, but 1 for ``WeightedDegree``,
        which looks for a site at an exact position.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.
    relative : bool, default=False
        Keep each record's name and count from its start, even if it names a region.
    regions : str or path-like, optional
        A BED file. Only its intervals are scored, in the order of the genome ``path``.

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
    window = scorer.window(window)
    check_count("The step", step, may_be_none=True)
    step = step or (1 if scorer.is_positional else max(1, window // 10))
    if regions is None and not is_2bit(path):
        return _scan(scorer, path, records_with_regions(path, relative), window, step)
    margin = (window - min(step, window)) // 2
    return _scan(scorer, path, stretches(path, regions, margin, window), window, step)


def _scan(
    scorer: Scorer, path: FilePath, records: Iterable[Stretch], window: int, step: int
) -> Iterator[pd.DataFrame]:
    width, pending, letters = min(step, window), [], 0
    for name, region, pieces in records:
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
                raise ValueError(f"{path}: record {name!r} {error.problem}") from None
            starts = np.arange(0, len(text) - window + 1, step)
            starts = starts[2 * (known[starts + window] - known[starts]) >= window]
            middle = region.start + first + margin
            pending += [
                (region.name, middle + at, region.stop, text[at : at + window][::direction])
                for at in starts.tolist()
            ]
            letters += len(starts) * window
            if letters >= _LETTERS_AT_ONCE // 2:  # Short records share a call.
                yield _scored(scorer, pending, width)
                pending, letters = [], 0
    if pending:
        yield _scored(scorer, pending, width)


def _scored(scorer: Scorer, windows: list[tuple[str, int, int, str]], width: int) -> pd.DataFrame:
    names, starts, stops, strings = map(list, zip(*windows, strict=True))
    ends, scores = np.minimum(np.add(starts, width), stops), scorer(strings)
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
