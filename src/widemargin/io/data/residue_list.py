"""Qian and Sejnowski's format: a residue and its label a line, and ``<>`` before each chain."""

import re
from collections.abc import Iterable

import pandas as pd

from widemargin.io.streams import read_chunks, whole_utf8
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import with_text_inferred

_FIRST_CHAIN = re.compile(rb"(?:^|[\r\n]|\xef\xbb\xbf)<>\s+\S[ \t]+\S[ \t]*[\r\n]")
_MARKS = ("<>", "<end>", "end")


def looks_like_residue_list(start: bytes) -> bool:
    return _FIRST_CHAIN.search(start[:8192]) is not None


def read_residue_list(path: FilePath) -> pd.DataFrame:
    """Read chains that have a residue and its label on each line, and ``<>`` before each chain.

    Parameters
    ----------
    path : path
        The file, in Qian and Sejnowski's format.

    Returns
    -------
    pandas.DataFrame
        A row for each chain, indexed by line, with the strings ``sequence`` and ``label``.

    Raises
    ------
    ValueError
        A line is malformed, or there is no chain.
    """
    return parse_residue_list(path, read_chunks(path))


def parse_residue_list(path: FilePath, chunks: Iterable[bytes]) -> pd.DataFrame:
    chains: dict[int, list[list[str]]] = {}
    chain = None
    for number, line in enumerate(whole_utf8(path, chunks).decode().splitlines(), start=1):
        words = line.split()
        if line.strip().lower() in _MARKS:
            chain = chains[number] = []
        elif words and chain is not None and not line.startswith("#"):
            if list(map(len, words)) != [1, 1]:
                raise ValueError(
                    f"{path}, line {number}: {line[:40]!r} is not a residue and its label, such "
                    "as 'G h', and not '<>', which starts a chain."
                )
            chain.append(words)
    rows = {line: map("".join, zip(*pairs, strict=True)) for line, pairs in chains.items() if pairs}
    if not rows:
        raise ValueError(f"{path} has no chains. Each starts with the line '<>'.")
    index = pd.Index(list(rows), name="line")
    return with_text_inferred(pd.DataFrame(map(list, rows.values()), index, ["sequence", "label"]))
