"""The loop over folds."""

from collections.abc import Callable, Iterable, Mapping

import pandas as pd
from numpy.typing import ArrayLike

from widemargin.runtime.arrays import Indices
from widemargin.validation.splitters import Split


def out_of_fold(
    splits: Iterable[Split], predict: Callable[[Indices, Indices], Mapping[str, ArrayLike] | None]
) -> pd.DataFrame:
    """What ``predict(train, test)`` gives for each held-out row, and its ``fold``, from 1.

    The index is the rows' positions, in order. A fold for which it gives None is left out.
    """
    parts = [
        pd.DataFrame({**columns, "fold": fold}, test)
        for fold, (train, test) in enumerate(splits, 1)
        if (columns := predict(train, test)) is not None
    ]
    return pd.concat(parts).sort_index(kind="stable") if parts else pd.DataFrame()
