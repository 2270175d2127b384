"""The string kernel that is chosen for a table: what decides it, and what must not."""

import logging
import re
from pathlib import Path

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
    "a start codon": (lambda r: "ATG" + drawn(r, 60), GAPPED),
    "a stop codon": (lambda r: drawn(r, 60) + "TAA", GAPPED),
    "tags outside both adapters": (
        lambda r: drawn(r, 10) + LEFT + drawn(r, 60) + RIGHT + drawn(r, 25),
        GAPPED,
    ),
    "SELEX": (lambda r: LEFT + drawn(r, 20) + RIGHT, GAPPED),
    "padded with N": (lambda r: drawn(r, r.integers(30, 80)).center(80, "N"), GAPPED),
    "RNA between adapters": (lambda r: (LEFT + drawn(r, 40)).replace("T", "U"), ONE_STRAND),
    "RNA in lower case": (lambda r: drawn(r, r.integers(30, 60), "acgu"), ONE_STRAND),
    "tagged proteins": (lambda r: "MHHHHHH" + drawn(r, 40, AMINO_ACIDS), PROTEINS),
    "whole proteins": (lambda r: "M" + drawn(r, 40, AMINO_ACIDS), PROTEINS),
    "peptides with a stop": (lambda r: drawn(r, 12, AMINO_ACIDS) + "*", PROTEINS),
    "sites": (site, SITES),
    "sites at the end": (lambda r: drawn(r, 45) + drawn(r, 15, "CT") + "AG", SITES),
    "a core and two arms between adapters": (
        lambda r: LEFT + drawn(r, 25) + LEFT[::-1] + drawn(r, 25) + RIGHT,
        SITES,
    ),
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
    "a protein": lambda s: "MKVLEEFQ" * 8,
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
@pytest.mark.filterwarnings("ignore:1 of .* records cannot be read")
def test_one_odd_record_never_changes_the_kernel(form, count, rng):
    make, expected = FORMS[form]
    first, *rest = records(make, rng, count)
    found = {name: repr(sequence_kernel([odd(first), *rest])) for name, odd in ODD.items()}
    assert found == dict.fromkeys(ODD, expected)


def labelled(form, rng):
    """Every other record has a motif: anywhere, or in sites just after the AG."""
    y, (make, _) = np.arange(200) % 2, FORMS[form]
    if form == "sites":
        return [
            s[:35] + "GATTAC" + s[41:] if i % 2 else s
            for i, s in enumerate(records(make, rng, 200))
        ], y
    lengths = rng.integers(18, 22, 200) if form == "short DNA" else [60] * 200
    return [
        with_motif(rng, drawn(rng, n), "TGACTCAGCA" * c) for n, c in zip(lengths, y, strict=True)
    ], y


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        ("adapters", ["of 3 letters"]),
        ("adapters", ["an amino acid"]),
        ("adapters", ["a protein"]),
        ("adapters", ["of 3 letters", "a protein", "of 3 letters"]),
        ("sites", ["longer"]),
        ("sites", ["of 21 letters", "longer", "a protein"]),
        ("short DNA", ["an amino acid"]),
    ],
)
@pytest.mark.filterwarnings("default:. of 200 records cannot be read")
def test_odd_records_that_the_kernel_would_refuse_are_named(form, odd, rng, tmp_path, capsys):
    strings, y = labelled(form, rng)
    for row, name in enumerate(odd, 7):
        strings[row] = ODD[name](strings[row])
    path, model, output = (str(tmp_path / name) for name in ("data.fa", "model.wm", "out.csv"))
    Path(path).write_text("".join(f">s{i} label={y[i]}\n{s}\n" for i, s in enumerate(strings)))
    assert main(["train", path, "--no-tune", "--folds", "3", "-o", model]) == 0
    said = capsys.readouterr()
    assert re.search(rf"Warning: {len(odd)} of 200 records .*'s7' \(line 15\)", said.err)
    assert said.err.count("Note: The sequences are read as") == 1
    assert float(re.search(r"auROC: ([.\d]+)", said.out)[1]) > 0.95
    loaded = wm.load(model)
    assert repr(loaded.estimator_.kernel) == FORMS[form][1]
    assert main(["predict", model, path, "-o", output]) == 0
    assert len(pd.read_csv(output)) == len(strings)
    shares = wm.sequences.importance(loaded, strings[:20])
    assert list(map(len, shares)) == list(map(len, strings[:20]))
    assert np.allclose([each.sum() for each in shares], loaded.decision_function(strings[:20]))


def test_an_odd_record_leaves_the_kernel_values_of_the_others(rng):
    strings = records(site, rng, 100)
    with pytest.warns(UserWarning, match=r"index 100, 'ACGT' \(4 letters\)"):
        kernel = sequence_kernel([*strings, "ACGT"])
    values = kernel([*strings, "ACGT"])
    assert np.array_equal(values[:-1, :-1], sequence_kernel(strings)(strings))
    assert not values[-1].any()
    with pytest.warns(UserWarning, match="100 of 100 sequences have a length"):
        kernel([string[1:] for string in strings], strings)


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
    assert [repr(parse_kernel(text)) for text in re.findall('`kernel` "(.*?)"', said)] == others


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
@pytest.mark.filterwarnings("ignore:1 of .* records cannot be read")
def test_real_sequences(name, expected, data_dir):
    strings = read_fasta(data_dir / "sequences" / name)["sequence"].tolist()
    assert repr(sequence_kernel(strings)) == expected
    assert repr(sequence_kernel([strings[0][:21], *strings])) == expected
    if expected != PROTEINS:
        assert repr(sequence_kernel([LEFT + s + RIGHT for s in strings])) == expected
