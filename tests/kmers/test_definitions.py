"""Each string kernel against its formula, written out, and against other programs' matrices."""

import itertools
import json
from collections import Counter
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from widemargin import kernels as K

PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
MANY_LETTERS = "".join(map(chr, range(0x4E00, 0x4E00 + 400))) + "😀 \0é"


def opposite(kmer):
    return kmer[::-1].translate(str.maketrans("ACGT", "TGCA"))


def kmers(x, k, letters=None):
    every = (x[i : i + k] for i in range(len(x) - k + 1))
    return [kmer for kmer in every if letters is None or set(kmer) <= set(letters)]


def distance(u, v):
    return sum(a != b for a, b in zip(u, v, strict=True))


def dot(left, right):
    left, right = Counter(left), Counter(right)
    return sum(count * right[kmer] for kmer, count in left.items())


def check(kernel, formula, strings):
    expected = np.array([[formula(x, z) for z in strings] for x in strings], float)
    assert_allclose(kernel(strings), expected, rtol=1e-11, atol=1e-11)
    assert_allclose(kernel(strings[:2], strings[2:]), expected[:2, 2:], rtol=1e-11, atol=1e-11)
    assert_allclose(kernel._diag(kernel._encode(strings)), expected.diagonal(), rtol=1e-11)


@pytest.mark.parametrize("k", [1, 3, 8, 31, 32, 70, 133])
@pytest.mark.parametrize("letters", ["A", "ACGT", PROTEIN, MANY_LETTERS], ids=len)
def test_spectrum(relatives, k, letters):
    strings = relatives(20, 200, letters, ragged=True)
    check(K.Spectrum(k), lambda x, z: dot(kmers(x, k), kmers(z, k)), strings)


@pytest.mark.parametrize("k", [1, 2, 9, 40])
def test_spectrum_on_both_strands(relatives, k):
    def pooled(x):
        return [min(kmer, opposite(kmer)) for kmer in kmers(x, k, "ACGT")]

    strings = relatives(5, 120, "ACGT" * 20 + "N", ragged=True)
    strings += [opposite(strings[0]), "A" * 50]
    check(K.Spectrum(k, both_strands=True), lambda x, z: dot(pooled(x), pooled(z)), strings)


def test_mixed_spectrum(relatives):
    def formula(x, z):
        return sum(w * dot(kmers(x, k), kmers(z, k)) for k, w in enumerate(weights, start=1))

    weights = [0.5, 0, 2, *[1] * 15]
    check(K.MixedSpectrum(18, weights), formula, [*relatives(6, 40, PROTEIN, ragged=True), "AC"])


@pytest.mark.parametrize(
    ("length", "degree", "shift", "letters"),
    [
        (1, 3, 2, "ACGT"),
        (13, 4, 0, PROTEIN),
        (64, 70, 1, "ACGT"),
        (65, 20, 3, "ACGT" * 9 + "N"),
        (40, 6, 50, "AC"),
        (141, 20, 0, "A"),
        (200, 8, 0, MANY_LETTERS),
        (4200, 7, 0, "ACGT"),
    ],
    ids=lambda value: str(value)[:4],
)
def test_weighted_degree(relatives, length, degree, shift, letters):
    def aligned(x, z):
        return sum(
            2 * (degree - k + 1) / (degree * (degree + 1))
            for k in range(1, degree + 1)
            for u, v in zip(kmers(x, k), kmers(z, k), strict=False)
            if u == v and not (alphabet and "N" in u)
        )

    def formula(x, z):
        shifts = range(1, shift + 1)
        return aligned(x, z) + sum(
            (aligned(x[s:], z) + aligned(x, z[s:])) / (2 * s) for s in shifts
        )

    alphabet = "dna" if letters.endswith("N") else None
    kernel = K.WeightedDegree(degree, shift=shift, alphabet=alphabet)
    check(kernel, formula, relatives(5, length, letters))


@pytest.mark.parametrize(
    ("k", "m", "letters"),
    [(3, 1, "ACGT"), (5, 2, "ACGT"), (4, 3, "ACGT"), (3, 0, "ACGT"), (2, 1, PROTEIN), (6, 2, "01")],
)
def test_mismatch_counts_the_kmers_nearby(relatives, k, m, letters):
    def features(x):
        every = itertools.product(letters, repeat=k)
        return [sum(distance(u, v) <= m for v in kmers(x, k, letters)) for u in every]

    strings = relatives(5, 24, letters * 8 + "X", ragged=True)
    vectors = {x: np.array(features(x)) for x in strings}
    check(K.Mismatch(k, m, letters), lambda x, z: vectors[x] @ vectors[z], strings)


@pytest.mark.parametrize(("k", "letters"), [(13, "ACGT"), (17, PROTEIN)])
def test_mismatch_with_long_kmers(relatives, k, letters):
    def formula(x, z):
        common = {0: 1 + k * (len(letters) - 1), 1: len(letters), 2: 2}
        return sum(common.get(distance(u, v), 0) for u in kmers(x, k) for v in kmers(z, k))

    check(K.Mismatch(k, 1, letters), formula, relatives(5, 36, letters, ragged=True))


@pytest.mark.parametrize(
    ("length", "informative", "reach", "size"),
    [(1, 1, 0, 9), (4, 2, 2, 40), (7, 2, 5, 30), (9, 8, 1, 30), (12, 8, 4, 30), (3, 2, 1, 90)],
)
@pytest.mark.parametrize("both_strands", [False, True])
def test_gapped_kmers(relatives, length, informative, reach, size, both_strands):
    def raw(x, z):
        others = kmers(z, length, "ACGT") + both_strands * kmers(opposite(z), length, "ACGT")
        distances = [distance(u, v) for u in kmers(x, length, "ACGT") for v in others]
        return sum(comb(length - h, informative) for h in distances if h <= reach)

    kernel = K.GappedKmer(length, informative, reach, kind=0, both_strands=both_strands)
    strings = relatives(4, size, ragged=True)
    strings[1] += "NAC"
    check(kernel, lambda x, z: raw(x, z) / np.sqrt(raw(x, x) * raw(z, z)), strings)


@pytest.mark.parametrize(
    ("kernel", "x", "z", "expected"),
    [
        (K.Normalized(K.WeightedDegree(3)), "ACGTA", "ACGGA", 17 / 26),
        (K.WeightedDegree(2, shift=1), "ACGTA", "CACGT", 13 / 6),
        (K.Spectrum(2, both_strands=True), "ACGTA", "ACGGA", 3),
        (K.MixedSpectrum(2), "ACACG", "CACAT", 12),
        (K.Mismatch(3, 1), "ACGTA", "ACGGA", 22),
        (K.GappedKmer(4, 2, 2, kind=1), "ACGTAC", "ACGGAC", 0.505384),
        (K.GappedKmer(4, 2, 2), "ACGTAC", "ACGGAC", 0.561704),
        (K.GappedKmer(4, 2, 2, kind=3), "ACGTAC", "ACGGAC", 0.645135),
    ],
)
def test_worked_examples(kernel, x, z, expected):
    assert clone(kernel)([x], [z]) == pytest.approx(expected, abs=1e-6)


def golden_kernel(case):
    given = case["parameters"]
    match case["kernel"]:
        case "weighted_degree" if case["peer"] == "strkernels":
            return K.WeightedDegree(given["degree"], range(given["degree"], 0, -1))
        case "weighted_degree" | "weighted_degree_shifts":
            return K.WeightedDegree(**given)
        case "spectrum":
            return K.Spectrum(**given)
        case "mixed_spectrum":
            return K.MixedSpectrum(**given)
        case "mismatch":
            alphabet = {4: "dna", 21: PROTEIN + "U"}[given["alphabet_size"]]
            return K.Mismatch(given["k"], given["m"], alphabet)
    return K.GappedKmer(
        *(given[name] for name in "lkd"),
        kind=given["t"],
        gamma=given.get("gamma", 1),
        both_strands=given["reverse_complement"],
        unknown="A" if case["sequences"] == "dna_dirty" else "skip",
    )


def test_other_programs_matrices(data_dir):
    path = data_dir.parent / "reference" / "string-kernels-golden.json"
    if not path.exists():
        pytest.skip(f"no reference matrices at {path}")
    golden = json.loads(path.read_text())
    # Shogun's weighted spectrum counts only prefixes of whole k-mers, and is not offered.
    cases = [case for case in golden["cases"] if case["kernel"] != "weighted_spectrum"]
    assert len(cases) >= 40
    for case in cases:
        kernel = golden_kernel(case)
        if case["normalized"] and not isinstance(kernel, K.GappedKmer):
            kernel = K.Normalized(kernel)
        gram = kernel(golden["sequences"][case["sequences"]])
        assert_allclose(gram, case["gram"], rtol=case["rtol"], atol=1e-12, err_msg=repr(kernel))


KERNELS = [
    K.Spectrum(3, alphabet="dna"),
    K.MixedSpectrum(3, [0, 1, 1], both_strands=True),
    K.WeightedDegree(4, shift=1, alphabet="dna"),
    K.Mismatch(4, 1),
    K.GappedKmer(5, 3, 2),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
class TestEveryKernel:
    def test_case_and_container_change_nothing(self, kernel, relatives):
        strings = relatives(4, 20)
        for same in (
            [string.lower() for string in strings],
            [string.replace("T", "U") for string in strings],
            np.array(strings),
            np.array(strings)[:, None],
            pd.Series(strings, index=[9, 3, 1, 7]),
            pd.DataFrame({"sequence": strings}),
        ):
            assert_allclose(kernel(same, strings), kernel(strings))

    def test_unknown_letters_match_nothing(self, kernel):
        gram = kernel(["N" * 12, "A" * 12, "RYRY-?*é" + "N" * 4])
        assert_allclose(np.delete(gram.ravel(), 4), 0, atol=1e-12)

    def test_no_strings(self, kernel):
        assert kernel([], ["ACGTACGT"]).shape == (0, 1)
        assert kernel(["ACGTACGT"], []).shape == (1, 0)

    @pytest.mark.parametrize(
        ("bad", "message"),
        [("A", "has 1 letters"), (None, "NoneType"), ("MKVLAAGI", "no nucleotide code")],
    )
    def test_the_bad_record_is_named(self, kernel, bad, message):
        with pytest.raises(ValueError, match=f"index 2 .*{message}"):
            kernel(["ACGTACGT", "ACGTACGA", bad])


def test_only_text_keeps_case_and_allows_short_strings():
    assert K.Spectrum(2)(["Été"], ["éTÉ"]) == 2
    assert K.Spectrum(2, alphabet="text")(["Été", "", "t"], ["été"]).ravel().tolist() == [1, 0, 0]


def test_no_limit_on_length(rng):
    long = "".join(rng.choice(list("ACGT"), 100_000))
    gram = K.GappedKmer(8, 6, 2, kind=0, both_strands=False)([long, long[:50_000], long[50_000:]])
    assert_allclose(gram.diagonal(), 1)
    assert gram[0, 2] == pytest.approx(gram[0, 1], abs=0.01)
    assert gram[0, 2] > gram[1, 2] + 0.01


def test_convexity_is_read_from_the_eigenvalues():
    assert K.GappedKmer()._convex is False
    assert K.GappedKmer(10, 6, 4, kind=0)._convex is True


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (K.Spectrum(0), "at least 1"),
        (K.Spectrum(2, alphabet="AA"), "different letters"),
        (K.Spectrum(2, alphabet="protein", both_strands=True), "Only DNA"),
        (K.MixedSpectrum(2, [1]), "k=2 numbers"),
        (K.WeightedDegree(2, [1, -1]), "none negative"),
        (K.Mismatch(3, 3), "less than k"),
        (K.Mismatch(3, 1, None), "every letter"),
        (K.Mismatch(30, 4, "protein"), "the limit"),
        (K.GappedKmer(13), "at most 12"),
        (K.GappedKmer(8, 7, 3), "at most 1"),
    ],
)
def test_bad_parameters(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(["ACGT" * 9])


@pytest.mark.parametrize(("length", "kept"), [(1, 1), (4, 2), (8, 3), (14, 12), (20, 18), (32, 31)])
@pytest.mark.parametrize("letters", ["ACGT", PROTEIN, "HE"], ids=len)
def test_gapped_spectrum(relatives, letters, length, kept):
    def gapped(x):
        masks = list(itertools.combinations(range(length), kept))
        return [(m, *(w[i] for i in m)) for w in kmers(x, length, letters) for m in masks]

    strings = relatives(6, 70, letters * 20 + "X", ragged=True)
    features = {x: gapped(x) for x in strings}
    kernel = K.GappedSpectrum(length, kept, alphabet=letters)
    check(kernel, lambda x, z: dot(features[x], features[z]), strings)
