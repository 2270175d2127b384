"""Reading a Dask array or data frame on the workers, one partition at a time."""

from typing import Any

import dask
import numpy as np
from distributed import Client, Future
from sklearn.base import BaseEstimator

from widemargin.estimators.kernel_choice import checked_rows
from widemargin.kernels.base import Input
from widemargin.runtime.arrays import Matrix


def is_lazy(X: Any) -> bool:
    return bool(dask.is_dask_collection(X))


def with_whole_rows(X: Any) -> Any:
    """A Dask array in which no row is divided among blocks."""
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if X.npartitions > X.numblocks[0] else X


def blocks_of(X: Any) -> list[Any]:
    is_table = hasattr(X, "map_partitions")  # A data frame or series, and not an array.
    return list(X.to_delayed() if is_table else with_whole_rows(X).to_delayed().ravel())


class Partitions:
    """``X``'s partitions, checked and held in the workers' memory for as long as this object is.

    ``head`` is the first row, as the user gave it.
    """

    def __init__(self, client: Client, X: Any, takes: Input) -> None:
        if not hasattr(X, "to_delayed") or not hasattr(X, "ndim"):
            raise TypeError(f"X must be a Dask array, data frame or series, not {type(X)}.")
        tasks = [dask.delayed(_check)(block, takes) for block in blocks_of(X)]
        checked = client.compute(tasks)
        summaries = client.gather(client.map(_summary, checked, pure=False))
        filled = [
            (part, *summary) for part, summary in zip(checked, summaries, strict=True) if summary
        ]
        if not filled:
            raise ValueError("X has no samples. At least one is needed.")
        self._client = client
        self.parts, shapes, heads = zip(*filled, strict=True)
        self.starts = np.cumsum([0, *(shape[0] for shape in shapes)]).tolist()
        self.shape, self.head = (self.starts[-1], *shapes[0][1:]), heads[0]

    def pieces(self, first: int, step: int) -> list[Future]:
        """The rows ``first, first + step, ...``, each cut out where its partition is."""
        offsets = [(first - start) % step for start in self.starts[:-1]]
        return self._client.map(_cut, self.parts, offsets, step=step, pure=False)


def _check(block: Any, takes: Input) -> tuple[Matrix, Any] | None:
    if not block.shape[0]:
        return None
    head = getattr(block, "iloc", block)[:1].copy()
    return checked_rows(BaseEstimator(), block, takes, reset=True), head


def _summary(checked: tuple[Matrix, Any] | None) -> tuple[tuple[int, ...], Any] | None:
    return checked and (checked[0].shape, checked[1])


def _cut(checked: tuple[Matrix, Any], offset: int, step: int) -> Matrix:
    return checked[0][offset::step].copy()
