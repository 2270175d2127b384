"""One view of every kind of fitted model: its encoded rows, its binary problems, its scores."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils.validation import check_consistent_length, column_or_1d

from widemargin.estimators.exact.base import KernelEstimator
from widemargin.estimators.expansion import KernelExpansion
from widemargin.estimators.kernel_choice import checked_rows
from widemargin.estimators.multiclass.class_scores import class_mixture, code_of
from widemargin.fitted.feature_groups import FeatureGroups
from widemargin.fitted.unwrapping import unwrapped
from widemargin.kernels import Linear
from widemargin.kernels.base import Input
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.runtime.threads import using_threads
from widemargin.samples.vectors import Vectors
from widemargin.tables.cells import as_strings, listed
from widemargin.tables.labels import find_label
from widemargin.tables.numerals import to_numbers

_VALUES_AT_ONCE = 2**22


class FittedModel:
    """A fitted model, out of its wrappers.

    Attributes
    ----------
    estimator : estimator
        The SVM itself.
    table, steps, scale, centre, rule, intervals
        As in ``Innermost``.
    machine : KernelExpansion or None
        In float64. None for a linear estimator, which has only weights.
    classes : ndarray
        Empty for regression and for one class.
    """

    def __init__(self, model: Any) -> None:
        inner = unwrapped(model, through_pipelines=True)
        self.estimator, self.table, self.steps = inner.estimator, inner.table, inner.steps
        self.scale, self.centre, self._encode = inner.scale, inner.centre, inner.encode
        self.rule, self.intervals = inner.rule, inner.intervals
        self.name = type(self.estimator).__name__
        if not hasattr(self.estimator, "_decision_values"):
            raise TypeError(
                f"A {self.name} cannot be explained or drawn. That takes one of "
                "widemargin's machines that gives each row one score, such as SVC or LinearSVR."
            )
        self.machine: KernelExpansion | None = getattr(self.estimator, "_machine", None)
        if self.machine is not None and self.machine.precision != "float64":
            self.machine = replace(self.machine, precision="float64")
        self.is_precomputed = self.machine is not None and self.machine.kernel is None
        self.takes: Input = "vectors" if self.machine is None else self.machine.takes
        self.takes_sequences = self.takes == "strings"
        self.classes = np.asarray(getattr(self.estimator, "classes_", ()))
        self.is_regression = is_regressor(self.estimator)
        self.has_labels = self.is_regression or len(self.classes) > 0
        # A linear estimator has none, and a low-rank one has landmarks.
        self.has_support_vectors = isinstance(self.estimator, KernelEstimator)

    def encode(self, X: Any) -> Matrix:
        """The rows as the machine takes them."""
        return checked_rows(self.estimator, self._encode(X), self.takes, reset=False)

    def feature_groups(self, is_sparse: bool) -> FeatureGroups:
        if self.table is not None:
            return FeatureGroups.of_encoding(self.table._encoding)
        names = getattr(self.estimator, "feature_names_in_", None)
        if names is None and self.steps is not None:
            with suppress(AttributeError):  # A step may not name its features.
                names = self.steps.get_feature_names_out()
        width = getattr(self.estimator, "n_features_in_", None)
        if width is None:
            return FeatureGroups.of_matrix(1, lambda _: "sample", False)
        name: Callable[[int], str] = "x{}".format if names is None else names.__getitem__
        return FeatureGroups.of_matrix(width, name, is_sparse)

    def widths(self, rows: Matrix) -> list[tuple[str, float, float]]:
        """Each column's learnt width, if any, and its share of the rows' squared distances.

        The largest share is first. A width alone misleads where the scaled columns' spreads differ.
        """
        if self.table is None or not (widths := getattr(self.table, "widths_", None)):
            return []
        variances = Vectors.of(rows).column_moments(np.ones(rows.shape[0]))[1]
        owners = [column for column, _ in self.table._encoding.features()]
        shares = pd.Series(variances / (variances.sum() or 1)).groupby(owners, sort=False).sum()
        ranked = shares.sort_values(ascending=False, kind="stable")
        return [(name, widths[name], share) for name, share in ranked.items()]

    @property
    def kernel(self) -> Any:
        """None if the score is linear in the rows' features, as it is if they are precomputed."""
        kernel = self.machine and self.machine.kernel
        return None if type(kernel) is Linear else kernel

    @property
    def support(self) -> Matrix | None:
        """The support vectors or landmarks, if the model keeps any."""
        if self.machine is None or self.machine.kernel is None or not len(self.machine.index):
            return None
        return self.machine.support

    @property
    def target_name(self) -> str:
        return getattr(self.table, "target_name_", None) or "target"

    @property
    def quantile(self) -> float | None:
        """The quantile of the target that the model predicts, if it is trained for one."""
        return getattr(self.estimator, "quantile", None)

    @property
    def positive_place(self) -> int | None:
        """Of two classes, whose score is meant by default. None if the model has no classes."""
        if not len(self.classes):
            return None
        chosen = None if self.table is None else self.table._positive
        return 1 if chosen is None else self.class_index(chosen)

    @property
    def has_columns(self) -> bool:
        """False for sequences, for other samples that are not rows, and if precomputed."""
        return hasattr(self.estimator, "n_features_in_") and not self.is_precomputed

    @property
    def support_classes(self) -> Indices | None:
        if not (len(self.classes) and self.has_support_vectors):
            return None
        return np.repeat(np.arange(len(self.classes)), self.estimator.n_support_)

    @cached_property
    def hyperplanes(self) -> Matrix:
        """Problems by features, when ``kernel`` is None."""
        if self.machine is None:
            coef = self.estimator.coef_
            return coef if sparse.issparse(coef) else np.atleast_2d(coef)
        if self.machine.kernel is not None:
            return self.machine.hyperplanes
        cells = self.machine.weights.tocoo()
        shape = (cells.shape[1], self.estimator.n_features_in_)
        return sparse.csr_array((cells.data, (cells.col, self.machine.index[cells.row])), shape)

    @cached_property
    def intercepts(self) -> Floats:
        if self.machine is not None:
            return self.machine.intercepts
        return np.broadcast_to(self.estimator.intercept_, self.hyperplanes.shape[:1]).astype(float)

    @cached_property
    def code(self) -> sparse.csr_array:
        return code_of(self.estimator)

    def class_index(self, label: Any) -> int:
        """The index of ``label`` in ``classes``."""
        if (found := find_label(label, self.classes)) is not None:
            return self.classes.tolist().index(found)
        names = [str(known) for known in self.classes]
        choices = f"one of {listed(names, 30)}" if names else f"left out for {self.name}"
        raise ValueError(
            f"The label says whose score is meant. It must be {choices}, not {label!r}."
        )

    def mixture(self, place: int | None = None) -> Floats:
        """How much of each binary problem goes into a class's score, or into the only score."""
        if not len(self.classes):
            return np.array([self.scale])
        return class_mixture(self.code, 1 if place is None else place)

    def constant(self, mixture: Floats) -> float:
        """The score's intercept."""
        return float(self.intercepts @ mixture + self.centre)

    def scores(self, rows: Matrix, mixture: Floats | None = None) -> Floats:
        """By default the only score, of a model with at most two classes."""
        mixture = self.mixture() if mixture is None else mixture
        return self.from_values(rows, lambda values: values @ mixture) + self.centre

    def from_values(self, rows: Matrix, reduce: Callable[[Floats], Any]) -> Any:
        """``reduce`` of the rows' decision values, which for many classes are too many to hold."""
        evaluate = self.estimator._scores if self.machine is None else self.machine.decision_values
        step = max(1, _VALUES_AT_ONCE // len(self.intercepts))
        with using_threads(self.estimator.n_jobs):
            starts = range(0, rows.shape[0], step)
            return np.concatenate([reduce(evaluate(rows[i : i + step])) for i in starts])

    def predict(self, rows: Matrix) -> Any:
        if self.is_regression:
            return self.scores(rows)
        if self.table is not None and self.rule is not None:
            return self.table._responses(rows)("predict")
        names = getattr(self.estimator, "feature_names_in_", None)
        if names is not None:  # Or it would warn that they are missing.
            rows = pd.DataFrame(rows.toarray() if sparse.issparse(rows) else rows, columns=names)
        return self.estimator.predict(rows)

    def class_margins(self, rows: Matrix) -> Floats:
        """(rows, classes): each class's margin over the closest other. 1 is the full margin.

        Two classes are compared in the problems that have them on opposite sides.
        """
        return self.from_values(rows, self._class_margins)

    def _class_margins(self, values: Floats) -> Floats:
        margins = np.empty((len(values), len(self.classes)))
        for place, (problems, contrasts) in enumerate(self._contrasts):
            margins[:, place] = (values[:, problems] @ contrasts).min(axis=1, initial=np.inf)
        # Crammer and Singer's margin is a difference of 1, where one against the rest's is 2.
        is_crammer_singer = str(getattr(self.estimator, "multi_class", "")) == "crammer_singer"
        return 2 * margins if is_crammer_singer and len(self.classes) > 2 else margins

    @cached_property
    def _contrasts(self) -> list[tuple[Indices, Matrix]]:
        """For each class its problems, and their weights in its margin over each other class."""
        found, by_problem = [], self.code.T.tocsr()
        for place in range(len(self.classes)):
            own = self.code[[place]]
            opposed = (by_problem[own.indices] * own.data[:, None] < 0).tocsc()
            counts = opposed.sum(axis=0)
            rivals = np.flatnonzero(counts)
            found.append((own.indices, opposed[:, rivals] * own.data[:, None] / counts[rivals]))
        return found

    @property
    def tube(self) -> float | None:
        """The error that a regression ignores, in the target's units, if it was given one."""
        epsilon = getattr(self.estimator, "epsilon", None)
        return epsilon * self.scale if epsilon else None

    def targets(self, y: Any, rows: Matrix) -> Any:
        """``y`` as numbers for regression, or as indices into ``classes``, with -1 if unknown."""
        if y is None:
            raise ValueError(f"For {self.name} this needs y, the rows' right answers.")
        check_consistent_length(rows, y)
        cells = pd.Series(column_or_1d(y), name="y")
        if self.is_regression:
            return to_numbers(cells)
        places = pd.Index(self.classes.astype(object)).get_indexer(cells.astype(object))
        if (places < 0).all():
            places = pd.Index(self.classes.astype(str)).get_indexer(as_strings(cells))
        if (places < 0).all():
            raise ValueError(
                f"The labels do not match the model's. It knows {listed(self.classes.tolist())}, "
                f"and y has {listed(cells.unique().tolist())}."
            )
        return places


def subsample(count: int, most: int) -> Indices:
    """At most ``most`` of ``range(count)``, in order: a random choice, but always the same one."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def check_count(name: str, value: Any, may_be_none: bool = False) -> None:
    if not (int(value) > 0 if isinstance(value, Integral) else may_be_none and value is None):
        raise ValueError(f"{name} must be a positive integer, not {value!r}.")
