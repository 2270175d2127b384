"""The numbers that steer the rounds. They change how long a fit takes, and never what it finds."""

from typing import NamedTuple


class Heuristics(NamedTuple):
    """Compiled code would freeze constants, and tests and benchmarks vary these."""

    smallest_block: int = 128
    largest_block: int = 2048
    most_to_grow: int = 1280  # To hold the moving variables. Beyond it, SMO waits for memory.
    largest_ridged_block: int = 768  # A ridge frees most variables; Newton steps cost their cube.
    block_factor: float = 4.0  # Times the root of the active rows: enough to repay a pass.
    kept: float = 0.4  # The share of a block that may go to free variables from the last one.
    block_gain: float = 0.1  # A block is solved to this share of the violation,
    last_block_gain: float = 0.7  # but to no less than this share of the aim.
    over_relaxation: float = 1.5  # It shortens a zigzag.
    few_moved: float = 0.3  # Shares of a working set's new variables.
    most_moved: float = 0.6
    widest_stride: int = 64
    blocks_to_sample: int = 8  # With fewer active rows than would fill these, a sample is no use.
    shrink_reach: float = 0.2  # Rows within this share of the violation from rho stay active.
    shrink_to: float = 0.85  # Shrinking that leaves more rows active saves less than it costs.
    reconstruct_at: float = 0.03  # Once the violation has fallen to this share,
    reconstruct_above: float = 10.0  # unless it is within this factor of the aim.


HEURISTICS = Heuristics()
