"""``evaluate``: a model's scores on rows whose right answers are known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import confusion_matrix
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.exact.quantile import QuantileSVR
from widemargin.fitted.unwrapping import one_target, singles_of
from widemargin.io.model_file import load
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.sequences.chains import confusion
from widemargin.sequences.residues import UNLABELLED, ResidueLabeler, flat_labels
from widemargin.tables.cells import blanked
from widemargin.tables.labels import rarer_class
from widemargin.tables.trials import best_of
from widemargin.validation.metrics import (
    CORRELATIONS,
    by_class,
    classification_scores,
    interval_scores,
    quantile_scores,
    regression_scores,
)
from widemargin.workflow.dataset import Data, Dataset, naming
from widemargin.workflow.measures import by_target
from widemargin.workflow.model_input import (
    OF_RESIDUES,
    ModelInput,
    read_chains,
    takes_strings,
    warn_of_loose_labels,
)
from widemargin.workflow.option import with_keywords
from widemargin.workflow.options import EvaluateOptions
from widemargin.workflow.parts import in_parts
from widemargin.workflow.prediction import chosen_class
from widemargin.workflow.prediction_columns import Recorded, prediction_columns
from widemargin.workflow.target_arrays import with_target_column

_MOST_CLASSES_COMPARED = 12


@dataclass(frozen=True)
class Evaluation:
    """The ``scores`` of ``count`` rows, a ``table`` by class, and what auPRC is ``about``."""

    scores: dict[str, float]
    count: int
    table: pd.DataFrame | None = None
    about: str | None = None

    def facts(self) -> dict[str, Any]:
        """The object that ``evaluate --json`` prints."""
        table = {} if self.table is None else self.table.rename(index=str).to_dict("index")
        positive = self.about if "average_precision" in self.scores else None
        return {"rows": self.count, "scores": self.scores, "positive": positive, "table": table}


@with_keywords(EvaluateOptions)
def evaluate(
    model: BaseEstimator | FilePath,
    data: Data | ArrayLike,
    target: str | int | ArrayLike | None = None,
    **options: Any,
) -> dict[str, float]:
    """Score a model on rows whose right answers are known, as ``widemargin evaluate`` does.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or its file.
    data : path, data frame or array
        In any format that ``train`` takes. Columns match by name.
    target : str, int or array, default=None
        The column of right answers, or an array or a series of them. By default the column of
        training.
    **options

    Returns
    -------
    dict of str to float
        For classes, ``"accuracy"`` and ``"balanced_accuracy"``, and with probabilities
        ``"log_loss"``. For two, also ``"roc_auc"``, and the ``"average_precision"`` of the
        ``positive`` class, or else of the one that was rarer in training. For regression, ``"r2"``,
        ``"root_mean_squared_error"`` and ``"mean_absolute_error"``. For outliers, their
        ``"outlier_share"``. For residues, ``"accuracy"``. A model that was trained with costs adds
        their mean, ``"cost"``; one with a threshold, ``"precision"``, ``"recall"`` and ``"f1"``;
        one with intervals, their ``"coverage"`` and mean ``"width"``; and one of a quantile,
        ``"d2_pinball_score"``, ``"mean_pinball_loss"`` and ``"share_below"``. Of several targets,
        ``"r2"`` is the mean, and ``"r2_a"`` that of ``a``.

    Raises
    ------
    TypeError
        ``model`` is not a model, or an option is unknown or has the wrong type.
    ValueError
        The model is not fitted, or the data does not suit it or has no right answers.

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine(as_frame=True).frame
    >>> model = wm.train(wine[::2], "target", tune=False).model
    >>> wm.evaluate(model, wine[1::2])["accuracy"] > 0.9
    True
    """
    model = load(model) if isinstance(model, str | PathLike) else model
    if not hasattr(model, "predict"):
        raise TypeError(
            f"evaluate takes a model or its file, not a {type(model).__name__}. Of the result of "
            "train, give its attribute model."
        )
    check_is_fitted(model)
    model = best_of(model)
    table, names = with_target_column(data, target, model)
    if table is not data and isinstance(names, list):
        if not singles_of(model):
            raise ValueError(f"`target` has {len(names):,} columns, and the model has one target.")
        names = None  # They match the model's by name.
    found = run_evaluation(model, table, EvaluateOptions.of({"target": names, **options}))
    if "average_precision" in found.scores:
        note(f"average_precision is of class {found.about} (change it with `positive`).")
    return found.scores


def run_evaluation(
    model: Any, data: Data, options: EvaluateOptions, shows_progress: bool = False
) -> Evaluation:
    if not isinstance(model, ResidueLabeler):
        options.warn_if_given(OF_RESIDUES, "the model does not label residues")
    warn_of_loose_labels(model, options)
    if singles_of(model) and options.target is None:
        return _of_several(model, data, options, shows_progress)
    model = one_target(model, options.target)
    positive = chosen_class(model, options.positive)
    if isinstance(model, ResidueLabeler):
        rows = read_chains(model, data, options)
        with naming(rows.source, rows):
            return _of_residues(model, rows)
    reader = ModelInput(model, options, options.target)
    rows = in_parts(reader, data, partial(_predicted, reader), shows_progress).labelled()
    with naming(rows.source):
        if not (is_classifier(model) or is_regressor(model)):
            return _of_outliers(rows)
        rows = reader.with_answers(rows, options.loose_labels)
        if is_regressor(model):
            return _of_numbers(model, rows)
        are_positive = options.negatives or reader.labels_peaks
        usual = model.classes_[-1] if are_positive else getattr(model, "_rarer_class", None)
        return _of_classes(model, rows, usual if positive is None else positive)


def _predicted(reader: ModelInput, parts: Iterator[Dataset]) -> Dataset:
    """All rows, with their ``prediction_columns`` as ``X``. One with no target is not predicted."""
    model, found = reader.model, []
    singles = singles_of(model).values() or [model]
    are_scored = any(len(getattr(single, "classes_", ())) == 2 for single in singles)
    for rows in parts:
        with naming(rows.source, rows):
            if rows.y is None and not reader.several:
                _check_needs_no_answers(reader, rows)
            has_all = rows.y is None or reader.several
            known = np.flatnonzero(np.ones(len(rows)) if has_all else rows.are_labelled())
            X = rows.X if len(known) == len(rows) else rows.take(known).X
            columns = prediction_columns(model, X, are_scored) if len(known) else {}
        table = pd.DataFrame(columns, known).astype(object if len(known) < len(rows) else {})
        rows = replace(rows, X=table.reindex(range(len(rows))), names=None)
        found.append(rows.take(np.arange(len(rows) - rows.n_examples)))
    joined = {
        name: pd.concat([getattr(rows, name) for rows in found])
        for name in ("X", "y", "written")
        if getattr(found[0], name) is not None
    }
    return replace(found[0], **joined)


def _check_needs_no_answers(reader: ModelInput, rows: Dataset) -> None:
    if not (is_classifier(reader.model) or is_regressor(reader.model)):
        return
    if rows.names is not None:
        raise ValueError(
            "its headers hold none of the model's labels. If these are the positive sequences, "
            "give the others with `negatives`. Or use predict, which needs no labels."
        )
    column = f"column {reader.target!r}" if reader.target else "known column"
    raise ValueError(
        f"there is no {column} of right answers. Name it with `target`, or use predict for rows "
        "that have none."
    )


def _of_several(
    model: Any, data: Data, options: EvaluateOptions, shows_progress: bool
) -> Evaluation:
    chosen_class(model, options.positive)
    if not (names := ModelInput(model).several):
        raise ValueError("The model does not know its targets' names. Name one with `target`.")
    reader, scores = ModelInput(model, options, None, names, "target"), {}
    rows = in_parts(reader, data, partial(_predicted, reader), shows_progress)
    missing = [*getattr(reader.table, "missing", ()), *(options.missing or ())]
    answers = blanked(rows.written, missing)
    with naming(rows.source):
        for (name, single), (_, y) in zip(singles_of(model).items(), answers.items(), strict=True):
            own = ModelInput(single).with_answers(replace(rows, y=y), options.loose_labels)
            if is_regressor(single):
                scores[name] = _of_numbers(single, own, name).scores
            else:
                scores[name] = _of_classes(single, own, single._rarer_class, name).scores
    table = pd.DataFrame(scores).T.rename_axis("target")
    return Evaluation(by_target(scores), len(rows), table, "each target's rarer one")


def _of_numbers(model: Any, rows: Dataset, target: str | None = None) -> Evaluation:
    recorded = Recorded([], target=target)
    predictions = recorded.predict(rows.X).astype(np.float64)
    scores = regression_scores(rows.y, predictions)
    if takes_strings(machine := getattr(model, "estimator_", model)):
        scores |= {name: find(rows.y, predictions) for name, find in CORRELATIONS.items()}
    if isinstance(machine, QuantileSVR):
        scores |= quantile_scores(rows.y, predictions, machine.quantile)
    if "lower" in rows.X:
        scores |= interval_scores(rows.y, recorded.predict_interval(rows.X))
    return Evaluation(scores, len(rows))


def _of_outliers(rows: Dataset) -> Evaluation:
    flagged, table = pd.Series(rows.X["prediction"].to_numpy() == -1, name="outliers"), None
    if rows.y is not None and rows.y.nunique() <= _MOST_CLASSES_COMPARED:
        table = flagged.groupby(rows.y.reset_index(drop=True)).mean().to_frame()
    return Evaluation({"outlier_share": float(flagged.mean())}, len(rows), table)


def _of_classes(model: Any, rows: Dataset, positive: Any, target: str | None = None) -> Evaluation:
    recorded = Recorded(list(model.classes_), target=target)
    known = [str(label) for label in model.classes_]
    names = pd.Index([*known, *sorted(set(rows.y) - set(known))], name="class")
    truth = names.get_indexer(rows.y)
    predicted = pd.Index(model.classes_).get_indexer(
        pd.Index(recorded.predict(rows.X)).infer_objects()
    )
    values, probabilities, about = None, None, 1
    if len(names) == rows.y.nunique() == 2:
        values = recorded.decision_function(rows.X).astype(np.float64)
        # A model that does not know which class was rarer in training goes by these rows.
        about = rarer_class(truth) if positive is None else known.index(str(positive))
    if hasattr(model, "predict_proba") and len(names) == len(known):
        probabilities = recorded.predict_proba(rows.X)
    table = by_class(truth, predicted, len(names))
    if len(names) <= _MOST_CLASSES_COMPARED:
        counts = confusion_matrix(truth, predicted, labels=np.arange(len(names)))
        table = pd.concat([table, pd.DataFrame(counts, columns="as " + names.str[:12])], axis=1)
    scores = classification_scores(truth, predicted, values, probabilities, about)
    if (rule := getattr(model, "_rule", None)) and rule.costs is not None:
        is_known = truth < len(known)  # No cost was given for any other label.
        scores["cost"] = float(rule.costs[truth[is_known], predicted[is_known]].mean())
    if rule and rule.threshold is not None:
        precision, recall = np.nan_to_num(
            table.loc[rule.positive, ["precision", "recall"]].tolist()
        )
        f1 = 2 * precision * recall / (precision + recall or 1)
        scores |= {"precision": float(precision), "recall": float(recall), "f1": float(f1)}
    return Evaluation(scores, len(rows), table.set_axis(names), names[about])


def _of_residues(model: ResidueLabeler, rows: Dataset) -> Evaluation:
    labels = rows.y
    present = set(flat_labels(list(rows.X), labels)) - {UNLABELLED}
    if foreign := " ".join(sorted(present - set(model.classes_))):
        known = f"the model's labels are {' '.join(model.classes_)}, and the file"
        if present.isdisjoint(model.classes_):
            raise ValueError(f"{known} has {foreign}.")
        warn(f"{rows.source}: {known} also has {foreign}, which count as errors.")
    share, table = confusion(labels, model.predict(rows.X))
    return Evaluation({"accuracy": share}, len(rows), table.add_prefix("as ").rename_axis("class"))
