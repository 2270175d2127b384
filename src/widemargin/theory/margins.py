"""Measures a fitted classifier's margin, and the ball that holds its samples."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier

from widemargin.estimators.fitting.training import subset_of
from widemargin.estimators.multiclass import strategies
from widemargin.fitted.model import FittedModel
from widemargin.fitted.unwrapping import unwrapped
from widemargin.gram.build import build_gram
from widemargin.gram.plain import StoredGram
from widemargin.kernels import Kernel, Linear, Polynomial
from widemargin.runtime.arrays import Floats, Matrix, spread_over
from widemargin.runtime.inputs import SamplesLike
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.threads import using_threads
from widemargin.solvers.control import Control
from widemargin.solvers.dual.decomposition import solve
from widemargin.solvers.dual.formulations import enclosing_ball
from widemargin.solvers.protocol import Gram
from widemargin.theory.features import dimension
from widemargin.theory.mercer import check_matrix
from widemargin.theory.report import MarginReport

_BALL_TOL = 1e-6  # Of the squared diameter.
_PROBES = 512


def margin_report(model: BaseEstimator, X: SamplesLike, y: ArrayLike) -> MarginReport:
    """Measure a fitted classifier's margin, radius, capacity bounds and slacks.

    Finding the radius is a dual problem of its own, which can take as long as the fit.

    Parameters
    ----------
    model : estimator
        A fitted classifier of widemargin's. It may be inside a search, a pipeline or a
        ``TableModel``.
    X : array-like, sparse matrix, data frame or list of str
        The training samples. On other samples the margin stays the same, and the radius, slacks and
        roles are theirs.
    y : array-like of shape (n_samples,)
        Their labels.

    Returns
    -------
    MarginReport
        It prints as a table.

    Raises
    ------
    TypeError
        The model is not one of widemargin's classifiers.
    ValueError
        ``y`` has a label that the model does not know, or a precomputed kernel is not square.

    Examples
    --------
    >>> X, y = [[-2.0], [2.0]], [0, 1]
    >>> round(wm.theory.margin_report(wm.SVC(kernel="linear").fit(X, y), X, y).margin, 6)
    2.0
    """
    estimator = unwrapped(model, through_pipelines=True).estimator
    if type(estimator).__module__.startswith("sklearn.svm."):
        raise TypeError(
            "margin_report needs one of widemargin's classifiers, and this "
            f"{type(estimator).__name__} is scikit-learn's. Import the class from widemargin."
        )
    if not (is_classifier(estimator) and hasattr(estimator, "certificate_")):
        raise TypeError(
            f"margin_report needs one of widemargin's classifiers, not {type(estimator).__name__}: "
            "a margin lies between two classes."
        )
    fitted = FittedModel(model)
    with using_threads(estimator.n_jobs):
        return _report(fitted, fitted.encode(X), y)


def _hyperplanes(model: FittedModel, rows: Matrix) -> tuple[Floats, Floats, sparse.csc_array]:
    """Of the binary problems: decision values (samples by problems), ``|w|^2``, and code."""
    machine, estimator, n_classes = model.machine, model.estimator, len(model.classes)
    if model.is_precomputed and rows.shape[0] != rows.shape[1]:
        raise ValueError(f"X must be the square kernel matrix of the fit, not shape {rows.shape}.")
    values = model.from_values(rows, np.asarray)
    code = (
        estimator._code
        if model.has_support_vectors
        else strategies.choose_code("ovr", n_classes, 0, None)
    )
    if machine is not None and type(machine.kernel) is not Linear:
        support = rows[machine.index] if model.is_precomputed else machine.support
        squared_norms = machine.weights.multiply(machine._sums(support)).sum(axis=0)
    elif machine is None and estimator.multi_class == "crammer_singer" and n_classes > 2:
        # Only differences of its scores mean anything, so its margins lie between pairs of classes.
        code, (first, second) = None, strategies.pairs(n_classes)
        values, weights = values[:, first] - values[:, second], Linear()._encode(estimator.coef_)
        squared_norms = weights.squared_distances(weights)[first, second]
    else:
        squared_norms = Linear()._diag(Linear()._encode(model.hyperplanes))
    return values, squared_norms, strategies.as_matrix(code, n_classes)


def _report(model: FittedModel, samples: Matrix, y: ArrayLike) -> MarginReport:
    estimator, machine = model.estimator, model.machine
    values, squared_norms, code = _hyperplanes(model, samples)
    if (labels := model.targets(y, samples)).min() < 0:
        unknown = np.ravel(y).tolist()[labels.argmin()]
        raise ValueError(f"y holds {unknown!r}, but the classes are {model.classes.tolist()}.")
    kernel = Linear() if machine is None else machine.kernel
    support = machine.weights.tocsc() if machine and model.has_support_vectors else None
    budget = cache_bytes("auto" if machine is None else estimator.cache_size)
    gram, n_dimensions = _feature_space(kernel, samples, budget)
    n, classes = len(labels), estimator.classes_
    n_trained = getattr(estimator, "shape_fit_", (n,))[0]
    whole_radius = _radius(gram) if _is_positive_semidefinite(kernel, gram) else math.nan
    # The fit leaves samples that belong on the margin this far from it.
    tolerance = float(np.clip(1.001 * estimator.certificate_.kkt_violation, 1e-7, 0.02))
    parts, worst = [], np.full(n, np.inf)
    for number in range(code.shape[1]):
        signs = code[:, [number]].toarray().ravel()
        rows = np.flatnonzero(signs[labels])
        margins = signs[labels[rows]] * values[rows, number]
        worst[rows] = np.minimum(worst[rows], margins)
        if len(rows) == n or math.isnan(whole_radius):
            radius = whole_radius
        else:
            radius = _radius(subset_of(gram, rows)) if len(rows) else 0.0
        norm = math.nan if math.isnan(radius) else math.sqrt(max(0, squared_norms[number]))
        count = (
            int(np.sum(margins <= 1 + tolerance)) if support is None else support[:, [number]].nnz
        )
        # How many samples one problem of several had is known only from the training labels.
        n_own = n_trained if code.shape[1] == 1 else len(rows) if n == n_trained else math.nan
        parts.append(
            MarginReport(
                weight_norm=norm,
                radius=radius,
                dimension=n_dimensions,
                vc_bound=_vc_bound(radius, norm, n_dimensions),
                leave_one_out_bound=count / n_own if n_own else 0.0,
                n_support=count,
                rows=rows,
                functional_margins=margins,
                sides=(classes[signs > 0].tolist(), classes[signs < 0].tolist()),
                _tolerance=tolerance,
            )
        )
    if len(parts) == 1:
        return parts[0]
    count = int(np.sum(worst <= 1 + tolerance)) if support is None else support.shape[0]
    return replace(
        max(parts, key=lambda part: part.weight_norm),
        radius=whole_radius,
        vc_bound=max(part.vc_bound for part in parts),
        leave_one_out_bound=count / n_trained,
        n_support=count,
        rows=np.arange(n),
        functional_margins=worst,
        sides=None,
        _parts=tuple(parts),
    )


def _vc_bound(radius: float, norm: float, n_dimensions: float) -> float:
    capacity = (radius * norm) ** 2 * (1 + 1e-9)  # Rounding must not take a whole number down.
    return min(math.floor(capacity), n_dimensions) + 1 if math.isfinite(capacity) else math.nan


def _feature_space(kernel: Any, rows: Matrix, budget: int) -> tuple[Gram, float]:
    """The samples' kernel matrix, and the dimension that the VC bound counts."""
    if kernel is None:
        return StoredGram(rows.toarray() if sparse.issparse(rows) else rows), math.inf
    samples = kernel._encode(rows)
    if type(kernel) is Linear:  # A ball does not care where the origin is, but rounding does.
        samples = samples.shifted(samples.centre())
    has_constant = type(kernel) is Polynomial and kernel.coef0 > 0  # The intercept stands for it.
    return build_gram(kernel, samples, budget), dimension(kernel, samples) - int(has_constant)


def _is_positive_semidefinite(kernel: Kernel | None, gram: Gram) -> bool:
    if kernel is not None and kernel._convex:
        return True
    probes = spread_over(len(gram), _PROBES)
    return bool(check_matrix(gram.block(probes, probes).astype(np.float32), probes, len(gram)))


def _radius(gram: Gram) -> float:
    """The distance from the best centre found to the furthest sample: never too small."""
    diagonal, rows = gram.diag(), np.arange(len(gram))
    from_first = diagonal + diagonal[0] - 2 * gram.block(rows, rows[:1])[:, 0]
    if not from_first.max() > 0:
        return 0.0
    problem = replace(enclosing_ball(diagonal), unit=1.0)
    coef = solve(problem, gram, Control(_BALL_TOL * from_first.max())).coef
    support = np.flatnonzero(coef)
    product = gram.matvec(rows, support, coef[support])
    return math.sqrt(max(0.0, (diagonal - 2 * product).max() + coef @ product))
