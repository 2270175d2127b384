"""``svm-train``."""

from collections.abc import Sequence
from pathlib import Path

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.libsvm import flags
from widemargin.cli.libsvm.flags import NOT_NEGATIVE, POSITIVE, Flag, number, up_to
from widemargin.io.data.output import check_output
from widemargin.io.foreign.libsvm import KERNELS, write_model
from widemargin.io.foreign.libsvm_training import Trainer
from widemargin.io.foreign.pairwise import MACHINES, REGRESSORS
from widemargin.validation.libsvm import cross_validate, error_and_correlation, train

_SHARE = number("above 0 and at most 1", lambda value: 0 < value <= 1)
_FOLDS = number("a whole number of 2 or more", lambda value: value >= 2, int)
_FLAGS = {
    "s": Flag("0..4", "C-SVC, nu-SVC, one class, epsilon-SVR or nu-SVR", up_to(4), 0),
    "t": Flag("0..4", "Kernel: linear, polynomial, Gaussian, sigmoid or precomputed", up_to(4), 2),
    "d": Flag("DEGREE", "Of the polynomial kernel", up_to(2**31 - 1), 3, only_with=("t", [1])),
    "g": Flag(
        "GAMMA",
        "The kernel's gamma (default 1 over the largest index)",
        NOT_NEGATIVE,
        only_with=("t", [1, 2, 3]),
    ),
    "r": Flag(
        "COEF0",
        "The constant in the polynomial and sigmoid kernels",
        default=0.0,
        only_with=("t", [1, 3]),
    ),
    "c": Flag(
        "C",
        "The cost of an error, in C-SVC and regression",
        POSITIVE,
        1.0,
        only_with=("s", [0, 3, 4]),
    ),
    "n": Flag("NU", "Of nu-SVC, one class and nu-SVR", _SHARE, 0.5, only_with=("s", [1, 2, 4])),
    "p": Flag(
        "EPSILON", "The half-width of epsilon-SVR's tube", NOT_NEGATIVE, 0.1, only_with=("s", [3])
    ),
    "m": Flag("MB", "Memory for kernel values", POSITIVE, 100.0),
    "e": Flag("TOL", "The violation that counts as converged", POSITIVE, 1e-3),
    "h": Flag("0|1", "Whether to shrink", up_to(1), 1),
    "b": Flag("0|1", "Whether to fit probabilities", up_to(1), 0),
    "w": Flag(
        "FACTOR",
        "Multiplies that class's C, in C-SVC",
        NOT_NEGATIVE,
        repeats=True,
        only_with=("s", [0]),
    ),
    "v": Flag("FOLDS", "Cross-validate, and write no model", _FOLDS),
    "q": flags.QUIET,
}
_PARAMETERS = {"degree": "d", "gamma": "g", "coef0": "r", "C": "c", "nu": "n", "epsilon": "p"}
_PARAMETERS |= {"cache_size": "m", "tol": "e"}


def run(words: Sequence[str]) -> None:
    options, (data, *named) = flags.parse(words, "svm-train", _FLAGS, "training_file [model_file]")
    output = named[0] if named else Path(f"{data.name}.model")
    if not options["v"]:
        check_output(output, data, name="model_file")
    parameters = {name: options[letter] for name, letter in _PARAMETERS.items()}
    parameters |= {"shrinking": bool(options["h"]), "probability": bool(options["b"])}
    parameters["kernel"] = list(KERNELS.values())[options["t"]][0]
    machine, log = list(MACHINES)[options["s"]], None if options["q"] else say
    trainer = Trainer(data, machine, parameters, options["w"], log)
    with announcing_compilation():
        if not options["v"]:
            write_model(train(trainer), trainer.indices, output)
            return
        predictions = cross_validate(trainer, options["v"])
    if machine in REGRESSORS:
        error, correlation = error_and_correlation(predictions, trainer.y)
        say(f"Cross Validation Mean squared error = {error:g}")
        say(f"Cross Validation Squared correlation coefficient = {correlation:g}")
    else:
        say(f"Cross Validation Accuracy = {100 * (predictions == trainer.y).mean():g}%")
