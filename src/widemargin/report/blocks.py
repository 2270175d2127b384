"""The parts that the template lays out. They hold plain text, which it escapes."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

Tile = tuple[str, str]  # A name, and the figure that is shown large.

_LONGEST_CELL = 180
_WHOLE, _HALF = 10.0, 5.0  # The page's width, in inches of picture.


@dataclass
class Remark:
    text: str
    kind = "remark"


@dataclass
class Table:
    """``numeric`` lists the columns that are aligned on the right.

    Those in ``aligned`` have letters of one width, so that strings line up from row to row.
    """

    title: str
    headings: Sequence[str]
    rows: Iterable[Sequence[Any]]
    numeric: Sequence[int] = ()
    caption: str = ""
    is_wide: bool = False
    aligned: Sequence[int] = ()
    kind = "table"

    def __post_init__(self) -> None:
        self.rows = [[_clipped(str(cell)) for cell in row] for row in self.rows]


@dataclass
class Picture:
    """``svg`` is in base 64. Shown as an image, it can run nothing."""

    title: str
    caption: str
    svg: str
    is_wide: bool
    kind = "picture"

    @classmethod
    def of(
        cls,
        title: str,
        caption: str,
        draw: Callable[..., object],
        height: float = 3.6,
        is_wide: bool = False,
    ) -> "Picture":
        figure = Figure(figsize=(_WHOLE if is_wide else _HALF, height), layout="constrained")
        draw(ax=figure.add_subplot())
        file = io.BytesIO()
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date")))
        return cls(title, caption, base64.b64encode(file.getvalue()).decode(), is_wide)


@dataclass
class Section:
    title: str
    blocks: list[Remark | Table | Picture] = field(default_factory=list)


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
