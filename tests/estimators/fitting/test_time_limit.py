"""``max_time`` in every phase of a fit, by a clock that ticks each time that it is read."""

import itertools
import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from tests.estimators.cases import all_machines, blobs, gaussian, scores, signed_coefficients, task
from widemargin import kernels as K
from widemargin.gram import layouts, tiles
from widemargin.gram.base import BaseGram
from widemargin.gram.build import build_gram
from widemargin.gram.fused import FusedGram
from widemargin.gram.nystrom import NystromMap, StreamedRows
from widemargin.runtime import team, threads
from widemargin.samples import rows as row_products
from widemargin.samples.vectors import Vectors
from widemargin.solvers import control


@pytest.fixture
def clock(monkeypatch):
    """It stands still, but for ``tick`` at each reading."""
    clock = SimpleNamespace(now=0.0, tick=1.0)

    def monotonic():
        clock.now += clock.tick
        return clock.now

    monkeypatch.setattr(control, "time", SimpleNamespace(monotonic=monotonic))
    return clock


def cut_everywhere(model, X, y, clock, count=14):
    """Fits whose limits fall all through a whole one. Each is given rows that are then changed."""
    model = clone(model).set_params(n_jobs=1, max_time=1e9)
    began = clock.now
    model.fit(X, y)
    whole = clock.now - began
    late = whole - np.arange(2, 6)
    for limit in np.unique(np.r_[0, np.geomspace(1, whole, count), late].clip(0).astype(int)):
        rows = X.copy()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            cut = clone(model).set_params(max_time=int(limit)).fit(rows, y)
        assert cut.certificate_.converged != any("max_time" in str(w.message) for w in caught)
        (rows.data if sparse.issparse(rows) else rows)[:] = "A" * 30 if rows.ndim == 1 else 0
        yield cut


def hinge_figures(model, matrix, y):
    """A two-class SVC's violation, primal and dual, from the whole kernel matrix."""
    coef, signs = signed_coefficients(model, len(y)), 2.0 * y - 1
    product = matrix @ coef
    gradient, upper = product - signs, model.C * y
    violation = gradient[coef > upper - model.C].max() - gradient[coef < upper].min()
    slacks = np.maximum(0, 1 - signs * (product + model.intercept_[0])).sum()
    penalty = model.C * slacks**model.slack_power
    return max(0, violation), coef @ product / 2 + penalty, signs @ coef - coef @ product / 2


def reads(n):
    letters = np.random.default_rng(0).choice(list("ACGT"), (n, 60))
    letters[::2, 20:26] = list("GATTAC")
    return np.array(["".join(row) for row in letters], object), np.arange(n) % 2


@pytest.mark.parametrize(
    ("kernel", "n"),
    [
        (K.RBF(0.5), 100),
        (K.RBF(0.5), 1200),
        (K.Linear(), 700),
        (gaussian, 300),
        ("precomputed", 300),
        (K.GappedKmer(6, 4, 2, kind=0), 250),
        (K.Spectrum(8), 300),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_wherever_a_fit_is_cut_its_certificate_is_true(kernel, n, clock):
    is_text = getattr(kernel, "_input", None) == "strings"
    X, y = reads(n) if is_text else blobs(n, apart=2, features=3)
    X = gaussian(X, X) if kernel == "precomputed" else X
    matrix, was_left = X if kernel == "precomputed" else kernel(X, X), []
    for model in cut_everywhere(wm.SVC(kernel=kernel), X, y, clock):
        found = model.certificate_
        was_left.append(not found._is_checked)
        figures = found.kkt_violation, found.primal, found.dual
        assert_allclose(figures, hinge_figures(model, matrix, y), rtol=1e-6, atol=1e-8)
    assert any(was_left)


def test_a_power_of_the_slacks_that_is_cut_has_its_own_primal(clock):
    X, y = blobs(300)
    for model in cut_everywhere(wm.SVC(gamma=0.5, slack_power=2), X, y, clock):
        primal = hinge_figures(model, gaussian(X, X), y)[1]
        assert model.certificate_.primal == pytest.approx(primal, rel=1e-6)


@pytest.mark.parametrize("name", ["NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_dual_of_any_machine_that_is_cut_is_its_own(name, storage, clock):
    model, X, y = task(name, 500, gamma=0.5)
    for cut in cut_everywhere(model, storage(X), y, clock, 8):
        coef = np.zeros(len(X))
        coef[cut.support_] = sparse.csr_array(cut.dual_coef_).toarray()[0]
        dual = -coef @ gaussian(X, X) @ coef / 2
        if name == "NuSVC":  # Its objectives are those from before the division by its margin.
            dual *= (0.5 * len(X) / np.abs(coef).sum()) ** 2
        elif name != "OneClassSVM":
            dual += y @ coef - getattr(cut, "epsilon", 0) * np.abs(coef).sum()
        assert cut.certificate_.dual == pytest.approx(dual, rel=1e-5, abs=1e-9)
        assert cut.certificate_.primal >= cut.certificate_.dual


@pytest.mark.parametrize(
    ("model", "classes", "features"),
    [
        (wm.LinearSVC(), 2, 5),
        (wm.LinearSVC(loss="hinge"), 3, 400),
        (wm.LinearSVC(penalty="l1"), 2, 20),
        (wm.LinearSVC(multi_class="crammer_singer"), 2, 5),
        (wm.LinearSVC(multi_class="crammer_singer"), 3, 5),
        (wm.LinearSVR(), 2, 5),
        (wm.LowRankSVC(rank=300), 2, 5),
        (wm.LowRankSVR(rank=300, cache_size=0.01, tol=0.1), 2, 5),
    ],
    ids=str,
)
def test_a_machine_on_weights_that_is_cut_brackets_its_optimum(model, classes, features, clock):
    X, y = blobs(300, classes=classes, features=features)
    best = clone(model).fit(X, y).certificate_
    for cut in cut_everywhere(model, X, y, clock, 8):
        assert np.isfinite(scores(cut, X)).all()
        for found, optimum in zip(cut.certificate_, best, strict=True):
            assert found.dual <= optimum.primal * (1 + 1e-9)
            assert found.primal >= optimum.dual * (1 - 1e-9)


def test_a_warm_linear_machine_with_no_time_keeps_its_weights(clock):
    X, y = blobs(300, classes=3)
    model = wm.LinearSVC(warm_start=True).fit(X, y)
    coef, primal, rows = model.coef_, [each.primal for each in model.certificate_], X.copy()
    with pytest.warns(ConvergenceWarning, match="first use"):
        model.set_params(max_time=0).fit(rows, y)
    rows[:] = 0
    assert_allclose(model.coef_, coef)
    assert_allclose([each.primal for each in model.certificate_], primal)


def test_a_check_that_is_left_does_not_copy_an_array_from_disk(tmp_path):
    X, y = blobs(300)
    np.save(tmp_path / "X.npy", X)
    disk = np.load(tmp_path / "X.npy", mmap_mode="r+")
    rows = wm.LowRankSVC(rank=5)._checked_rows(disk, reset=True)
    streamed = StreamedRows(NystromMap(K.RBF(), rows, np.flatnonzero(y)[:5]), rows)
    streamed.detach()
    assert np.shares_memory(streamed._X, disk)


@pytest.fixture
def slow_tiles(clock, monkeypatch):
    """A million kernel values take a second, and nothing else takes any time."""
    clock.tick = 0.0
    monkeypatch.setattr(layouts, "_WORK_A_TASK", 1e6)

    monkeypatch.setattr(FusedGram, "compiled_on", BaseGram.compiled_on)  # Python calls the tiles.

    def timed(compute):
        def run(sides, job, start, stop):
            clock.now += (stop - start) * len(job[1]) / 1e6
            compute(sides, job, start, stop)

        return run

    for name in ("fill", "estimate", "multiply"):
        monkeypatch.setattr(tiles, name, timed(getattr(tiles, name)))
    return clock


@all_machines
def test_the_limit_holds_within_a_second_and_the_model_can_be_kept(name, slow_tiles, tmp_path):
    model, X, y = task(name, 3000, max_time=0.3, n_jobs=1)
    with pytest.warns(ConvergenceWarning, match="first use of certificate_.*max_time"):
        model.fit(X, y)
    assert slow_tiles.now < 1.3
    wm.save(model, tmp_path / "cut.wm")
    for kept in (wm.load(tmp_path / "cut.wm"), pickle.loads(pickle.dumps(model))):
        assert_allclose(scores(kept, X), scores(model, X))
        assert repr(kept.certificate_) == repr(model.certificate_)
    assert model.certificate_.kkt_violation > model.tol


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_compiled_rounds_leave_a_long_product_half_done(n_jobs, clock, monkeypatch):
    """The first gradient takes many polls, and here nothing but a poll takes any time."""
    clock.tick, (X, y) = 0.0, blobs(40_000)

    def poll():
        clock.now += 1
        threads.check_abandoned()

    monkeypatch.setattr(team, "check_abandoned", poll)
    with pytest.warns(ConvergenceWarning, match="first use of certificate_"):
        model = wm.NuSVC(max_time=1.5, n_jobs=n_jobs).fit(X, y)
    assert clock.now == 2
    assert model.n_iter_ == 0


def test_a_nu_machine_with_no_time_for_its_gradient_still_has_an_intercept(slow_tiles):
    X, y = blobs(3000)
    with pytest.warns(ConvergenceWarning):
        assert wm.NuSVC(max_time=0, n_jobs=1).fit(X, y).score(X, y) > 0.9
    with pytest.warns(ConvergenceWarning):
        flagged = wm.OneClassSVM(nu=0.3, max_time=0, n_jobs=1).fit_predict(X) < 0
    assert flagged.mean() == pytest.approx(0.3, abs=0.1)


def test_no_problem_is_begun_once_the_fit_is_overdue(slow_tiles):
    X, y = blobs(6000, classes=20)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = wm.SVC(max_time=0.3, n_jobs=1).fit(X, y)
    assert slow_tiles.now < 1.3
    assert np.count_nonzero(model.n_iter_) < 20


@pytest.mark.parametrize("name", ["SVC", "NuSVR"])
@pytest.mark.parametrize("means", ["warm_start", "checkpoint"])
def test_a_fit_goes_on_from_wherever_it_was_cut(name, means, clock, tmp_path):
    model, X, y = task(name, 1200, tol=1e-5, n_jobs=1, warm_start=means == "warm_start")
    expected = scores(clone(model).fit(X, y), X)
    for limit in itertools.count(0, 7):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(max_time=limit)
            if means == "warm_start":
                model.fit(X, y)
            else:
                with wm.checkpointing(tmp_path / "fit.ckpt"):
                    model.fit(X, y)
        if model.certificate_.converged:
            break
    assert limit > 7
    assert_allclose(scores(model, X), expected, atol=1e-3)


@pytest.mark.parametrize(
    "kernel", [K.RBF(1e-5), K.Polynomial(2, 1e-4, 1), K.Sigmoid(1e-4)], ids=str
)
def test_very_wide_rows_are_multiplied_in_pieces_that_ctrl_c_can_come_between(kernel, monkeypatch):
    X, index, chances = np.random.default_rng(0).normal(size=(20, 40_000)), np.arange(20), []
    monkeypatch.setattr(row_products, "check_abandoned", lambda: chances.append(1))
    gram = build_gram(kernel, Vectors(X), 0)
    expected = kernel(sparse.csr_array(X))
    for found in (gram.block(index, index), kernel(X)):
        assert_allclose(found, expected, atol=1e-12)
    assert_allclose(gram.block(index[:3], index[5:]), expected[:3, 5:], atol=1e-12)
    assert len(chances) > 2


def test_a_large_array_is_copied_and_centred_in_pieces(monkeypatch):
    monkeypatch.setattr("widemargin.samples.base._VALUES_A_COPY", 50)
    monkeypatch.setattr("widemargin.samples.vectors._CHUNK", 50)
    X, index = blobs(100, features=7)[0], np.arange(-1, 90)[::-1]
    vectors = Vectors(X).take(index)
    assert_allclose(vectors.shifted(vectors.centre()).matrix, X[index] - X[index].mean(axis=0))


def test_a_long_panel_is_divided_among_its_columns(monkeypatch):
    monkeypatch.setattr(layouts, "_LONGEST_PANEL", 1)
    (X, y), index = blobs(100), np.arange(100)
    gram = build_gram(K.RBF(0.5), Vectors(X), 0)
    assert_allclose(gram.block(index, index), gaussian(X, X), atol=1e-12)
    assert_allclose(gram.matvec(index, index, y - 0.5), gaussian(X, X) @ (y - 0.5), atol=1e-12)
