"""Export to ONNX, in plain tensor operators: its own SVM operators hold only float32."""

import json
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.estimators.multiclass import strategies
from widemargin.estimators.origin import ModelOrigin
from widemargin.estimators.probability.coupling import MIN_PROB
from widemargin.fitted.model import FittedModel
from widemargin.io.atomic import replacing
from widemargin.io.foreign.onnx_graph import Graph, Tensor, kernel_values
from widemargin.io.foreign.scaled import Encoding, exportable
from widemargin.kernels import Linear
from widemargin.runtime.arrays import Floats, Indices, Mask, Matrix
from widemargin.runtime.inputs import FilePath
from widemargin.tables.decision_rule import DecisionRule
from widemargin.tables.encoding import TableEncoding
from widemargin.tables.intervals import LEAST_SIZE, Intervals


def write_onnx(
    model: BaseEstimator, path: FilePath, *, precision: Literal["float64", "float32"] = "float64"
) -> None:
    """Write a model of numbers, with its scaling, as an ONNX graph.

    The input is ``X``. The outputs are ``prediction`` and, where the model has them, ``scores``
    (its ``decision_function``), ``probabilities``, and an interval's ``lower`` and ``upper``.

    Parameters
    ----------
    model : estimator
        A fitted SVM. It may be inside a search, or a ``TableModel`` of numbers.
    path : str or path-like
        The file.
    precision : {"float64", "float32"}, default="float64"
        The type of ``X``, and of the arithmetic.

    Raises
    ------
    ImportError
        The extra ``onnx`` is not installed.
    TypeError
        The model is not one of widemargin's SVMs.
    ValueError
        The format cannot hold some part of the model. The message names it.
    """
    if precision not in ("float64", "float32"):
        raise ValueError(f"precision must be 'float64' or 'float32', not {precision!r}.")
    fitted, encoding = exportable(model, "ONNX export")
    estimator, graph = fitted.estimator, Graph(precision)
    X = Tensor(graph, "X")
    rows = X if encoding is None else _encoded(encoding, X)
    values = _values(fitted, rows)
    metadata = {}
    if len(fitted.classes):
        metadata["classes"] = json.dumps(_classes(estimator).tolist())
        _classify(estimator, values, fitted.rule)
    elif fitted.is_regression:
        predictions = values * [fitted.scale] + fitted.centre
        graph.output("prediction", predictions.take(0), ())
        if fitted.intervals is not None:
            _bounds(fitted.intervals, rows, predictions)
    else:
        inside = "GreaterOrEqual" if estimator._source is None else "Greater"
        label = graph("Where", graph(inside, values.take(0), 0.0), 1, -1)
        graph.output("prediction", label, (), np.dtype(np.int64))
        graph.output("scores", values.take(0), ())
    names = getattr(estimator, "feature_names_in_", None)
    if isinstance(encoding, TableEncoding):
        names = [column.name for column in encoding.columns]
    if names is not None:
        metadata["columns"] = json.dumps(list(names))
    width = getattr(encoding, "width", estimator.n_features_in_) if names is None else len(names)
    content = graph.serialized(X, width, metadata)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _encoded(encoding: Encoding, rows: Tensor) -> Tensor:
    graph, scaling, flags = rows.graph, encoding.scaling, None
    if isinstance(encoding, TableEncoding):
        columns: list[Any] = encoding.columns
        missing = graph("IsNaN", rows)
        rows = graph("Where", missing, [float(column.median) for column in columns], rows)
        if len(flagged := np.flatnonzero([column.flags_missing for column in columns])):
            flags = graph.cast(missing).take(flagged)
    elif encoding.used is not None:
        rows = rows.take(encoding.used)
    rows = (rows - scaling.centres) / scaling.scales
    if flags is not None:
        rows = graph("Concat", rows, flags, axis=1)
    if scaling.method == "unit":
        rows = rows.over_root_of((rows * rows).row_sums())
    return rows if scaling.widths is None else rows / scaling.widths


def _values(model: FittedModel, rows: Tensor) -> Tensor:
    """(rows, problems)."""
    if (machine := model.machine) is None:
        return rows @ model.hyperplanes.T + model.intercepts
    if machine.kernel is None:
        raise ValueError("ONNX export cannot hold a precomputed kernel.")
    if machine.takes == "strings" or machine.support.dtype.kind not in "fiub":
        raise ValueError(f"ONNX export cannot hold the kernel {machine.kernel!r} on strings.")
    if not len(machine.index):
        return rows @ np.zeros((machine.support.shape[1], 1)) + machine.intercepts
    if type(machine.kernel) is Linear:
        return rows @ machine.hyperplanes.T + machine.intercepts
    support = rows.graph.dense(machine.support).astype(np.float64)
    return kernel_values(machine.kernel, rows, support) @ machine.weights + machine.intercepts


def _bounds(intervals: Intervals, rows: Tensor, predictions: Tensor) -> None:
    graph = rows.graph
    features = graph("Concat", rows, (predictions - intervals.centre) / intervals.scale, axis=1)
    sizes = graph("Max", _values(FittedModel(intervals.machine), features), LEAST_SIZE)
    bounds = predictions + sizes * intervals.multiples
    graph.output("lower", bounds.take(0), ())
    graph.output("upper", bounds.take(1), ())


def _classes(estimator: Any) -> Any:
    classes = np.array(estimator.classes_.tolist())
    if classes.dtype.kind not in "biufU" or estimator.classes_.dtype.kind in "mM":
        raise ValueError(f"ONNX export cannot hold labels such as {estimator.classes_[0]!r}.")
    return classes.astype(object) if classes.dtype.kind == "U" else classes


def _classify(estimator: Any, values: Tensor, rule: DecisionRule | None) -> None:
    """The classifiers' ``predict``, ``decision_function`` and probabilities, as a graph."""
    graph, classes = values.graph, _classes(estimator)
    count, source = len(classes), getattr(estimator, "_source", None)
    order = np.arange(count) if source is None else source.order
    shape: tuple[int, ...] = () if count == 2 else (count,)
    probabilities: Any = None
    if (calibration := getattr(estimator, "_calibration", None)) is not None:
        known = calibration.sigmoids, calibration.code, calibration.present, calibration.tempering
        probabilities, weights = _probabilities(values, *known), calibration.class_weight
    elif getattr(estimator, "_sigmoids", None) is not None:
        known = estimator._sigmoids, estimator._code, estimator._present, estimator._tempering
        probabilities, weights = _probabilities(values, *known), estimator.class_weight_
    if not hasattr(estimator, "_code"):  # One score for each class, or one for two.
        scores = ranking = values
        if count == 2:
            order = np.arange(2) if source is None else source.order[::-1]
            scores, ranking = values.take(0), values * [-1.0, 1.0]
        ranking = ranking.take(order)
    elif estimator._code is not None:
        ranking = _code_scores(values, estimator._code, estimator._present)
        scores = ranking.take(1) - ranking.take(0) if count == 2 else ranking
    else:
        numbers, signs = ModelOrigin(order).problems()
        ranking = _votes(values.take(numbers) * signs, count)
        if count == 2:
            scores = values.take(0)
        elif estimator.decision_function_shape == "ovo":
            scores, shape = values, (len(numbers),)
        else:
            totals = values @ _sides(count)
            scores = _votes(values, count) + totals / ((graph("Abs", totals) + 1.0) * 3.0)
            if estimator.break_ties:
                ranking, order = scores, np.arange(count)
    if probabilities is not None and source is None:
        ranking = probabilities * (weights / weights.max())
    if rule is None:
        best = graph("ArgMax", ranking, axis=1, keepdims=0)
    else:
        best, order = _places(rule, scores, probabilities), np.arange(count)
    graph.output("prediction", graph.exactly(classes[order]).take(best, 0), (), classes.dtype)
    graph.output("scores", scores, shape)
    if probabilities is not None:
        graph.output("probabilities", probabilities, (count,))


def _places(rule: DecisionRule, scores: Tensor, probabilities: Tensor) -> Tensor:
    graph = scores.graph
    if rule.threshold is None:
        return graph("ArgMin", probabilities @ rule.costs, axis=1, keepdims=0)
    signed = scores if rule.positive else -scores
    compared = probabilities.take(rule.positive) if rule.on_probability else signed
    reaches = graph("GreaterOrEqual", compared, rule.threshold)
    return graph("Where", reaches, rule.positive, 1 - rule.positive)


def _sides(count: int) -> Matrix:
    """Pairs by classes: 1 for the pair's first class, and -1 for its second."""
    identity, (first, second) = sparse.eye_array(count, format="csr"), np.triu_indices(count, 1)
    return identity[first] - identity[second]


def _votes(values: Tensor, count: int) -> Tensor:
    """A class starts with the pairs in which it is second, and loses those that the first wins."""
    wins = values.graph.cast(values.graph("Greater", values, 0.0))
    return wins @ _sides(count) + np.arange(count, dtype=np.float64)


def _by_side(positive: Tensor, negative: Tensor, code: Indices) -> Tensor:
    return positive @ (code > 0).T.astype(np.float64) + negative @ (code < 0).T.astype(np.float64)


def _code_scores(values: Tensor, code: Indices, present: Any) -> Tensor:
    graph, scores = values.graph, values
    if not np.array_equal(code, strategies.one_against_rest(len(code))):
        hinges = (graph("Max", side + 1.0, 0.0) for side in (-values, values))
        losses = _by_side(next(hinges), next(hinges), code) + (code == 0).sum(axis=1, dtype=float)
        scores = losses / -float(code.shape[1])
    if present.all():
        return scores
    return graph("Where", present, scores, graph("ReduceMin", scores, axes=[1]) - 1.0)


def _log_sigmoid(odds: Tensor) -> Tensor:
    graph = odds.graph
    return graph("Min", odds, 0.0) - graph("Log", graph("Exp", -graph("Abs", odds)) + 1.0)


def _probabilities(
    values: Tensor, sigmoids: Floats, code: Indices | None, present: Mask, tempering: Floats | None
) -> Tensor:
    graph, odds = values.graph, -(values * sigmoids[:, 0] + sigmoids[:, 1])
    if code is not None:
        logs = _by_side(_log_sigmoid(odds), _log_sigmoid(-odds), code)
        logs -= np.log(2) * (code == 0).sum(axis=1)
        if tempering is not None:
            logs = logs * tempering[:, 0] + tempering[:, 1]
        return graph("Softmax", logs - np.where(present, 0.0, 1e30), axis=1)
    if len(present) == 2:
        return graph("Exp", _log_sigmoid(odds * [-1.0, 1.0]))
    first, second = strategies.pairs(len(present))
    odds = odds.take(np.flatnonzero(present[first] & present[second]))
    wins = graph("Clip", graph("Exp", _log_sigmoid(odds)), MIN_PROB, 1 - MIN_PROB)
    return _coupled(wins, int(present.sum())) @ np.eye(len(present))[present]


def _coupled(wins: Tensor, count: int) -> Tensor:
    """Solves the system of ``calibration._couple``. It is positive definite: no pivoting."""
    graph, (first, second) = wins.graph, np.triu_indices(count, 1)
    places = np.full((count, count), 2 * len(first))
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    zero = wins.take([0]) * 0.0
    beats = graph("Concat", wins, -wins + 1.0, zero, axis=1).take(places)
    system = (beats * beats).row_sums() * np.eye(count) + 1.0
    system -= beats * graph("Transpose", beats, perm=[0, 2, 1])
    system = graph("Concat", system, beats.take([0], 2) * 0.0 + 1.0, axis=2)
    for step in range(count):
        pivot = system.take([step]) / system.take([step]).take([step], 2)
        system -= (system.take([step], 2) - np.eye(count)[:, [step]]) * pivot
    shares = graph("Max", system.take(count, 2), 0.0)
    return shares / shares.row_sums()
