"""The tables that serve training and prediction, against the kernels' own matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from widemargin import kernels as K
from widemargin.gram.build import build_expansion, build_gram
from widemargin.gram.plain import TiledExpansion
from widemargin.kmers.hamming import HammingSpace
from widemargin.samples.strings import Alphabet

PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
DIRTY = "ACGT" * 12 + "N"
MANY_LETTERS = "".join(map(chr, range(0x4E00, 0x4E00 + 3000)))

CASES = [
    (K.Spectrum(4), DIRTY),
    (K.Spectrum(20), PROTEIN),
    (K.MixedSpectrum(9, both_strands=True), DIRTY),
    (K.Mismatch(5, 1, "protein"), PROTEIN),
    (K.Mismatch(6, 2), DIRTY),
    (K.WeightedDegree(1), "ACGT"),
    (K.WeightedDegree(3), "A"),
    (K.WeightedDegree(20), "ACGT"),
    (K.WeightedDegree(50, shift=2, alphabet="dna"), DIRTY),
    (K.WeightedDegree(6), PROTEIN),
    (K.WeightedDegree(4), MANY_LETTERS),
    (K.GappedKmer(3, 2, 1), DIRTY),
    (K.GappedKmer(8, 5, 3, kind=4, half_life=5), DIRTY),
    (K.GappedKmer(), "ACGT"),
    (K.GappedSpectrum(8, 4), PROTEIN),
    (K.Normalized(2 * K.WeightedDegree(5) + K.Normalized(K.Spectrum(3))), "ACGT"),
    (K.GappedKmer(6, 4, 2, kind=3) + K.Spectrum(2), "ACGT"),
]


@pytest.mark.parametrize(("kernel", "letters"), CASES, ids=lambda value: repr(value)[:30])
def test_products_and_predictions(kernel, letters, relatives, rng):
    strings = relatives(300, 36, letters)
    matrix = kernel(strings)
    close = {"rtol": 1e-9, "atol": 1e-11 * matrix.max()}
    rows, cols = rng.permutation(300)[:250], rng.permutation(300)[:200]
    weights = rng.standard_normal((200, 10)) * (rng.random((200, 10)) < 0.9)
    weights[:, 1] = 0
    expected = matrix[rows][:, cols] @ weights

    for budget in (0, 2**24):
        gram = build_gram(kernel, kernel._encode(strings), budget)
        assert_allclose(gram.diag(), matrix.diagonal(), **close)
        assert_allclose(gram.matvec(rows, cols, weights[:, :2]), expected[:, :2], **close)
        assert_allclose(gram.approx_matvec(rows, cols, weights[:, 0])[0], expected[:, 0], **close)
        assert_allclose(gram.block(rows[:9], cols), matrix[rows[:9]][:, cols], **close)
        part = gram.subset(rows)
        assert_allclose(part.approx_block(np.arange(250)), matrix[rows][:, rows], **close)
        assert not gram.matvec(rows, cols[:0], weights[:0, 0]).any()

    support, samples = (kernel._encode([strings[i] for i in index]) for index in (cols, rows))
    for outputs in (2, 10):
        expansion = build_expansion(kernel, support, sparse.csr_array(weights[:, :outputs]))
        assert not isinstance(expansion, TiledExpansion)
        assert_allclose(expansion(samples), expected[:, :outputs], **close)


def test_each_column_keeps_its_table(relatives, rng):
    table = np.array([relatives(50, 20), relatives(50, 30), rng.random(50)], dtype=object).T
    kernel = (
        K.OnColumns(K.Spectrum(3), 0)
        + K.OnColumns(K.WeightedDegree(3), 1)
        + K.OnColumns(K.RBF(gamma=1.0), 2)
    )
    samples, index, weights = kernel._encode(table), np.arange(50), rng.standard_normal((50, 1))
    expected = kernel(table) @ weights
    assert_allclose(build_gram(kernel, samples, 2**20).matvec(index, index, weights), expected)
    assert_allclose(build_expansion(kernel, samples, sparse.csr_array(weights))(samples), expected)


def test_prediction_refuses_another_length():
    kernel = K.WeightedDegree(3)
    expansion = build_expansion(kernel, kernel._encode(["ACGT"]), sparse.csr_array([[1.0]]))
    with pytest.raises(ValueError, match=r"has 5 letters.* have 4"):
        expansion(kernel._encode(["ACGTA"]))


@pytest.mark.parametrize("both_strands", [False, True])
@pytest.mark.parametrize(("length", "reach"), [(1, 0), (4, 4), (8, 2), (11, 3), (12, 5)])
def test_self_products_around_the_width_of_a_machine_word(length, reach, both_strands, rng):
    sizes = [length, 30, 62, 63, 64, 65, 127, 128, 200]
    strings = [
        "".join(rng.choice(list("ACGTN"), n, p=[0.45, 0.04, 0.05, 0.45, 0.01])) for n in sizes
    ]
    space = HammingSpace(length, tuple(rng.random(reach + 1)), both_strands)
    kmers = space.encode(Alphabet.named("dna").encode([*strings, "A" * 70, "N" * 20]))
    kmers.weights *= rng.integers(1, 256, len(kmers.weights), np.uint8)
    assert_allclose(space.diag(kmers), np.diag(space.block(kmers, kmers)), atol=1e-6)
