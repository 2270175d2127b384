"""A label for each residue of a chain, from the window around it."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.exact.classifiers import SVC
from widemargin.runtime.arrays import Indices, Mask
from widemargin.runtime.inputs import SamplesLike
from widemargin.samples.strings import Alphabet, SequenceError, as_strings
from widemargin.solvers.certificate import Certificate
from widemargin.tables.trials import best_of

UNLABELLED = "?"

_PAST_THE_END = "-"
_WIDEST_WINDOW = 1001
_RESIDUES_AT_ONCE = 2**16


class ResidueLabeler(BaseEstimator):
    """Label each residue of a chain by classifying the window around it.

    A sample is a whole chain, so scikit-learn's splitters never divide one between folds. Its
    labels are a string with a character for each residue. A residue labelled ``?`` is seen in its
    neighbours' windows, but is neither learned from nor scored.

    Parameters
    ----------
    estimator : classifier, optional
        The classifier of windows. With a string kernel it gets them as strings, padded with ``-``
        past a chain's ends, and otherwise one-hot encoded. By default it is ``SVC(C=1.5, gamma=1.3
        / window)``.
    window : int, default=13
        An odd number of residues, at most 1001.

    Attributes
    ----------
    estimator_ : classifier
        The fitted classifier of windows.
    classes_ : ndarray of str
        The labels, sorted.
    certificate_ : Certificate
        The classifier's evidence that its fit is optimal.

    Examples
    --------
    >>> chains, states = ["MKAAELLKGPG", "GPVTVTVNG"], ["CHHHHHHHCCC", "CCEEEEE??"]
    >>> labeler = wm.sequences.ResidueLabeler(wm.SVC(C=100), window=5).fit(chains, states)
    >>> labeler.predict(chains[:1]).tolist()
    ['CHHHHHHHCCC']
    """

    def __init__(self, estimator: BaseEstimator | None = None, *, window: int = 13) -> None:
        self.estimator = estimator
        self.window = window

    def fit(self, X: SamplesLike, y: SamplesLike) -> Self:
        """Train the classifier on the window around each labelled residue.

        Parameters
        ----------
        X : list or Series of str
            The chains.
        y : list or Series of str
            For each chain, a string with a label for each residue.

        Returns
        -------
        self
            The fitted labeler.

        Raises
        ------
        ValueError
            ``window`` is not odd, or a chain and its labels differ in length.
        """
        self._check_window()
        estimator = default_classifier(self.window) if self.estimator is None else self.estimator
        windows, labels, _ = self._labelled_windows(X, y, estimator, letters := letters_of(X))
        self.estimator_ = clone(estimator).fit(windows, labels)
        self._letters = letters
        self._columns = getattr(X, "name", None), getattr(y, "name", None)
        return self

    def predict(self, X: SamplesLike) -> NDArray[np.object_]:
        """Label each residue.

        Parameters
        ----------
        X : list or Series of str
            The chains.

        Returns
        -------
        ndarray of shape (n_chains,)
            For each chain, a string with a label for each residue.
        """
        check_is_fitted(self)
        chains = as_strings(X)
        ends = np.cumsum([len(chain) for chain in chains], dtype=np.int64)
        batches = np.split(
            np.arange(len(chains)), np.flatnonzero(np.diff(ends // _RESIDUES_AT_ONCE))
        )
        labels = ""
        for batch in batches:
            if any(some := [chains[index] for index in batch]):
                windows = self._windows(some, self.estimator_, self._letters, slice(None))
                labels += "".join(self.estimator_.predict(windows))
        pieces = [labels[end - len(chain) : end] for chain, end in zip(chains, ends, strict=True)]
        return np.array(pieces, dtype=object)

    def score(self, X: SamplesLike, y: SamplesLike) -> float:
        """Compute the accuracy over the labelled residues. With three states this is Q3.

        Parameters
        ----------
        X : list or Series of str
            The chains.
        y : list or Series of str
            For each chain, a string with a label for each residue.

        Returns
        -------
        float
            The share of labelled residues that are predicted correctly.
        """
        chains = as_strings(X)
        labels, predicted = flat_labels(chains, y), flat_labels(chains, self.predict(chains))
        return float(np.mean((labels == predicted)[labels != UNLABELLED]))

    @property
    def classes_(self) -> NDArray[np.str_]:
        return self.estimator_.classes_

    @property
    def certificate_(self) -> Certificate:
        """The classifier's evidence that its fit is optimal."""
        return best_of(self.estimator_).certificate_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = False, True
        tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _check_window(self) -> None:
        window: Any = self.window
        if not (isinstance(window, Integral) and 0 < window <= _WIDEST_WINDOW and window % 2):  # type: ignore[operator]
            raise ValueError(
                f"window must be an odd number from 1 to {_WIDEST_WINDOW}, so that a residue is in "
                f"its middle, not {window!r}."
            )

    def _labelled_windows(
        self, X: Any, y: Any, estimator: Any, letters: Indices
    ) -> tuple[Any, Any, Indices]:
        """The windows around the labelled residues, their labels, and their chains' numbers."""
        chains = as_strings(X)
        known = (labels := flat_labels(chains, y)) != UNLABELLED
        owners = np.repeat(np.arange(len(chains)), list(map(len, chains)))
        return self._windows(chains, estimator, letters, known), labels[known], owners[known]

    def _windows(
        self, chains: list[str], estimator: Any, letters: Indices, wanted: Mask | slice
    ) -> Any:
        padding = _PAST_THE_END * (self.window // 2)
        text = padding.join(["", *chains, ""])
        lengths = [len(chain) for chain in chains]
        starts = np.arange(sum(lengths)) + len(padding) * np.repeat(range(len(chains)), lengths)
        starts = starts[wanted]
        kernel = getattr(getattr(estimator, "estimator", estimator), "kernel", None)
        if getattr(kernel, "_input", None) == "strings":
            return [text[start : start + self.window] for start in starts.tolist()]
        codes = Alphabet().encode([text]).codes
        ranks = np.minimum(np.searchsorted(letters, codes), len(letters) - 1)
        places = starts[:, None] + np.arange(self.window)
        columns = ranks[places] + len(letters) * np.arange(self.window)
        seen = (letters[ranks] == codes)[places].astype(np.float64)
        parts = seen.ravel(), columns.ravel(), np.arange(0, seen.size + 1, self.window)
        return sparse.csr_matrix(parts, (len(starts), len(letters) * self.window))

    def _export(self) -> dict[str, Any]:
        estimator = best_of(self.estimator_)
        return {"estimator": estimator, "letters": self._letters, "columns": self._columns}

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._check_window()
        check_is_fitted(fitted["estimator"])
        self.estimator_, self._letters = fitted["estimator"], fitted["letters"]
        sequences, labels = fitted["columns"]
        self._columns = sequences, labels
        if self._letters.ndim != 1 or not len(self._letters) or (np.diff(self._letters) <= 0).any():
            raise ValueError("its letters are not in order")


def default_classifier(window: int) -> SVC:
    return SVC(C=1.5, gamma=1.3 / window)


def letters_of(chains: Any) -> Indices:
    codes = Alphabet().encode([*as_strings(chains), _PAST_THE_END]).codes
    return np.unique(codes)[1:].astype(np.int64)


def flat_labels(chains: list[str], y: Any) -> Any:
    labels = as_strings(y)
    if len(labels) != len(chains):
        raise ValueError(f"There are {len(chains)} chains and {len(labels)} strings of labels.")
    for index, (chain, string) in enumerate(zip(chains, labels, strict=True)):
        if len(chain) != len(string):
            problem = f"has {len(chain)} residues and {len(string)} labels. Give one for each, "
            raise SequenceError(index, chain, f"{problem}with {UNLABELLED} where it is not known.")
    return np.array(list("".join(labels)), dtype="U1")
