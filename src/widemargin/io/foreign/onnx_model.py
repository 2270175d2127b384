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
from widemargin.fitted.unwrapping import singles_of
from widemargin.io.atomic import replacing
from widemargin.io.foreign.onnx_columns import encoded_rows
from widemargin.io.foreign.onnx_graph import Graph, Tensor
from widemargin.io.foreign.onnx_kernels import kernel_values
from widemargin.io.foreign.scaled import one_of_ours
from widemargin.kernels import Linear
from widemargin.runtime.arrays import Floats, Indices, Mask, Matrix
from widemargin.runtime.inputs import FilePath
from widemargin.tables.decision_rule import DecisionRule
from widemargin.tables.intervals import LEAST_SIZE, Intervals
from widemargin.tables.trials import best_of

Outputs = dict[str, tuple[Any, ...]]  # By name, the rest of ``Graph.output``'s arguments.


def write_onnx(
    model: BaseEstimator, path: FilePath, *, precision: Literal["float64", "float32"] = "float64"
) -> None:
    """Write a model, with its encoding and scaling, as an ONNX graph.

    A model of numbers alone has the input ``X``. Any other table has an input for each column,
    under its name: numbers, with NaN for none, or else strings.

    The outputs are ``prediction`` and, where the model has them, ``scores`` (its
    ``decision_function``), ``probabilities``, and an interval's ``lower`` and ``upper``. Of several
    targets, ``a`` has ``prediction_a`` and so on.

    Parameters
    ----------
    model : estimator
        A fitted SVM. It may be inside a search or a ``TableModel``.
    path : str or path-like
        The file.
    precision : {"float64", "float32"}, default="float64"
        The type of the inputs that are numbers, and of the arithmetic.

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
    singles = singles_of(best_of(model))
    machines = {name: one_of_ours(own, "ONNX export") for name, own in singles.items()}
    machines = machines or {"": one_of_ours(model, "ONNX export")}
    first, graph, metadata = next(iter(machines.values())), Graph(precision), {}
    names = getattr(first.estimator, "feature_names_in_", None)
    if first.table is None:
        rows = graph.input("X", (getattr(first.estimator, "n_features_in_", 0),))
    else:
        rows = encoded_rows(graph, first.table._encoding)
        names = [name for name, kind in first.table.columns_.items() if kind != "drop"] or None
    for target, fitted in machines.items():
        ending = f"_{target}" if singles else ""
        for name, output in _outputs(fitted, rows).items():
            graph.output(name + ending, *output)
        if len(fitted.classes):
            metadata["classes" + ending] = json.dumps(_classes(fitted.estimator).tolist())
    if names is not None:
        metadata["columns"] = json.dumps(list(names))
    content = graph.serialized(metadata)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _outputs(model: FittedModel, rows: Tensor) -> Outputs:
    graph, values = rows.graph, _values(model, rows)
    if len(model.classes):
        return _classified(model.estimator, values, model.rule)
    if model.is_regression:
        predictions = values * [model.scale] + model.centre
        bounds = {} if model.intervals is None else _bounds(model.intervals, rows, predictions)
        return {"prediction": (predictions.take(0), ()), **bounds}
    inside = "GreaterOrEqual" if model.estimator._source is None else "Greater"
    label = graph("Where", graph(inside, values.take(0), 0.0), 1, -1)
    return {"prediction": (label, (), np.int64), "scores": (values.take(0), ())}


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


def _bounds(intervals: Intervals, rows: Tensor, predictions: Tensor) -> Outputs:
    graph = rows.graph
    features = graph("Concat", rows, (predictions - intervals.centre) / intervals.scale, axis=1)
    sizes = graph("Max", _values(FittedModel(intervals.machine), features), LEAST_SIZE)
    bounds = predictions + sizes * intervals.multiples
    return {"lower": (bounds.take(0), ()), "upper": (bounds.take(1), ())}


def _classes(estimator: Any) -> Any:
    classes = np.array(estimator.classes_.tolist())
    if classes.dtype.kind not in "biufU" or estimator.classes_.dtype.kind in "mM":
        raise ValueError(f"ONNX export cannot hold labels such as {estimator.classes_[0]!r}.")
    return classes.astype(object) if classes.dtype.kind == "U" else classes


def _classified(estimator: Any, values: Tensor, rule: DecisionRule | None) -> Outputs:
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
    labels = graph.exactly(classes[order]).take(best, 0)
    outputs: Outputs = {"prediction": (labels, (), classes.dtype), "scores": (scores, shape)}
    return outputs | ({} if probabilities is None else {"probabilities": (probabilities, (count,))})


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
    least = graph.several(2, "TopK", scores, [1], largest=0)[0]  # ReduceMin differs by version.
    return graph("Where", present, scores, least - 1.0)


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
    """Solves the system of ``coupling.couple``. It is positive definite: no pivoting."""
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
