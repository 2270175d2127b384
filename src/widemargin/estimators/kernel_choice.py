"""From an estimator's parameters and its input to a kernel object and rows that it can take."""

import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import column_or_1d, validate_data

from widemargin.kernels import RBF, Kernel, Linear, OnColumns, Polynomial, Sigmoid
from widemargin.kernels.base import Input
from widemargin.kernels.featurewise import BY_NAME, DistanceKernel
from widemargin.kernels.frames import as_kernel
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.notes import warn
from widemargin.samples.base import as_rows
from widemargin.samples.frames import FrameRows
from widemargin.samples.vectors import Vectors, is_ready

_DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0}


def input_of(kernel: Any) -> Input:
    """What rows a ``kernel`` parameter takes."""
    if isinstance(kernel, Kernel):
        return kernel._input
    return "anything" if callable(kernel) else "vectors"


def checked_rows(
    estimator: Any, X: Any, takes: Input, reset: bool, keeps_float32: bool = False
) -> Matrix:
    """``X`` as an array or CSR matrix. Records its columns if ``reset``, else compares them."""
    if takes == "vectors":
        dtypes = (np.float64, np.float32)[: 1 + (keeps_float32 and not sparse.issparse(X))]
        if is_ready(X, dtypes) and not hasattr(estimator, "feature_names_in_"):
            if reset:
                estimator.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(estimator, "n_features_in_", None):
                return X
        options = {"accept_sparse": "csr", "dtype": list(dtypes), "order": "C"}
        try:
            return validate_data(estimator, X, reset=reset, **options)
        except ValueError as error:
            if "could not convert string" not in str(error):
                raise
            raise ValueError(
                f"{error}. For a table with categories or text, wrap the estimator in TableModel. "
                "For sequences, give it a string kernel, such as kernels.Spectrum(3)."
            ) from None
    kernel = getattr(estimator, "kernel", None)
    keeps_frame = hasattr(X, "columns") and callable(kernel) and not isinstance(kernel, Kernel)
    rows = FrameRows.of(X) if keeps_frame else as_rows(X)
    if not rows.shape[0]:
        raise ValueError("X has no samples. At least one is needed.")
    if takes == "anything" and rows.ndim == 2 and (reset or hasattr(estimator, "n_features_in_")):
        table = X if hasattr(X, "columns") else rows
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    elif reset:
        vars(estimator).pop("n_features_in_", None)
        vars(estimator).pop("feature_names_in_", None)
    return rows


def checked_targets(estimator: Any, y: Any, rows: Matrix) -> Any:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(y, warn=True)
    if len(y) != rows.shape[0]:
        check_consistent_length(rows, y)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError(f"Input y contains NaN or infinity, at sample {np.isfinite(y).argmin()}.")
    return y


def resolve_kernel(estimator: Any, rows: Matrix, weights: Floats) -> Kernel | None:
    """A private copy of the estimator's kernel, with ``gamma`` as a number. None if precomputed."""
    kernel = estimator.kernel
    if isinstance(kernel, Kernel):
        _warn_of_unused(estimator, kernel)
        kernel = copy.deepcopy(kernel)._checked()
        for part in kernel._walk():
            # From here on the rows have no names.
            if isinstance(part, OnColumns) and not part._is_mask():
                part.columns = part._positions(getattr(estimator, "feature_names_in_", None))
        return kernel
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        raise TypeError(f"kernel takes an object, not a class: write {kernel.__name__}(...).")
    if callable(kernel):
        return as_kernel(kernel, rows)
    if kernel == "precomputed":
        return None
    if kernel == "linear":
        return Linear()
    if kind := BY_NAME.get(kernel):
        if not issubclass(kind, DistanceKernel):
            return kind()
        return kind(resolve_gamma(estimator.gamma, rows, weights, kind))._checked()
    gamma = resolve_gamma(estimator.gamma, rows, weights)
    if kernel == "poly":
        return Polynomial(estimator.degree, gamma, estimator.coef0)
    return RBF(gamma) if kernel == "rbf" else Sigmoid(gamma, estimator.coef0)


def _warn_of_unused(estimator: Any, kernel: Kernel) -> None:
    for name, default in _DEFAULTS.items():
        if (value := getattr(estimator, name)) != default:
            own = [key for key in kernel.get_params() if key.rpartition("__")[2] == name]
            remedy = "Leave it out."
            if own:
                remedy = f"Set it in the kernel, where a search finds it as kernel__{own[0]}."
            warn(f"{name}={value} is ignored: a kernel object has its own parameters. {remedy}")


def resolve_gamma(
    gamma: float | str, rows: Matrix, weights: Floats, kind: type[DistanceKernel] | None = None
) -> float:
    """``"scale"`` pools the variance of all entries, unless the ``kind`` has a rule of its own.

    It counts a row of weight 2 as two rows.
    """
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1 / rows.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        means, variances = Vectors(rows).densify_if_full().column_moments(weights)
        level = means.sum() / len(means)
        spread = float(variances.sum() + np.square(means - level).sum())
    if not np.isfinite(spread):
        raise ValueError("The features' variance is too large for float64. Scale the features.")
    # Constant data has a variance of zero, but for the rounding of its mean.
    if kind is not None:
        varies = np.sqrt(variances) > np.maximum(1e-15 * np.abs(means), 1e-50)
        return 1 / (kind._spread(means[varies], variances[varies]) or 1.0)
    return 1 / spread if spread > max(len(means) * (1e-15 * level) ** 2, 1e-300) else 1.0


def checked_matrix(matrix: Matrix) -> Floats:
    """A precomputed kernel, with one column for each training sample."""
    if matrix.shape[1] != matrix.shape[0]:
        raise ValueError(
            f"A precomputed kernel must be a square matrix in fit, but X has shape {matrix.shape}."
        )
    return matrix.toarray() if sparse.issparse(matrix) else matrix
