"""Pointing out where new rows differ from those of training."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import as_strings, listed
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.plain_numbers import as_array

_FAR = 4  # Standard deviations.
_MOST_KEPT = 100_000  # Distinct values of a column.


class Shift:
    """Gathers the differences from each part of a file, and then tells them once."""

    def __init__(self, encoding: TableEncoding) -> None:
        self._encoding = encoding
        self._unseen: dict[str, dict[str, None]] = defaultdict(dict)
        self._respelled: dict[str, dict[str, str]] = defaultdict(dict)
        self._seen: dict[str, set[object]] = defaultdict(set)
        self._far: Counter[str] = Counter()
        self._near: set[str] = set()

    def add(self, table: pd.DataFrame) -> None:
        encoding = self._encoding
        used = encoding.select(table)
        for column in (c for c in encoding.columns if c.kind in ("category", "boolean")):
            name, cells = column.name, used[column.name]
            if len(seen := self._seen[name]) >= _MOST_KEPT:
                continue
            values = (as_strings(cells) if cells.dtype == object else cells).dropna().unique()
            if new := [value for value in values.tolist() if value not in seen]:
                seen.update(new)
                self._unseen[name] |= dict.fromkeys(column.unseen(pd.Series(new)))
                self._respelled[name] |= column.respelled(pd.Series(new))
        if encoding.scaling.method != "standard":
            return
        numbers = [c.name for c in encoding.columns if c.kind == "number"]
        names, values = as_array(used, [name for name in numbers if name not in self._near])
        means, deviations = self._moments(names)
        is_near = (np.abs(values - means) <= _FAR * deviations).any(axis=0)
        self._near.update(name for name, near in zip(names, is_near, strict=True) if near)
        self._far.update(dict(zip(names, (~np.isnan(values)).sum(axis=0).tolist(), strict=True)))

    def _moments(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        measured = pd.Index([c.name for c in self._encoding.columns if c.is_measured], dtype=object)
        places, scaling = measured.get_indexer(names), self._encoding.scaling
        return scaling.centres[places], scaling.scales[places]

    def tell(self, source: FilePath) -> None:
        for name, unseen in self._unseen.items():
            place = f"{source}, column {name!r}"
            if unseen:
                note(
                    f"{place}: training never saw {listed(unseen)}, which therefore counts as none "
                    "of the known values."
                )
            if known := self._respelled[name]:
                note(
                    f"{place}: took {listed(known, 3)} for training's {listed(known.values(), 3)}."
                )
        # Kilograms in place of grams would otherwise be predicted without a word.
        far = [name for name, count in self._far.items() if count > 1 and name not in self._near]
        for name, mean in zip(far, self._moments(far)[0], strict=True):
            warn(
                f"{source}, column {name!r}: every value is far from those of training, whose mean "
                f"was {mean:.4g}. Check its unit."
            )
