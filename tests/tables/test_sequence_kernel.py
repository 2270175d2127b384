"""The string kernel that is chosen for a table: what decides it, and what must not."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import widemargin as wm
from widemargin import kernels as K
from widemargin.cli.main import main
from widemargin.io import read_fasta
from widemargin.kernels.expression import parse_kernel
from widemargin.tables.sequence_kernel import sequence_kernel

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
LEFT, RIGHT = "ACTGGCCGCTTCACT", "CACTGCGGCTCCTGC"

GAPPED = repr(K.GappedKmer())
ONE_STRAND = repr(K.GappedKmer(both_strands=False))
SITES = repr(K.Normalized(K.WeightedDegree(20, alphabet="dna")))
PEPTIDE_SITES = repr(K.Normalized(K.WeightedDegree(3, alphabet="protein")))
PROTEINS = repr(K.Normalized(K.MixedSpectrum(5, alphabet="protein")))
SHORT_DNA = repr(K.Normalized(K.MixedSpectrum(5, alphabet="dna")))


def drawn(rng, length, letters="ACGT"):
    return "".join(rng.choice(list(letters), length))


def misread(rng, string, rate):
    return "".join(drawn(rng, 1) if rng.random() < rate else letter for letter in string)


def with_motif(rng, string, motif):
    at = rng.integers(len(string) - len(motif))
    return string[:at] + motif + string[at + len(motif) :]


def site(rng):
    return drawn(rng, 30) + "AG" + drawn(rng, 30)


def records(make, rng, count=300):
    return [make(rng) for _ in range(count)]


FORMS = {
    "adapters": (lambda r: LEFT + drawn(r, 60) + RIGHT, GAPPED),
    "one adapter": (lambda r: drawn(r, 60) + RIGHT, GAPPED),
    "misread adapters": (lambda r: misread(r, LEFT + drawn(r, 40) + RIGHT, 0.03), GAPPED),
    "restriction sites": (lambda r: "GAATTC" + drawn(r, 60), GAPPED),
    "overhangs": (lambda r: "CA" + drawn(r, 60) + "GT", GAPPED),
    "two libraries": (lambda r: r.choice([LEFT, RIGHT]) + drawn(r, 60), GAPPED),
    "a barcode": (lambda r: LEFT + drawn(r, 60) + "GGTACCTCTAGA" + drawn(r, 10), GAPPED),
    "a tag before the adapter": (lambda r: drawn(r, 8) + LEFT + drawn(r, 60), GAPPED),
    "SELEX": (lambda r: LEFT + drawn(r, 20) + RIGHT, GAPPED),
    "padded with N": (lambda r: drawn(r, r.integers(30, 80)).center(80, "N"), GAPPED),
    "RNA between adapters": (lambda r: (LEFT + drawn(r, 40)).replace("T", "U"), ONE_STRAND),
    "RNA in lower case": (lambda r: drawn(r, r.integers(30, 60), "acgu"), ONE_STRAND),
    "tagged proteins": (lambda r: "MHHHHHH" + drawn(r, 40, AMINO_ACIDS), PROTEINS),
    "whole proteins": (lambda r: "M" + drawn(r, 40, AMINO_ACIDS), PROTEINS),
    "peptides with a stop": (lambda r: drawn(r, 12, AMINO_ACIDS) + "*", PROTEINS),
    "sites": (site, SITES),
    "sites between adapters": (lambda r: LEFT + site(r) + RIGHT, SITES),
    "sites in RNA": (lambda r: site(r).replace("T", "U"), SITES),
    "guides with their PAM": (lambda r: drawn(r, 21) + "GG", SITES),
    "a long core with two arms": (lambda r: drawn(r, 25) + LEFT + drawn(r, 25), SITES),
    "a few random bases": (lambda r: LEFT + drawn(r, 9) + RIGHT, SITES),
    "mutants of one sequence": (lambda r: misread(r, LEFT + RIGHT + LEFT[::-1], 0.05), SITES),
    "doped mutants": (lambda r: misread(r, LEFT + RIGHT + LEFT[::-1], 0.2), SITES),
    "anchored peptides": (lambda r: "AL" + drawn(r, 7, AMINO_ACIDS) + "*", PEPTIDE_SITES),
    "short DNA": (lambda r: drawn(r, r.integers(18, 26)), SHORT_DNA),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_kernel_suits_the_design(form, rng):
    make, expected = FORMS[form]
    assert repr(sequence_kernel(records(make, rng))) == expected


ODD = {
    "of 21 letters": lambda s: s[:21],
    "of 3 letters": lambda s: s[:3],
    "longer": lambda s: s + "A",
    "far longer": lambda s: s * 500,
    "unknown": lambda s: "N" * len(s),
    "unknown and long": lambda s: "X" * 50_000,
    "an amino acid": lambda s: "E" + s[1:],
    "uracil": lambda s: s.replace("T", "U"),
    "a space": lambda s: s[:4] + " " + s[5:],
    "a digit": lambda s: "7" + s[1:],
    "an accent": lambda s: "é" + s[1:],
    "missing": lambda s: None,
}


@pytest.mark.parametrize(
    "form", ["adapters", "sites", "RNA in lower case", "tagged proteins", "anchored peptides"]
)
@pytest.mark.parametrize("count", [60, 300])
def test_one_odd_record_never_changes_the_kernel(form, count, rng):
    make, expected = FORMS[form]
    first, *rest = records(make, rng, count)
    found = {name: repr(sequence_kernel([odd(first), *rest])) for name, odd in ODD.items()}
    assert found == dict.fromkeys(ODD, expected)


@pytest.mark.parametrize(
    ("form", "odd", "problem"),
    [
        ("adapters", "of 3 letters", "too short"),
        ("adapters", "an amino acid", "holds 'E'"),
        ("sites", "longer", "has 63 letters"),
    ],
)
def test_an_odd_record_that_the_kernel_cannot_take_is_named(
    form, odd, problem, rng, tmp_path, capsys
):
    strings = records(FORMS[form][0], rng, 60)
    strings[7] = ODD[odd](strings[7])
    path = tmp_path / "data.fa"
    path.write_text("".join(f">s{i} label={i % 2}\n{s}\n" for i, s in enumerate(strings)))
    assert main(["train", str(path), "--no-tune", "-o", str(tmp_path / "model.wm")]) == 1
    said = capsys.readouterr().err
    assert re.search(rf"'s7' \(line 15\): the sequence .*{problem}", said)
    assert said.count("Note: The sequences are read as") == 1


def test_dna_mixed_with_many_proteins_gets_a_warning(rng):
    strings = [drawn(rng, 40, "ACGT" if i % 3 else AMINO_ACIDS) for i in range(30)]
    with pytest.warns(UserWarning, match="20 of 30 sequences look like DNA"):
        sequence_kernel(strings)


@pytest.mark.parametrize(
    ("form", "reading", "others"),
    [
        ("adapters", "DNA on both strands, .* constant flanks", [SITES, ONE_STRAND]),
        ("RNA in lower case", "RNA on one strand", [GAPPED]),
        ("sites", "DNA, aligned", [GAPPED]),
        ("tagged proteins", "proteins", [PEPTIDE_SITES]),
    ],
)
def test_one_note_names_the_guess_and_the_other_readings(form, reading, others, rng, caplog):
    with caplog.at_level(logging.INFO, "widemargin"):
        sequence_kernel(records(FORMS[form][0], rng))
    [said] = caplog.messages
    assert re.search(reading, said)
    assert [repr(parse_kernel(text)) for text in re.findall('--kernel "(.*?)"', said)] == others


def held_out(strings, y, estimator=None):
    """The outputs for the second half, of a model of the first."""
    table, half = pd.DataFrame({"sequence": strings}), len(y) // 2
    model = wm.TableModel(estimator, columns={"sequence": "sequence"}).fit(table[:half], y[:half])
    return y[half:], getattr(model, "decision_function", model.predict)(table[half:])


def test_peaks_between_adapters(rng):
    y = np.arange(400) % 2
    inserts = [with_motif(rng, drawn(rng, 60), "TGACTCAGCA" * label) for label in y]
    assert roc_auc_score(*held_out([LEFT + s + RIGHT for s in inserts], y)) > 0.96


def test_reporter_oligos_between_adapters(rng):
    strengths = rng.integers(2, size=400)
    inserts = [with_motif(rng, drawn(rng, 50), "TGACTCAGCAT" * each) for each in strengths]
    y = strengths + rng.normal(0, 0.1, 400)
    assert r2_score(*held_out([LEFT + s + RIGHT for s in inserts], y)) > 0.5


@pytest.mark.parametrize("odd", ["of 21 letters", "unknown", "a space", "an accent"])
def test_peaks_with_an_odd_record_that_the_kernel_takes(odd, rng):
    y = np.arange(300) % 2
    strings = [with_motif(rng, drawn(rng, 60), "TGACTCAGCA" * label) for label in y]
    assert roc_auc_score(*held_out([ODD[odd](strings[0]), *strings[1:]], y)) > 0.97


def test_a_motif_in_rna_is_not_its_reverse_complement(rng):
    y = np.arange(300) % 2
    motifs = ["UGCUGAGUCA", "UGACUCAGCA"]
    strings = [with_motif(rng, drawn(rng, 50, "ACGU"), motifs[label]) for label in y]
    assert roc_auc_score(*held_out(strings, y)) > 0.995


def test_peptides_that_end_in_a_stop(rng):
    y = np.arange(300) % 2
    strings = [with_motif(rng, drawn(rng, 12, AMINO_ACIDS), "RGDW" * label) + "*" for label in y]
    assert roc_auc_score(*held_out(strings, y)) > 0.99


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("C_elegans_acc_seq.fa.xz", SITES),
        ("nfe2_gm12878.tr.fa", GAPPED),
        ("tf_CTCF.train.fasta.xz", GAPPED),
        ("tf_EP300_47848.test.fasta", GAPPED),
        ("scop_2.19.test.fasta", PROTEINS),
    ],
)
def test_real_sequences(name, expected, data_dir):
    strings = read_fasta(data_dir / "sequences" / name)["sequence"].tolist()
    assert repr(sequence_kernel(strings)) == expected
    assert repr(sequence_kernel([strings[0][:21], *strings])) == expected
    if expected != PROTEINS:
        assert repr(sequence_kernel([LEFT + s + RIGHT for s in strings])) == expected
