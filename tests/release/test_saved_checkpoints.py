"""Checkpoints that releases wrote are resumed. Never rewrite ``format-1-checkpoints``."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import widemargin as wm

FOLDER = Path(__file__).with_name("format-1-checkpoints")
# Each one's model, its numbers of rows and of distinct rows, and its targets.
FITS = {
    "svc": (wm.SVC(C=5), 600, 600, lambda X, y: y),
    "svc-repeated-rows": (wm.SVC(C=5), 2100, 700, lambda X, y: y),
    "svc-three-classes": (wm.SVC(C=5), 900, 900, lambda X, y: y + 2 * ((X[:, 0] > 2) & ~y)),
    "nu-svr": (wm.NuSVR(), 400, 400, lambda X, y: X[:, 0] * y),
}


@pytest.mark.parametrize("name", FITS)
def test_a_released_checkpoint_is_resumed(name, tmp_path):
    model, count, distinct, targets = FITS[name]
    i = np.arange(count) % distinct
    X = np.column_stack([i * 37 % 101, i * 61 % 103]) / 32
    y = targets(X, ((X[:, 0] - 1.5) ** 2 + (X[:, 1] - 1.5) ** 2 < 1) ^ (i % 17 == 0))
    rounds = []
    with wm.checkpointing(shutil.copy(FOLDER / f"{name}.ckpt", tmp_path)):
        model = clone(model).set_params(callback=rounds.append, n_jobs=1).fit(X, y)
    assert rounds[0].violation < 0.2  # From nothing it would be about 2.
    assert np.ravel(model.n_iter_)[0] > max(r.n_iter for r in rounds if r.problem == 0)
    assert model.certificate_.converged
    values = getattr(model, "decision_function", model.predict)(X[:4])
    expected = json.loads((FOLDER / "answers.json").read_text())[name]
    np.testing.assert_allclose(np.ravel(values), expected, atol=5e-3)
