"""``widemargin evaluate``."""

from typing import Any

from widemargin.cli.console import announcing_compilation, say, say_table
from widemargin.cli.options.groups import (
    DataPath,
    Labelling,
    ModelPath,
    Positive,
    Reading,
    Residues,
)

_LARGEST_CONFUSION_TABLE = 12


def evaluate(
    model: ModelPath,
    data: DataPath,
    labelling: Labelling,
    reading: Reading,
    per_residue: Residues,
    positive: Positive = None,
) -> None:
    """Score a model on a file whose right answers are known."""
    from sklearn.base import is_classifier, is_regressor

    from widemargin.cli.commands import residues
    from widemargin.cli.dataset import naming, read_for
    from widemargin.io.model_file import load
    from widemargin.tables.labels import positive_class

    fitted = load(model)
    chosen = None if positive is None else positive_class(positive, getattr(fitted, "classes_", ()))
    if isinstance(fitted, residues.ResidueLabeler):
        rows, chains = residues.read_chains(fitted, data, reading, labelling.target)
        with naming(data, rows), announcing_compilation():
            residues.evaluate(fitted, rows.labelled(), chains, per_residue)
        return
    rows = read_for(fitted, data, reading, labelling.target).labelled()
    with naming(data, rows), announcing_compilation():
        if not (is_classifier(fitted) or is_regressor(fitted)):
            _evaluate_outliers(fitted, rows)
        elif rows.y is None and rows.names is not None:
            raise ValueError(
                "its headers hold none of the model's labels. If these are the positive sequences, "
                "give the others with --negatives FILE. Or use predict, which needs no labels."
            )
        elif rows.y is None:
            name = getattr(fitted, "target_name_", None)
            raise ValueError(
                f"there is no {f'column {name!r}' if name else 'known column'} of right answers. "
                "Name it with --target, or use predict for rows that have none."
            )
        elif is_regressor(fitted):
            _evaluate_regression(fitted, rows)
        else:
            if chosen is None:
                chosen = getattr(fitted, "_positive", None)
            if chosen is None and reading.negatives is not None:
                chosen = fitted.classes_[-1]
            if chosen is None:
                chosen = getattr(fitted, "_rarer_class", None)
            _evaluate_classes(fitted, rows, labelling.loose_labels, chosen)


def _evaluate_outliers(model: Any, rows: Any) -> None:
    flagged = model.predict(rows.X) == -1
    say(f"Outliers: {flagged.mean():.2%} ({flagged.sum():,} of {len(rows):,} rows)")
    if rows.y is not None and rows.y.nunique() <= _LARGEST_CONFUSION_TABLE:
        shares = [(c, f"{flagged[rows.y == c].mean():.2%}") for c in sorted(rows.y.unique())]
        say_table([(rows.y.name, "outliers"), *shares])


def _evaluate_regression(model: Any, rows: Any) -> None:
    import pandas as pd
    from sklearn import metrics

    from widemargin.tables.numerals import numbers_in

    numbers = numbers_in(getattr(model, "_target_unit", None), rows.y)
    rows.y = pd.Series(numbers, rows.y.index, name=rows.y.name)
    rows = rows.labelled()
    predicted = model.predict(rows.X)
    say(f"R2: {metrics.r2_score(rows.y, predicted):.4f} ({len(rows):,} rows)")
    say(f"Root mean squared error: {metrics.root_mean_squared_error(rows.y, predicted):.6g}")
    say(f"Mean absolute error: {metrics.mean_absolute_error(rows.y, predicted):.6g}")


def _evaluate_classes(model: Any, rows: Any, loose: bool, positive: Any) -> None:
    import numpy as np
    from sklearn import metrics

    from widemargin.tables.labels import model_labels, rarer_class

    names = [str(label) for label in model.classes_]
    actual = model_labels(rows.y, model.classes_, loose)
    present = set(actual)
    names += sorted(present - set(names))
    truth = actual.map({name: code for code, name in enumerate(names)}).to_numpy()
    predicted = np.argsort(model.classes_)[
        np.searchsorted(np.sort(model.classes_), model.predict(rows.X))
    ]
    right = truth == predicted
    say(f"Accuracy: {right.mean():.2%} ({right.sum():,} of {len(rows):,} rows)")
    codes = np.arange(len(names))
    precision, recall, _, counts = metrics.precision_recall_fscore_support(
        truth, predicted, labels=codes, average=None, zero_division=np.nan
    )
    say(f"Balanced accuracy: {np.nanmean(recall):.2%}")
    if len(names) == len(present) == 2:
        scores = model.decision_function(rows.X)
        say(f"auROC: {metrics.roc_auc_score(truth, scores):.4f}")
        # A model that does not know which class was rarer in training goes by this file.
        about = rarer_class(truth) if positive is None else names.index(str(positive))
        area = metrics.average_precision_score(truth == about, scores if about else -scores)
        say(f"auPRC: {area:.4f} (of class {names[about]})")
    if hasattr(model, "predict_proba") and len(names) == len(model.classes_):
        say(f"Log loss: {metrics.log_loss(truth, model.predict_proba(rows.X), labels=codes):.4f}")
    table = [["class", "rows", "precision", "recall"]]
    for name, count, *shares in zip(names, counts, precision, recall, strict=True):
        table.append([name, f"{count:,.0f}", *("-" if np.isnan(s) else f"{s:.1%}" for s in shares)])
    if len(names) <= _LARGEST_CONFUSION_TABLE:
        confusion = metrics.confusion_matrix(truth, predicted, labels=codes).tolist()
        headings = [f"as {name[:12]}" for name in names]
        table = [a + b for a, b in zip(table, [headings, *confusion], strict=True)]
    say()
    say_table(table)
