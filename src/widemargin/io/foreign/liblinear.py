"""LIBLINEAR's model files."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from widemargin.estimators.linear.machines import LinearSVC, LinearSVR
from widemargin.estimators.origin import ModelOrigin
from widemargin.io.foreign.libsvm import on_features
from widemargin.io.foreign.pairwise import Pairwise, unchecked_certificate
from widemargin.io.foreign.text import Lines, ModelHeader
from widemargin.kernels import Linear
from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import FilePath

_CLASSIFIERS: dict[str, dict[str, Any]] = {
    "L2R_L2LOSS_SVC_DUAL": {},
    "L2R_L2LOSS_SVC": {},
    "L2R_L1LOSS_SVC_DUAL": {"loss": "hinge"},
    "MCSVM_CS": {"multi_class": "crammer_singer"},
    "L1R_L2LOSS_SVC": {"penalty": "l1"},
}
_REGRESSORS: dict[str, dict[str, Any]] = {
    "L2R_L2LOSS_SVR": {"loss": "squared_epsilon_insensitive"},
    "L2R_L2LOSS_SVR_DUAL": {"loss": "squared_epsilon_insensitive"},
    "L2R_L1LOSS_SVR_DUAL": {},
}
_ONE_CLASS, _LOGISTIC = "ONECLASS_SVM", ("L2R_LR", "L1R_LR", "L2R_LR_DUAL")
_KEYWORDS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho")


def read_liblinear_model(
    path: FilePath, *, n_features: int | None = None, range_path: FilePath | None = None
) -> BaseEstimator:
    """Read an SVM that LIBLINEAR trained.

    Parameters
    ----------
    path : str or path-like
        The model file. It may be compressed.
    n_features : int, optional
        How many columns the rows will have. By default, up to the last one that the file mentions.
    range_path : str or path-like, optional
        The file that ``svm-scale -s`` saved. The result is then a ``TableModel``, which takes
        unscaled rows.

    Returns
    -------
    LinearSVC, LinearSVR, OneClassSVM or TableModel
        A fitted estimator. The figures of its certificate are NaN.

    Raises
    ------
    ValueError
        The file is malformed, is cut short, or holds a logistic regression.
    """
    lines = Lines(path)
    header = ModelHeader(lines, "LIBLINEAR", _KEYWORDS, "w")
    solver = header.choice("solver_type", (*_CLASSIFIERS, *_REGRESSORS, _ONE_CLASS, *_LOGISTIC))
    if solver in _LOGISTIC:
        raise header.fault("solver_type", f"{solver} is a logistic regression, not an SVM")
    labels = header.labels(header.whole("nr_class", 2)) if solver in _CLASSIFIERS else ()
    columns = len(labels) if len(labels) > 2 or solver == "MCSVM_CS" else 1
    width, bias = header.whole("nr_feature"), header.number("bias")
    if (found := len(lines) - header.end) != width + (bias >= 0):
        cause = f"does not match the {found:,} lines of weights: the file is cut short or altered"
        raise header.fault("nr_feature", cause)
    table = lines.table(header.end, len(lines), columns, "a feature's weights")
    with np.errstate(over="ignore"):
        intercepts = bias * table[-1] if bias >= 0 else np.zeros(columns)
    if not np.isfinite(intercepts).all():
        raise header.fault("bias", "is too large for float64")
    by_index = sparse.csr_matrix(np.vstack([np.zeros(columns), table[:width]]).T)
    parameters: dict[str, Any] = {
        "fit_intercept": bias > 0,
        "intercept_scaling": bias if bias > 0 else 1.0,
    }

    def build(select: Any, n_features: int) -> Any:
        coef = select(by_index).toarray()
        if solver == _ONE_CLASS:
            rho = header.numbers("rho", 1)
            parts = Pairwise("one_class", Linear(), coef, np.arange(1), np.ones((1, 1)), rho)
            return parts.estimator({"kernel": "linear"}, n_features_in_=n_features)
        if solver in _REGRESSORS:
            model = LinearSVR(**parameters, **_REGRESSORS[solver])
            return linear_estimator(model, coef[0], intercepts)
        return _classifier(
            LinearSVC(**parameters, **_CLASSIFIERS[solver]), coef, intercepts, labels
        )

    return on_features(build, np.array([max(1, width)]), n_features, range_path)[0]


def _classifier(model: LinearSVC, coef: Floats, intercepts: Floats, labels: Any) -> Any:
    classes, order = np.unique(labels, return_inverse=True)
    known = {"classes_": classes, "source": vars(ModelOrigin(order))}
    if len(labels) > 2:
        back = np.argsort(order)
        return linear_estimator(model, coef[back], intercepts[back], **known)
    sign = 1 if order[0] else -1  # A positive score in the first column means the first label.
    return linear_estimator(model, sign * coef[:1], sign * intercepts[:1], **known)


def linear_estimator(model: Any, coef: Any, intercepts: Any, **known: Any) -> Any:
    """``model``, fitted with these weights. ``known`` are its other fitted attributes."""
    fitted = {"coef_": coef, "intercept_": intercepts if model.fit_intercept else 0.0}
    fitted |= {"n_features_in_": coef.shape[-1], "n_iter_": 0}
    model._restore({**fitted, "certificate": unchecked_certificate(1, True), **known})
    return model
