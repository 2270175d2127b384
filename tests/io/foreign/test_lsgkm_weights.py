"""LS-GKM's centre weights, which overflow under ``-M 255``."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widemargin as wm
from widemargin import kernels as K
from widemargin import sequences
from widemargin.io import read_fasta, read_lsgkm_model, write_lsgkm_model


@pytest.mark.parametrize("name", ["t4MH", "t4M254"])
def test_the_scores_are_gkmpredicts(name, data_dir, tmp_path):
    folder = data_dir / "lsgkm"
    strings = read_fasta(folder / "test.fa")["sequence"]
    expected = pd.read_csv(folder / f"{name}.scores.txt", sep="\t", header=None)[1]
    model = read_lsgkm_model(folder / f"{name}.model.txt")
    wm.save(model, tmp_path / "model.wm")
    write_lsgkm_model(model, tmp_path / "again.txt")
    for each in (model, wm.load(tmp_path / "model.wm"), read_lsgkm_model(tmp_path / "again.txt")):
        assert_allclose(each.decision_function(strings), expected, rtol=1e-5, atol=1e-6)
    sums = [shares.sum() for shares in sequences.importance(model, strings)]
    assert_allclose(sums, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", [4, 5])
def test_a_model_of_our_own_keeps_the_middle_word_and_warns_when_written(kind, tmp_path):
    words = ["ACGGT", "CCATG"]  # With words of five letters, each has only a middle one.
    kernel = K.GappedKmer(5, 3, 2, kind=kind, peak=255)
    assert_allclose(kernel(words), K.GappedKmer(5, 3, 2, kind=kind - 2)(words))
    with pytest.warns(UserWarning, match="peak=254"):
        write_lsgkm_model(wm.SVC(kernel=kernel).fit(words, [0, 1]), tmp_path / "model.txt")
    assert_allclose(read_lsgkm_model(tmp_path / "model.txt").kernel(words), kernel._transform(0))
