"""Operations on the bits of words, in compiled code."""

from typing import Any

from numba.extending import intrinsic

from widemargin.runtime.jit import jit


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """How many bits of an unsigned integer are set, in that integer's type."""
    return word(word), lambda _, builder, __, values: builder.ctpop(values[0])


@jit
def reverse_complement(word: Any, length: int) -> Any:
    word = ~word & 0xFFFFFFFF
    word = (word >> 2 & 0x33333333) | (word & 0x33333333) << 2
    word = (word >> 4 & 0x0F0F0F0F) | (word & 0x0F0F0F0F) << 4
    word = (word >> 8 & 0x00FF00FF) | (word & 0x00FF00FF) << 8
    return (word >> 16 | (word & 0xFFFF) << 16) >> 32 - 2 * length
