"""A column of sequences."""

from dataclasses import dataclass

import pandas as pd

from widemargin.tables.cells import as_text, first_bad
from widemargin.tables.column import Column, Encoded


@dataclass
class Sequence(Column):
    """Strings, handed as they are to a string kernel."""

    kind = "sequence"

    def takes_written(self) -> bool:
        return True

    def encode(self, cells: pd.Series) -> Encoded:
        text = as_text(cells, missing=[""])
        if (bad := text.isna().to_numpy()).any():
            raise ValueError(f"{first_bad(cells, bad)} is empty. Every row needs a sequence.")
        return Encoded(others=text.to_numpy(object)[:, None])

    def other_features(self) -> list[str]:
        return [self.name]
