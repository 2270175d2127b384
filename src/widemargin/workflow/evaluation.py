"""``evaluate``: a model's scores on rows whose right answers are known."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import confusion_matrix
from sklearn.utils.validation import check_is_fitted

from widemargin.io.data.fasta_table import residue_labels_of
from widemargin.io.model_file import load
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import note, warn
from widemargin.sequences.chains import confusion, masked
from widemargin.sequences.residues import UNLABELLED, ResidueLabeler, flat_labels
from widemargin.tables.labels import rarer_class
from widemargin.tables.trials import best_of
from widemargin.validation.metrics import by_class, classification_scores, regression_scores
from widemargin.workflow.dataset import Data, Dataset, naming
from widemargin.workflow.model_input import ModelInput
from widemargin.workflow.option import with_keywords
from widemargin.workflow.options import EvaluateOptions
from widemargin.workflow.prediction import chosen_class

_MOST_CLASSES_COMPARED = 12


@dataclass(frozen=True)
class Evaluation:
    """The ``scores`` of ``count`` rows, a ``table`` by class, and what auPRC is ``about``."""

    scores: dict[str, float]
    count: int
    table: pd.DataFrame | None = None
    about: str | None = None


@with_keywords(EvaluateOptions)
def evaluate(
    model: BaseEstimator | FilePath, data: Data, target: str | int | None = None, **options: Any
) -> dict[str, float]:
    """Score a model on rows whose right answers are known, as ``widemargin evaluate`` does.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or its file.
    data : path or data frame
        In any format that ``train`` takes. Columns match by name.
    target : str or int, default=None
        The column of right answers. By default the one of training.
    **options

    Returns
    -------
    dict of str to float
        For classes, ``"accuracy"`` and ``"balanced_accuracy"``, and with probabilities
        ``"log_loss"``. For two, also ``"roc_auc"``, and the ``"average_precision"`` of the
        ``positive`` class, or else of the one that was rarer in training. For regression, ``"r2"``,
        ``"root_mean_squared_error"`` and ``"mean_absolute_error"``. For outliers, their
        ``"outlier_share"``. For residues, ``"accuracy"``.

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
    checked = EvaluateOptions.of({"target": target, **options})
    model = load(model) if isinstance(model, str | PathLike) else model
    if not hasattr(model, "predict"):
        raise TypeError(
            f"evaluate takes a model or its file, not a {type(model).__name__}. Of the result of "
            "train, give its attribute model."
        )
    check_is_fitted(model)
    found = run_evaluation(best_of(model), data, checked)
    if "average_precision" in found.scores:
        note(f"average_precision is of class {found.about} (change it with `positive`).")
    return found.scores


def run_evaluation(model: Any, data: Data, options: EvaluateOptions) -> Evaluation:
    positive, reader = chosen_class(model, options.positive), ModelInput(model)
    masks = [options.mask] if options.mask and isinstance(model, ResidueLabeler) else []
    rows = reader.read(data, options, options.target, keep=masks).labelled()
    with naming(rows.source, rows):
        if isinstance(model, ResidueLabeler):
            return _of_residues(model, rows, options)
        if not (is_classifier(model) or is_regressor(model)):
            return _of_outliers(model, rows)
        if rows.y is None and rows.names is not None:
            raise ValueError(
                "its headers hold none of the model's labels. If these are the positive sequences, "
                "give the others with `negatives`. Or use predict, which needs no labels."
            )
        if rows.y is None:
            column = f"column {reader.target!r}" if reader.target else "known column"
            raise ValueError(
                f"there is no {column} of right answers. Name it with `target`, or use predict "
                "for rows that have none."
            )
        rows = reader.with_answers(rows, options.loose_labels)
        if is_regressor(model):
            return Evaluation(regression_scores(rows.y, model.predict(rows.X)), len(rows))
        usual = model.classes_[-1] if options.negatives else getattr(model, "_rarer_class", None)
        return _of_classes(model, rows, usual if positive is None else positive)


def _of_outliers(model: Any, rows: Dataset) -> Evaluation:
    flagged, table = pd.Series(model.predict(rows.X) == -1, name="outliers"), None
    if rows.y is not None and rows.y.nunique() <= _MOST_CLASSES_COMPARED:
        table = flagged.groupby(rows.y.reset_index(drop=True)).mean().to_frame()
    return Evaluation({"outlier_share": float(flagged.mean())}, len(rows), table)


def _of_classes(model: Any, rows: Dataset, positive: Any) -> Evaluation:
    known = [str(label) for label in model.classes_]
    names = pd.Index([*known, *sorted(set(rows.y) - set(known))], name="class")
    truth = names.get_indexer(rows.y)
    predicted = pd.Index(model.classes_).get_indexer(model.predict(rows.X))
    values, probabilities, about = None, None, 1
    if len(names) == rows.y.nunique() == 2:
        values = model.decision_function(rows.X)
        # A model that does not know which class was rarer in training goes by these rows.
        about = rarer_class(truth) if positive is None else known.index(str(positive))
    if hasattr(model, "predict_proba") and len(names) == len(known):
        probabilities = model.predict_proba(rows.X)
    table = by_class(truth, predicted, len(names))
    if len(names) <= _MOST_CLASSES_COMPARED:
        counts = confusion_matrix(truth, predicted, labels=np.arange(len(names)))
        table = pd.concat([table, pd.DataFrame(counts, columns="as " + names.str[:12])], axis=1)
    scores = classification_scores(truth, predicted, values, probabilities, about)
    return Evaluation(scores, len(rows), table.set_axis(names), names[about])


def _of_residues(model: ResidueLabeler, rows: Dataset, options: EvaluateOptions) -> Evaluation:
    labels = rows.y
    if options.residue_labels is not None:
        labels = residue_labels_of(rows.names, options.residue_labels)
    if labels is None:
        raise ValueError("it has no labels. Give `target` or `residue_labels`.")
    if options.mask is not None:
        labels = masked(labels, rows.written.iloc[:, 0])
    present = set(flat_labels(list(rows.X), labels)) - {UNLABELLED}
    if foreign := " ".join(sorted(present - set(model.classes_))):
        known = f"the model's labels are {' '.join(model.classes_)}, and the file"
        if present.isdisjoint(model.classes_):
            raise ValueError(f"{known} has {foreign}.")
        warn(f"{rows.source}: {known} also has {foreign}, which count as errors.")
    share, table = confusion(labels, model.predict(rows.X))
    return Evaluation({"accuracy": share}, len(rows), table.add_prefix("as ").rename_axis("class"))
