"""Operations on the bits of packed k-mers, in compiled code."""

from typing import Any

import numpy as np

from widemargin.runtime.jit import jit, jit_inline
from widemargin.runtime.simd import popcount


@jit_inline
def lowest_bit(bits: Any) -> Any:
    """The place of the lowest bit that is set in a uint64, or 64."""
    return popcount(~bits & bits - np.uint64(1))


@jit
def reverse_complement(kmer: Any, length: int) -> Any:
    kmer = ~kmer & 0xFFFFFFFF
    kmer = (kmer >> 2 & 0x33333333) | (kmer & 0x33333333) << 2
    kmer = (kmer >> 4 & 0x0F0F0F0F) | (kmer & 0x0F0F0F0F) << 4
    kmer = (kmer >> 8 & 0x00FF00FF) | (kmer & 0x00FF00FF) << 8
    return (kmer >> 16 | (kmer & 0xFFFF) << 16) >> 32 - 2 * length
