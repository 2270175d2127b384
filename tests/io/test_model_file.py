"""Saving and loading: identical predictions, and a clear refusal of everything else."""

import dataclasses
import hashlib
import io
import json
import pickle
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import widemargin as wm
from tests.estimators.cases import all_machines, blobs, gaussian, scores, task
from widemargin import kernels as K
from widemargin.sequences import ResidueLabeler

COMPOSED = K.Normalized(K.Exp(0.1 * K.Linear()) ** 2 + K.OnColumns(K.RBF(sigma=2), slice(2)))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.wm"


def assert_survives(model, X, path):
    wm.save(model, path)
    loaded = wm.load(path)
    assert type(loaded) is type(model)
    assert repr(loaded.certificate_) == repr(model.certificate_)
    assert_array_equal(scores(loaded, X), scores(model, X))
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    if hasattr(model, "predict_proba"):
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    content = path.read_bytes()
    wm.save(loaded, path)
    assert path.read_bytes() == content
    return loaded


@all_machines
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", COMPOSED], ids=lambda k: str(k)[:6])
def test_every_machine_and_kernel(name, form, kernel, path):
    model, X, y = task(name, 60, classes=3, kernel=kernel)
    loaded = assert_survives(model.fit(form(X + 3), y), form(X + 3), path)
    assert_array_equal(loaded.support_, model.support_)
    assert_array_equal(scores(clone(loaded).fit(form(X + 3), y), form(X)), scores(model, form(X)))


@pytest.mark.parametrize(
    "options",
    [
        {"C": np.inf},
        {"loss": "squared_hinge", "probability": True, "random_state": np.random.RandomState(0)},
        {"slack_power": 2, "callback": lambda progress: None},
        {"multi_class": "ovr", "probability": True, "warm_start": True},
        {"multi_class": "ecoc", "precision": "float32"},
        {"multi_class": pd.DataFrame([[1, 0], [-1, 1], [-1, -1]])},
        {"class_weight": {np.int64(0): np.float32(2)}, "decision_function_shape": "ovo"},
        {"kernel": K.OnColumns(K.RBF(), pd.Index(["b", "a"]))},
    ],
    ids=lambda options: next(iter(options)),
)
def test_every_option(options, path):
    X, y = blobs(60, classes=3)
    frame = pd.DataFrame(X, columns=["a", "b"])
    assert_survives(wm.SVC(**options).fit(frame, y), frame, path)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array(["naïve", 'a "b"\n']),
        np.array(["no", "yes"], object),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_any_labels(labels, path):
    X, y = blobs(30)
    assert_survives(wm.SVC().fit(X, labels[y]), X, path)


def test_precomputed_kernels_and_values_that_need_every_digit(path):
    X, y = blobs(60, apart=8)
    assert_survives(wm.SVC(kernel="precomputed").fit(gaussian(X, X), y), gaussian(X, X), path)
    assert assert_survives(wm.SVC().fit(X + 1e9, y), X + 1e9, path).score(X + 1e9, y) == 1


def test_a_search_saves_its_best_model(path):
    X, y = blobs(30)
    search = GridSearchCV(wm.SVC(), {"C": [1, 2]}, cv=2).fit(X, y)
    wm.save(search, path)
    assert_array_equal(wm.load(path).decision_function(X), search.decision_function(X))


def test_a_search_inside_a_table_model_saves_its_best_model(path):
    X, y = blobs(30)
    model = wm.TableModel(GridSearchCV(wm.SVC(), {"C": [2, 3]}, cv=2)).fit(X, y)
    assert model.estimator_.best_params_["C"] == assert_survives(model, X, path).estimator.C


USERS_KEYS = ("held_out_scores", "settings", "dropped")  # Their own keys vary with the model.


def stored_keys(node):
    """Of what is fitted, and not of constructors' arguments."""
    if isinstance(node, list):
        return set().union(*map(stored_keys, node))
    if not isinstance(node, dict):
        return set()
    fields = dict(node["items"]) if node["type"] == "dict" else node.get("fitted", {})
    inside = [value for key, value in fields.items() if key not in USERS_KEYS]
    return set(fields) | stored_keys(inside)


@pytest.mark.filterwarnings("ignore")
def test_the_manual_names_just_the_keys_that_are_stored(path, rng):
    """Some keys are the names of attributes, so renaming one of those would change the format."""
    x = rng.normal(size=60)
    table = pd.DataFrame({"x": x, "kg": [f"{v:.1f} kg" for v in x], "town": ["a", "b", "c"] * 20})
    table["day"], y = pd.date_range("2024-01-01", periods=60), x + rng.normal(size=60)
    quick = {"tune": False, "folds": 2}
    models = [
        wm.train(table.assign(y=y), "y", interval=0.8, scale="rank", learn_widths=True, **quick),
        wm.train(table.assign(y=y > 0), "y", threshold="f1", machine="linear", **quick),
        wm.train(table.assign(y=y, z=-y), ["y", "z"], **quick),
    ]
    models = [result.model for result in models] + [
        wm.SVMSearchCV(wm.TableModel(wm.SVC()), {"estimator__C": [1]}, cv=2).fit(x[:, None], y > 0),
        wm.TableModel(columns={"1": "text"}).fit(["good film", "bad film"] * 3, [0, 1] * 3),
        wm.LinearSVC(probability=True).fit(table[["x"]], y > 0),
        wm.io.from_sklearn(svm.SVR().fit(x[:, None], y)),
        ResidueLabeler(window=3).fit(["AGWAG", "GGWAA"], ["HCCHC", "CCCHH"]),
    ]
    stored = set()
    for model in models:
        wm.save(model, path)
        with zipfile.ZipFile(path) as archive:
            stored |= stored_keys(json.loads(archive.read("model.json"))["model"])
    page = (Path(__file__).parents[2] / "docs" / "model-format.md").read_text("utf-8")
    section = page.partition("## What `fitted` holds")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(first_cells))) == stored


class Own(K.Kernel):
    def __call__(self, A, B=None):
        return gaussian(A, A if B is None else B)


@pytest.mark.parametrize("kernel", [gaussian, K.Mapped(K.RBF(), np.sin), 2 * Own()], ids=range(3))
def test_a_users_code_is_not_saved_and_the_old_file_stays(kernel, path):
    path.write_text("old")
    with pytest.raises(TypeError, match=r"your own code.*pickle"):
        wm.save(wm.SVC(kernel=kernel).fit(*blobs(30)), path)
    with pytest.raises(NotFittedError):
        wm.save(wm.SVC(), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.fixture
def content(path):
    wm.save(wm.SVC(probability=True).fit(*blobs(9, classes=3)), path)
    return path.read_bytes()


def assert_refused(content, path, cause="damaged|not a widemargin model"):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        wm.load(path)


def test_a_truncated_file_is_refused(content, path):
    for size in [*range(0, len(content), 37), len(content) - 1]:
        assert_refused(content[:size], path)
    assert_refused(content[: len(content) // 2], path, "cut short")


def test_a_file_with_any_byte_altered_or_added_is_refused(content, path):
    for place in range(0, len(content), 11):
        assert_refused(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :], path)
    assert_refused(content + b"\n", path)
    assert_refused(pickle.dumps(wm.SVC()), path, "not a widemargin model file")


def rewritten(content, edit):
    """The file with its JSON edited, and a checksum as the format's page describes it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        tree = json.loads(old.read("model.json"))
        edit(tree)
        new.comment = bytes(64)
        for name in old.namelist():
            new.writestr(name, json.dumps(tree) if name == "model.json" else old.read(name))
    body = buffer.getvalue()[:-64]
    return body + hashlib.sha256(body).hexdigest().encode()


def test_a_file_names_its_format(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        assert json.loads(archive.read("model.json"))["format"] == 2


def test_a_newer_file_asks_for_an_upgrade(content, path):
    assert_refused(
        rewritten(content, lambda tree: tree.update(format=3)), path, "format 3.*Upgrade"
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model.update({"class": "Popen"}),
        lambda model: model.pop("fitted"),
        lambda model: model["parameters"].update(C=-1),
        lambda model: model["fitted"].update(n_features_in_=3),
        lambda model: model["fitted"].update(sigmoids=model["fitted"]["class_weight_"]),
        lambda model: model["fitted"]["classes_"].update(shape=[10**12]),
        lambda model: model["fitted"]["classes_"].update(dtype="object"),
        lambda model: model["fitted"]["certificate"].pop(),
    ],
)
def test_a_well_formed_file_that_makes_no_sense_is_refused(content, path, edit):
    path.write_bytes(rewritten(content, lambda tree: None))
    assert len(wm.load(path).classes_) == 3
    assert_refused(rewritten(content, lambda tree: edit(tree["model"])), path)


def strings(longest, count):
    return {"type": "strings", "shape": [count + 1], "items": ["x" * longest, *[""] * count]}


def empty(*shape):
    return {"type": "objects", "shape": shape, "items": []}


def built(name, **parameters):
    return {"type": "object", "class": name, "parameters": parameters}


def inside(name, key, times, node):
    for _ in range(times):
        node = built(name, **{key: node})
    return node


LARGE = {"type": "array", "dtype": "float64", "shape": [20_000], "index": 0}
OVERSIZED = {
    "one long string among empty ones": (strings(25_000, 20_000), "padding"),
    "many such arrays, each of them small": ([strings(1000, 1000)] * 200, "padding"),
    "lists as strings": ({**strings(0, 0), "items": [strings(9000, 9000)["items"]]}, "else"),
    "one array 4,000 times": ([LARGE] * 4000, "named more than once"),
    "one array by two numbers": ([LARGE, {**LARGE, "index": -1}], "named more than once"),
    "rows of nothing": (empty(10**8, 0), "nothing in them"),
    "rows of nothing, further in": (empty(1, 10**8, 0), "nothing in them"),
    "an array as a tuple's items": ({"type": "tuple", "items": LARGE}, "unknown kind"),
    "a shape as a matrix": ({"type": "csr", "shape": [10**8, 1], "items": [10**8, 1]}, "unknown"),
    "lists as a matrix": (
        {"type": "csr", "shape": [1, 1], "items": [strings(9000, 9000)["items"], [0], [0, 1]]},
        "not made of arrays",
    ),
    "keys of one hash": (
        {"type": "dict", "items": [[i * (2**61 - 1), 0] for i in range(5000)]},
        "one hash",
    ),
    "nested estimators": (inside("TableModel", "estimator", 30, built("SVC")), "at most 4 deep"),
    "nested kernels": (inside("Normalized", "kernel", 200, built("RBF")), "at most 200 deep"),
    "far more nested kernels": (inside("Exp", "kernel", 400, built("RBF")), "nested too deeply"),
    "strings as weights": (
        built("MixedSpectrum", k=3, weights=strings(9000, 9000)["items"]),
        "weights must be",
    ),
    "a factor of 401 digits": (built("Scaled", kernel=built("RBF"), factor=10**400), "at most"),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_a_small_file_is_refused_before_it_takes_much_memory(name, path):
    node, cause = OVERSIZED[name]
    model = {
        **built("SVC", kernel=node),
        "fitted": {"code": None, "present": None, "sigmoids": None},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 1, "model": model}))
        archive.writestr("arrays/0", bytes(8 * 20_000))
    content = rewritten(buffer.getvalue(), lambda tree: None)
    tracemalloc.start()
    try:
        assert_refused(content, path, cause)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def pairs(**fields):
    return {"type": "dict", "items": list(fields.items())}


@pytest.mark.parametrize(
    ("field", "replace", "cause"),
    [
        (
            "machine",
            lambda _: pairs(weights={"type": "tuple", "items": [10**9, 1]}),
            "not a sparse",
        ),
        ("n_features_in_", lambda _: strings(9000, 9000)["items"], "not a whole number"),
        ("intercept_", lambda _: strings(9000, 9000)["items"], "not made of numbers"),
        (
            "n_features_in_",
            lambda old: dict(old.pop("machine")["items"])["weights"],
            "none belongs",
        ),
    ],
)
def test_a_field_that_would_be_made_a_large_array_is_refused(field, replace, cause, content, path):
    def edit(tree):
        fitted = tree["model"]["fitted"]
        fitted[field] = replace(fitted)

    assert_refused(rewritten(content, edit), path, cause)


@pytest.mark.parametrize(("allowance", "kind"), [(8000, "U"), (7999, "O")])
def test_labels_of_very_unequal_length_are_saved_in_a_form_that_loads(
    allowance, kind, path, monkeypatch
):
    monkeypatch.setattr("widemargin.io.model_schema._MOST_PADDING", allowance)
    X, y = blobs(30, classes=3)
    model = wm.SVC().fit(X, np.array(["a", "b", "c" * 1001])[y])
    wm.save(model, path)
    assert wm.load(path).classes_.dtype.kind == kind
    assert wm.load(path).predict(X).tolist() == model.predict(X).tolist()


def test_sparse_weights_and_an_intercept_set_by_hand_are_loaded(path):
    X, y = blobs(30)
    model = wm.LinearSVC().fit(X, y).sparsify()
    model.intercept_ = [0.5]
    wm.save(model, path)
    assert_array_equal(wm.load(path).decision_function(X), model.decision_function(X))


def test_what_would_not_load_is_not_saved(path):
    model = wm.TableModel(wm.TableModel(wm.TableModel(wm.SVC())))
    wm.save(model.fit(*blobs(30)), path)
    assert len(wm.load(path).classes_) == 2
    with pytest.raises(ValueError, match="at most 4 deep"):
        wm.save(wm.TableModel(model).fit(*blobs(30)), path)


def test_loading_does_not_copy_the_rows_for_each_part_of_a_kernel(path):
    X, y = np.random.default_rng(0).normal(size=(40, 200)), np.arange(40) % 2
    model = wm.SVC().fit(X, y)
    parts = [K.OnColumns(K.RBF(), slice(1, None)) for _ in range(500)]
    model._machine = dataclasses.replace(model._machine, kernel=sum(parts[1:], parts[0]))
    wm.save(model, path)
    tracemalloc.start()
    wm.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(parts) * X.nbytes / 4
