"""FASTA, residue lists and LS-GKM's models, in the library and through the command."""

import gzip
import io
import lzma
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widemargin as wm
from widemargin import kernels as K
from widemargin.cli.main import main
from widemargin.io import (
    read_fasta,
    read_lsgkm_model,
    read_residue_list,
    streams,
    write_lsgkm_model,
)
from widemargin.io.data.fasta import stream_fasta
from widemargin.tables.sequence_kernel import sequence_kernel

FASTA = ">one é label=1\nACGT\nacn\n>two label=-1\nTT\n"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    opener = {"gz": gzip.open, "xz": lzma.open}.get(name.rpartition(".")[2], open)
    with opener(name, "wb") as file:
        file.write(text.encode())
    return name


def fasta(name, headers, strings):
    return write(name, "".join(f">{h}\n{s}\n" for h, s in zip(headers, strings, strict=True)))


@pytest.mark.parametrize("name", ["a.fa", "a.fa.gz", "a.fa.xz"])
@pytest.mark.parametrize(
    "text",
    [
        FASTA,
        FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", "\r"),
        FASTA.replace("\n", " \n\n"),
        FASTA.replace(">", "> ").replace("ACGT", "AC GT").rstrip(),
        "\ufeff; a comment\n# another\n" + FASTA,
    ],
)
def test_fasta_as_it_is_saved(name, text, monkeypatch):
    table = read_fasta(write(name, text))
    assert table.to_numpy().tolist() == [["one", "ACGTacn", 1], ["two", "TT", -1]]
    for size in range(1, 9):  # However the stream is cut.
        monkeypatch.setattr(streams, "_CHUNK", size)
        records = [(header.line, "".join(pieces)) for header, pieces in stream_fasta(name)]
        assert records == list(table["sequence"].items())


@pytest.mark.parametrize(
    ("header", "fields"),
    [
        ("0", {"name": "0", "label": 0}),
        ("seq7|bound", {"name": "seq7|bound", "label": "bound"}),
        ("chr2:10-90 0.25", {"name": "chr2:10-90", "label": 0.25, "chromosome": "chr2"}),
        ("p1::chr2:10-90(+) 1", {"name": "p1::chr2:10-90(+)", "label": 1, "chromosome": "chr2"}),
        ("p1 2L:10-90 label = 1", {"name": "p1", "label": 1, "chromosome": "2L"}),
        ("chrX_10_90_neg_1 0", {"name": "chrX_10_90_neg_1", "label": 0, "chromosome": "chrX"}),
        ("clone_10_90 0", {"name": "clone_10_90", "label": 0}),
        (" n=2, Class=a", {"name": "n=2, Class=a", "n": 2, "label": "a"}),
    ],
)
def test_header_fields(header, fields):
    assert read_fasta(fasta("a.fa", [header], ["A"])).iloc[0].to_dict() == {
        "sequence": "A",
        **fields,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no records"),
        ("ACGT\n", "not FASTA"),
        (">a\n>b\nAC\n", "line 1: record 'a' has no sequence"),
        (">a\nAC\nAC>b\nAC\n", "line 3: record 'a' holds '>'"),
    ],
)
def test_bad_fasta(text, message):
    with pytest.raises(ValueError, match=message):
        read_fasta(write("a.fa", text))


def test_residue_list():
    table = read_residue_list(write("a", "# A title\r\n<>\r\nG _\r\nV h\r\n<end>\r\n<>\r\nA e\r\n"))
    assert table.to_numpy().tolist() == [["GV", "_h"], ["A", "e"]]
    with pytest.raises(ValueError, match="line 3"):
        read_residue_list(write("a", "<>\nG _\nV\n"))


LSGKM = """svm_type c_svc
kernel_type gkm_cnt
L 4
k 2
d 2
nr_class 2
total_sv 2
rho 0.25
label 1 -1
nr_sv 1 1
SV
2 ACGTAC
-1 ACGGAC
"""


def test_an_ls_gkm_model_written_by_hand():
    model, cross = read_lsgkm_model(write("model.txt.gz", LSGKM)), 15 / np.sqrt(30 * 22)
    expected = [2 - cross - 0.25, 2 * cross - 1 - 0.25, 2 - cross - 0.25]
    assert_allclose(model.decision_function(["ACGTAC", "ACGGAC", "NCGTNC"]), expected)
    assert model.predict(["ACGTAC", "ACGGAC"]).tolist() == [1, -1]
    wm.save(model, "model.wm")
    write_lsgkm_model(wm.load("model.wm"), "again.txt", norc_line=False)
    with open("again.txt") as file:
        assert file.read().replace(".0 ", " ") == LSGKM


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1 ACGGAC\n", "", "line 7: total_sv does not match the 1 vectors"),
        ("rho 0.25", "rho -nan", "line 8: .* for rho, and found '-nan'"),
        ("L 4", "L 40", "at most 12"),
        ("k 2\n", "", "it has no k"),
        ("2 ACGTAC", "2 AC", "too short"),
        ("2 ACGTAC", "2 1:0.5", "line 12"),
    ],
)
def test_bad_ls_gkm_models(old, new, message):
    with pytest.raises(ValueError, match=message):
        read_lsgkm_model(write("model.txt", LSGKM.replace(old, new)))


@pytest.mark.parametrize("kind", range(6))
@pytest.mark.parametrize("machine", ["SVC", "SVR"])
def test_ls_gkm_round_trip(machine, kind, planted):
    X, y = planted(30)
    kernel = K.GappedKmer(6, 4, 2, kind=kind, gamma=2, half_life=7.5, both_strands=kind % 2 == 0)
    model = getattr(wm, machine)(kernel=kernel).fit(X, y)
    write_lsgkm_model(model, "model.txt")
    method = "predict" if machine == "SVR" else "decision_function"
    assert_allclose(getattr(read_lsgkm_model("model.txt"), method)(X), getattr(model, method)(X))


def test_what_ls_gkm_cannot_hold(planted):
    X, y = planted(6, classes=3)
    with pytest.raises(ValueError, match="two-class"):
        write_lsgkm_model(wm.SVC(kernel=K.GappedKmer(6, 4, 2)).fit(X, y), "model.txt")
    with pytest.raises(ValueError, match="only the kernel GappedKmer"):
        write_lsgkm_model(wm.SVC(kernel=K.Spectrum(2)).fit(X, y), "model.txt")
    with pytest.warns(UserWarning, match="1 support vectors hold unknown"):
        write_lsgkm_model(
            wm.SVC(kernel=K.GappedKmer(6, 4, 2)).fit([X[0] + "N", X[1]], [0, 1]), "m.txt"
        )


def test_the_default_kernel_suits_the_sequences(relatives, rng):
    free = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(200)]
    assert isinstance(sequence_kernel(free), K.GappedKmer)
    assert isinstance(sequence_kernel([f"{x}AG{x}" for x in free]).kernel, K.WeightedDegree)
    one_class = [f"{x}{'AG' if i % 3 == 0 else x[:2]}{x}" for i, x in enumerate(free * 10)]
    assert isinstance(sequence_kernel(one_class).kernel, K.WeightedDegree)
    proteins = relatives(20, 40, "ACDEFGHIKL", ragged=True)
    assert sequence_kernel(proteins).kernel.alphabet == "protein"


@pytest.fixture
def run(capsys):
    def command(line, status=0):
        found, (out, err) = main(line.split()), capsys.readouterr()
        assert found == status, err
        return err if status else out

    return command


QUICK = "--kernel GappedKmer(6,4,2) --no-tune -o model.wm"


def test_from_two_fasta_files_to_an_explained_model(run, planted):
    X, _ = planted(80)
    names = [f"chr{i % 4}:{i}-{i + 30}" for i in range(40)]
    fasta("pos.fa.gz", names, X[1::2])
    fasta("neg.fa", names, X[::2])
    said = run(f"train pos.fa.gz --negatives neg.fa --groups chromosome {QUICK}")
    assert "auROC" in said
    assert "auPRC" in said
    assert "4 folds" in said
    assert "auPRC" in run("evaluate model.wm pos.fa.gz --negatives neg.fa")

    def table(line, **settings):
        return pd.read_csv(io.StringIO(run(line)), **settings)

    predicted = table("predict model.wm pos.fa.gz")
    assert predicted["name"].tolist() == names
    assert (predicted["prediction"] == 1).all()
    shares = table("sequences importance model.wm pos.fa.gz")
    assert_allclose(shares.groupby("name", sort=False)["importance"].sum(), predicted["score"])
    scanned = table("scan model.wm pos.fa.gz", sep="\t", header=None)
    assert_allclose(scanned[3], predicted["score"], rtol=1e-5)
    assert_allclose(
        table("sequences alleles model.wm neg.fa pos.fa.gz")["alternative"], scanned[3], 1e-5
    )
    assert table("sequences mutagenesis model.wm neg.fa").shape == (1200, 7)
    assert set(table("sequences kmers model.wm --top 2")["kmer"]) == {"GATTAC", "ATTACA"}


def test_the_logo_of_a_long_sequence_shows_its_motif(run, planted, monkeypatch):
    pytest.importorskip("logomaker")
    monkeypatch.setattr("widemargin.plot.letters._LOGO_LETTERS", 20)
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    wm.save(wm.SVC(kernel=K.GappedKmer(6, 4, 2)).fit(*planted(80)), "model.wm")
    fasta("long.fa", ["$x^$"], ["N" * 3000 + "GATTACA" + "N" * 500])
    run("sequences importance model.wm long.fa -o shares.csv --logos logo.svg")
    picture = Path("logo.svg").read_text()
    assert "$x^$: score" in picture
    assert "(20 of 3,507 letters)" in picture
    assert ">3000<" in picture


def test_labels_in_headers_or_in_a_table_give_one_model(run, planted):
    X, y = planted(40)
    fasta("data.fa", [f"s{i} label={label}" for i, label in enumerate(y)], X)
    pd.DataFrame({"dna": X, "bound": y}).to_csv("data.csv", index=False)
    outputs = []
    for source in ("data.fa", "data.csv --target bound"):
        run(f"train {source} --folds 0 {QUICK}")
        outputs.append(run("predict model.wm data.fa"))
        assert "Accuracy: 100.00%" in run("evaluate model.wm data.fa")
    assert outputs[0] == outputs[1]


def test_the_command_names_the_bad_record(run, planted):
    X, _ = planted(20)
    fasta("pos.fa", [f"p{i}" for i in range(20)], X)
    fasta("neg.fa", ["fine", "stub"], [X[0], "ACG"])
    assert "--negatives" in run(f"train pos.fa {QUICK}", 1)
    for kernel, problem in (("GappedKmer()", "too short"), ("WeightedDegree(3)", "has 3 letters")):
        said = run(f"train pos.fa --negatives neg.fa --kernel {kernel} -o model.wm", 1)
        assert "'stub' (line 3 of neg.fa)" in said
        assert problem in said


def test_a_label_for_each_residue(run, rng):
    X = ["".join(rng.choice(list("AGWKE"), 25)) for _ in range(12)]
    y = ["".join("H" if letter == "A" else "C" for letter in x) for x in X]
    wrong_start = ["E" + labels[1:] for labels in y]
    table = pd.DataFrame({"chain": X, "state": wrong_start, "mask": "0" + "1" * 24})
    table.to_csv("chains.csv", index=False)
    said = run("train chains.csv -t state --mask mask --window 3 --folds 3 --no-tune -o model.wm")
    assert "Q2: 100.00% (288 residues, 3 folds by chain)" in said
    names = [f"chain{i}" for i in range(12)]
    fasta("chains.fa", names, X)
    fasta("states.fa", names[::-1], y[::-1])
    run("train chains.fa --residue-labels states.fa --kernel WeightedDegree(1) --folds 0 -o two.wm")
    for model in ("model.wm", "two.wm"):
        assert (
            pd.read_csv(io.StringIO(run(f"predict {model} chains.fa")))["prediction"].tolist() == y
        )
        assert "Q2: 100.00%" in run(f"evaluate {model} chains.fa --residue-labels states.fa")
