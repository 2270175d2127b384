"""One module, so that one scheduler and its two workers serve every test."""

import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import widemargin as wm
from widemargin import kernels as K
from widemargin.cli.main import main
from widemargin.solvers import control

cluster = pytest.importorskip("widemargin.cluster", exc_type=ImportError)
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

from widemargin.cluster.actors import ActorGroup  # noqa: E402
from widemargin.cluster.gradient import ShardedGradient  # noqa: E402
from widemargin.solvers.dual import decomposition  # noqa: E402


@pytest.fixture
def on_cluster(servers):
    def fit(model, *data, **options):
        servers.ensure_workers(2)
        with cluster.connect(servers.client):
            return clone(model).fit(*data, **options)

    return fit


@pytest.fixture
def messages(monkeypatch):
    """Each message to a worker: which worker, its size, and its future reply."""
    log, send = [], ActorGroup._send

    def logged(actors, member, message):
        log.append((member, len(message), send(actors, member, message)))
        return log[-1][2]

    monkeypatch.setattr(ActorGroup, "_send", logged)
    return log


def assert_same_optimum(spread, single):
    for ours, theirs in zip(spread.certificate_, single.certificate_, strict=True):
        assert ours.converged
        assert ours.kkt_violation <= spread.tol
        assert ours.dual == pytest.approx(theirs.dual, rel=1e-5)
        assert -1e-9 < ours.duality_gap < 1e-2


def test_a_callable_kernel_gets_frames_on_the_workers(on_cluster, rings):
    frame, y = pd.DataFrame(rings[0][:400], columns=list("abcd")), rings[1][:400]
    model = wm.SVC(kernel=lambda A, B: rbf_kernel(A[["a", "b"]], B[["a", "b"]]))
    single = clone(model).fit(frame, y)
    for X in (frame, dd.from_pandas(frame, 3)):
        assert_same_optimum(on_cluster(model, X, y), single)


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("rounds", [0, 2])
def test_a_fit_that_becomes_overdue_has_a_true_certificate(
    on_cluster, rings, monkeypatch, is_lazy, rounds
):
    (X, _), clock, select = rings, [0.0], ShardedGradient.select_working_set
    monkeypatch.setattr(control, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def slow_select(*arguments):
        clock[0] += 10
        return select(*arguments)

    monkeypatch.setattr(ShardedGradient, "select_working_set", slow_select)
    model = wm.OneClassSVM(gamma=0.5, max_time=10 * rounds + 1)
    with pytest.warns(UserWarning, match="max_time"):
        model = on_cluster(model, da.from_array(X, 1000) if is_lazy else X)
    coef = np.zeros(len(X))
    coef[model.support_] = model.dual_coef_[0]
    product = rbf_kernel(X, gamma=0.5) @ coef
    violation = product[coef > 0].max() - product[coef < 1].min()
    assert model.certificate_.kkt_violation == pytest.approx(violation)
    assert model.certificate_.dual == pytest.approx(-coef @ product / 2)


def sequences(rng, n=500):
    X = ["".join(letters) for letters in rng.choice(list("ACGT"), (n, 30))]
    return X, np.array(["GAT" in string[:20] for string in X])


MACHINES = [
    wm.SVC(C=5),
    wm.SVC(C=2, loss="squared_hinge", class_weight="balanced"),
    wm.SVC(slack_power=1.5, C=0.05),
    wm.SVC(kernel="poly", degree=2, coef0=1),
    wm.SVC(kernel="linear"),
    wm.SVC(kernel=K.RBF(0.3) + 0.1 * K.Linear()),
    wm.NuSVC(nu=0.6),
    wm.SVR(),
    wm.SVC(kernel="laplacian"),
    wm.NuSVR(),
    wm.QuantileSVR(quantile=0.8),
    wm.OneClassSVM(nu=0.2),
]


@pytest.mark.parametrize("model", MACHINES, ids=str)
def test_each_machine_reaches_the_single_machines_optimum(model, rings, on_cluster, messages):
    X, y = rings[0][:1500], rings[1][:1500] | (rings[0][:1500, 0] > 0.5)
    y = np.sin(X[:, 0]) + y if "SVR" in str(model) else y
    weights = np.arange(len(y)) % 3
    spread = on_cluster(model, da.from_array(X, chunks=(401, 3)), y, sample_weight=weights)
    assert {member for member, *_ in messages} == {0, 1}
    assert_same_optimum(spread, clone(model).fit(X, y, sample_weight=weights))
    assert np.array_equal(spread.support_vectors_, X[spread.support_])


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_row_without_weight_may_hold_anything(kernel, rings, on_cluster):
    X, y = rings[0][:600].copy(), rings[0][:600, 0] + rings[1][:600] > 0.5
    X[:2], weights = 1e200, np.arange(600) >= 2
    spread = on_cluster(wm.SVC(kernel=kernel), da.from_array(X), y, sample_weight=weights)
    assert_same_optimum(spread, wm.SVC(kernel=kernel).fit(X[2:], y[2:]))
    with pytest.raises(ValueError, match="too large for float64"):
        on_cluster(wm.SVC(kernel=kernel, gamma=1), da.from_array(X), y)


def test_a_checkpoint_with_zero_weights_resumes_off_the_cluster(rings, on_cluster, tmp_path):
    (X, y), weights = rings, np.arange(3000) % 3
    with wm.checkpointing(tmp_path / "fit.ckpt", every=0), pytest.warns(match="max_iter"):
        on_cluster(wm.SVC(max_iter=200), da.from_array(X), y, sample_weight=weights)
    with wm.checkpointing(tmp_path / "fit.ckpt"):
        resumed = wm.SVC().fit(X, y, sample_weight=weights)
    assert_same_optimum(resumed, wm.SVC().fit(X, y, sample_weight=weights))


def test_the_certificate_is_true_by_an_independent_kernel(rings, on_cluster):
    X, y = rings
    model = on_cluster(wm.SVC(C=5, gamma=0.3), X, y)
    signs, coef = np.where(y, 1.0, -1.0), np.zeros(len(y))
    coef[model.support_] = model.dual_coef_[0]
    gradient = rbf_kernel(X, model.support_vectors_, gamma=0.3) @ model.dual_coef_[0] - signs
    can_rise, can_fall = coef < np.where(y, 5, 0), coef > np.where(y, 0, -5)
    violation = gradient[can_fall].max() - gradient[can_rise].min()
    assert model.certificate_.kkt_violation == pytest.approx(violation, abs=1e-9)
    assert violation <= 1e-3
    assert model.certificate_.dual == pytest.approx(coef @ (signs - gradient) / 2, rel=1e-10)


@pytest.mark.parametrize(
    "kernel",
    [K.Normalized(K.Spectrum(3)), K.WeightedDegree(4), K.Exp(0.02 * K.Spectrum(3))],
    ids=str,
)
def test_string_kernels(kernel, rng, on_cluster):
    X, y = sequences(rng)
    spread = on_cluster(wm.SVC(kernel=kernel), dd.from_pandas(pd.Series(X), npartitions=3), y)
    assert_same_optimum(spread, wm.SVC(kernel=kernel).fit(X, y))


def test_a_matrix_that_the_client_holds_is_solved_there(rng, on_cluster, messages):
    X, y = sequences(rng)
    model = wm.SVC(kernel=K.GappedKmer())
    assert on_cluster(model, X, y).certificate_.dual == clone(model).fit(X, y).certificate_.dual
    assert not messages
    on_cluster(model.set_params(cache_size=0.1), X, y)
    assert messages


@pytest.mark.parametrize("form", ["wide", "small cache", "pixels", "sparse", "far rows"])
def test_each_layout_of_rows(form, rng, on_cluster):
    X = rng.integers(0, 256, (1200, 110)) / 255
    y = X[:, :5].sum(axis=1) + rng.normal(0, 0.3, len(X)) > 2.5
    if form == "pixels":
        X[1] += 1e-4  # One worker's rows are then whole numbers in disguise, and the other's not.
    elif form == "sparse":
        X = sparse.csr_array(X * (X > 0.8))
    else:
        X += rng.normal(0, 0.01, X.shape)
    if form == "far rows":
        X[[1, 3]] *= 1e4
    model = wm.SVC(C=3, gamma=0.05, cache_size=0.2 if form == "small cache" else "auto")
    assert_same_optimum(on_cluster(model, X, y), model.fit(X, y))


def test_parquet_files_are_read_by_the_workers_alone(rings, on_cluster, tmp_path, monkeypatch):
    table = pd.DataFrame(rings[0], columns=list("abcd"))
    table["label"] = np.where(rings[1], "outer", "inner")
    for number, part in enumerate([table[:0], table[:1001], table[1001:1002], table[1002:]]):
        part.to_parquet(tmp_path / f"{number}.parquet")
    lazy = dd.read_parquet(tmp_path)
    monkeypatch.setattr("pyarrow.parquet.ParquetFile.read", pytest.fail)
    monkeypatch.setattr("dask.dataframe.io.parquet.arrow.ArrowDatasetEngine.read_partition", None)
    spread = on_cluster(wm.SVC(), lazy[list("abcd")], lazy["label"])
    single = wm.SVC().fit(table[list("abcd")], table["label"])
    assert_same_optimum(spread, single)
    assert list(spread.feature_names_in_) == list("abcd")
    wm.save(spread, tmp_path / "model.wm")
    values = wm.load(tmp_path / "model.wm").decision_function(table[list("abcd")])
    assert values == pytest.approx(single.decision_function(table[list("abcd")]), abs=0.01)


def test_a_rounds_bytes_do_not_grow_with_the_rows(rng, on_cluster, messages, monkeypatch):
    small_blocks = decomposition.HEURISTICS._replace(largest_block=128)
    monkeypatch.setattr(decomposition, "HEURISTICS", small_blocks)

    def bytes_a_round(n):
        X, marks = rng.normal(size=(n, 4)), []

        def mark(_):
            marks.append(len(messages))
            return len(marks) == 6

        with pytest.warns(match="callback"):
            on_cluster(wm.SVC(callback=mark), da.from_array(X), rng.random(n) > 0.5)
        return sum(size + len(reply.result()) for _, size, reply in messages[marks[0] : marks[-1]])

    assert bytes_a_round(50_000) < 1.2 * bytes_a_round(2000)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
@pytest.mark.parametrize("store", [np.asarray, da.from_array], ids=["whole problems", "sharded"])
def test_many_classes(multi_class, store, rings, on_cluster, messages):
    X = rings[0][:900]
    y = np.digitize(X[:, 0] + X[:, 1], [-0.6, 0.6])
    model = wm.SVC(multi_class=multi_class, probability=True)
    spread, single = on_cluster(model, store(X), y), model.fit(X, y)
    assert_same_optimum(spread, single)
    assert spread.predict_proba(X) == pytest.approx(single.predict_proba(X), abs=0.03)
    assert {member for member, *_ in messages} == {0, 1}
    assert store is da.from_array or len(messages) == 2 + 3  # The rows to each, and three problems.


def test_a_search_scores_as_on_one_machine(rings, on_cluster):
    X, y = rings[0][:600], rings[1][:600]
    search = wm.SVMSearchCV(wm.SVC(), {"C": [0.1, 10], "gamma": [0.01, 0.3, 3]}, cv=3)
    spread, single = on_cluster(search, X, y), clone(search).fit(X, y)
    assert spread.best_params_ == single.best_params_
    scores = spread.cv_results_["mean_test_score"]
    assert scores == pytest.approx(single.cv_results_["mean_test_score"], abs=0.004)
    assert_same_optimum(spread.best_estimator_, single.best_estimator_)
    ran_at = on_cluster(search.set_params(scoring=lambda *_: os.getpid()), X, y).cv_results_
    assert len(set(ran_at["split0_test_score"]) - {os.getpid()}) == 2
    with pytest.raises(TypeError, match="from memory"):
        on_cluster(search, da.from_array(X), y)


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
def test_prediction_is_lazy_and_by_partition(method, rings, servers):
    table = pd.DataFrame(rings[0][:300], columns=list("abcd"), index=np.arange(300) * 2)
    y = np.array(["ant", "bee", "cat", "dog"])[np.digitize(table.a, [-1, 0, 1])]
    model = wm.SVC(probability=True, decision_function_shape="ovo").fit(table.to_numpy(), y)
    lazy = cluster.predict(model, da.from_array(table.to_numpy(), ((0, 200, 100), 3)), method)
    expected = getattr(model, method)(table.to_numpy())
    assert (lazy.shape, lazy.dtype, lazy.chunks[0]) == (
        expected.shape,
        expected.dtype,
        (0, 200, 100),
    )
    assert servers.client.compute(lazy).result() == pytest.approx(expected)

    model = wm.TableModel(wm.SVC(probability=True)).fit(table, y)
    frame = dd.from_pandas(table, npartitions=3)
    found = servers.client.compute(cluster.predict(model, frame[frame.a > 0.5], method)).result()
    assert found.index.equals(table.index[table.a > 0.5])
    assert found.to_numpy() == pytest.approx(getattr(model, method)(table[table.a > 0.5]))
    cluster.predict(model, frame.map_partitions(pytest.fail, meta=table[:0]), method)


def test_prediction_of_several_targets_and_of_residues(rings):
    table = pd.DataFrame(rings[0][:90], columns=list("abcd"))
    frame, y = dd.from_pandas(table, npartitions=2), (table[["a", "b"]] > 0).add_prefix("is_")
    model = wm.TableModel(wm.MultiTarget(wm.SVC(probability=True))).fit(table, y)
    for method, name in (("predict", "prediction"), ("decision_function", "score")):
        found = cluster.predict(model, frame, method).compute(scheduler="sync")
        assert list(found) == [f"{name}_is_a", f"{name}_is_b"]
        assert found.to_numpy() == pytest.approx(getattr(model, method)(table))
    with pytest.raises(TypeError, match="a table for each target"):
        cluster.predict(model, frame, "predict_proba")

    chains = pd.Series(["AGAGA", "GGA"])
    labeler = wm.sequences.ResidueLabeler(wm.SVC(C=100), window=1).fit(chains, chains.str.lower())
    lazy = cluster.predict(labeler, dd.from_pandas(chains, npartitions=2))
    assert lazy.dtype.kind == "O"
    assert lazy.compute(scheduler="sync").tolist() == ["agaga", "gga"]


def test_bad_rows_on_a_worker_give_the_usual_errors(rings, rng, on_cluster):
    X, y = rings[0].copy(), rings[1]
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        on_cluster(wm.SVC(), da.from_array(X), y[1:])
    X[2500, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        on_cluster(wm.SVC(), da.from_array(X, 1000), y)
    strings, y = sequences(rng)
    strings[301] = "PEPTIDE".ljust(30, "A")
    with pytest.raises(ValueError, match="index 301"):
        on_cluster(wm.SVC(kernel=K.Mismatch(3, 1, "dna")), dd.from_pandas(pd.Series(strings), 2), y)


def test_an_unreachable_scheduler_is_a_clear_error():
    with socket.socket() as held:  # Bound, so that it is nobody else's, and not listening.
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        message = f"No Dask scheduler answered at {address}"
        with pytest.raises(ConnectionError, match=message), cluster.connect(address, timeout=0.3):
            pass


KILLED = """
import os, signal, sys
import dask.array as da, numpy as np, widemargin as wm
from widemargin import cluster

def die(progress):
    if progress.violation < 0.2:
        os.kill(os.getpid(), signal.SIGKILL)

with cluster.connect(sys.argv[1]), wm.checkpointing("fit.ckpt", every=0):
    wm.SVC(C=5, callback=die).fit(da.from_array(np.load("X.npy"), 700), np.load("y.npy"))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_client_resumes_on_the_cluster_or_off_it(rings, servers, on_cluster, tmp_path):
    np.save(tmp_path / "X.npy", rings[0])
    np.save(tmp_path / "y.npy", rings[1])
    command = [sys.executable, "-c", KILLED, servers.address]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == -signal.SIGKILL
    saved, single = (tmp_path / "fit.ckpt").read_bytes(), wm.SVC(C=5).fit(*rings)
    for fit in (on_cluster, wm.SVC.fit):
        (tmp_path / "fit.ckpt").write_bytes(saved)
        rounds = []
        with wm.checkpointing(tmp_path / "fit.ckpt"):
            resumed = fit(wm.SVC(C=5, callback=lambda p, seen=rounds: seen.append(p)), *rings)
        assert rounds[0].violation < 0.2
        assert_same_optimum(resumed, single)


def test_the_command_trains_and_predicts_on_a_cluster(rings, servers, messages, tmp_path, capsys):
    data, model, results = (str(tmp_path / name) for name in ("a.csv", "a.wm", "b.csv"))
    table = pd.DataFrame(rings[0][:800], columns=list("abcd")).assign(label=rings[1][:800])
    table.to_csv(data, index=False)
    train = ["train", data, "-t", "label", "-o", model, "--checkpoint", str(tmp_path / "c")]
    assert main([*train, "--scheduler", servers.address]) == 1
    assert "--folds 0" in capsys.readouterr().err
    assert main([*train, "--folds", "0", "--scheduler", servers.address, "--workers", "2"]) == 1
    assert main([*train, "--folds", "0", "--scheduler", servers.address]) == 0
    assert {member for member, *_ in messages} == {0, 1}
    fitted = wm.load(model)
    assert_same_optimum(fitted.estimator_, clone(fitted).fit(table[list("abcd")], table.label))
    messages.clear()
    assert main(["predict", model, data, "-o", results, "--scheduler", servers.address]) == 0
    assert {member for member, *_ in messages} == {0, 1}
    assert list(pd.read_csv(results).prediction.astype(str)) == list(
        map(str, fitted.predict(table))
    )


def test_a_local_cluster_listens_on_loopback_only(rings, messages):
    psutil = pytest.importorskip("psutil")  # Dask depends on it.
    with cluster.local(1):
        spread, ours = wm.SVC().fit(*rings), psutil.Process()
        sockets = [s for process in (ours, *ours.children()) for s in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert messages
    assert_same_optimum(spread, wm.SVC().fit(*rings))


def test_a_loss_at_any_message_ends_at_the_optimum(rings, on_cluster, messages, monkeypatch):
    X, y = rings[0][:1200], rings[1][:1200]
    lazy, model = da.from_array(X), wm.SVC(C=5)
    single, _ = clone(model).fit(X, y), on_cluster(model, lazy, y)
    total, send = len(messages), ActorGroup._send
    # The ends are where the rows are distributed, reconstructed, confirmed and fetched.
    for when in [0, 3, 7, total // 2, *range(max(0, total - 22), total - 4, 3)]:
        countdown = iter(range(when, -(10**6), -1))

        def failing(actors, member, message, countdown=countdown):
            if next(countdown) == 0:
                raise actors._loss(member)
            return send(actors, member, message)

        monkeypatch.setattr(ActorGroup, "_send", failing)
        with pytest.warns(RuntimeWarning, match="was lost"):
            assert_same_optimum(on_cluster(model, lazy, y), single)


def test_a_worker_killed_in_a_search(rings, servers, on_cluster, monkeypatch):
    X, y = rings[0][:600], rings[1][:600]
    search = wm.SVMSearchCV(wm.SVC(), {"gamma": [0.01, 0.1, 0.3, 1, 3]}, cv=2)
    countdown, send = iter(range(4, -(10**6), -1)), ActorGroup._send

    def fatal(actors, member, message):
        if next(countdown) == 0:
            servers.kill_worker(0)
        return send(actors, member, message)

    monkeypatch.setattr(ActorGroup, "_send", fatal)
    with pytest.warns(RuntimeWarning, match="was lost"):
        scores = on_cluster(search, X, y).cv_results_["mean_test_score"]
    assert scores == pytest.approx(search.fit(X, y).cv_results_["mean_test_score"], abs=0.004)


def test_a_worker_killed_in_mid_fit(rings, servers, on_cluster):
    def kill(progress):
        if progress.violation < 0.2 and len(servers.workers) == 2:
            servers.kill_worker()

    with pytest.warns(RuntimeWarning, match="was lost"):
        spread = on_cluster(wm.SVC(C=5, callback=kill), da.from_array(rings[0], 700), rings[1])
    assert len(servers.workers) == 1
    assert_same_optimum(spread, wm.SVC(C=5).fit(*rings))
