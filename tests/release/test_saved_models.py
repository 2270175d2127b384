"""Models that releases saved must open, whole, for ever. Never rewrite a file in ``format-*``.

Running this file writes those that the newest format lacks, each as a model file and a pickle, with
its input and what it then answered.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone

import widemargin as wm
from widemargin import kernels as K
from widemargin.io.model_file import FORMAT

HERE = Path(__file__).parent
NEWEST, PICKLES = HERE / f"format-{FORMAT}", HERE / "format-1-pickles"
METHODS = ("predict", "decision_function", "predict_proba", "predict_interval", "score_samples")
FORMS = {"array": np.array, "csr": sparse.csr_array, "frame": pd.DataFrame, "list": list}


def answers(model, form, rows):
    rows = FORMS[form](rows)
    found = {name: getattr(model, name)(rows) for name in METHODS if hasattr(model, name)}
    if certificate := getattr(getattr(model, "estimator_", model), "certificate_", None):
        found["primal"] = [certificate.primal]
    return {
        name: np.concatenate([np.ravel(part) for part in values]) for name, values in found.items()
    }


def assert_answers(model, path):
    record = json.loads(path.with_suffix(".json").read_text())
    found = answers(model, record["form"], record["rows"])
    for name, expected in record["answers"].items():
        if found[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, rtol=1e-9, atol=1e-9)
        else:
            assert found[name].tolist() == expected


def stored(ending):
    paths = sorted(set(HERE.glob(f"format-*/*.{ending}")) - set(HERE.glob("format-*-inputs/*")))
    return [pytest.param(path, id=f"{path.parent.name}-{path.stem}") for path in paths]


@pytest.mark.parametrize("path", stored("wm"))
def test_a_released_model_answers_as_it_did(path, tmp_path):
    wm.save(wm.load(path), tmp_path / "again.wm")
    for model in (wm.load(path), wm.load(tmp_path / "again.wm")):
        assert_answers(model, path)


# scikit-learn warns of its own classes in a pickle from any other version of it.
@pytest.mark.filterwarnings("ignore:Trying to unpickle")
@pytest.mark.parametrize("path", stored("pkl"))
def test_a_released_pickle_answers_as_it_did(path, tmp_path):
    model = pickle.loads(path.read_bytes())
    assert_answers(model, path)
    assert_answers(pickle.loads(pickle.dumps(model)), path)
    if not path.stem.startswith("search"):
        wm.save(model, tmp_path / "again.wm")
        assert_answers(wm.load(tmp_path / "again.wm"), path)


@pytest.mark.parametrize(
    ("name", "kind"), [("svc-warm", "svc-probability"), ("nu-svr-warm", "svr")]
)
def test_a_released_pickle_starts_warm(name, kind):
    model, (*_, rows, targets) = pickle.loads((PICKLES / f"{name}.pkl").read_bytes()), kinds()[kind]
    model.fit(np.array(rows), targets)
    assert np.sum(model.n_iter_) < np.sum(clone(model).fit(np.array(rows), targets).n_iter_) / 4
    assert_answers(model, PICKLES / f"{name}.pkl")


def test_every_kind_of_model_is_kept():
    assert {path.stem for path in NEWEST.glob("*.wm")} == set(kinds())
    assert len(list(HERE.glob("format-1/*.wm"))) == 26


def test_what_train_adds_to_a_model_is_kept():
    model = wm.load(HERE / "format-2" / "trained-costs.wm")
    assert model._rule.costs.tolist() == [[0, 1], [5, 0]]
    assert (model._positive, model.target_name_) == (0, "target")
    assert model._held_out_scores["cost"] > 0


def kinds():
    """Each kind's unfitted model or ``train``'s options, and its input's form, rows and targets."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 3)).round(2)
    value, two = X @ [1, -1, 0.5] + 10, (X[:, 0] > 0).astype(int)
    three = np.array(["low", "middle", "high"])[np.digitize(X[:, 1], [-0.4, 0.4])]
    rows, dna = X.tolist(), ["".join(rng.choice(list("ACGT"), 24)) for _ in range(30)]
    chains = ["".join(rng.choice(list("AGLPV"), 12)) for _ in range(6)]
    states = ["".join("h" if letter in "AL" else "e" for letter in chain) for chain in chains]
    table = [
        {
            "size": row[0],
            "colour": str(word),
            "day": f"2024-03-{1 + i % 28:02}",
            "sold": bool(i % 3),
        }
        for i, (row, word) in enumerate(zip(rows, three, strict=True))
    ]
    table[1]["size"] = None
    words = ["red", "green", "blue", "round", "flat", "heavy", "light", "old"]
    notes = [{"note": " ".join(rng.choice(words, 8))} for _ in range(30)]
    composed = 2 * K.OnColumns(K.RBF(sigma=2), [0, 1]) * K.Linear() ** 2
    composed += K.Normalized(K.Exp(K.Polynomial(2, 0.1, 1))) + 0.1 * K.Sigmoid(0.01)
    strings = {
        "spectrum": K.Normalized(K.Spectrum(3)),
        "mixed-spectrum": K.MixedSpectrum(3),
        "weighted-degree": K.WeightedDegree(4, shift=1),
        "mismatch": K.Mismatch(3, 1, "ACGT"),
        "gapped-kmer": K.GappedKmer(6, 4, 2),
        "gapped-spectrum": K.Normalized(K.GappedSpectrum(5, 3)),
    }
    counts, noisy = np.abs(X).tolist(), (X[:, 0] + X[::-1, 1] > 0).astype(int)
    names = "laplacian", "exponential", "chi2", "intersection", "tanimoto"
    several = wm.TableModel(wm.MultiTarget(wm.SVR())), "frame", table, np.c_[value, X[:, 2]]
    trained = {
        "costs": ({"cost": {(1, 0): 5}, "positive": 0}, noisy),
        "costs-of-three": ({"cost": {("low", "high"): 5}}, three),
        "threshold": ({"threshold": "recall=0.8", "probability": True}, noisy),
        "intervals": ({"interval": 0.8, "quantile": 0.6}, value),
        "auto": ({"kernel": "auto", "folds": 2}, noisy),
    }
    return {
        "svc": (wm.SVC(class_weight={0: 2}), "array", rows, two),
        "svc-probability": (wm.SVC(probability=True), "array", rows, three),
        "svc-ecoc": (wm.SVC(multi_class="ecoc", kernel="poly"), "array", rows, three),
        "svc-linear-sparse": (wm.SVC(kernel="linear"), "csr", rows, three),
        "svc-precomputed": (wm.SVC(kernel="precomputed"), "array", (X @ X.T).tolist(), two),
        "svc-composed": (wm.SVC(kernel=composed), "array", rows, two),
        "svc-converted": (svm.SVC(), "array", rows, three),
        "nu-svc": (wm.NuSVC(), "array", rows, two),
        "svr": (wm.SVR(), "array", rows, value),
        "nu-svr": (wm.NuSVR(), "array", rows, value),
        "one-class": (wm.OneClassSVM(nu=0.3), "array", rows, None),
        "linear-svc": (wm.LinearSVC(), "array", rows, three),
        "linear-svr": (wm.LinearSVR(), "array", rows, value - 10),
        "low-rank-svc": (wm.LowRankSVC(rank=8), "array", rows, three),
        "low-rank-svr": (wm.LowRankSVR(rank=8), "array", rows, value),
        "table": (wm.TableModel(), "frame", table, value),
        "table-of-numbers": (wm.TableModel(), "array", rows, three),
        "table-text": (wm.TableModel(columns={"note": "text"}), "frame", notes, two),
        "table-sequences": (wm.TableModel(), "frame", [{"sequence": s} for s in dna], two),
        "table-tuned": (wm.SVMSearchCV(wm.TableModel(wm.SVC()), cv=2), "frame", table, two),
        "residues": (wm.sequences.ResidueLabeler(window=3), "list", chains, states),
        **{name: (wm.SVC(kernel=kernel), "list", dna, two) for name, kernel in strings.items()},
        **{name: (wm.SVC(kernel=name), "array", counts, noisy) for name in names},
        "svc-new-kernels": (wm.SVC(kernel=K.Laplacian(2) + K.Chi2()), "csr", counts, three),
        "quantile-svr": (wm.QuantileSVR(quantile=0.8), "array", rows, value),
        "linear-probability": (wm.LinearSVC(probability=True), "array", rows, three),
        "low-rank-probability": (wm.LowRankSVC(rank=8, probability=True), "array", rows, noisy),
        "multi-target": (wm.MultiTarget(wm.SVC()), "array", rows, np.c_[two, noisy]),
        "table-multi-target": several,
        "table-ranks": (wm.TableModel(scale="rank"), "frame", table, value),
        "table-ranks-of-numbers": (wm.TableModel(scale="rank"), "array", rows, noisy),
        "table-widths": (wm.TableModel(learn_widths=True), "frame", table, value),
        "table-selected": (wm.TableModel(select=2), "frame", table, noisy),
        "table-selected-numbers": (wm.TableModel(select=2), "array", rows, value),
        **{f"trained-{name}": (own, "frame", table, y) for name, (own, y) in trained.items()},
    }


def write_missing():
    NEWEST.mkdir(exist_ok=True)
    for name, (model, form, rows, targets) in kinds().items():
        if (path := NEWEST / f"{name}.wm").exists():
            continue
        if isinstance(model, dict):
            model = wm.train(FORMS[form](rows), targets, **model).model
        else:
            model.fit(FORMS[form](rows), targets)
        model = wm.io.from_sklearn(model) if isinstance(model, svm.SVC) else model
        wm.save(model, path)
        model = getattr(model, "best_estimator_", model)
        path.with_suffix(".pkl").write_bytes(pickle.dumps(model))
        found = answers(model, form, rows[:4])
        record = {
            "form": form,
            "rows": rows[:4],
            "answers": {k: v.tolist() for k, v in found.items()},
        }
        path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    write_missing()
