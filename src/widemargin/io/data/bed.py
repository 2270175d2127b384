"""BED and narrowPeak files: places on chromosomes."""

import re
from collections.abc import Iterable

import pandas as pd

from widemargin.io.data.genome import Genome
from widemargin.io.streams import read_chunks, whole_utf8
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import listed, with_text_inferred

_COLUMNS = ("chromosome", "start", "end", "id", "score", "strand")
_OF_PEAKS = ("signalValue", "pValue", "qValue", "peak")
_COMMENT = re.compile(r"#|(track|browser)\s|[\s,;]*$")
_POSITION = re.compile(r"[0-9]{1,15}")
_AS_FLOAT = re.compile(r"[0-9]{1,15}\.0|[1-9](\.[0-9]+)?e\+(0[0-9]|1[0-4])")
_HAS_NUMBERS = re.compile(r"[^\s,;]+[\s,;]+\"?-?\d[^\s,;]*[\s,;]+\"?-?\d")


def read_bed(path: FilePath, genome: Genome, encoding: str = "utf-8") -> pd.DataFrame:
    """The intervals that ``genome`` has the chromosomes of, by line, under its names for those."""
    frame = parse_bed(path, read_chunks(path, encoding))
    own = frame["chromosome"].map(
        {name: genome.find(name) for name in frame["chromosome"].unique()}
    )
    if len(unknown := frame["chromosome"][own.isna()]):
        cause = genome.lacks(unknown.unique().tolist())
        if len(unknown) == len(frame):
            raise ValueError(f"{path}: {cause}")
        warn(f"{path}: left out {len(unknown):,} of {len(frame):,} intervals. {cause}")
    frame = frame.assign(chromosome=own).drop(unknown.index)
    if len(past := frame[frame["end"] > frame["chromosome"].map(genome.sizes)]):
        name = past["chromosome"].iloc[0]
        raise ValueError(
            f"{path}, line {past.index[0]}: the interval ends past the {genome.sizes[name]:,} "
            f"bases of {name}. Is {genome.path} the assembly that it was made for?"
        )
    return frame


def parse_bed(path: FilePath, chunks: Iterable[bytes]) -> pd.DataFrame:
    """``start`` and ``end`` are numbers, and the other columns text."""
    text = whole_utf8(path, chunks).decode()
    if "\tabs_summit\t" in text[:10_000]:
        raise ValueError(f"{path} is MACS's table, which counts from 1. Give its narrowPeak file.")
    lines = enumerate(map(str.strip, re.split("\r\n|\r|\n", text)), 1)
    content = [(number, line) for number, line in lines if not _COMMENT.match(line)]
    # A title or a header has no two numbers after its first word.
    top = next((n for n, (_, line) in enumerate(content) if _HAS_NUMBERS.match(line)), None)
    if top is None:
        raise ValueError(f"{path} is not BED: no line has a chromosome, a start and an end.")
    if top:
        titles = listed(number for number, _ in content[:top])
        note(f"{path}: skipped line {titles} as a title or a header.")
    rows = {number: _cells(line) for number, line in content[top:]}
    for number, cells in rows.items():
        cells[1:3] = map(_in_digits, cells[1:3])
        if len(cells) < 3 or not all(map(_POSITION.fullmatch, cells[1:3])):
            raise ValueError(
                f"{path}, line {number}: expected a chromosome, a start and an end, in whole "
                f"numbers from 0, and found {' '.join(cells[:3])[:60]!r}."
            )
        if int(cells[1]) >= int(cells[2]):
            raise ValueError(f"{path}, line {number}: the end must be greater than the start.")
    first = next(iter(rows.values()))
    is_plain = len(first) < 9 or _has_thick_part(first) or _has_blocks(first)
    names = _COLUMNS if is_plain else _COLUMNS + _OF_PEAKS
    frame = pd.DataFrame([row[: len(names)] for row in rows.values()], pd.Index(rows, name="line"))
    frame = with_text_inferred(frame.set_axis(names[: frame.shape[1]], axis=1).fillna(""))
    return frame.astype({"start": "int64", "end": "int64"})


def _has_thick_part(cells: list[str]) -> bool:
    """In plain BED the seventh and eighth columns are positions. In narrowPeak they are scores."""
    if len(cells) < 8 or not all(map(_POSITION.fullmatch, cells[6:8])):
        return False
    return int(cells[1]) <= int(cells[6]) <= int(cells[7]) <= int(cells[2])


def _has_blocks(cells: list[str]) -> bool:
    """In BED12 and gappedPeak the tenth column is no summit: it counts the next two's items."""
    lengths = {str(len(cell.rstrip(",").split(","))) for cell in cells[10:12]}
    return len(cells) >= 12 and lengths == {cells[9]} and cells[11].partition(",")[0] == "0"


def _in_digits(cell: str) -> str:
    """pandas writes 100000.0. R writes 1e+05 where that is shorter, and so has lost no digit."""
    if not _AS_FLOAT.fullmatch(cell) or not float(cell).is_integer():
        return cell
    digits = str(int(float(cell)))
    return cell if "e" in cell and len(cell) >= len(digits) else digits


def _cells(line: str) -> list[str]:
    cells = line.split("\t") if "\t" in line else re.split(r"\s*[,;]\s*|\s+", line)
    return [cell.strip(' "') for cell in cells]


def centred(path: FilePath, frame: pd.DataFrame, width: int, genome: Genome) -> pd.DataFrame:
    """``width`` bases around each summit, or around the middle where the file names none."""
    lengths = frame["end"] - frame["start"]
    note(f"{path}: taking {width:,} bases around each {'summit' if 'peak' in frame else 'middle'}.")
    summits = pd.to_numeric(frame.get("peak", lengths // 2), errors="coerce")
    if len(odd := frame.index[~summits.between(-1, lengths) | (summits % 1 != 0)]):
        raise ValueError(f"{path}, line {odd[0]}: its tenth column is no summit inside the peak.")
    starts = frame["start"] + summits.where(summits >= 0, lengths // 2).astype("int64") - width // 2
    frame = frame.assign(start=starts, end=starts + width)
    fits = (starts >= 0) & (frame["end"] <= frame["chromosome"].map(genome.sizes))
    if not fits.any():
        raise ValueError(f"{path}: with `width` {width:,}, every interval leaves its chromosome.")
    if count := int((~fits).sum()):
        warn(f"{path}: left out {count:,} intervals that at this `width` leave their chromosome.")
    return frame[fits]


def place_names(frame: pd.DataFrame) -> list[str]:
    """As ``bedtools getfasta`` names them, but with only the minus strand marked."""
    strands = frame.get("strand", [""] * len(frame))
    places = zip(frame["chromosome"], frame["start"], frame["end"], strands, strict=True)
    return [f"{name}:{start}-{end}{'(-)' * (strand == '-')}" for name, start, end, strand in places]
