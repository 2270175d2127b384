"""Choosing a string kernel, and tuning and reporting on models of residues."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from widemargin import kernels as K
from widemargin.workflow.choice import Chooser

PROTEIN = list("ACDEFGHIKLMNPQRSTVWY")


def test_a_motif_with_wide_gaps_gets_a_gapped_kernel(rng, tmp_path):
    letters, labels = rng.choice(PROTEIN, (240, 60)), np.arange(240) % 2
    for row in np.flatnonzero(labels):
        letters[row, rng.integers(44) + np.arange(0, 16, 3)] = list("WHCMYF")
    strings = ["".join(row[: rng.integers(59, 61)]) for row in letters]
    table = pd.DataFrame({"sequence": strings, "y": labels})
    result = wm.train(table, "y", kernel="auto", folds=3, output=tmp_path / "m.wm")
    assert isinstance(result.model.estimator_.kernel.kernel, K.GappedSpectrum)
    assert result.scores["roc_auc"] > wm.train(table, "y").scores["roc_auc"] + 0.1
    assert (wm.load(tmp_path / "m.wm").predict(table) == result.model.predict(table)).all()
    with pytest.raises(ValueError, match="sequences or other columns"):
        wm.train(table.assign(x=rng.normal(size=240)), "y", kernel="auto")


def test_residue_models_are_tuned_and_get_a_report(rng, run):
    chains = ["".join(rng.choice(list("AGVL"), 40)) for _ in range(30)]
    states = ["?" + "".join("HC"[a == b] for a, b in pairwise(c)) for c in chains]
    pd.DataFrame({"sequence": chains, "state": states}).to_csv("chains.csv", index=False)
    line = "train chains.csv -t state --window 5 -o m.wm"
    assert "Tuned" not in run(*line.split(), "--no-tune").out
    assert "Tuned: gamma=" in run(*line.split(), "-C", 2).out
    output = run(*line.split()).out
    assert "Tuned: C=" in output
    assert "Held-out Q2: 100.00%" in output
    run("report", "m.wm", "chains.csv")
    page = Path("m.html").read_text()
    assert "30 chains" in page
    assert "1,170 labelled" in page
    assert any(state in page for state in states)


def test_few_residues_are_all_scored_by_searches_that_never_saw_them(rng, monkeypatch):
    chains = ["".join(rng.choice(list("AGVL"), 20)) for _ in range(9)]
    states = ["?" + "".join("HC"[a == b] for a, b in pairwise(c)) for c in chains]
    table = pd.DataFrame({"sequence": chains, "state": states, "w": np.arange(9) + 1.0})
    searches, search = [], Chooser._search

    def logged(chooser, data, seconds, *rest):
        searches.append((set(data.groups.tolist()), seconds))
        return search(chooser, data, seconds, *rest)

    monkeypatch.setattr(Chooser, "_search", logged)
    with pytest.warns(UserWarning, match="`weights` is ignored"):
        result = wm.train(table, "state", window=3, folds=3, max_time=300, weights="w")
    folds = result.predictions["fold"]
    assert len(folds) == 9
    seen, seconds = zip(*searches[-3:], strict=True)
    assert list(seen) == [set(folds.index[folds != fold]) for fold in (1, 2, 3)]
    assert sum(seconds) <= 300
