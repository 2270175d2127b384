"""scikit-learn's callbacks must hear from the search what they hear from ``GridSearchCV``."""

import pickle
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin as wm
from tests.estimators.cases import blobs

ProgressBar = pytest.importorskip("sklearn.callback", reason="New in scikit-learn 1.9.").ProgressBar
get_context_path = resolve_name("sklearn.callback._callback_context:get_context_path")
pytestmark = pytest.mark.filterwarnings("ignore:.*does not support callbacks")


class Recorder:
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context, *, X, y, metadata):
        self.note("begin", context, X, y, metadata)

    def on_fit_task_end(self, estimator, context, *, X, y, metadata):
        self.note("end", context, X, y, metadata)

    def note(self, hook, context, X, y, metadata):
        path = tuple((c.task_name, c.task_id, c.max_subtasks) for c in get_context_path(context))
        weights = (metadata or {}).get("sample_weight")
        sums = (None if part is None else round(np.sum(part), 9) for part in (X, y, weights))
        self.events.append((hook, path, *sums))


class Propagated(Recorder):
    max_propagation_depth = None


def heard(kind, recorder, model, grid, fit=None, **options):
    search = kind(model, grid, **{"cv": 3, "n_jobs": 1, **options}).set_callbacks(recorder)
    search.fit(*blobs(60), **fit or {})
    return recorder.events, search


@pytest.mark.parametrize("recorder", [Recorder, Propagated])
@pytest.mark.parametrize(
    ("model", "grid", "options"),
    [
        (wm.SVC(), {"C": [10, 1], "gamma": [0.1, 1]}, {}),
        (wm.SVC(), {"C": [1, 10]}, {"refit": False, "fit": {"sample_weight": np.arange(60.0)}}),
        (make_pipeline(StandardScaler(), wm.LinearSVC()), {"linearsvc__C": [1, 10]}, {}),
        (LogisticRegression(), {"C": [1, 10]}, {}),
    ],
    ids=["machine", "weights", "pipeline", "other"],
)
def test_the_same_tasks_in_the_same_order(recorder, model, grid, options):
    ours, search = heard(wm.SVMSearchCV, recorder(), model, grid, **options)
    theirs, peer = heard(GridSearchCV, recorder(), model, grid, **options)
    assert ours == theirs
    assert search.best_score_ == pytest.approx(peer.best_score_)
    assert not [name for name in vars(pickle.loads(pickle.dumps(search))) if "ctx" in name]


def test_fits_on_threads_and_fits_that_fail_are_heard_of():
    with pytest.warns((FitFailedWarning, UserWarning)):
        ours, theirs = (
            heard(kind, Recorder(), wm.SVC(), {"C": [-1, 1, 2]}, n_jobs=n_jobs)[0]
            for kind, n_jobs in [(wm.SVMSearchCV, 2), (GridSearchCV, 1)]
        )
    assert sorted(ours, key=repr) == sorted(theirs, key=repr)


def test_a_search_with_no_grid_numbers_its_fits():
    events, search = heard(wm.SVMSearchCV, Recorder(), wm.SVC(), None)
    ends = [path[2][1] for hook, path, *_ in events[1:-1] if hook == "end" and len(path) == 3]
    assert ends == list(range(3 * len(search.cv_results_["params"])))


def test_a_search_out_of_time_finishes_one_setting_and_refits():
    events, search = heard(wm.SVMSearchCV, Recorder(), wm.SVC(), {"C": [1, 10]}, max_time=0)
    ends = [path[-1][0] for hook, path, *_ in events[1:-1] if hook == "end"]
    assert ends == [*["candidate-split-evaluation"] * 3, "search", "refit-with-best-params", "fit"]
    assert (search.stopped_, search.best_estimator_.fit_status_) == ("max_time", 0)


def test_callbacks_are_torn_down_when_the_search_fails():
    recorder = Recorder()
    search = wm.SVMSearchCV(wm.SVC(), {"C": [-1]}, error_score="raise").set_callbacks(recorder)
    before = dict(vars(search))
    with pytest.raises(ValueError, match="'C' parameter"):
        search.fit(*blobs(60))
    assert recorder.events[-1] == "teardown"
    assert vars(search) == before


@pytest.mark.parametrize("grid", [None, {"C": [1, 10]}])
def test_scikit_learns_progress_bar(capsys, grid):
    wm.SVMSearchCV(wm.SVC(), grid, cv=2).set_callbacks(ProgressBar()).fit(*blobs(40))
    assert "SVMSearchCV - search" in capsys.readouterr().out
