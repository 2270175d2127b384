"""Looking into a fitted model of sequences."""

import gzip
import itertools
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score

import widemargin as wm
from widemargin import kernels as K
from widemargin import sequences
from widemargin.io import streams
from widemargin.sequences import ResidueLabeler, scanning

GAPPED = K.GappedKmer(6, 4, 2)


def opposite(word):
    return word[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize(
    "kernel",
    [
        K.Spectrum(4, both_strands=True),
        K.Normalized(K.MixedSpectrum(4)),
        K.WeightedDegree(6, shift=2),
        K.Mismatch(4, 2),
        K.Mismatch(4, 1, "ACGTN"),
        GAPPED,
        K.GappedKmer(8, 5, 3, kind=5, half_life=9),
        0.1 * K.Spectrum(3) + K.Normalized(K.WeightedDegree(4)) ** 2,
        K.Exp(K.Normalized(K.Spectrum(3))) * GAPPED,
    ],
    ids=repr,
)
def test_importance_sums_to_the_score_and_finds_the_motif(kernel, planted):
    X, y = planted(120)
    model = wm.SVC(kernel=kernel).fit(X, y)
    new = [*planted(12)[0], "N" * 5 + X[1][5:]]
    shares = np.array(sequences.importance(model, new))
    assert_allclose(shares.sum(axis=1), model.decision_function(new), atol=1e-9)
    assert 10 <= shares[1::2].mean(axis=0).argmax() < 17


def test_only_matching_letters_get_a_share():
    kernel = K.GappedKmer(5, 3, 1, kind=0, both_strands=False)
    model = wm.SVC(kernel=kernel).fit(["TTTTT", "ACGCA"], [0, 1])
    shares = sequences.importance(model, ["ACACA"])[0] - model.intercept_[0] / 5
    assert_allclose(shares, np.array([1, 1, 0, 1, 1]) * 0.4 / 4, atol=1e-12)


def test_models_inside_others_and_regression(planted):
    X, y = planted(60)
    table = pd.DataFrame({"dna": X})
    model = wm.TableModel(wm.SVR(kernel=GAPPED)).fit(table, 100.0 * y + 7)
    assert_allclose(np.sum(sequences.importance(model, X), axis=1), model.predict(table))
    search = GridSearchCV(wm.SVC(kernel=GAPPED), {"C": [1]}, cv=2).fit(X, y)
    assert_allclose(np.sum(sequences.importance(search, X), axis=1), search.decision_function(X))
    with pytest.raises(TypeError, match="one sequence"):
        sequences.importance(wm.SVC().fit([[0], [1]], [0, 1]), X)


def test_many_classes_need_a_label(planted):
    X, y = planted(60, classes=3)
    rest = wm.SVC(kernel=GAPPED, multi_class="ovr").fit(X, y)
    pairs = wm.SVC(kernel=GAPPED, decision_function_shape="ovo").fit(X, y)
    coded = wm.SVC(kernel=GAPPED, multi_class=[[1, 1, 0], [-1, 0, 1], [0, -1, -1]]).fit(X, y)
    low_rank = wm.LowRankSVC(kernel=GAPPED, rank=20).fit(X, y)
    for model, expected in (
        (coded, [each.score for each in wm.explain.predictions(coded, X, label=1)]),
        (low_rank, low_rank.decision_function(X)[:, 1]),
        (rest, rest.decision_function(X)[:, 1]),
        (pairs, pairs.decision_function(X) @ [-0.5, 0, 0.5]),
    ):
        assert_allclose(np.sum(sequences.importance(model, X, label=1), axis=1), expected)
    with pytest.raises(ValueError, match="one of 0, 1, 2"):
        sequences.importance(pairs, X)


@pytest.mark.parametrize(
    "kernel",
    [
        K.MixedSpectrum(4),
        2 * K.Normalized(K.Spectrum(4, both_strands=True)),
        K.Mismatch(5, 1),
        K.Mismatch(4, 1, "ACGTN"),
        K.WeightedDegree(3, shift=2),
    ],
    ids=repr,
)
def test_word_weights_add_up_to_the_score(kernel, planted):
    X, y = planted(60)
    model = wm.SVC(kernel=kernel).fit(X, y)
    table, x = sequences.kmer_weights(model), model.support_vectors_[0]
    assert table["weight"].is_monotonic_decreasing
    if "position" in table:
        counts = [x.startswith(word, at) for word, at in table[["kmer", "position"]].to_numpy()]
    else:
        pooled = "both_strands" in repr(kernel)
        words = (x[i : i + k] for k in range(1, 6) for i in range(len(x) - k + 1))
        found = Counter(min(word, opposite(word)) if pooled else word for word in words)
        counts = [found[word] for word in table["kmer"]]
    length = np.sqrt(kernel.kernel.kernel([x])[0, 0]) if "Norm" in repr(kernel) else 1
    score = table["weight"] @ np.array(counts) / length + model.intercept_[0]
    assert score == pytest.approx(model.decision_function([x])[0])


def test_the_top_gapped_words_are_the_motif(planted):
    model = wm.SVC(kernel=GAPPED).fit(*planted(100))
    assert set(sequences.kmer_weights(model, top=2)["kmer"]) == {"GATTAC", "ATTACA"}
    assert len(sequences.kmer_weights(model)) <= (4**6 + 4**3) // 2
    with pytest.raises(ValueError, match=r"Choose k from \[6\]"):
        sequences.kmer_weights(model, k=5)
    with pytest.raises(TypeError, match="no weight of its own"):
        sequences.kmer_weights(wm.SVC(kernel=GAPPED**2).fit(*planted(10)))


@pytest.mark.parametrize("kernel", [GAPPED, K.Normalized(K.Spectrum(4))], ids=repr)
def test_mutagenesis_and_alleles(kernel, planted):
    X, y = planted(60)
    model, x = wm.SVC(kernel=kernel).fit(X, y), "n" + X[1][1:].lower()
    effects = sequences.mutagenesis(model, x)
    mutants = [x[:i] + new + x[i + 1 :] for i, new in itertools.product(range(30), "ACGT")]
    expected = model.decision_function(mutants) - model.decision_function([x])
    assert list(effects.columns) == list("ACGT")
    assert_allclose(effects.to_numpy().ravel(), expected, atol=1e-12)
    deletion = x[:13] + x[14:]
    scores = sequences.allele_scores(model, [x], [deletion])
    assert_allclose(scores.iloc[0, :2], model.decision_function([x, deletion]))
    assert scores["delta"][0] < -0.3


@pytest.mark.parametrize(("window", "step"), [(None, None), (20, 1), (25, 70)])
def test_scan_scores_each_window_once(window, step, planted, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_CHUNK", 37)
    monkeypatch.setattr(scanning, "_LETTERS_AT_ONCE", 300)
    model = wm.SVC(kernel=GAPPED).fit(*planted(40))
    long = "".join(rng.choice(list("ACGTacgt"), 700))
    records = {"chr1": long[:300] + "N" * 90 + long[300:], "tiny": "ACGT", "chr2": long[:30]}
    with gzip.open(tmp_path / "genome.fa.gz", "wt", newline="\r\n") as file:
        for name, text in records.items():
            lines = [text[start : start + 60] for start in range(0, len(text), 60)]
            print(f">{name} a description", *lines, sep="\n", file=file)
    found = pd.concat(sequences.scan(model, tmp_path / "genome.fa.gz", window=window, step=step))

    window, step = window or 30, step or 3
    width = min(step, window)
    expected = [
        (name, start + (window - width) // 2, text[start : start + window])
        for name, text in records.items()
        for start in range(0, len(text) - window + 1, step)
        if text.count("N", start, start + window) <= window / 2
    ]
    assert list(zip(found["name"], found["start"], strict=True)) == [row[:2] for row in expected]
    assert (found["end"] - found["start"] == width).all()
    assert_allclose(found["score"], model.decision_function([row[2] for row in expected]))


def test_scan_memory_does_not_grow_with_the_record(planted, tmp_path):
    model = wm.SVC(kernel=K.Spectrum(3)).fit(*planted(20))
    peaks = []
    for millions in (12, 48):
        (tmp_path / "long.fa").write_bytes(b">chr1\n" + b"ACGT" * (millions * 250_000))
        tracemalloc.start()
        count = sum(map(len, sequences.scan(model, tmp_path / "long.fa", step=10_000)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert count == millions * 100
    assert peaks[1] < 1.2 * peaks[0]


def test_scan_refuses_a_window_that_the_kernel_cannot_take(planted):
    with pytest.raises(ValueError, match="must be 30"):
        sequences.scan(wm.SVC(kernel=K.WeightedDegree(2)).fit(*planted(9)), "unread.fa", window=9)


@pytest.fixture
def chains(rng):
    """A residue is h if the one before it is A, e if it starts the chain, and else c."""
    X = ["".join(rng.choice(list("AGW"), rng.integers(1, 30))) for _ in range(30)]
    return X, ["e" + "".join("h" if letter == "A" else "c" for letter in x[:-1]) for x in X]


@pytest.mark.parametrize("estimator", [None, wm.SVC(kernel=K.WeightedDegree(2))], ids=repr)
def test_residue_labels(estimator, chains, tmp_path):
    X, y = chains
    model = ResidueLabeler(estimator, window=3)
    assert cross_val_score(model, X, y, cv=3).min() == 1
    wm.save(model.fit(X, [labels[:-1] + "?" for labels in y]), tmp_path / "model.wm")
    loaded = wm.load(tmp_path / "model.wm")
    assert loaded.classes_.tolist() == ["c", "e", "h"]
    assert loaded.predict(["gaaw", "", "AZ"]).tolist() == ["echh", "", "eh"]
    assert loaded.score(["GAAW"], ["??hc"]) == 0.5


def test_residue_labels_must_fit(chains):
    with pytest.raises(ValueError, match=r"index 1 .* 3 residues and 2 labels"):
        ResidueLabeler().fit(["AG", "AGW"], ["hc", "hc"])
    with pytest.raises(ValueError, match="odd"):
        ResidueLabeler(window=4).fit(*chains)


def test_logo_letters_are_as_tall_as_their_values():
    pytest.importorskip("logomaker")
    from matplotlib.figure import Figure

    from widemargin.plot import logo

    ax = logo("aC$", [2, -1, 0.5], start=7, ax=Figure().subplots())
    boxes = sorted((patch.get_path().get_extents() for patch in ax.patches), key=lambda box: box.x0)
    assert_allclose([box.intervaly for box in boxes], [[0, 2], [-1, 0], [0, 0.5]], atol=1e-9)
    assert boxes[0].intervalx.mean() == pytest.approx(7)
    with pytest.raises(ValueError, match="a height for each"):
        logo("ACG", [1, 2])


def test_a_logo_tells_hypothetical_importance_from_mutagenesis(planted):
    pytest.importorskip("logomaker")
    from matplotlib.figure import Figure

    from widemargin.plot import logo

    X, y = planted(20)
    model, x = wm.SVC(kernel=GAPPED).fit(X, y), X[1][8:18]
    [values] = sequences.importance(model, [x], hypothetical=True)
    ax = logo(x, values, ax=Figure().subplots())
    heights = [patch.get_path().get_extents().height for patch in ax.patches]
    assert_allclose(sorted(heights), np.sort(np.abs(values[values != 0])), atol=1e-9)
    effects = sequences.mutagenesis(model, x).to_numpy()
    assert logo(x, effects, ax=Figure().subplots()).get_ylabel() == "Loss if changed"


def test_a_constant_score_has_no_words_and_nothing_to_scan_for(planted):
    X, y = planted(20)
    with pytest.warns(UserWarning, match="constant"):
        model = wm.SVR(kernel=K.WeightedDegree(3), epsilon=5).fit(X, y)
    assert sequences.kmer_weights(model).shape == (0, 3)
    with pytest.raises(ValueError, match="no support vectors"):
        sequences.scan(model, "unread.fa")


def test_importance_does_not_hold_every_spectrum_of_every_letter(relatives):
    X = relatives(1000, 200, "ACDEFGHIKLMNPQRSTVWY")
    model = wm.SVC(kernel=K.Mismatch(6, 2, "protein")).fit(X[:6], [0, 1] * 3)
    sequences.importance(model, X[:1])
    tracemalloc.start()
    shares = sequences.importance(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 1000 * 200 * len(model.kernel._space.patterns) / 2
    assert_allclose([each.sum() for each in shares], model.decision_function(X), atol=1e-9)
