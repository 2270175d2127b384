import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from widemargin import kernels as K

KILLED = """
import os, signal, sys
import numpy as np, widemargin as wm
from widemargin.cli.main import main

assert main(["train", "rows.csv", "-t", "last", "-o", "m.wm", "--no-tune"]) == 0
assert main(["predict", "m.wm", "rows.csv", "-o", "out.csv"]) == 0

def die(progress):
    assert "dask" not in sys.modules and "distributed" not in sys.modules
    if progress.violation < 0.2:
        os.kill(os.getpid(), signal.SIGKILL)

with wm.checkpointing("fit.ckpt", every=0):
    wm.SVC(C=5, callback=die).fit(np.load("X.npy"), np.load("y.npy"))
"""


class Interrupted(Exception):
    pass


def interrupt(model, path, *data, rounds=4, **weights):
    def count(_, left=iter(range(rounds))):  # noqa: B008
        if next(left, None) is None:
            raise Interrupted

    with pytest.raises(Interrupted), wm.checkpointing(path, every=0):
        clone(model).set_params(callback=count).fit(*data, **weights)
    assert path.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_fit_goes_on_from_where_it_was_without_dask(rings, tmp_path):
    np.save(tmp_path / "X.npy", rings[0])
    np.save(tmp_path / "y.npy", rings[1])
    (tmp_path / "rows.csv").write_text("x,y\n" + "0.5,a\n1.5,b\n0.7,a\n1.2,b\n" * 2)
    ended = subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, check=False)
    assert ended.returncode == -signal.SIGKILL
    rounds = []
    with wm.checkpointing(tmp_path / "fit.ckpt"):
        resumed = wm.SVC(C=5, callback=rounds.append).fit(*rings)
    assert rounds[0].violation < 0.2  # From nothing it would be 2.
    assert resumed.n_iter_[0] > rounds[-1].n_iter
    assert resumed.certificate_.converged
    whole = wm.SVC(C=5).fit(*rings).certificate_
    assert resumed.certificate_.dual == pytest.approx(whole.dual, rel=1e-6)
    assert not (tmp_path / "fit.ckpt").exists()


@pytest.mark.parametrize("kernel", [K.GappedKmer(), K.GappedSpectrum(6, 3)], ids=repr)
def test_a_kernel_that_compares_pairs_of_strings_resumes(kernel, planted, tmp_path):
    X, y = planted(300)
    model, rounds = wm.SVC(kernel=kernel, tol=1e-7), []
    interrupt(model, tmp_path / "c", X, y, rounds=2)
    with wm.checkpointing(tmp_path / "c"):
        model.set_params(callback=rounds.append).fit(X, y)
    assert model.n_iter_[0] > rounds[-1].n_iter  # The steps before the interruption count too.
    matrix = kernel(X)
    expected = svm.SVC(kernel="precomputed", tol=1e-9).fit(matrix, y).decision_function(matrix)
    assert model.decision_function(X) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(probability=True),
        wm.SVC(multi_class="ovr"),
        wm.SVC(kernel="linear"),
        wm.SVC(slack_power=1.5, C=0.05),
        wm.NuSVC(nu=0.6),
        wm.SVR(),
        wm.OneClassSVM(),
    ],
    ids=str,
)
def test_each_machine_resumes_to_its_optimum(model, rings, tmp_path):
    X = rings[0][:1200]
    y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.2, 1.3])
    rounds = []
    single = clone(model).set_params(callback=rounds.append).fit(X, y)
    interrupt(model, tmp_path / "c", X, y, rounds=len(rounds) // 2)
    with wm.checkpointing(tmp_path / "c"):
        resumed = clone(model).fit(X, y)
    for ours, whole in zip(resumed.certificate_, single.certificate_, strict=True):
        assert ours.converged
        assert ours.dual == pytest.approx(whole.dual, rel=1e-5)


def test_a_string_kernel_resumes_and_notices_one_other_letter(rng, tmp_path):
    X = ["".join(letters) for letters in rng.choice(list("ACGT"), (400, 40))]
    y, model = ["GATT" in string for string in X], wm.SVC(kernel=K.Spectrum(4), C=0.1)
    interrupt(model, tmp_path / "c", X, y, rounds=2)
    with pytest.raises(ValueError, match="in: X"), wm.checkpointing(tmp_path / "c"):
        model.fit([X[0], X[1][:-1], *X[2:]], y)
    with wm.checkpointing(tmp_path / "c"):
        resumed = model.fit(X, y).certificate_
    assert resumed.dual == pytest.approx(model.fit(X, y).certificate_.dual, rel=1e-5)


def test_a_limit_leaves_a_checkpoint_that_a_later_run_finishes(rings, tmp_path):
    with pytest.warns(ConvergenceWarning), wm.checkpointing(tmp_path / "c"):
        wm.SVC(max_iter=300).fit(*rings)
    rounds = []
    with wm.checkpointing(tmp_path / "c"):
        model = wm.SVC(n_jobs=1, cache_size=10, callback=rounds.append).fit(*rings)
    assert model.certificate_.converged
    assert model.n_iter_[0] == 300 + rounds[-1].n_iter


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_other_data_or_parameters_are_refused_by_name(store, rings, tmp_path):
    (X, y), path = rings, tmp_path / "c"
    interrupt(wm.SVC(), path, store(X), y)
    saved, nudged, flipped = path.read_bytes(), X.copy(), y.copy()
    nudged[1234, 2] += 1e-12
    flipped[7] ^= True
    for name, model, data in [
        ("X", wm.SVC(), (store(nudged), y)),
        ("X, y", wm.SVC(), (store(X[::-1]), y[::-1])),
        ("y", wm.SVC(), (store(X), flipped)),
        ("sample_weight", wm.SVC(), (store(X), y, 1 + y)),
        ("C", wm.SVC(C=2), (store(X), y)),
        ("gamma", wm.SVC(gamma=0.1), (store(X), y)),
        ("estimator", wm.NuSVC(), (store(X), y)),
    ]:
        with pytest.raises(ValueError, match=rf"in: {name}\. Delete"), wm.checkpointing(path):
            model.fit(*data)
    assert path.read_bytes() == saved


def test_a_changed_function_is_another_kernel(rings, tmp_path):
    X, y = rings[0][:500], rings[1][:500]
    interrupt(wm.SVC(kernel=lambda A, B: (A @ B.T + 1) ** 2), tmp_path / "c", X, y, rounds=1)
    with pytest.raises(ValueError, match="in: kernel"), wm.checkpointing(tmp_path / "c"):
        wm.SVC(kernel=lambda A, B: (A @ B.T + 2) ** 2).fit(X, y)


def test_a_file_that_is_no_checkpoint_is_left_alone(rings, tmp_path):
    path = tmp_path / "c"
    interrupt(wm.SVC(), path, *rings)
    whole = path.read_bytes()
    flipped = whole[:30000] + bytes([whole[30000] ^ 1]) + whole[30001:]
    wm.save(wm.SVC().fit(*rings), path)
    for content in (b"", b"a,b\n1,2\n", whole[:-100], flipped, path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a checkpoint"), wm.checkpointing(path):
            wm.SVC().fit(*rings)
        assert path.read_bytes() == content


def test_a_missing_folder_is_found_before_any_work(rings, tmp_path):
    with pytest.raises(FileNotFoundError), wm.checkpointing(tmp_path / "no" / "c"):
        wm.SVC(callback=pytest.fail).fit(*rings)


def test_a_search_keeps_a_checkpoint_of_its_refit_only(rings, tmp_path):
    X, y = rings[0][:600], rings[1][:600]
    interrupt(wm.SVC(C=3), tmp_path / "c", X, y, rounds=1)
    with wm.checkpointing(tmp_path / "c"):
        search = wm.SVMSearchCV(wm.SVC(), {"C": [1e-3, 3]}, cv=2).fit(X, y)
    assert search.best_params_ == {"C": 3}
    assert not (tmp_path / "c").exists()


def test_a_machine_without_checkpoints_says_so(tmp_path):
    with pytest.warns(UserWarning, match="No checkpoint"), wm.checkpointing(tmp_path / "c"):
        wm.LinearSVC().fit([[0.0], [1.0]], [0, 1])
