"""Warnings for kernels that are no kernels, and for fits that cannot be what was wanted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.estimators.fitting.training import SubproblemResult, Training
from widemargin.kernels import RBF, Linear, Polynomial, Sigmoid
from widemargin.kernels.featurewise import DistanceKernel
from widemargin.runtime.arrays import Floats, Indices, serial_dot, slices, spread_over
from widemargin.runtime.notes import note, warn
from widemargin.runtime.threads import serial_blas
from widemargin.solvers.certificate import Certificate, relative_gap
from widemargin.solvers.control import Stop
from widemargin.solvers.dual.objectives import objectives
from widemargin.solvers.protocol import Gram

_PROBES = 96
_ASYMMETRY = 1e-5  # Of the largest value: more than float32 rounding explains.
_INDEFINITE = 0.02  # The most negative eigenvalue, as a share of the largest in size.
_FLAT = 1e-3
_LOW = 0.1  # Flat enough to be the cause, if nearly all training rows get one label.
_ISOLATED = 1e-6
_FAR = 0.06  # A similarity that no ordinary sample has to its nearest neighbours.


def _is_symmetric(block: Floats) -> bool:
    return bool(np.abs(block - block.T).max() <= _ASYMMETRY * np.abs(block).max())


def symmetrised(matrix: Floats) -> Floats:
    """A precomputed kernel as the solver needs it: on an asymmetric one it could cycle for ever."""
    parts = slices(len(matrix), max(1, 2**20 // len(matrix)))
    skew = max(np.abs(matrix[part] - matrix[:, part].T).max() for part in parts)
    size = max(matrix.max(), -matrix.min())
    if skew > _ASYMMETRY * size:
        warn(
            "The precomputed matrix is not symmetric, so it is not a kernel. The mean of it and "
            "its transpose is used. Check that its rows and columns are the same samples."
        )
    return (matrix + matrix.T) / 2 if skew > 1e-14 * size else matrix


def check_is_kernel(kernel: Any, gram: Gram) -> None:
    """Look at a sample of any kernel that is not positive semi-definite by construction."""
    if kernel is not None and kernel._convex:
        return
    probes = spread_over(len(gram), _PROBES)
    block = gram.block(probes, probes)
    if not _is_symmetric(block):
        raise ValueError("The kernel is not symmetric: k(x, z) must equal k(z, x).")
    if isinstance(kernel, Sigmoid) and len(probes) > 2 and np.ptp(block) < _FLAT:
        warn(
            "The sigmoid kernel is nearly constant on this data, and is not positive "
            "semi-definite. Standardise the features, or use kernel='rbf'."
        )
        return
    # Coefficients have a fixed sum, so only curvature along directions that keep it matters.
    block -= block.mean(axis=0)
    block -= block.mean(axis=1, keepdims=True)
    with serial_blas:
        eigenvalues = np.linalg.eigvalsh(block)
    rounding = 1e-10 * abs(gram.diag()).max()
    if eigenvalues[0] < -max(_INDEFINITE * np.abs(eigenvalues).max(), rounding):
        remedy = "Standardise the features and lower gamma, or use kernel='rbf'."
        if not isinstance(kernel, Sigmoid):
            remedy = "If it holds distances, turn them into similarities, such as exp(-D**2)."
        warn(
            "The kernel is not positive semi-definite on this data (a sample has eigenvalues from "
            f"{eigenvalues[0]:.3g} to {eigenvalues[-1]:.3g}), so the fit may not be the best one. "
            + remedy
        )


def check_is_useful(
    training: Training, fits: Sequence[SubproblemResult], gamma_was_chosen: bool
) -> None:
    """Warn of a kernel to which all samples are alike, or none are."""
    n, kernel, first = len(training.gram), training.kernel, fits[0]
    if kernel is None or n < 10:
        return
    probes = spread_over(n, 12)
    radial = [part for part in kernel._walk() if isinstance(part, RBF | DistanceKernel)]
    widths = [f"gamma={part._gamma:.3g}" for part in radial]
    value_range = np.ptp(first.solution.product) / first.divisor
    if not widths:
        if isinstance(kernel, Linear | Polynomial) and value_range < _FLAT:
            _check_is_large_enough(training.gram.block(probes, probes))
        return
    setting, block = " and ".join(widths), _cosines(training.gram, probes, probes)
    # An outlier can set the scale, so that all the other samples are alike.
    mostly_flat = gamma_was_chosen and _gives_one_label(first) and np.median(block) > 1 - _LOW
    if (block.min() > 1 - _FLAT or mostly_flat) and np.ptp(block) > 1e-15:
        if gamma_was_chosen or value_range < 0.1:
            warn(
                f"With {setting} the kernel is nearly 1 for most pairs of samples, so predictions "
                "may be constant. Standardise the features, or raise gamma."
            )
    elif np.count_nonzero(first.solution.coef) > 0.8 * len(first.rows):
        similarities = _cosines(training.gram, probes, spread_over(n, 4096))
        nearest = np.where(similarities < 1 - 1e-9, np.abs(similarities), 0).max(axis=1)
        if np.median(nearest) < _ISOLATED and np.median(similarities) < _ISOLATED:
            warn(
                f"With {setting} the kernel is nearly 0 for all pairs of samples, so new rows "
                "will get a constant prediction. Scale the features, or use gamma='scale'."
            )


def check_gap(fit: SubproblemResult, certificate: Certificate) -> None:
    """Warn of a fit that met ``tol`` but could not close its duality gap."""
    problem, solution = fit.problem, fit.solution
    if problem.largest_gap is None or not certificate.converged or certificate.convex is False:
        return
    # No variable can gain more than the violation over its box, and the dual is at least w.w / 2.
    most = float(solution.violation + solution.noise) * float((problem.upper - problem.lower).sum())
    if most <= problem.largest_gap * serial_dot(fit.coef, solution.product) / 2:
        return
    # The solver's own products spare the float64 pass that the certificate makes.
    gap = relative_gap(*objectives(problem, solution.coef, solution.product, solution.rho))
    if gap > problem.largest_gap:
        cause = "the solver stalled there, or met a limit"
        if solution.violation < 1e4 * solution.noise:
            cause = "float64 rounding allows no smaller ones"
        warn(
            f"The fit reached tol, but its duality gap is {gap:.2g}. C times "
            f"the weights is so large for targets that span {problem.unit:.3g} that errors of "
            f"{max(solution.violation, solution.noise):.1g} outweigh the rest of the objective, "
            f"and {cause}. Lower C or the weights, or scale the targets up.",
            ConvergenceWarning,
        )


def check_flags_outliers(gram: Gram, fit: SubproblemResult, nu: float) -> None:
    """Say why one class leaves in a row that is far from all others, or flags no row at all.

    A row is flagged only if its coefficient is at its bound. Short of that, an isolated row gets
    just the coefficient that lifts its own score to the offset.
    """
    coef, weights, offset = fit.coef, fit.problem.upper, -fit.intercept
    if fit.solution.stop is not Stop.CONVERGED or offset <= 0 or len(coef) < 10:
        return
    is_inside, diagonal = fit.solution.product >= offset, gram.diag()[fit.rows]
    own = np.where(is_inside, coef * diagonal, 0.0)  # Its part of its own score.
    isolated = np.argsort(-own)[:8]
    if len(isolated := isolated[own[isolated] > offset / 4]):
        others = fit.rows[spread_over(len(coef), 1024)]
        similarities = _cosines(gram, fit.rows[isolated], others)
        similarities[fit.rows[isolated, None] == others] = 0
        nearest = np.sort(similarities, axis=1)[:, -2]  # Outliers may come in pairs.
        lowest = nearest.min()
        if 0 <= lowest < _FAR and _typical(gram, fit.rows) > max(_FAR / 2, 2 * lowest):
            place, closest = isolated[nearest.argmin()], similarities[nearest.argmin()].max()
            # The offset grows in step with nu, and must pass the most that this score can be.
            highest = weights[place] * diagonal[place] * (1 + closest)
            needed = min(1.0, 1.5 * nu * highest / offset)
            warn(
                f"Sample {fit.rows[place]} (counted from 0) is far from all others, but is not "
                f"flagged: with nu={nu:g} and {len(coef):,} samples, its similarity to itself is "
                f"enough to put it on the boundary. Raise nu to about {needed:.2g}, or train on "
                "ordinary samples only."
            )
            return
    if is_inside.all():
        note(
            f"No training row is flagged: with nu={nu:g} and {len(coef):,} rows, the boundary "
            "can pass through the most unusual ones. Raise nu to flag some."
        )


def _typical(gram: Gram, rows: Indices) -> float:
    """The median similarity of two of these rows."""
    probes = rows[spread_over(len(rows), _PROBES)]
    return float(np.median(_cosines(gram, probes, probes)))


def _gives_one_label(fit: SubproblemResult) -> bool:
    """Whether a classifier gives one side under a tenth of the training rows that it has."""
    if fit.problem.copies > 1 or not fit.problem.lower.any():
        return False
    given = np.mean(fit.decision_values > 0)
    had = np.mean(fit.problem.upper > 0)
    return bool(given < 0.1 * had or 1 - given < 0.1 * (1 - had))


def _cosines(gram: Gram, rows: Indices, cols: Indices) -> Floats:
    lengths = np.sqrt(np.maximum(gram.diag(), 1e-150))
    return gram.block(rows, cols) / lengths[rows, None] / lengths[cols]


def _check_is_large_enough(block: Floats) -> None:
    if 0 < np.ptp(block) < _ISOLATED:
        warn(
            f"The kernel's values differ by only {np.ptp(block):.1g} on this data, so predictions "
            "may be constant. Standardise the features, or raise C."
        )
