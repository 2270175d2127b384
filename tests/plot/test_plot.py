from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.contour import ContourSet
from sklearn.calibration import calibration_curve
from sklearn.model_selection import GridSearchCV

import widemargin as wm
from widemargin import explain, plot


def drawn(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def test_every_model_can_be_drawn_on_given_axes(each):
    model, X, y = each
    surface, histogram, wiring = pyplot.subplots(3)[1]
    assert plot.decision_surface(model, X, y, ax=surface) is surface
    assert len(drawn(surface, PathCollection)[0].get_offsets()) >= 60
    assert plot.margins(model, X, y, ax=histogram) is histogram
    assert sum(bar.get_height() for bar in histogram.patches) == 60
    assert plot.network(model, ax=wiring) is wiring
    assert drawn(wiring, LineCollection)[-1].get_segments()
    assert len(pyplot.get_fignums()) == 1


def test_contours_and_rings_are_where_the_model_says(fitted):
    X, y = fitted("rbf")[1:]
    X = X[:, :2] * [1, 1000] + [0, 5000]
    model = wm.TableModel(wm.SVC(C=10)).fit(X, y)
    ax = plot.decision_surface(model, X, y)
    lines = next(each for each in drawn(ax, ContourSet) if not each.filled)
    assert list(lines.levels) == [-1, 0, 1]
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        assert model.decision_function(path.vertices) == pytest.approx(level, abs=0.01)
    rings = np.asarray(drawn(ax, PathCollection)[-1].get_offsets())
    assert rings == pytest.approx(X[model.estimator_.support_])
    assert not ax.get_title("left")


def test_a_regressions_rings_are_on_or_outside_its_tube(fitted):
    model, X, y = fitted("curve")
    rings = np.asarray(drawn(plot.decision_surface(model, X, y), PathCollection)[-1].get_offsets())
    assert len(rings) == len(model.support_)
    assert np.abs(rings[:, 1] - model.predict(rings[:, :1])).min() > model.epsilon - 1e-6


def test_a_projection_says_so_and_keeps_each_score(fitted):
    model, X, y = fitted("rbf")
    ax = plot.decision_surface(model, X, y)
    assert ax.get_title("left").startswith("Projection")
    across = np.asarray(drawn(ax, PathCollection)[0].get_offsets())[:60, 0]
    assert across == pytest.approx(model.decision_function(X))
    assert plot.decision_surface(*fitted("ovr")).get_title("left").startswith("Projection")


@pytest.mark.parametrize("kind", [wm.SVMSearchCV, GridSearchCV])
def test_the_heat_map_has_c_down_and_width_across(fitted, kind):
    grid = {"gamma": [0.001, 0.03, 0.3], "C": [0.1, 10]}
    search = kind(wm.SVC(), grid, cv=2).fit(*fitted("poly")[1:])
    ax = plot.search_scores(search)
    scores = search.cv_results_["mean_test_score"].reshape(2, 3)
    assert np.asarray(ax.images[0].get_array()) == pytest.approx(scores)
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("C", "gamma")
    row, column = divmod(search.best_index_, 3)
    assert ax.patches[0].get_xy() == (column - 0.5, row - 0.5)


def test_a_saved_search_can_still_be_drawn(fitted, tmp_path):
    search = fitted("search")[0]
    wm.save(search, tmp_path / "model.wm")
    cells = plot.search_scores(wm.load(tmp_path / "model.wm")).images[0].get_array()
    assert sorted(cells.compressed()) == sorted(search.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("grid", "kind"),
    [
        ({"C": [0.1, 1, 10]}, "lines"),
        ({"class_weight": [None, "balanced"]}, "lines"),
        ([{"kernel": ["linear"], "C": [1, 2]}, {"gamma": [0.1, "scale"], "C": [1]}], "images"),
    ],
)
def test_other_grids(fitted, grid, kind):
    search = wm.SVMSearchCV(wm.SVC(), grid, cv=2).fit(*fitted("rbf")[1:])
    assert getattr(plot.search_scores(search), kind)


def test_calibration_is_scikit_learns_curve(fitted):
    model, X, y = fitted("rbf")
    shares, probabilities = calibration_curve(
        y, model.predict_proba(X)[:, 1], n_bins=3, strategy="quantile"
    )
    curve = plot.calibration(model, X, y).lines[-1].get_xydata()
    assert curve == pytest.approx(np.column_stack([probabilities, shares]))


def test_the_steps_run_from_the_baseline_to_the_score(fitted):
    model, X, _ = fitted("table")
    one = explain.predictions(model, X[1:2])[0]
    ax = plot.contributions(one, top=2)
    assert ax.patches[0].get_x() == pytest.approx(one.baseline)
    assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(one.score)
    assert ax.get_yticklabels()[-1].get_text() == "3 others"


def test_importance_bars(fitted):
    sizes = explain.importance(*fitted("table")[:2])
    assert [bar.get_width() for bar in plot.importance(sizes, top=3).patches] == list(sizes[:3])


def test_mistakes_are_named(fitted):
    with pytest.raises(TypeError, match="probability=True"):
        plot.calibration(*fitted("linear"))
    with pytest.raises(TypeError, match="holds no search"):
        plot.search_scores(fitted("table")[0])
    with pytest.raises(ValueError, match="needs y"):
        plot.margins(*fitted("linear")[:2])


@pytest.mark.parametrize("name", ["rbf", "ovr", "dna", "text rbf", "linear", "low rank"])
@pytest.mark.parametrize("width", [2.5, 7])
def test_the_networks_captions_stay_apart(fitted, name, width):
    figure, ax = pyplot.subplots(figsize=(width, 3.6))
    plot.network(fitted(name)[0], ax=ax)
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) >= 4
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
