"""What every space of k-mers offers."""

from collections.abc import Callable
from typing import Any, Protocol

from widemargin.runtime.arrays import Floats, Matrix
from widemargin.samples.strings import Strings

# Encoded samples in, one row of ``block(samples, support) @ weights`` for each out.
Table = Callable[[Any], Floats]


class Space(Protocol):
    """An inner product of strings that is a sum over pairs of their k-mers."""

    def encode(self, strings: Strings) -> Any: ...

    def block(self, A: Any, B: Any) -> Floats: ...

    def diag(self, A: Any) -> Floats: ...

    def table(self, support: Any, weights: Matrix) -> Table:
        """Sums the support vectors into a weight for each k-mer. ``weights`` is a CSR array."""

    def importance(self, samples: Any, support: Any, weights: Floats) -> Floats:
        """``block(samples, support) @ weights``, divided among the letters that match.

        The result has one entry for each of the samples' codes, the closing zeros included.
        """
