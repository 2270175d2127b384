"""A fitted model as scikit-learn's own estimators, which predict without widemargin."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from widemargin.fitted.model import FittedModel
from widemargin.io.foreign.pairwise import CLASSIFIERS, MACHINES, Pairwise
from widemargin.io.foreign.scaled import one_of_ours
from widemargin.io.foreign.scikit_steps import encoding_steps, no_counterpart
from widemargin.kernels import RBF, Linear, Polynomial, Sigmoid
from widemargin.kernels.featurewise import Chi2, Exponential, Laplacian
from widemargin.runtime.compat import set_libsvm_state, set_sigmoid
from widemargin.runtime.notes import warn


def to_sklearn(model: BaseEstimator) -> BaseEstimator:
    """Convert a fitted model to plain scikit-learn, with no retraining.

    Parameters
    ----------
    model : estimator
        A fitted SVM. It may be inside a search or a ``TableModel``.

    Returns
    -------
    estimator
        It predicts the same, and its pickle needs no widemargin. A ``TableModel`` gives a
        ``Pipeline`` that takes a data frame. Fitting it again does not repeat widemargin's fit.

    Raises
    ------
    TypeError
        The model is not one of widemargin's SVMs.
    ValueError
        Some part of the model has no counterpart in scikit-learn. The message names it.

    Examples
    --------
    >>> import widemargin as wm
    >>> plain = wm.io.to_sklearn(wm.SVC().fit([[0.0], [1.0]], ["no", "yes"]))
    >>> type(plain).__module__.startswith("sklearn"), plain.predict([[0.9]]).tolist()
    (True, ['yes'])
    """
    fitted = one_of_ours(model, "to_sklearn")
    steps = [] if fitted.table is None else encoding_steps(fitted.table._encoding)
    if fitted.machine is not None and (fitted.is_precomputed or not fitted.has_columns):
        raise no_counterpart(f"The kernel {fitted.machine.kernel or 'precomputed'!r}")
    if fitted.intervals is not None:
        warn("scikit-learn has no counterpart of the intervals, so this has only the predictions.")
    if fitted.machine is not None and not fitted.has_support_vectors:
        steps.append(("landmarks", _landmarks(fitted)))
    machine = _kernel_machine(fitted) if fitted.has_support_vectors else _linear_machine(fitted)
    steps.append(("svm", _with_decisions(machine, fitted)))
    if (names := getattr(fitted.estimator, "feature_names_in_", None)) is not None:
        (machine if len(steps) == 1 else steps[0][1]).feature_names_in_ = names
    return copy.deepcopy(Pipeline(steps) if len(steps) > 1 else steps[0][1])  # Sharing no arrays.


def _kernel_parameters(kernel: Any) -> dict[str, Any]:
    """As ``sklearn.svm`` takes them."""
    from sklearn.gaussian_process.kernels import Matern
    from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

    kind = type(kernel)
    if kind in (Linear, Polynomial, Sigmoid):
        name = {Linear: "linear", Polynomial: "poly", Sigmoid: "sigmoid"}[kind]
        return {"kernel": name, **kernel.get_params()}
    if kind is RBF:
        return {"kernel": "rbf", "gamma": kernel._gamma}
    if kind is Exponential and kernel._gamma:
        return {"kernel": Matern(1 / kernel._gamma, nu=0.5)}
    if kind in (Laplacian, Chi2):
        function = laplacian_kernel if kind is Laplacian else chi2_kernel
        return {"kernel": partial(function, gamma=kernel._gamma)}
    raise no_counterpart(f"The kernel {kernel!r}")


def _support(fitted: Any) -> Any:
    support = fitted.machine.support
    if sparse.issparse(support) and type(fitted.machine.kernel) in (Exponential, Chi2):
        raise no_counterpart(f"The kernel {fitted.machine.kernel!r} on sparse rows")
    return support


def _kernel_machine(fitted: Any) -> Any:
    from sklearn import svm

    estimator, width = fitted.estimator, _support(fitted).shape[1]
    if getattr(estimator, "_code", None) is not None:
        raise no_counterpart(f"A kernel machine with multi_class={estimator.multi_class!r}")
    voting = copy.copy(estimator)
    voting.break_ties, voting._sigmoids, voting._source = False, None, None
    parts, parameters = Pairwise.of(voting), _kernel_parameters(fitted.machine.kernel)
    kind = getattr(svm, MACHINES[parts.machine].__name__)
    shared = {"C", "nu", "break_ties", "decision_function_shape"} & kind().get_params().keys()
    machine = kind(**{name: getattr(estimator, name) for name in shared}, **parameters)
    coef, intercepts = fitted.scale * parts.coef, fitted.centre - fitted.scale * parts.rho
    counts = parts.counts if parts.machine in CLASSIFIERS else np.full(2, len(parts.index))
    # For two classes, what scikit-learn shows has the reverse of LIBSVM's sign.
    set_libsvm_state(machine, parts.support, coef, intercepts, counts, len(fitted.classes) == 2)
    machine.n_features_in_, machine.fit_status_ = width, 0
    if parts.machine in CLASSIFIERS:
        machine.classes_, machine.class_weight_ = fitted.classes, np.ones(len(fitted.classes))
    elif parts.machine == "one_class":
        machine.offset_ = -intercepts
    return machine


def _landmarks(fitted: Any) -> Any:
    """Gives the kernel's values with the landmarks, on which the model is linear."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.preprocessing import FunctionTransformer

    support, parameters = _support(fitted), _kernel_parameters(fitted.machine.kernel)
    if callable(function := parameters["kernel"]):  # Nystroem would call it for each pair.
        return FunctionTransformer(function, kw_args={"Y": support})
    step = Nystroem(**parameters, n_components=support.shape[0])
    step.components_, step.normalization_ = support, np.eye(support.shape[0])
    step.n_features_in_ = support.shape[1]
    return step


def _linear_machine(fitted: FittedModel) -> Any:
    from sklearn.svm import LinearSVC, LinearSVR

    coef = fitted.hyperplanes if fitted.machine is None else fitted.machine.weights.T
    coef = fitted.scale * (coef.toarray() if sparse.issparse(coef) else coef)
    machine = (LinearSVR if fitted.is_regression else LinearSVC)(C=fitted.estimator.C)
    machine.coef_ = coef[0] if fitted.is_regression else coef
    machine.intercept_ = fitted.scale * fitted.intercepts + fitted.centre
    machine.n_features_in_ = coef.shape[1]
    if not fitted.is_regression:
        machine.classes_ = fitted.classes
    return machine


def _with_decisions(machine: Any, fitted: FittedModel) -> Any:
    """With the probabilities and the threshold. Each wrapper is fitted to rows of zeros."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier

    estimator, rule, classes = fitted.estimator, fitted.rule, fitted.classes
    known = getattr(estimator, "_calibration", None)
    sigmoids = known.sigmoids if known else getattr(estimator, "_sigmoids", None)
    if sigmoids is None and rule is None:
        return machine
    if len(classes) > 2:
        raise no_counterpart("The way in which probabilities decide among over two classes")
    X, y = np.zeros((10, machine.n_features_in_)), np.tile(classes, 5)
    X = sparse.csr_matrix(X) if sparse.issparse(getattr(machine, "support_vectors_", 0)) else X
    threshold, positive, method = 0.0, 1, "decision_function"
    if sigmoids is not None:
        machine = CalibratedClassifierCV(FrozenEstimator(machine)).fit(X, y)
        set_sigmoid(machine, *sigmoids[0])
        weights = known.class_weight if known else estimator.class_weight_
        # A model that was converted from another program decides by its decision values.
        share = 1 / (1 + math.exp(sigmoids[0, 1])) if estimator._source else None
        threshold, method = share or weights[0] / weights.sum(), "predict_proba"
    if rule is not None and rule.threshold is not None:
        threshold, positive = rule.threshold, rule.positive
    settings = {"threshold": float(threshold), "response_method": method}
    label = classes.tolist()[positive]
    return FixedThresholdClassifier(FrozenEstimator(machine), pos_label=label, **settings).fit(X, y)
