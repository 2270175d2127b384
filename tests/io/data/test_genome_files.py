"""BED files and genomes as other programs and people write them."""

import pytest

from widemargin.io.data.bed import centred, parse_bed
from widemargin.io.data.genome import Genome, open_genome

GENOME = Genome("g.fa", {"chr1": 10**9}, lambda *_: "")


def bed(text):
    return parse_bed("p.bed", [text.replace(" ", "\t").encode()])


@pytest.mark.parametrize(
    ("others", "centre"),
    [
        ("0 0 0 3 1,200,1 0,10,999 5.5 7.1 4.2", 1500),  # MACS's gappedPeak.
        ("0 0 255,0,0 1 1000, 0,", 1500),
        ("0 0 0 3", 1003),
        ("5.5 7.1 4.2 1 2.5 3.5 1000 2000", 1001),  # IDR's longer narrowPeak.
    ],
)
def test_a_count_of_blocks_is_no_summit(others, centre):
    peaks = centred("p.bed", bed(f"chr1 1000 2000 a 0 . {others}\n"), 100, GENOME)
    assert peaks["start"].tolist() == [centre - 50]


def test_positions_as_r_and_pandas_write_them():
    frame = bed("chr1 99900 1e+05\nchr1 1.2e+07 12000100\nchr1 5.0 90.0\n")
    assert frame["start"].tolist() == [99_900, 12_000_000, 5]
    assert frame["end"].tolist() == [100_000, 12_000_100, 90]


@pytest.mark.parametrize(
    "start", ["1.23457e+08", "1.23E+08", "1.000", "5.5", "\N{FULLWIDTH DIGIT FIVE}"]
)
def test_a_position_that_is_in_doubt_is_refused(start):
    with pytest.raises(ValueError, match="line 1: expected a chromosome"):
        bed(f"chr1 {start} 900000000\nchr1 5 90\n")


@pytest.mark.parametrize(
    ("end", "cause"), [(" \n", "spaces among the bases of chr1"), ("\r", "carriage return")]
)
def test_a_genome_whose_positions_would_be_wrong_is_refused(end, cause, tmp_path):
    (path := tmp_path / "g.fa").write_bytes(end.join([">chr1", "ACGT", "TTGA", "CC", ""]).encode())
    with pytest.raises(ValueError, match=cause), open_genome(path):
        pass
