"""String kernels in the estimators: against scikit-learn on their matrices, and on real data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

import widemargin as wm
from widemargin import kernels as K
from widemargin.gram.build import build_gram
from widemargin.io import read_fasta, read_residue_list
from widemargin.sequences import ResidueLabeler

BY_PRODUCTS = K.Spectrum(5)
BY_BLOCKS = K.Normalized(K.WeightedDegree(6, shift=1))


@pytest.mark.parametrize(
    "kernel", [BY_PRODUCTS, BY_BLOCKS, K.GappedKmer(6, 4, 2, kind=0)], ids=repr
)
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_every_machine_matches_scikit_learn(name, kernel, planted, rng, tmp_path):
    X, y = planted(260)
    y = y + rng.normal(0, 0.2, len(y)) if "SVR" in name else y
    matrix = kernel(X)
    ours = getattr(wm, name)(kernel=kernel, tol=1e-7).fit(X, y)
    theirs = getattr(svm, name)(kernel="precomputed", tol=1e-9).fit(matrix, y)
    method = "predict" if "SVR" in name else "decision_function"
    scores, expected = getattr(ours, method)(X), getattr(theirs, method)(matrix)
    assert ours.certificate_.converged
    assert_allclose(scores, expected, atol=1e-4 * np.abs(expected).max())
    wm.save(ours, tmp_path / "model.wm")
    assert_allclose(getattr(wm.load(tmp_path / "model.wm"), method)(X), scores, atol=1e-12)


def test_both_searches_are_covered(planted):
    X, _ = planted(260)
    grams = [build_gram(kernel, kernel._encode(X), 0) for kernel in (BY_PRODUCTS, BY_BLOCKS)]
    assert [gram.prefers_products for gram in grams] == [True, False]


@pytest.mark.parametrize(
    "settings",
    [{"C": np.inf}, {"loss": "squared_hinge"}, {"probability": True}, {"C": 1e-4}],
    ids=str,
)
def test_the_search_by_products_matches_decomposition(settings, planted, rng):
    X, y = planted(300)
    weights, matrix = rng.integers(0, 3, 300), BY_PRODUCTS(X)
    ours = wm.SVC(kernel=BY_PRODUCTS, tol=1e-7, **settings).fit(X, y, weights)
    other = wm.SVC(kernel="precomputed", tol=1e-7, **settings).fit(matrix, y, weights)
    assert ours.certificate_.dual == pytest.approx(other.certificate_.dual, rel=1e-8)
    if "probability" in settings:
        assert_allclose(ours.predict_proba(X), other.predict_proba(matrix), atol=0.02)


def test_the_search_by_products_obeys_limits(planted):
    X, y = planted(300)
    with pytest.warns(ConvergenceWarning):
        assert wm.SVC(kernel=BY_PRODUCTS, max_iter=3).fit(X, y).n_iter_ == 3
    with pytest.warns(ConvergenceWarning):
        assert not wm.SVC(kernel=BY_PRODUCTS, max_time=0).fit(X, y).certificate_.converged
    with pytest.raises(ValueError, match=r"(?i)hard margin|separa"):
        wm.SVC(kernel=BY_PRODUCTS, C=np.inf).fit([*X, X[0]], [*y, 1 - y[0]])


def flanks(kernel):
    return K.Normalized(K.OnColumns(kernel, 0) + K.OnColumns(kernel, 1))


@pytest.mark.parametrize(
    ("kernel", "C", "published"),
    [
        (K.Normalized(K.WeightedDegree(1)), 1, 98.2),
        (K.Normalized(K.WeightedDegree(3)), 1, 98.7),
        (K.Normalized(K.WeightedDegree(5)), 2, 98.9),
        (flanks(K.Spectrum(1)), 10, 94.0),
        (flanks(K.Spectrum(3)), 10, 96.4),
        (flanks(K.Spectrum(5)), 0.01, 94.5),
        (flanks(K.MixedSpectrum(1)), 10, 94.0),
        (flanks(K.MixedSpectrum(3)), 10, 96.9),
        (flanks(K.MixedSpectrum(5)), 10, 97.2),
    ],
)
def test_ben_hur_et_al(data_dir, kernel, C, published):
    whole = kernel._input == "strings"
    table = pd.read_csv(
        data_dir / f"sequences/C_elegans_acc_seq{'' if whole else 2}.csv", header=None
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model, X = wm.SVC(kernel=kernel, C=C), table.iloc[:, 1:].to_numpy(object)
    scores = cross_val_score(model, X, table[0], cv=folds, scoring="roc_auc")
    assert 100 * scores.mean() == pytest.approx(published, abs=1)


def test_nfe2_scores_are_ls_gkms(data_dir):
    def read(ending):
        parts = [read_fasta(data_dir / f"sequences/nfe2_gm12878.{c}{ending}") for c in ("", "neg.")]
        return pd.concat(parts)["sequence"], np.repeat([1, -1], list(map(len, parts)))

    model = wm.SVC(kernel=K.GappedKmer(10, 6, 3)).fit(*read("tr.fa"))
    X, y = read("test.fa")
    paths = [data_dir / f"sequences/nfe2_gm12878.{c}test.pred.txt" for c in ("", "neg.")]
    theirs = np.concatenate([np.loadtxt(path, usecols=1) for path in paths])
    scores = model.decision_function(X)
    assert np.corrcoef(scores, theirs)[0, 1] > 0.9999
    assert_allclose(scores, theirs, atol=5e-3)
    assert roc_auc_score(y, scores) > 0.99


def test_qian_and_sejnowski(data_dir):
    train, test = (
        read_residue_list(data_dir / f"sequences/protein-secondary-structure.{part}")
        for part in ("train", "test")
    )
    assert (len(train), train["label"].str.len().sum()) == (111, 18_105)
    model = ResidueLabeler().fit(train["sequence"], train["label"])
    assert model.score(test["sequence"], test["label"]) >= 0.62


def test_counts_that_cannot_fit_are_refused(relatives, monkeypatch):
    monkeypatch.setattr("widemargin.runtime.memory.machine_bytes", lambda: 2**20)
    X, y = relatives(20, 200, "ACDEFGHIKLMNPQRSTVWY"), [0, 1] * 10
    wm.SVC(kernel=K.Mismatch(5, 1, "protein")).fit(X[:10], y[:10])
    with pytest.raises(ValueError, match="spectra of 4,000 letters would take"):
        wm.SVC(kernel=K.Mismatch(8, 2, "protein")).fit(X, y)


def test_a_low_rank_machine_counts_a_bad_sequence_from_the_start(planted, monkeypatch):
    X, y = planted(700)
    model = wm.LowRankSVC(kernel=K.Spectrum(3), rank=10).fit(X, y)
    X[600] = "AC"
    monkeypatch.setattr("widemargin.estimators.linear.low_rank.rows_a_chunk", lambda *_: 100)
    for use in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="index 600 "):
            use(X)
