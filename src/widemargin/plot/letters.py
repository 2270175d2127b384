"""Sequence logos."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from widemargin.io.atomic import replacing
from widemargin.plot.style import axes
from widemargin.runtime.arrays import Floats
from widemargin.runtime.extras import import_extra
from widemargin.runtime.inputs import FilePath
from widemargin.samples.strings import DNA, one_hot

_LONGEST = 2000  # Letters beyond this would be thinner than a pixel, and take minutes to draw.
_LOGO_LETTERS = 250
_INCHES_A_LETTER = 0.11


def import_logomaker() -> Any:
    return import_extra("logomaker", "A logo", "logos")


def logo(sequence: str, heights: ArrayLike, *, start: int = 0, ax: Axes | None = None) -> Axes:
    """Draw a sequence logo: each letter is as tall as its value.

    A negative value is drawn below the axis.

    Parameters
    ----------
    sequence : str
        The letters, at most 2,000.
    heights : array-like of shape (n_letters,) or (n_letters, alphabet_size)
        One number for each letter, as from ``sequences.importance``. Or the frame from
        ``sequences.mutagenesis``: then a letter is as tall as the score falls, on average, when it
        is replaced. Or hypothetical importance: then all four bases are stacked at each position.
    start : int, default=0
        The position of the first letter.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ImportError
        Logomaker, the extra ``logos``, is not installed.
    ValueError
        The sequence is empty or too long, or ``heights`` has another length.
    """
    logomaker = import_logomaker()
    values, title = np.asarray(heights, np.float64), "Importance"
    if values.ndim > 2 or values.shape[:1] != (len(sequence),) or not 0 < len(values) <= _LONGEST:
        raise ValueError(
            f"A logo takes 1 to {_LONGEST:,} letters and a height for each, not {len(sequence):,} "
            f"letters and heights of shape {np.shape(heights)}. Slice both to the part of interest."
        )
    # Only letters are drawn: other characters have no glyph to stretch, or would be read as TeX.
    letters = np.array([c.upper() if c.isascii() and c.isalpha() else "X" for c in sequence])
    if _is_hypothetical(sequence, heights):
        columns, title = dict(zip(DNA, values.T, strict=True)), "Hypothetical importance"
    else:
        if values.ndim == 2:
            values, title = -values.sum(axis=1) / max(1, values.shape[1] - 1), "Loss if changed"
        columns = {str(letter): values * (letters == letter) for letter in np.unique(letters)}
    table = pd.DataFrame(columns, pd.RangeIndex(start, start + len(sequence)))
    is_dna = np.isin(letters, list(DNA + "UN")).mean() >= 0.9
    scheme = logomaker.src.colors.COLOR_SCHEME_DICT["classic" if is_dna else "chemistry"]
    colours = {c: next((v for key, v in scheme.items() if c in key), "grey") for c in columns}
    ax = axes(ax, np.clip(1 + _INCHES_A_LETTER * len(sequence), 4, 24), 2.2)
    logomaker.Logo(table, color_scheme=colours, flip_below=False, ax=ax)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="Position", ylabel=title)
    return ax


def _is_hypothetical(sequence: str, heights: ArrayLike) -> bool:
    """Mutagenesis may have four columns too, but it gives 0 to each letter that is there."""
    if isinstance(heights, pd.DataFrame) or np.shape(heights)[1:] != (len(DNA),):
        return False
    is_dna = not sequence.upper().strip(DNA + "UN")
    return is_dna and bool(np.asarray(heights)[one_hot(sequence)].any())


def most_important_window(sizes: Floats, width: int) -> slice:
    """At most ``width`` letters, with the largest ``sizes`` near their middle."""
    width = min(width, len(sizes))
    start = int(np.convolve(sizes, np.hanning(width + 2)[1:-1], "valid").argmax())
    return slice(start, start + width)


def write_logos(records: list[tuple[str, str, Floats]], path: FilePath) -> None:
    """A logo for each name, sequence and heights. Of a long one, the part that matters most."""
    width = 4 + 0.08 * min(_LOGO_LETTERS, max(len(string) for _, string, _ in records))
    figure = Figure((width, 1.8 * len(records)), layout="constrained")
    panels = figure.subplots(len(records), squeeze=False)[:, 0]
    for ax, (name, string, heights) in zip(panels, records, strict=True):
        part = most_important_window(heights**2, _LOGO_LETTERS)
        logo(string[part], heights[part], start=part.start, ax=ax)
        cut = f" ({_LOGO_LETTERS} of {len(string):,} letters)" * (len(string) > _LOGO_LETTERS)
        ax.set_title(f"{name}: score {heights.sum():.3g}{cut}", loc="left", parse_math=False)
    with replacing(path) as scratch:
        figure.savefig(scratch)
