"""``scan`` on records that were cut from a chromosome, and the names of its output."""

import logging
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widemargin as wm
from tests.sequences.test_sequences import opposite
from widemargin import kernels as K
from widemargin import sequences
from widemargin.cli.main import main
from widemargin.sequences import regions, scanning


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(planted):
    """Of one strand, so that a window read the wrong way round has another score."""
    fitted = wm.SVC(kernel=K.Spectrum(3, alphabet="dna")).fit(*planted(20))
    wm.save(fitted, "model.wm")
    return fitted


@pytest.fixture
def chromosome(rng):
    return "".join(rng.choice(list("ACGT"), 1400))


def write(header, string):
    with open("cut.fa", "w", encoding="utf-8") as file:
        print(f">{header}\n{string}", file=file)
    return "cut.fa"


@pytest.mark.parametrize(
    ("header", "name", "origin"),
    [
        ("chr8:1000-1300", "chr8", 0),
        ("chr8:1000-1300(+) label=1", "chr8", 0),
        ("peak:7::chr8:1000-1300(.)", "chr8", 0),
        ("::chr8:1000-1300()", "chr8", 0),
        ("chr8:1001-1300", "chr8", 1),
        ("NC_000008.11:1,001-1,300 Homo sapiens", "NC_000008.11", 1),
        ("HLA-A*01:01:1000-1300", "HLA-A*01:01", 0),
        ("chr8_1001_1300_neg_4", "chr8", 1),
    ],
)
def test_a_region_gets_its_chromosomes_coordinates(header, name, origin, model, chromosome, caplog):
    path = write(header, chromosome[1000:1300])
    with caplog.at_level(logging.INFO, "widemargin"):
        found = pd.concat(sequences.scan(model, path, window=100))
    assert found.iloc[0].tolist()[:3] == [name, 1045, 1055]
    windows = [chromosome[start - 45 : end + 45] for start, end in found[["start", "end"]].values]
    assert_allclose(found["score"], model.decision_function(windows))
    [said] = caplog.messages
    assert f"counts from {origin}" in said
    assert "`relative`" in said


@pytest.mark.parametrize(
    "header", ["p::chr8:1000-1300(-)", "chr8:1001-1300/rc", "chr8:c1300-1001", "chr8:1001-1300:-"]
)
@pytest.mark.parametrize(("window", "step"), [(30, 7), (31, 4), (20, 45)])
def test_the_minus_strand_is_mirrored(header, window, step, model, chromosome, monkeypatch):
    monkeypatch.setattr(regions, "_PIECE", 64)
    monkeypatch.setattr(scanning, "_LETTERS_AT_ONCE", 200)
    path = write(header, opposite(chromosome[1000:1300]))
    found = pd.concat(sequences.scan(model, path, window=window, step=step))
    own = pd.concat(sequences.scan(model, path, window=window, step=step, relative=True))[::-1]
    assert (set(found["name"]), set(own["name"])) == ({"chr8"}, {header})
    assert found["start"].tolist() == (1300 - own["end"]).tolist()
    assert found["end"].tolist() == (1300 - own["start"]).tolist()
    assert_allclose(found["score"], own["score"])
    assert (np.diff(found["start"]) == step).all()


@pytest.mark.parametrize("header", ["chr8:1000-1900", "chr8:1300-1000", "chr8:0-299"])
def test_a_record_that_is_not_as_long_as_its_region_keeps_its_name(header, model, chromosome):
    with pytest.warns(UserWarning, match="300 letters, which is not the length"):
        found = pd.concat(sequences.scan(model, write(header, chromosome[:300]), window=100))
    assert found.iloc[0].tolist()[:3] == [header, 45, 55]


def test_a_region_in_the_description_is_not_the_records_name(model, chromosome):
    path = write("peak1 chr8:1000-1300", chromosome[:300])
    assert next(sequences.scan(model, path, window=100)).iloc[0].tolist()[:3] == ["peak1", 45, 55]


def test_a_long_region_is_not_held_in_memory(model):
    path = write("chr1:0-80000000(-)", "ACGT" * 20_000_000)
    tracemalloc.start()
    count = sum(map(len, sequences.scan(model, path, step=100_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 800
    assert peak < 70e6


@pytest.mark.parametrize(
    ("options", "start"), [([], "chr8\t1045\t1055\t"), (["--relative"], "chr8:1000-1300\t45\t55\t")]
)
def test_the_command(options, start, model, chromosome, capsys):
    path = write("chr8:1000-1300", chromosome[1000:1300])
    assert main(["scan", "model.wm", path, "--window", "100", *options]) == 0
    assert capsys.readouterr().out.startswith(start)


@pytest.mark.parametrize(("is_terminal", "name"), [(True, r"a\x1b[2J"), (False, "a\x1b[2J")])
def test_a_name_is_text_on_a_terminal(is_terminal, name, model, chromosome, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    assert main(["scan", "model.wm", write("a\x1b[2J", chromosome[:30])]) == 0
    assert capsys.readouterr().out.startswith(f"{name}\t")


@pytest.mark.parametrize(
    "line",
    [
        *(f"scan model.wm cut.fa -o t.{end}" for end in ("bw.gz", "wig.gz", "csv", "npz")),
        "sequences importance model.wm cut.fa -o i.npy",
        "sequences mutagenesis model.wm cut.fa -o m.h5",
    ],
)
def test_a_name_that_promises_another_format_is_refused(line, model, chromosome, capsys):
    write("chr1", chromosome[:30])
    assert main(line.split()) == 1
    assert "Name the output" in capsys.readouterr().err
    assert not Path(line.split()[-1]).exists()


@pytest.mark.parametrize("name", ["t.bedGraph", "t.bg.gz", "t.bed", "t.tsv", "t.txt", "t"])
def test_any_name_that_suits_bedgraph_is_written(name, model, chromosome):
    assert main(["scan", "model.wm", write("chr1", chromosome[:30]), "-o", name]) == 0
    assert pd.read_csv(name, sep="\t", header=None).iloc[0].tolist()[:3] == ["chr1", 13, 16]
