"""``svm-predict``."""

from collections.abc import Sequence

import numpy as np

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.libsvm import flags
from widemargin.io.data.libsvm_text import parse_libsvm
from widemargin.io.data.output import check_output
from widemargin.io.foreign.libsvm import parse_model
from widemargin.io.foreign.libsvm_prediction import predictions_of, write_predictions
from widemargin.io.foreign.libsvm_probability import LAPLACE
from widemargin.io.foreign.pairwise import REGRESSORS
from widemargin.validation.libsvm import error_and_correlation

_FLAGS = {
    "b": flags.Flag("0|1", "Whether to write probabilities", flags.up_to(1), 0),
    "q": flags.QUIET,
}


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
    probability = options["b"] and not regresses
    with announcing_compilation():
        table = predictions_of(model, data, records, probability)
    write_predictions(model, table, output, probability)
    predictions, targets = table[:, 0], records.labels
    if regresses:
        error, correlation = error_and_correlation(predictions, targets)
        tell(f"Mean squared error = {error:g} (regression)")
        tell(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        right, total = np.count_nonzero(predictions == targets), len(targets)
        tell(f"Accuracy = {right / total * 100:g}% ({right}/{total}) (classification)")
