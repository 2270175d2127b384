"""Values that are held in parts on the workers, as Dask's futures.

A part never changes, and Dask knows how each was made. So it can put parts on disk when memory is
short, and make again those that a lost worker held.
"""

import operator
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, Future, KilledWorker, wait

from widemargin.cluster.actors import find_workers
from widemargin.runtime.arrays import slices
from widemargin.runtime.threads import serial_blas, using_threads

_PATIENCE = 5.0  # Seconds between looks at whether there still are workers.
_MATRICES_AT_ONCE = 4


class Sharded:
    """With a vector in each part, it has the arithmetic that Newton's method needs.

    If each future holds a tuple, ``field`` says which of its items is the part.
    """

    __array_ufunc__ = None  # NumPy's scalars then leave their products to ``__rmul__``.

    def __init__(self, client: Client, parts: Sequence[Future], field: int | None = None) -> None:
        self.client, self.parts, self.field = client, list(parts), field

    @classmethod
    def of(cls, client: Client, makers: Sequence[Callable[[], Any]]) -> "Sharded":
        with warnings.catch_warnings(action="ignore"):  # Of large graphs.
            return cls(
                client, [client.submit(partial(_run, make, ()), pure=False) for make in makers]
            )

    def map(self, function: Callable[..., Any], *others: "Sharded", **constants: Any) -> "Sharded":
        """``function`` of each part, of the same part of the ``others``, and of the constants."""
        inputs = (self, *others)
        task = partial(_run, partial(function, **constants), [each.field for each in inputs])
        with warnings.catch_warnings(action="ignore"):
            parts = self.client.map(task, *(each.parts for each in inputs), pure=False)
        return Sharded(self.client, parts)

    def item(self, field: int) -> "Sharded":
        return Sharded(self.client, self.parts, field)

    def gather(self) -> list[Any]:
        parts = self.parts if self.field is None else self.map(_same).parts
        while not all(part.done() for part in parts):
            with suppress(TimeoutError), self.client.as_current():
                wait(parts, _PATIENCE)
                break
            find_workers(self.client)
        try:
            return self.client.gather(parts)
        except KilledWorker as error:
            raise ConnectionError(
                "One part of the work ended each worker that took it. Look in their logs for a "
                "lack of memory."
            ) from error

    def total(self, are_large: bool = False) -> Any:
        """The sum of the parts. Large ones are fetched a few at a time."""
        spans = slices(len(self.parts), _MATRICES_AT_ONCE if are_large else len(self.parts))
        batches = (Sharded(self.client, self.parts[span], self.field).gather() for span in spans)
        return sum(np.asarray(part) for batch in batches for part in batch)

    def copy(self) -> "Sharded":
        return Sharded(self.client, self.parts, self.field)

    def become(self, other: "Sharded") -> None:
        self.parts, self.field = other.parts, other.field

    def sum(self) -> Any:
        return self.map(np.sum).total()

    def max(self) -> Any:
        return max(self.map(np.max).gather())

    def _with(self, operation: Callable[[Any, Any], Any], other: Any) -> "Sharded":
        if isinstance(other, Sharded):
            return self.map(operation, other)
        return self.map(partial(operation, other))  # Each of these operations commutes.

    def __mul__(self, other: Any) -> "Sharded":
        return self._with(operator.mul, other)

    __rmul__ = __mul__

    def __add__(self, other: Any) -> "Sharded":
        return self._with(operator.add, other)

    def __or__(self, other: "Sharded") -> "Sharded":
        return self._with(operator.or_, other)

    def __matmul__(self, other: "Sharded") -> Any:
        return self._with(operator.matmul, other).total()

    def __setitem__(self, everything: slice, value: float) -> None:
        self.become(self.map(np.full_like, fill_value=value))


def _run(function: Callable[..., Any], fields: Sequence[int | None], *values: Any) -> Any:
    parts = (v if field is None else v[field] for v, field in zip(values, fields, strict=True))
    with using_threads(1), serial_blas:  # Dask runs a task on each core.
        return function(*parts)


def _same(value: Any) -> Any:
    return value
