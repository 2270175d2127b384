"""What every kind of column offers."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import pandas as pd

from widemargin.runtime.arrays import Floats, Mask, Matrix
from widemargin.tables.cells import as_text


class Encoded(NamedTuple):
    """A column's features: at most one measurement, which is scaled, and others, which are not."""

    measure: Floats | None = None
    others: Matrix | None = None


@dataclass
class Column:
    name: str

    kind: ClassVar[str]
    is_measured: ClassVar[bool] = False

    def learn(self, cells: pd.Series) -> Encoded:
        """Fill in the fields from training cells, and encode those cells."""
        return self.encode(cells)

    def encode(self, cells: pd.Series) -> Encoded:
        raise NotImplementedError

    def check(self) -> None:
        """Raise if a field, as a model file has it, names something unknown."""

    def are_missing(self, cells: pd.Series) -> Mask:
        return (cells if cells.dtype.kind in "biufM" else as_text(cells)).isna().to_numpy()

    def takes_written(self) -> bool:
        """Whether a file's cells must not be turned into numbers before ``encode`` sees them."""
        return False

    def other_features(self) -> list[str]:
        """The names of ``Encoded.others``."""
        return []

    def describe(self) -> str:
        return ""

    def unseen(self, cells: pd.Series) -> list[str]:
        """Values that training gave no meaning to."""
        return []

    def respelled(self, cells: pd.Series) -> dict[str, str]:
        """Values that count as one which training spelled otherwise."""
        return {}
