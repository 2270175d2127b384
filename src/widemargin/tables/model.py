"""``TableModel``: a table's encoding and an estimator, fitted and saved as one."""

import copy
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import ClassifierTags, RegressorTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from widemargin.estimators.fitting.plan import current_plan
from widemargin.estimators.multi_target import MultiTarget, target_columns
from widemargin.runtime.arrays import Floats, Matrix
from widemargin.runtime.compat import align_sparse
from widemargin.runtime.inputs import SamplesLike, SparseMatrix
from widemargin.runtime.notes import note, warn
from widemargin.solvers.certificate import Certificate
from widemargin.tables.column_kernels import (
    check_signs,
    for_encoded_rows,
    reads_columns,
    takes_negatives,
)
from widemargin.tables.decision_rule import DecisionRule, Respond
from widemargin.tables.defaults import default_class, new_machine
from widemargin.tables.encoding import MatrixEncoding, TableEncoding, learn_encoding
from widemargin.tables.intervals import Intervals
from widemargin.tables.records import RecordEncoder
from widemargin.tables.saving import export_fitted, restore_fitted
from widemargin.tables.scaling import METHODS, Scaling
from widemargin.tables.selection import check_selection, select_columns
from widemargin.tables.target_encoding import encode_target, encode_targets, target_numbers
from widemargin.tables.targets import infer_task
from widemargin.tables.trials import Trials, best_of
from widemargin.tables.widths import add_widths


def _estimator_has(method: str) -> Callable[["TableModel"], bool]:
    return lambda model: hasattr(model._inner, method)


class TableModel(BaseEstimator):
    """An SVM that takes a raw table: numbers, categories, booleans, dates, text and empty cells.

    It works out what each column holds, leaves identifiers out, encodes and scales the rest, and
    scales a regression target. At prediction, columns match by name, and new categories and empty
    cells are accepted. An array or sparse matrix of numbers is only scaled.

    Parameters
    ----------
    estimator : estimator, default=None
        The machine to train on the encoded rows. By default ``SVC`` or ``SVR``, as the target
        suggests, and their linear versions for a table with text. ``OnColumns`` in its kernel
        refers to the table's own columns.
    columns : dict of str to str, default=None
        How to read some of the columns, by name: ``"number"``, ``"category"`` (as written),
        ``"category-loose"`` (whatever the letter case), ``"boolean"``, ``"date"``, ``"date-dmy"``,
        ``"date-mdy"``, ``"text"``, ``"sequence"`` or ``"drop"``. The others are guessed.
    scale : {"auto", "standard", "range", "rank", "unit", "none"}, default="auto"
        Numbers get mean 0 and variance 1, or the range -1 to 1, or their ranks among the training
        values, or rows get length 1. A value beyond those of training has the rank of the nearest.
        ``"auto"`` is ``"standard"``, but ``"range"`` for sparse data and for columns that share one
        range, such as pixels. Sparse data is never centred. Nor do ``"auto"`` and ``"rank"`` centre
        for a kernel that takes no negative values.
    learn_widths : bool, default=False
        Whether to learn from the targets a width for each column, by which its scaled features are
        divided. A column that says little about the target then counts for little in the kernel.
    select : int, default=None
        How many columns to keep. They are chosen by recursive elimination with a linear SVM.

    Attributes
    ----------
    estimator_ : estimator
        The fitted machine. It takes the rows that ``encode`` returns.
    columns_ : dict of str to str
        The kind that each column was read as. Empty for a matrix of numbers.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. Only for classification.
    widths_ : dict of str to float
        Each column's width: the smaller, the more it counts. Only with ``learn_widths=True``.
    threshold_ : float
        The positive class is predicted from this score or probability up. Only if ``train`` was
        given a ``threshold``, or a ``cost`` for two classes.
    certificate_ : Certificate
        The machine's evidence that its fit is optimal.
    target_name_ : str or None
        The name of ``y``, if it had one.
    n_features_in_ : int
        How many columns the training table had.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, unless it was a matrix.

    Examples
    --------
    >>> import pandas as pd
    >>> import widemargin as wm
    >>> table = pd.DataFrame({"mass": ["3 kg", "4 kg", "40 kg", None], "pet": list("ccdd")})
    >>> model = wm.TableModel().fit(table, ["small", "small", "large", "large"])
    >>> model.columns_
    {'mass': 'number', 'pet': 'category'}
    >>> model.predict(pd.DataFrame({"pet": ["d"], "mass": ["35 kg"]})).tolist()
    ['large']
    """

    # The defaults serve pickles of version 0.1, which have none of these.
    learn_widths: bool = False
    select: int | None = None
    _targets: list[dict[str, Any]] | None = None  # Of several, as ``encode_targets`` gives them.
    _target_unit: str | None = None
    _rarer_class: Any = None  # Of two. Precision and recall are about it, unless one was chosen.
    _records: RecordEncoder | None = None
    # ``train`` adds these, and a new fit drops them.
    _positive: Any = None  # The class that the user chose.
    _rule: DecisionRule | None = None
    _intervals: Intervals | None = None
    _held_out_scores: dict[str, float] | None = None
    _peak_width: int | None = None  # To which the intervals of a BED file were cut.

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        columns: Mapping[str, str] | Mapping[int, str] | None = None,
        scale: str = "auto",
        learn_widths: bool = False,
        select: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.scale = scale
        self.learn_widths = learn_widths
        self.select = select

    def __sklearn_clone__(self) -> Self:
        if type(self.columns) is not dict:
            return super().__sklearn_clone__()
        # scikit-learn would clone each entry, and a wide table has thousands.
        other = copy.copy(self)
        other.columns = None
        return clone(other).set_params(columns=dict(self.columns))

    def fit(
        self, X: SamplesLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the encoding from ``X``, and train the estimator on the encoded rows.

        Parameters
        ----------
        X : data frame, array-like or sparse matrix
            A table of pandas, Polars or Dask, a matrix, or a list of texts or sequences.
        y : array-like of shape (n_samples,), default=None
            Labels or numbers. Without them, and by default, the model finds outliers. For a
            ``MultiTarget``, a column for each target.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice in the machine. Encoding and scaling ignore it.

        Returns
        -------
        self
            Fitted. If the fit fails, it stays as it was.
        """
        # Prepared on a copy, so that a fit that fails leaves an earlier one whole.
        fitted = TableModel(**{name: getattr(self, name) for name in TableModel._get_param_names()})
        if not current_plan.get().backend.fit_table(fitted, X, y, sample_weight):
            estimator, rows, target = fitted._prepare(X, y, sample_weight)
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            fitted.estimator_ = estimator.fit(rows, target, **weights)
        self.__dict__.pop("_names_shown", None)
        self.__dict__.update(vars(fitted))
        return self

    def _prepare(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Matrix, Any]:
        """Fit all but the estimator. Returns it unfitted, with the rows and target to fit it on."""
        estimator, rows, target = self._learn_encoding(X, y)
        given = target, is_regressor(estimator), sample_weight
        if self.select is not None:
            rows = select_columns(self._encoding, rows, *given, self.select)
        if self.learn_widths:
            rows = add_widths(self._encoding, rows, *given)
        return estimator, rows, target

    def _learn_encoding(self, X: Any, y: Any) -> tuple[Any, Matrix, Any]:
        """``_prepare``, before any columns are selected or given widths."""
        if not isinstance(self.learn_widths, bool | np.bool_):
            raise ValueError(f"learn_widths must be True or False, not {self.learn_widths!r}.")
        if self.scale not in METHODS:
            raise ValueError(f"scale must be one of {', '.join(METHODS)}, not {self.scale!r}.")
        if isinstance(y, str):
            raise TypeError(f"y takes the targets, not a column's name: give table.pop({y!r}).")
        centred = takes_negatives(self.estimator)
        self._encoding, rows = learn_encoding(X, self.columns, self.scale, centred)
        check_signs(self.estimator, self._encoding, rows)
        estimator = self._new_estimator(rows, y)
        self._positive = self._rule = self._intervals = self._held_out_scores = None
        self._peak_width = None
        self._trials: Trials | None = None  # Left by a search that chose this model's settings.
        return estimator, rows, self._learn_target(estimator, X, rows, y)

    def _new_estimator(self, rows: Matrix, y: Any) -> Any:
        """Unfitted, with its kernel made to suit the encoded rows."""
        if self.estimator is None:
            check_consistent_length(rows, y)
            task, why = infer_task(y, lambda: rows)
            note(f"Task: {task}, as {why} (change it with `estimator`).")
            kinds = set(self.columns_.values())
            estimator = new_machine(default_class(task, kinds), kinds, rows)
        else:
            estimator = clone(self.estimator)
        has_several = type(estimator) is MultiTarget
        if has_several and (self.learn_widths or self.select is not None):
            raise ValueError(
                "`learn_widths` and `select` follow one target, and there are several."
            )
        machine = estimator.estimator if has_several else estimator
        if self.select is not None:
            check_selection(self.select, self._encoding, rows, y)
            if reads_columns(machine):
                raise ValueError("`select` leaves columns out, and this kernel refers to some.")
        if isinstance(self._encoding, TableEncoding) and hasattr(machine, "kernel"):
            machine.kernel = for_encoded_rows(machine.kernel, self._encoding)
        return estimator

    def _learn_target(self, estimator: Any, X: Any, rows: Matrix, y: Any) -> Any:
        """``y`` as the estimator takes it. None if it takes none."""
        name, is_numeric = getattr(y, "name", None), is_regressor(estimator)
        self.target_name_ = None if name is None else str(name)
        self._target_scaling: Scaling | None = None
        self._target_unit = self._rarer_class = self._targets = None
        if y is None or not (is_classifier(estimator) or is_numeric):
            return None
        check_consistent_length(rows, y)
        if type(estimator) is MultiTarget:
            values, self._target_scaling, self._targets = encode_targets(y, is_numeric)
            return values
        is_used = self.columns_.get(self.target_name_ or "", "drop") != "drop"
        if is_used and isinstance(X, pd.DataFrame) and pd.Series(y).equals(X.get(name)):
            warn(
                f"The target, {name!r}, is also a column of X, so the model is given the answer. "
                "Leave that column out."
            )
        target = encode_target(y, self.target_name_, is_numeric)
        self._target_scaling, self._target_unit = target.scaling, target.unit
        self._rarer_class = target.rarer_class
        return target.values

    def _singles(self) -> dict[str, "TableModel"]:
        """Of several targets, a model for each by its name. Empty if there is only one."""
        singles = {}
        for number, facts in enumerate(self._targets or ()):
            single = singles[facts["name"]] = copy.copy(self)
            single.target_name_, single._target_unit = facts["name"], facts["unit"]
            single._rarer_class = facts["rarer_class"]
            single.estimator_ = self.estimator_.estimators_[number]
            single.estimator, single._targets = self.estimator_.estimator, None
            if (scaling := self._target_scaling) is not None:
                single._target_scaling = scaling.keeping(np.arange(len(scaling.scales)) == number)
        return singles

    def _unscale(self, predictions: Any) -> Any:
        """The estimator's predictions in the target's own units."""
        if self._target_scaling is None:
            return predictions
        return predictions * self._target_scaling.scales + self._target_scaling.centres

    def encode(self, X: SamplesLike) -> np.ndarray | SparseMatrix:
        """The rows as ``estimator_`` takes them.

        Parameters
        ----------
        X : data frame or array-like
            The rows. Columns match by name, or those of an array by their order in training.

        Returns
        -------
        ndarray or sparse matrix
            ``get_feature_names_out`` names its columns.
        """
        check_is_fitted(self)
        rows = self._encoding.encode(X)
        check_signs(self.estimator, self._encoding, rows)
        return align_sparse(rows)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """A name for each encoded feature.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Not used. scikit-learn passes it.

        Returns
        -------
        ndarray of str
            Such as ``age``, ``sex=male`` or ``review=awful``.
        """
        check_is_fitted(self)
        return np.array([name for _, name in self._encoding.features()], dtype=object)

    def predict(self, X: SamplesLike) -> np.ndarray:
        """Predict each row.

        Parameters
        ----------
        X : data frame or array-like
            The rows. Columns match by name, or those of an array by their order in training.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels, values in the target's own units, or -1 for an outlier and 1 for other rows.
            Several targets have a column each.
        """
        return self._responses(self.encode(X))("predict")

    def predict_one(self, record: Mapping[str, object]) -> str | float | list[str | float]:
        """Predict one record, without building a data frame. Many threads may call it at once.

        Parameters
        ----------
        record : mapping of str to value
            A value for each column that the model uses. ``None`` is missing. Other keys are
            ignored.

        Returns
        -------
        label or float
            What ``predict`` gives for the same row, as a Python value. Several targets give a list.

        Examples
        --------
        >>> import pandas as pd
        >>> import widemargin as wm
        >>> table = pd.DataFrame({"mass": [3, 4, 40, 35], "pet": list("ccdd")})
        >>> model = wm.TableModel().fit(table, ["small", "small", "large", "large"])
        >>> model.predict_one({"mass": 38, "pet": "d"})
        'large'
        """
        if not isinstance(record, Mapping):
            raise TypeError(f"predict_one takes a dict of cells, not a {type(record).__name__}.")
        if not hasattr(self, "estimator_"):  # The check looks at every attribute.
            check_is_fitted(self)
        if isinstance(encoding := self._encoding, MatrixEncoding):
            raise TypeError("This model's columns have no names. Call predict([row]).")
        if (encoder := self._records) is None or encoder.encoding is not encoding:
            encoder = self._records = RecordEncoder(encoding)
        rows = encoder.encode(record)
        check_signs(self.estimator, encoding, rows)
        return self._responses(rows)("predict").tolist()[0]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_records"}

    @available_if(lambda model: model._intervals is not None)
    def predict_interval(self, X: SamplesLike) -> Floats:
        """Each row's prediction interval, if ``train`` was given an ``interval``.

        Parameters
        ----------
        X : data frame or array-like
            The rows. Columns match by name, or those of an array by their order in training.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper bounds, in the target's own units.
        """
        return self._responses(self.encode(X))("predict_interval")

    def _responses(self, rows: Matrix, inner: Respond | None = None) -> Respond:
        """From a method's name to its answer for encoded ``rows``. Each is computed once.

        ``inner`` stands in for the estimator, if its answers are already known.
        """
        inner = cache(inner or (lambda method: getattr(self.estimator_, method)(rows)))

        def respond(method: str) -> Any:
            if method == "predict_interval" and self._intervals is not None:
                return self._intervals.bounds(rows, self._unscale(inner("predict")))
            if method == "predict" and self._rule is not None:
                return self.classes_[self._rule.places(inner)]
            return self._unscale(inner(method)) if method == "predict" else inner(method)

        return cache(respond)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: SamplesLike) -> Floats:
        """The estimator's decision values.

        Parameters
        ----------
        X : data frame or array-like
            The rows. Columns match by name, or those of an array by their order in training.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, positive for the second of ``classes_``.
        """
        rows = self.encode(X)
        return self.estimator_.decision_function(rows)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: SamplesLike) -> Floats:
        """Each class's probability, if the estimator has probabilities.

        Parameters
        ----------
        X : data frame or array-like
            The rows. Columns match by name, or those of an array by their order in training.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        rows = self.encode(X)
        return self.estimator_.predict_proba(rows)

    def score(self, X: SamplesLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """How well the model predicts ``y``.

        Parameters
        ----------
        X : data frame or array-like
            The rows. Columns match by name, or those of an array by their order in training.
        y : array-like of shape (n_samples,)
            The right answers.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        float
            Accuracy, or R² for regression.
        """
        from sklearn.metrics import accuracy_score, r2_score

        if self._targets and not is_regressor(self):
            return self.estimator_.score(self.encode(X), y, sample_weight)
        predictions = self.predict(X)
        if not is_regressor(self):
            return float(accuracy_score(y, predictions, sample_weight=sample_weight))
        if self._targets:
            pairs = zip(self._targets, target_columns(y), strict=True)
            y = np.column_stack([target_numbers(cells, facts["unit"]) for facts, cells in pairs])
        else:
            y = target_numbers(y, self._target_unit)
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self.estimator_.classes_

    @property
    def certificate_(self) -> Certificate:
        """The estimator's evidence that its fit is optimal."""
        return best_of(self.estimator_).certificate_

    @property
    def columns_(self) -> dict[str, str]:
        """The kind that each column was read as. Empty for a matrix of numbers."""
        return self._encoding.kinds() if isinstance(self._encoding, TableEncoding) else {}

    @property
    def widths_(self) -> dict[str, float]:
        """Each column's width: the smaller, the more it counts."""
        if (widths := self._encoding.scaling.widths) is None:
            raise AttributeError("widths_ is only available with learn_widths=True")
        pairs = zip(self._encoding.features(), widths.tolist(), strict=True)
        return {column: width for (column, _), width in pairs}

    @property
    def threshold_(self) -> float:
        """The positive class is predicted from this score or probability up."""
        if self._rule is None or self._rule.threshold is None:
            raise AttributeError("threshold_ is only available if train chose a threshold")
        return self._rule.threshold

    @property
    def n_features_in_(self) -> int:
        """How many columns the training table had."""
        encoding = self._encoding
        return encoding.width if isinstance(encoding, MatrixEncoding) else len(encoding.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, unless it was a matrix."""
        if isinstance(self._encoding, MatrixEncoding):
            raise AttributeError("The model was trained on a matrix, whose columns have no names.")
        return vars(self).get("_names_shown", np.array(self._encoding.names, dtype=object))

    @feature_names_in_.setter
    def feature_names_in_(self, names: np.ndarray | None) -> None:
        # SHAP clears them on its copy, and then passes arrays with the columns in training order.
        self._names_shown = names

    @property
    def _inner(self) -> Any:
        return getattr(self, "estimator_", self.estimator)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        if self._inner is not None:
            tags.estimator_type = get_tags(self._inner).estimator_type
            tags.classifier_tags = ClassifierTags() if is_classifier(self._inner) else None
            tags.regressor_tags = RegressorTags() if is_regressor(self._inner) else None
            tags.target_tags.required = get_tags(self._inner).target_tags.required
        return tags

    def _export(self) -> dict[str, Any]:
        return export_fitted(self)

    def _restore(self, fitted: dict[str, Any]) -> None:
        restore_fitted(self, fitted)
