"""Options of ``train`` that are given together all take effect, or are refused before any fit.

Each model is also saved and exported. CI tries a seeded sample of pairs and triples, and
``-m slow`` tries every pair.
"""

import random
from contextlib import nullcontext
from functools import cached_property
from itertools import combinations
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import widemargin as wm
from tests.cluster.conftest import servers  # noqa: F401
from widemargin import cluster
from widemargin.cluster import tables
from widemargin.io.checkpoint import CheckpointFile
from widemargin.workflow import on_workers
from widemargin.workflow.prediction_columns import prediction_columns

pytestmark = pytest.mark.filterwarnings("ignore", "always:`checkpoint` is ignored")

ROWS, GROUP = 42, 6


class Job:
    """A table, and the options with these names."""

    def __init__(self, task, names, client=None):
        self.task, self.names, self.client = task, names, client
        self.options = {"target": "y", "tune": False, "folds": 3, "drop": ["w", "g"], "tol": 1e-6}
        for name in names:
            self.options |= OPTIONS[task][name][0]
        # On a cluster, only a table that is larger than the sample for tuning stays on the workers.
        count, rng = 240 if client else ROWS, np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))
        targets = {"y": table.a + table.b, "z": table.a - table.c}
        table = table.assign(d=rng.choice(["p", "q"], count), w=rng.uniform(0.2, 3, count))
        for name in ["y", "z"] if "several" in names else ["y"]:
            values = targets[name] + rng.normal(0, 0.7, count)
            is_high = values > values.quantile(0.6)
            table[name] = np.where(is_high, "yes", "no") if task == "classes" else values
        self.table = table.assign(g=np.arange(count) * (ROWS // GROUP) // count)

    @cached_property
    def result(self):
        is_spread = "cluster" in self.names
        data = dd.from_pandas(self.table, 3) if is_spread else self.table
        with cluster.connect(self.client) if is_spread else nullcontext():
            return wm.train(data, **self.options)

    @property
    def machine(self):
        estimator = self.result.model.estimator_
        return estimator.estimators_[0] if "several" in self.names else estimator

    @property
    def outputs(self):
        return pd.DataFrame(prediction_columns(self.result.model, self.table, scores=True))

    def told(self, words):
        return any(words in note for note in self.result.notes)

    def without(self, name):
        names = [other for other in self.names if other not in (name, "checkpoint")]
        return Job(self.task, names, self.client)


def changes_the_model(name):
    return lambda job: not job.outputs.equals(job.without(name).outputs)


def keeps_groups_together(job):
    folds = job.result.predictions.get("fold")
    return folds is None or folds.groupby(job.table["g"]).nunique().max() == 1


def reaches_one_machines_optimum(job):
    """Unless something is learnt from a sample, which on a cluster has fewer rows."""
    if job.told("Tuned") or job.told("Chose") or {"rank", "widths", "select"} & {*job.names}:
        return job.result.model.certificate_.converged
    alone = job.without("cluster")
    alone.options |= {"folds": job.options["folds"] and 3}
    found, expected = (each.machine.certificate_.primal for each in (job, alone))
    return found == pytest.approx(expected, rel=1e-4)


def keeps_a_checkpoint(job):
    """The release took the option with any machine, so it is not refused."""
    return Path("fit.ckpt").exists() or "`checkpoint` is ignored" in job.result.notes[0]


def is_a(prefix):
    return lambda job: type(job.machine).__name__.startswith(prefix)


# Each option's keywords, and what shows that it was heeded.
EITHER = {
    "auto": ({"kernel": "auto", "tune": True}, lambda job: job.told("Chose ")),
    "tune": ({"tune": True}, lambda job: job.told("Tuned") or not job.options["folds"]),
    "laplacian": ({"kernel": "laplacian"}, lambda job: job.machine.kernel == "laplacian"),
    "rank": ({"scale": "rank"}, lambda job: job.result.model._encoding.scaling.method == "rank"),
    "widths": ({"learn_widths": True}, lambda job: len({*job.result.model.widths_.values()}) > 1),
    "select": ({"select": 2}, lambda job: len(job.result.model._encoding.columns) == 2),
    "weights": ({"weights": "w"}, changes_the_model("weights")),
    "groups": ({"groups": "g"}, keeps_groups_together),
    "loo": ({"folds": "loo"}, lambda job: job.told("Leave-one-out")),
    "unscored": ({"folds": 0}, lambda job: not job.result.scores),
    "permutations": ({"permutations": 1}, lambda job: job.result.scores["p_value"] == 0.5),
    "predictions": ({"predictions": "p.csv"}, lambda j: len(pd.read_csv("p.csv")) == len(j.table)),
    "several": ({"target": ["y", "z"]}, lambda job: "prediction_z" in job.outputs),
    "linear": ({"machine": "linear"}, is_a("Linear")),
    "low-rank": ({"machine": "low-rank"}, is_a("LowRank")),
    "nu": ({"machine": "nu"}, is_a("Nu")),
    "checkpoint": ({"checkpoint": "fit.ckpt", "folds": 0}, keeps_a_checkpoint),
    "cluster": ({"tuning_rows": 100}, reaches_one_machines_optimum),
}
OPTIONS = {
    "classes": EITHER
    | {
        "cost": ({"cost": "yes:no=5"}, lambda job: job.result.scores["cost"] > 0),
        "threshold": ({"threshold": "recall=0.9"}, lambda job: job.result.model.threshold_ != 0),
        "positive": ({"positive": "no"}, lambda job: job.result.model._positive == "no"),
        "probability": ({"probability": True}, lambda j: j.outputs.filter(like="probab").size),
        "balanced": ({"class_weight": "balanced"}, changes_the_model("balanced")),
    },
    "numbers": EITHER
    | {
        "interval": ({"interval": 0.8}, lambda job: (job.outputs.lower < job.outputs.upper).all()),
        "quantile": ({"quantile": 0.8}, lambda job: job.machine.quantile == 0.8),
    },
}


def sets_of(size):
    """Those in which no keyword is given twice."""
    return [
        (task, names)
        for task, options in OPTIONS.items()
        for names in combinations(options, size)
        if len(keys := [key for name in names for key in options[name][0]]) == len(set(keys))
    ]


def cases():
    rng = random.Random(0)
    sample = []
    for size in (2, 3):
        quick = [case for case in sets_of(size) if not {"auto", "loo", "cluster"} & {*case[1]}]
        sample += rng.sample(quick, 15)
    sample += [
        ("classes", ("weights", "groups", "cost")),
        ("classes", ("auto", "threshold")),
        ("classes", ("select", "loo")),
        ("numbers", ("widths", "interval")),
        ("numbers", ("several", "cluster")),
    ]
    return [
        pytest.param(*case, marks=[pytest.mark.slow] * (case not in sample), id="-".join(ids))
        for case in dict.fromkeys(sample + sets_of(2))
        for ids in [(case[0], *case[1])]
    ]


@pytest.mark.parametrize(("task", "names"), cases())
def test_options_work_together_or_are_refused_before_any_fit(
    task, names, tmp_path, monkeypatch, request
):
    monkeypatch.chdir(tmp_path)
    for module in (on_workers, tables):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 200)
    fits, prepare = [], wm.TableModel._prepare
    monkeypatch.setattr(
        wm.TableModel, "_prepare", lambda *p, **k: fits.append(1) or prepare(*p, **k)
    )
    monkeypatch.setattr(CheckpointFile, "remove", lambda _: None)
    client = request.getfixturevalue("servers").client if "cluster" in names else None
    job = Job(task, names, client)
    refusal = reason_of(lambda: job.result)
    if refusal is not None:
        assert not fits, refusal
        assert "`" in refusal  # It names an option.
        return
    assert [name for name in names if not OPTIONS[task][name][1](job)] == []
    wm.save(job.result.model, "m.wm")
    again = pd.DataFrame(prediction_columns(wm.load("m.wm"), job.table, scores=True))
    pd.testing.assert_frame_equal(again, job.outputs)
    check_exports(job)


def reason_of(call):
    try:
        call()
    except (ValueError, TypeError) as error:
        return str(error)
    return None


def check_exports(job):
    from tests.fixtures.onnx import assert_same, exported

    model = job.result.model
    used = job.table[[column.name for column in model._encoding.columns]]
    if "several" in job.names:
        found = pd.Series(exported(model, used, "m.onnx")["prediction_z"], name="prediction_z")
        pd.testing.assert_series_equal(found, job.outputs["prediction_z"], check_dtype=False)
        assert "several" in reason_of(lambda: wm.io.to_sklearn(model))
        return
    assert_same(model, used, "m.onnx")
    found = pd.Series(wm.io.to_sklearn(model).predict(used), name="prediction")
    pd.testing.assert_series_equal(found, job.outputs["prediction"], check_dtype=False)
