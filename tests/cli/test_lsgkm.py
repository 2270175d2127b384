"""``gkmtrain``, ``gkmpredict`` and ``gkmexplain``, against the real programs' files."""

import gzip
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import widemargin as wm
from widemargin import kernels as K
from widemargin.kmers import hamming

OPTIONS = {
    "t2": "",
    "t3": "-t 3 -c 10 -g 2",
    "t5": "-t5 -c10 -g2 -T 4 -m 4000 -s",
    "t2R": "-R",
    "t4MH": "-t 4 -H 20 -w 3 -l 10 -k 6 -M 255",
}


@pytest.fixture
def real(data_dir):
    return data_dir / "lsgkm"


def read(path):
    return pd.read_csv(path, sep="\t", header=None)


def assert_same(ours, theirs, tolerance):
    ours, theirs = read(ours), read(theirs)
    assert_allclose(ours.pop(1), theirs.pop(1), atol=tolerance)
    assert ours.equals(theirs)


@pytest.mark.parametrize("name", OPTIONS)
def test_training_and_scoring(name, real, run):
    run("gkmtrain", real / "pos.fa", real / "neg.fa", "m", *OPTIONS[name].split())
    run("gkmpredict", real / "test.fa", "m.model.txt", "scores.txt")
    assert_same("scores.txt", real / f"{name}.scores.txt", 2e-3)


def test_cross_validation_has_the_same_folds(real, run):
    run("gkmtrain", "-x", 5, real / "pos.fa", real / "neg.fa", "m")
    assert_same("m.cvpred.txt", real / "t2.cvpred.txt", 2e-3)
    run("gkmtrain", "-x", 5, "-i", 2, real / "pos.fa", real / "neg.fa", "m")
    assert set(read("m.cvpred.2.txt")[3]) == {2}
    assert not Path("m.model.txt").exists()


@pytest.mark.parametrize("by_tables", [False, True])
@pytest.mark.parametrize(("mode", "ending"), [(0, "explain"), (1, "hyp")])
@pytest.mark.parametrize("kind", [2, 3, 4, 5])
def test_importance(kind, mode, ending, by_tables, real, run, monkeypatch):
    monkeypatch.setattr(hamming, "_SHARING", 1e9 if by_tables else 1e-9)
    run("gkmexplain", "-m", mode, real / "explain.fa", real / f"t{kind}.model.txt", "out.txt")
    ours, theirs = read("out.txt"), read(real / f"t{kind}.{ending}.txt")
    assert_allclose(ours[1], theirs[1], atol=1e-5)
    a, b = (np.array(re.split("[,;]", ";".join(own[2])), float) for own in (ours, theirs))
    assert np.abs(a - b).max() < 1e-4 * np.abs(b).max()


def test_hypothetical_importance_is_its_formula(relatives):
    strings, kernel = relatives(8, 20), K.GappedKmer(6, 3, 2, kind=0, both_strands=False)
    model, x = wm.SVC(kernel=kernel).fit(strings, np.arange(8) % 2), strings[0]
    shared, expected = [20, 10, 4], np.zeros((20, 4))  # 6 - distance choose 3.

    def pairs(x, z):
        for i, j in np.ndindex(15, 15):
            if (distance := sum(map(str.__ne__, x[i : i + 6], z[j : j + 6]))) <= 2:
                yield i, z[j : j + 6], distance

    def norm(z):
        return np.sqrt(sum(shared[distance] for *_, distance in pairs(z, z)))

    for row, coef in zip(model.support_, model.dual_coef_[0], strict=True):
        weight = coef / norm(x) / norm(strings[row])
        for i, word, distance in pairs(x, strings[row]):
            for at, base in enumerate(word, i):
                h = distance - (base != x[at])
                expected[at, "ACGT".index(base)] += weight * shared[h] / (6 - h)
    assert_allclose(wm.sequences.importance(model, [x], hypothetical=True)[0], expected, atol=1e-12)


def test_flags_and_files_are_checked(run, planted):
    write_classes(planted(20)[0])
    assert run("gkmtrain", "-zv0", "-l8", "-k5", "pos.fa", "neg.fa", "m").out == ""
    assert gzip.decompress(Path("m.model.txt.gz").read_bytes()).startswith(b"svm_type c_svc")
    for line, message in {
        "gkmtrain -y pos.fa neg.fa m": "-y",
        "gkmtrain -i 2 pos.fa neg.fa m": "-x takes",
        "gkmtrain -l 14 pos.fa neg.fa m": "at most 12",
        "gkmexplain -m 4 pos.fa m.model.txt.gz out": "mutagenesis",
        "gkmpredict pos.fa m.model.txt.gz pos.fa": "also an input",
    }.items():
        assert message in run(*line.split(), status=1).err


def write_classes(strings, prefix=""):
    for name, own in (("neg.fa", strings[::2]), ("pos.fa", strings[1::2])):
        Path(prefix + name).write_text("".join(f">s{i}\n{s}\n" for i, s in enumerate(own)))


@pytest.mark.parametrize("kind", [2, 5])
def test_each_fold_is_a_fit_of_its_own(kind, run, planted):
    write_classes(strings := planted(60)[0])
    run("gkmtrain", "-x3", "-l8", "-k5", "-w2", "-e1e-7", "-t", kind, "pos.fa", "neg.fa", "m")
    _, scores, y, folds = (column.to_numpy() for _, column in read("m.cvpred.txt").items())
    X = np.array(strings[1::2] + strings[::2], object)
    model = wm.SVC(kernel=K.GappedKmer(8, 5, 3, kind=kind), class_weight={1: 2}, tol=1e-7)
    expected = cross_val_predict(model, X, y, cv=PredefinedSplit(folds), method="decision_function")
    assert_allclose(scores, expected, atol=1e-5)


def test_unknown_letters_are_read_as_a(run, planted):
    strings = planted(20)[0]
    for prefix, letters in (("known-", "AAAA"), ("unknown-", "NuR-")):
        write_classes([s[:5] + letters + s[9:] for s in strings], prefix)
        data, model = f"{prefix}pos.fa", f"{prefix}m.model.txt"
        said = run("gkmtrain", "-l8", "-k5", data, f"{prefix}neg.fa", f"{prefix}m").err
        assert ("10 sequences have unknown letters" in said) == (prefix == "unknown-")
        run("gkmpredict", data, model, f"{prefix}scores.txt")
        run("gkmexplain", data, model, f"{prefix}importance.txt")
    for name in ("scores.txt", "importance.txt"):
        assert Path(f"unknown-{name}").read_text() == Path(f"known-{name}").read_text()
