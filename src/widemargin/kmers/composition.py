"""The GC and repeat content of stretches of a chromosome, and finding one with a given content."""

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.jit import jit_in_place
from widemargin.samples.strings import Codes

TOLERANCE = 0.02  # In the shares of G and C, and of repeats.

# The bits of a base's kind. A repeat is in lower case. No stretch that is drawn has a barred base.
_GC, _REPEAT, BARRED = 1, 2, 4
KINDS = bytes(  # For ``bytes.translate``.
    _GC * (chr(byte) in "GCgc") + _REPEAT * (chr(byte) in "acgt")
    if chr(byte) in "ACGTacgt"
    else BARRED
    for byte in range(256)
)
# The first place within the tolerance would lean towards the genome's mean, which a model learns.
_USUAL_TRIES, _MOST_TRIES = 1000, 30_000


@jit_in_place
def count_kinds(kinds: Codes, start: int, length: int) -> tuple[int, int, int]:
    """How many of a stretch's bases are G or C, how many are repeats, and how many are barred."""
    gc = repeats = barred = 0
    for i in range(np.uint64(start), np.uint64(start + length)):
        gc, repeats, barred = gc + (kinds[i] & 1), repeats + (kinds[i] & 2), barred + (kinds[i] & 4)
    return gc // _GC, repeats // _REPEAT, barred // BARRED


@jit_in_place
def draw_place(kinds: Codes, length: int, first: float, step: float, content: Floats) -> int:
    """Find a stretch whose shares of GC and of repeats are near ``content[2:]``, and bar it.

    Return its start, or -1 if all that were tried are barred. Its own shares go to ``content[:2]``.
    ``first`` and ``step`` are random numbers from 0 to 1, which decide the places that are tried.
    """
    best, least = -1, np.inf
    for tried in range(_MOST_TRIES):
        if least == 0 or (tried >= _USUAL_TRIES and least <= TOLERANCE):
            break
        # With the square, no step is so nearly rational that the same few places come again.
        start = int((first + tried * tried * step) % 1 * (len(kinds) - length + 1))
        gc, repeats, barred = count_kinds(kinds, start, length)
        error = max(abs(gc / length - content[2]), abs(repeats / length - content[3]))
        if not barred and error < least:
            best, least, content[0], content[1] = start, error, gc / length, repeats / length
    for i in range(best, best + length * (best >= 0)):
        kinds[i] = BARRED
    return best
