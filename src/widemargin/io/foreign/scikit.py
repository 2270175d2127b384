"""Fitted scikit-learn SVMs. They are known by their classes' names, and never imported."""

import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.linear.machines import LinearSVC, LinearSVR
from widemargin.io.foreign.liblinear import linear_estimator
from widemargin.io.foreign.libsvm import KERNELS
from widemargin.io.foreign.pairwise import CLASSIFIERS, MACHINES, Pairwise
from widemargin.io.foreign.scaled import OURS, with_scaling
from widemargin.kernels.base import Function
from widemargin.runtime.compat import libsvm_state
from widemargin.samples.base import as_rows
from widemargin.tables.model import TableModel
from widemargin.tables.scaling import Scaling
from widemargin.tables.trials import best_of

_KERNEL_MACHINES = {kind.__name__: machine for machine, kind in MACHINES.items()}
_LINEAR_MACHINES = {"LinearSVC": LinearSVC, "LinearSVR": LinearSVR}
_RECORDS = (
    *("n_features_in_", "feature_names_in_", "shape_fit_", "fit_status_", "n_iter_"),
    *("classes_", "class_weight_"),
)


def from_sklearn(model: BaseEstimator) -> BaseEstimator:
    """Convert a fitted scikit-learn SVM to widemargin's equivalent, with no retraining.

    Parameters
    ----------
    model : estimator
        One of the estimators of ``sklearn.svm``; a search, whose best model is converted; or a
        ``Pipeline`` of scalers and an SVM, scikit-learn's or widemargin's.

    Returns
    -------
    estimator
        It predicts the same. A pipeline gives a ``TableModel``. The figures of a converted
        machine's certificate are NaN.

    Raises
    ------
    TypeError
        The model, or a step of the pipeline, has no equivalent. The message names it.
    ValueError
        A class had no weight in training.
    """
    model = best_of(model)
    if isinstance(model, Pipeline):
        return _from_pipeline(model)
    name, module = type(model).__name__, type(model).__module__
    is_theirs = module.startswith("sklearn") and name in (*_KERNEL_MACHINES, *_LINEAR_MACHINES)
    if not (is_theirs or isinstance(model, (*OURS, TableModel))):
        raise TypeError(
            f"Cannot convert a {name}: only scikit-learn's own SVMs convert, alone, in a search, "
            "or after scalers in a Pipeline."
        )
    check_is_fitted(model)
    if not is_theirs:
        return model
    model = copy.deepcopy(model)  # The two must share no arrays.
    parameters = model.get_params(deep=False)
    known = {record: getattr(model, record) for record in _RECORDS if hasattr(model, record)}
    if name in _KERNEL_MACHINES:
        parts = _pairwise(model, _KERNEL_MACHINES[name])
        return parts.estimator(parameters, couples_two=True, **known)
    coef = model.coef_.astype(np.float64)
    return linear_estimator(_LINEAR_MACHINES[name](**parameters), coef, model.intercept_, **known)


def _pairwise(model: Any, machine: str) -> Pairwise:
    support, state = model.support_vectors_, partial(libsvm_state, model)
    if callable(model.kernel):
        kernel, support = Function(model.kernel), as_rows(state("X"))[model.support_]
    else:
        values = {"degree": model.degree, "gamma": float(state("gamma")), "coef0": model.coef0}
        kind, names = next(entry[1:] for entry in KERNELS.values() if entry[0] == model.kernel)
        kernel = kind(**{name: values[name] for name in names})
        support = support.astype(np.float64)
    coef = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    coef, rho = coef.astype(np.float64), -np.asarray(model.intercept_, np.float64)
    if machine not in CLASSIFIERS:
        return Pairwise(machine, kernel, support, model.support_, coef, rho)
    if len(model.n_support_) != len(model.classes_):
        raise ValueError(
            "Cannot convert this model: a class had no weight in training, after which "
            "scikit-learn mixes up the labels. Train it again with widemargin."
        )
    sign = -1 if len(model.classes_) == 2 else 1  # scikit-learn reverses LIBSVM's sign for two.
    classes = (model.classes_, model.n_support_, state("probA"), state("probB"))
    return Pairwise(machine, kernel, support, model.support_, sign * coef, sign * rho, *classes)


def _from_pipeline(pipeline: Any) -> Any:
    steps = [(n, step) for n, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    estimator: Any = from_sklearn(pipeline[-1])
    if not steps:
        return estimator
    if not (isinstance(estimator, OURS) and hasattr(estimator, "n_features_in_")):
        raise TypeError(f"Cannot convert a Pipeline that ends in {pipeline[-1]!r}.")
    width, method = estimator.n_features_in_, "standard"
    centres, scales = np.zeros(width), np.ones(width)
    for place, (name, step) in enumerate(steps, 1):
        if type(step) is Normalizer and step.norm == "l2" and place == len(steps):
            method = "unit"
            continue
        centre, scale = _centre_and_scale(name, step)
        centres, scales = centres + centre * scales, scales * scale
    estimator = copy.copy(estimator)
    estimator.__dict__.pop("feature_names_in_", None)  # The TableModel checks the names now.
    names = getattr(steps[0][1], "feature_names_in_", None)
    return with_scaling(estimator, Scaling(method, centres, scales), names)


def _centre_and_scale(name: str, step: Any) -> tuple[Any, Any]:
    if type(step) is StandardScaler:
        return step.mean_ if step.with_mean else 0, step.scale_ if step.with_std else 1
    if type(step) is RobustScaler:
        return step.center_ if step.with_centering else 0, step.scale_ if step.with_scaling else 1
    if type(step) is MinMaxScaler and not step.clip:
        return -step.min_ / step.scale_, 1 / step.scale_
    if type(step) is MaxAbsScaler and not step.get_params().get("clip"):  # New in scikit-learn 1.8.
        return 0, step.scale_
    raise TypeError(
        f"Cannot convert the step {name!r}, {step!r}: only StandardScaler, MinMaxScaler, "
        "MaxAbsScaler and RobustScaler convert, without clipping, and a last Normalizer('l2'). "
        "Keep the Pipeline, and replace its last step by from_sklearn(pipeline[-1])."
    )
