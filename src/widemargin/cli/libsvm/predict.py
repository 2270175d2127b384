"""``svm-predict``."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.libsvm import flags
from widemargin.cli.libsvm.probability import LAPLACE, chance_of_normal
from widemargin.io.atomic import replacing
from widemargin.io.data.libsvm_text import Records, parse_libsvm
from widemargin.io.data.output import check_output
from widemargin.io.foreign.libsvm import as_estimator, kernel_columns, parse_model
from widemargin.io.foreign.pairwise import REGRESSORS, Pairwise, in_faster_form
from widemargin.io.foreign.ranges import on_columns
from widemargin.io.foreign.text import spelled
from widemargin.runtime.arrays import Floats, Matrix

_FLAGS = {
    "b": flags.Flag("0|1", "Whether to write probabilities", flags.up_to(1), 0),
    "q": flags.QUIET,
}
_ONE_CLASS_TITLE = "label normal outlier\n"
_VALUES_AT_ONCE = 2**24


def run(words: Sequence[str]) -> None:
    options, (data, model_path, output) = flags.parse(
        words, "svm-predict", _FLAGS, "test_file model_file output_file"
    )
    tell = (lambda _: None) if options["q"] else say
    check_output(output, data, model_path, name="output_file")
    model, records = parse_model(model_path), parse_libsvm(data)
    regresses = model.machine in REGRESSORS
    if options["b"] and not model.has_probabilities:
        raise ValueError(f"{model_path} has no probabilities. Train it with -b 1, or use -b 0.")
    if model.has_probabilities and not options["b"]:
        tell("Model supports probability estimates, but disabled in prediction.")
    if options["b"] and regresses:
        tell(f"{LAPLACE}{model.spread[0]:g}")
    with_chances = options["b"] and not regresses
    with announcing_compilation():
        table = np.vstack(list(_results(model, data, records, with_chances)))
    with replacing(output) as scratch, scratch.open("w", newline="") as file:
        if with_chances:
            is_classifier = len(model.labels)
            file.write(f"labels {spelled(*model.labels)}\n" if is_classifier else _ONE_CLASS_TITLE)
        form = "%.17g" if regresses else "%.15g"
        np.savetxt(file, table, [form] + ["%g"] * (table.shape[1] - 1))
    predictions, targets = table[:, 0], records.labels
    if regresses:
        error, correlation = regression_scores(predictions, targets)
        tell(f"Mean squared error = {error:g} (regression)")
        tell(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        right, total = np.count_nonzero(predictions == targets), len(targets)
        tell(f"Accuracy = {right / total * 100:g}% ({right}/{total}) (classification)")


def regression_scores(predictions: Floats, targets: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation: NaN if either side is constant."""
    with np.errstate(all="ignore"):
        left, right = predictions - predictions.mean(), targets - targets.mean()
        correlation = (left @ right) ** 2 / ((left @ left) * (right @ right))
        return float(np.square(predictions - targets).mean()), float(correlation)


def _results(model: Pairwise, path: Path, records: Records, with_chances: bool) -> Iterator[Floats]:
    """Blocks of rows: the prediction, and then any probabilities in the order of the labels."""
    if len(model.labels) == 1:
        yield np.full((len(records.labels), 1), float(model.labels[0]))
        return
    estimator, X = _on_shared_columns(model, path, records)
    step = max(1, _VALUES_AT_ONCE // len(model.rho))
    for start in range(0, X.shape[0], step):
        rows = X[start : start + step]
        if not with_chances:
            yield estimator.predict(rows)[:, None].astype(np.float64)
        elif model.machine == "one_class":
            scores = estimator.decision_function(rows)
            chances = chance_of_normal(scores, model.spread)
            yield np.column_stack([np.where(scores > 0, 1, -1), chances, 1 - chances])
        else:
            chances = estimator.predict_proba(rows)[:, estimator._source.order]
            yield np.column_stack([model.labels[chances.argmax(axis=1)], chances])


def _on_shared_columns(model: Pairwise, path: Path, records: Records) -> tuple[Any, Matrix]:
    """A feature that only the test rows have still counts in their distances, as in LIBSVM."""
    if model.kernel is None:
        X = kernel_columns(path, records, np.append(model.index + 1, 1))  # Never no columns.
        return as_estimator(replace(model, index=np.arange(len(model.index))), None, X.shape[1]), X
    columns = np.union1d(model.support.indices, records.matrix.indices)
    X = in_faster_form(on_columns(records.matrix, columns))
    return as_estimator(model, on_columns(model.support, columns), X.shape[1]), X
