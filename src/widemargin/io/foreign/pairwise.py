"""LIBSVM's layout of a model, which scikit-learn shares, to our estimators and back."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.estimators.exact.classifiers import SVC, NuSVC
from widemargin.estimators.exact.one_class import OneClassSVM
from widemargin.estimators.exact.regressors import SVR, NuSVR
from widemargin.estimators.origin import ModelOrigin
from widemargin.fitted.model import FittedModel
from widemargin.kernels import Kernel, Linear
from widemargin.runtime.arrays import Floats, Indices, Matrix
from widemargin.samples.vectors import SPARSE_BELOW

# In the order of svm-train's -s.
MACHINES: dict[str, Any] = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
CLASSIFIERS, REGRESSORS = ("c_svc", "nu_svc"), ("epsilon_svr", "nu_svr")
# LIBSVM's rho is infinite where a side has no weight. This stands for it: it decides alike, and
# its sums are finite, in float32 too.
INFINITE_RHO = 1e30


def _nothing() -> Any:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Pairwise:
    """LIBSVM's ``svm_model``.

    Each pair of labels has the value ``sum(coef * kernel) - rho``, positive for the earlier.

    Attributes
    ----------
    machine : str
        One of ``MACHINES``: LIBSVM's ``svm_type``.
    kernel : Kernel or None
        None if precomputed.
    support : matrix
        The support vectors, label by label. Empty if precomputed.
    index : ndarray
        Which training rows they are.
    coef : ndarray
        A column for each of them, with a row for each label but its own.
    labels : ndarray
        In any order. Empty, like ``counts``, unless it is a classifier.
    counts : ndarray
        How many support vectors each label has.
    prob_a, prob_b : ndarray
        Platt's A and B for each pair, or empty.
    spread : ndarray
        See ``ModelOrigin``.
    """

    machine: str
    kernel: Kernel | None
    support: Matrix
    index: Indices
    coef: Floats
    rho: Floats
    labels: Any = field(default_factory=_nothing)
    counts: Indices = field(default_factory=_nothing)
    prob_a: Floats = field(default_factory=_nothing)
    prob_b: Floats = field(default_factory=_nothing)
    spread: Floats = field(default_factory=_nothing)

    @property
    def has_probabilities(self) -> bool:
        return bool(len(self.prob_a) or len(self.spread))

    def estimator(self, parameters: dict[str, Any], couples_two: bool = False, **known: Any) -> Any:
        """A fitted estimator. ``known`` are fitted attributes, such as ``n_features_in_``."""
        model = MACHINES[self.machine](**parameters)
        classes, order = np.unique(self.labels, return_inverse=True)
        source = ModelOrigin(order, couples_two, self.spread.astype(np.float64))
        fitted: dict[str, Any] = {"n_iter_": 0, "n_support_": np.array([len(self.index)], np.int32)}
        weights, intercepts = sparse.csr_array(self.coef.T), -self.rho
        places = np.arange(len(self.index))
        if self.machine in CLASSIFIERS:
            weights, intercepts, sigmoids = self._by_problem(source)
            places = np.argsort(np.repeat(order, self.counts), kind="stable")
            model.probability = sigmoids is not None
            fitted = {
                "classes_": classes,
                "class_weight_": np.ones(len(classes)),
                "n_iter_": np.zeros(len(intercepts), np.int32),
                "n_support_": self.counts[np.argsort(order)].astype(np.int32),
                **{"code": None, "present": np.ones(len(classes), bool), "sigmoids": sigmoids},
            }
        fitted["machine"] = {
            "kernel": self.kernel,
            "index": self.index[places].astype(np.int64),
            "support": np.empty((0, 0)) if self.kernel is None else self.support[places],
            "weights": weights[places],
            "intercepts": intercepts,
        }
        convex = None if self.kernel is None else self.kernel._convex
        fitted["certificate"] = unchecked_certificate(len(intercepts), convex)
        fitted["shape_fit_"] = (len(places), known.get("n_features_in_", 0))
        model._restore({**fitted, "source": vars(source), "fit_status_": 0, **known})
        return model

    def _by_problem(self, source: ModelOrigin) -> tuple[Matrix, Floats, Floats | None]:
        count, (numbers, signs) = len(self.labels), source.problems()
        pair_of = np.zeros((count, count), np.int64)
        pair_of[np.triu_indices(count, 1)] = np.arange(len(numbers))
        rows, vectors = np.nonzero(self.coef)
        own = np.repeat(np.arange(count), self.counts)[vectors]
        pairs = (pair_of + pair_of.T)[own, rows + (rows >= own)]
        entries = (self.coef[rows, vectors] * signs[pairs], (vectors, numbers[pairs]))
        weights = sparse.csr_array(entries, shape=(len(self.index), len(numbers)))
        back = np.argsort(numbers)
        sigmoids = None
        if len(self.prob_a):
            sigmoids = np.column_stack([self.prob_a, self.prob_b * signs])[back]
        return weights, (-self.rho * signs)[back], sigmoids

    @classmethod
    def of(cls, estimator: Any) -> "Pairwise":
        """Raises ``ValueError`` for a way of deciding that is not a vote among pairs."""
        if not hasattr(estimator, "_machine"):
            return cls._of_linear(estimator)
        machine, source = estimator._machine, getattr(estimator, "_source", None)
        name = next((n for n, kind in MACHINES.items() if isinstance(estimator, kind)), None)
        parts = (machine.kernel, machine.support, machine.index)
        if not hasattr(estimator, "classes_"):
            coef, spread = machine.weights.T.toarray(), (source or ModelOrigin()).spread
            return cls(name or "epsilon_svr", *parts, coef, -machine.intercepts, spread=spread)
        classes = estimator.classes_
        if name is None and len(classes) == 2:  # Low rank. Its landmarks belong to no class.
            coef, counts = machine.weights.T.toarray(), np.array([len(machine.index), 0])
            return cls("c_svc", *parts, coef, -machine.intercepts, classes[::-1], counts)
        if name is None or estimator._code is not None:
            raise ValueError(
                "LIBSVM's files hold only models that set one class against one, and this "
                f"{type(estimator).__name__} sets classes against the rest, or by a code."
            )
        return cls._of_voting(name, estimator, source or ModelOrigin(np.arange(len(classes))))

    @classmethod
    def _of_voting(cls, name: str, estimator: Any, source: ModelOrigin) -> "Pairwise":
        machine, count, sigmoids = estimator._machine, len(source.order), estimator._sigmoids
        if estimator.break_ties and count > 2:
            raise ValueError("LIBSVM's files cannot hold break_ties=True. Set it to False.")
        if sigmoids is not None and not estimator._present.all():
            raise ValueError("LIBSVM's files cannot hold probabilities for a class of weight zero.")
        numbers, signs = source.problems()
        own = np.repeat(np.argsort(source.order), estimator.n_support_)
        places = np.argsort(own, kind="stable")
        entries = machine.weights[places].tocoo()
        pairs, own = np.argsort(numbers)[entries.col], own[places][entries.row]
        other = np.add(*np.triu_indices(count, 1))[pairs] - own
        coef = np.zeros((count - 1, len(places)))
        coef[other - (other > own), entries.row] = entries.data * signs[pairs]
        return cls(
            name,
            machine.kernel,
            machine.support if machine.kernel is None else machine.support[places],
            machine.index[places],
            coef,
            -machine.intercepts[numbers] * signs,
            estimator.classes_[source.order],
            estimator.n_support_[source.order],
            *(() if sigmoids is None else (sigmoids[numbers, 0], sigmoids[numbers, 1] * signs)),
        )

    @classmethod
    def _of_linear(cls, estimator: Any) -> "Pairwise":
        """Each weight vector is a support vector, and a pair's value is a difference of scores."""
        fitted = FittedModel(estimator)
        rows, intercepts = fitted.hyperplanes, fitted.intercepts
        index, one = np.arange(len(intercepts)), np.ones((1, 1))
        if not hasattr(estimator, "classes_"):
            return cls("epsilon_svr", Linear(), rows, index, one, -intercepts)
        count, source = len(estimator.classes_), getattr(estimator, "_source", None)
        if count == 2:
            order = np.array([1, 0]) if source is None else source.order
            sign, labels = (1 if order[0] else -1), estimator.classes_[order]
            counts = np.array([1, 0])
            return cls(
                "c_svc", Linear(), rows, index, sign * one, -sign * intercepts, labels, counts
            )
        order = (index if source is None else source.order)[::-1]  # Ties go to the later label.
        coef = np.where(np.arange(count - 1)[:, None] >= index, 1.0, -1.0)
        first, second = (intercepts[order][side] for side in np.triu_indices(count, 1))
        labels, counts = estimator.classes_[order], np.ones(count, np.int64)
        return cls("c_svc", Linear(), rows[order], index, coef, second - first, labels, counts)


def unchecked_certificate(problems: int, convex: bool | None) -> list[list[Any]]:
    """The saved form of a certificate that claims nothing: there are no training rows to check."""
    return [[False, convex, math.nan, math.nan, math.nan]] * problems


def in_faster_form(matrix: Matrix) -> Matrix:
    """A CSR matrix as an array, unless it is mostly zeros."""
    return matrix.toarray() if matrix.nnz >= SPARSE_BELOW * math.prod(matrix.shape) else matrix


def with_zero_weight_classes(model: Pairwise, labels: Floats, with_sigmoids: bool) -> Pairwise:
    """The model of all ``labels``, from one whose own are the ascending indices of some of them.

    LIBSVM lists a class that ``-w`` gives no weight, and lets it lose every pair.
    """
    count = len(labels)
    weighted = np.isin(np.arange(count), model.labels)
    first, second = (weighted[side] for side in np.triu_indices(count, 1))

    def by_pair(values: Floats, others: Floats | float) -> Floats:
        filled = np.full(len(first), others)
        filled[first & second] = values
        return filled

    counts, coef = np.zeros(count, np.int64), np.zeros((count - 1, len(model.index)))
    counts[weighted] = model.counts
    owners = np.repeat(np.arange(count), counts)
    for own in np.unique(owners):
        coef[np.ix_(np.delete(weighted, own), owners == own)] = model.coef[:, owners == own]
    rho = by_pair(model.rho, INFINITE_RHO * (second.astype(np.float64) - first))
    model = replace(model, labels=labels, counts=counts, coef=coef, rho=rho)
    if not with_sigmoids:
        return model
    # LIBSVM's probA of 0 makes NaN of an infinite rho, and it can then predict a zero-weight class.
    return replace(model, prob_a=by_pair(model.prob_a, -1.0), prob_b=by_pair(model.prob_b, 0.0))
