"""FASTA files: whole as a table, or a piece at a time for sequences too long to hold.

FASTA libraries hold a whole record, which may be a chromosome, and give no line for an error.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import pandas as pd

from widemargin.io.streams import format_suffix, read_blocks, read_chunks
from widemargin.runtime.inputs import FilePath
from widemargin.tables.cells import with_text_inferred
from widemargin.tables.spellings import codes_that_look_equal

FASTA_SUFFIXES = (".fa", ".fasta", ".fna", ".faa", ".fas")
BED_SUFFIXES = (".bed", ".narrowpeak", ".broadpeak")

_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*[;#][^\r\n]*[\r\n])*\s*>")
# A name and two positions, in a row that has no sequence.
_BED_START = re.compile(r"\s*(?:(?:track|browser) |(?!.*\t[A-Za-z]{8,}\s)\S+\t\d+\t\d+\s)")
_SPECIAL_LINE = re.compile(r"\n[ \t]*([>;#])([^\n]*)")
_NOT_A_RESIDUE = re.compile(r"[^A-Za-z*.?_-]")
_FIELD = re.compile(r"([^\s,;|=]+)(?: = |=)([^\s,;|]*)|([^\s,;|]+)")
_LOCUS = re.compile(r"(?<![\w.])([\w.]+):\d+-\d+|^(chr\w+?)_\d+_\d+")
_LABEL_KEYS = ("label", "class", "target")
_LONGEST_HEADER = 2**20


class FastaHeader(NamedTuple):
    line: int
    text: str

    @property
    def name(self) -> str:
        """The first word, or all of a header that starts with a ``key=value`` field."""
        word = (self.text.split() or [""])[0]
        return self.text if "=" in word else word


def looks_like_fasta(start: bytes) -> bool:
    return _START.match(start) is not None


def refuse_bed(path: FilePath, start: str) -> None:
    """Raise if the file's name or its first line shows it to be BED."""
    if format_suffix(path) in BED_SUFFIXES or _BED_START.match(start[:4096] + "\n"):
        raise ValueError(
            f"{path} looks like BED, which holds places and no sequences. Give its `genome`, "
            "or where that is no option, make FASTA from it with bedtools getfasta."
        )


def read_fasta(path: FilePath) -> pd.DataFrame:
    """Read a FASTA file as a table.

    Parameters
    ----------
    path : path
        The file. It may be wrapped, and compressed as ``.gz``, ``.bz2`` or ``.xz``.

    Returns
    -------
    pandas.DataFrame
        A row for each record, indexed by its line, with the columns ``name`` and ``sequence``.
        Each ``key=value`` in the headers is a column too. ``label`` is the value of ``label=``,
        ``class=`` or ``target=``, or else the header's last word. A place such as ``chr1:100-300``
        gives the column ``chromosome``. Numbers are converted, unless that would merge two codes
        such as ``1.1`` and ``1.10``.

    Raises
    ------
    ValueError
        The file is not FASTA, or a record has no sequence. The message gives the line.
    """
    frame = parse_fasta(path, read_chunks(path))
    for name in frame.columns[2:]:
        if not codes_that_look_equal(frame[name].dropna().unique()) or _is_varied(frame[name]):
            with suppress(ValueError):
                frame[name] = pd.to_numeric(frame[name])
    return frame


def _is_varied(values: pd.Series) -> bool:
    return values.nunique() > max(10, len(values) / 2)


def parse_fasta(path: FilePath, chunks: Iterable[bytes]) -> pd.DataFrame:
    """``read_fasta``'s table, all of it text, from what ``read_chunks`` gives."""
    rows, lines = [], []
    for header, pieces in _records(path, chunks):
        rows.append({**_fields(header.text), "name": header.name, "sequence": "".join(pieces)})
        lines.append(header.line)
        if not rows[-1]["sequence"]:
            raise ValueError(
                f"{path}, line {header.line}: record {header.name!r} has no sequence. Remove it."
            )
    frame = with_text_inferred(pd.DataFrame(rows, pd.Index(lines, name="line")))
    if key := next((key for key in _LABEL_KEYS if key in frame), None):
        frame = frame.rename(columns={key: "label"}).drop(columns="", errors="ignore")
    frame = frame.rename(columns={"": "label"})
    others = [name for name in frame if name not in ("name", "sequence")]
    return frame[["name", "sequence", *others]]


def stream_fasta(path: FilePath) -> Iterator[tuple[FastaHeader, Iterator[str]]]:
    """Each record's header and the pieces of its sequence, in a few megabytes of memory."""
    return _records(path, read_blocks(path))


def _fields(header: str) -> dict[str, str]:
    """The ``key=value`` fields, and under the empty key the last word that is not one."""
    fields = {key.lower(): value or word for key, value, word in _FIELD.findall(header)}
    if locus := _LOCUS.search(header):
        fields.setdefault("chromosome", locus[1] or locus[2])
    return {key: value for key, value in fields.items() if value}


def _records(
    path: FilePath, blocks: Iterable[bytes]
) -> Iterator[tuple[FastaHeader, Iterator[str]]]:
    found = False
    for header, pairs in groupby(_pieces(path, _text(path, blocks)), lambda p: p[0]):
        found = True
        yield header, (piece for _, piece in pairs)
    if not found:
        raise ValueError(f"{path} has no records. In FASTA each starts with a line like '>name'.")


def _text(path: FilePath, blocks: Iterable[bytes]) -> Iterator[str]:
    """The text with plain line ends, cut only before one or inside a line of residues."""
    held = "\n"
    try:
        for block in codecs.iterdecode(blocks, "utf-8-sig"):
            text = held + block
            cut = max(text.rfind("\n"), text.rfind("\r"))
            cut -= cut > 0 and text[cut - 1 : cut + 1] == "\r\n"
            if cut < 0 or text[cut:].lstrip()[:1] not in ("", ">", ";", "#"):
                cut = len(text)
            elif len(text) - cut > _LONGEST_HEADER:
                raise ValueError(f"{path} has a header of over 1 MB, the longest that is read.")
            held = text[cut:]
            yield _plain_line_ends(text[:cut])
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not utf-8 text ({error}). If it is compressed, end its name in .gz, "
            ".bz2 or .xz. If not, give its `encoding`."
        ) from None
    yield _plain_line_ends(held)


def _plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _pieces(path: FilePath, texts: Iterable[str]) -> Iterator[tuple[FastaHeader, str]]:
    header, line = None, 0
    for text in texts:
        parts = _SPECIAL_LINE.split(text)  # Residues, then each mark, its line and more residues.
        for place in range(0, len(parts), 3):
            if place:
                line += 1
                if parts[place - 2] == ">":
                    header = FastaHeader(line, parts[place - 1].strip())
                    yield header, ""
            residues = "".join(parts[place].split())
            if residues and header is None:
                refuse_bed(path, parts[place])
                raise ValueError(
                    f"{path} is not FASTA: it starts with {parts[place].strip()[:20]!r}, where a "
                    "line like '>name' is needed."
                )
            if header is not None:
                if not (residues.isascii() and residues.encode().isalpha()):
                    _check_residues(path, header, line, parts[place], residues)
                yield header, residues
            line += parts[place].count("\n")


def _check_residues(
    path: FilePath, header: FastaHeader, line: int, text: str, residues: str
) -> None:
    if odd := _NOT_A_RESIDUE.search(residues):
        line += text.count("\n", 0, text.index(odd[0]))
        raise ValueError(
            f"{path}, line {line}: record {header.name!r} holds {odd[0]!r}, which is no base or "
            "residue. Remove it, or if a record starts there, begin a line with '>'."
        )
