import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Run an example in an empty folder, check what it writes, and return its variables."""
    monkeypatch.chdir(tmp_path)

    def example(name, *files):
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert {path.name for path in tmp_path.iterdir()} == set(files)
        return variables

    return example


def test_analyst(example):
    run = example("analyst", "wine.html", "wine.wm")
    assert run["model"].score(run["X_test"], run["y_test"]) > 0.93


def test_scikit_learn_user(example):
    assert example("scikit_learn_user", "search.png")["agreement"] > 0.995


def test_biologist(example):
    pytest.importorskip("logomaker")
    run = example("biologist", "logo.png")
    peak = run["shares"].argmax()
    assert run["best"][peak - 1 : peak + 2] in run["MOTIF"]


def test_student(example):
    moved = example("student", "margin.png", "losses.png")["moved"]
    assert moved["hinge"] < 1e-6 < 0.1 < moved["logistic"]
