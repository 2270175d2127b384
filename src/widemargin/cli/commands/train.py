"""``widemargin train``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, say, settings_text
from widemargin.cli.options.backend import training_at
from widemargin.cli.options.groups import (
    Columns,
    DataPath,
    EstimatorOptions,
    Labelling,
    LongFit,
    Positive,
    Reading,
    Tuning,
    Windows,
)
from widemargin.cli.output import check_model_output


def train(
    data: DataPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to save the model.", show_default=False)
    ],
    labelling: Labelling,
    columns: Columns,
    machine: EstimatorOptions,
    tuning: Tuning,
    reading: Reading,
    windows: Windows,
    long_fit: LongFit,
    positive: Positive = None,
) -> None:
    """Encode and scale a file's columns, tune and train a model, score it and save it."""
    from widemargin.cli.commands import residues
    from widemargin.cli.dataset import naming
    from widemargin.cli.fitting import fit_and_score
    from widemargin.cli.long_fit import warn_if_long
    from widemargin.cli.machines import build_estimator, given_parameters, requested_task
    from widemargin.cli.training_data import (
        describe_columns,
        read_training,
        settle_target,
        warn_of_copies,
    )
    from widemargin.tables.labels import positive_class, rarer_class
    from widemargin.tables.model import TableModel

    check_model_output(output, data, *filter(None, [reading.negatives, windows.residue_labels]))
    if tuning.folds == 1:
        raise ValueError("--folds must be 2 or more, or 0 to train once without a score.")
    with training_at(long_fit, tuning.folds, output):
        given, task = given_parameters(machine), requested_task(machine)
        rows, kinds = read_training(
            data, reading, labelling.target, columns, task, windows.residue_labels
        )
        if (chains := residues.labelled_chains(rows, windows)) is not None:
            if positive is not None:
                raise ValueError("--positive does not apply to a label for each residue.")
            with naming(data, rows), announcing_compilation():
                labeler = residues.train(rows, chains, machine, tuning, windows)
            _finish(labeler, output)
            return
        with naming(data):
            rows, task, unit = settle_target(rows, kinds, task, labelling.loose_labels)
            classes = [] if rows.y is None or task == "regression" else sorted(set(rows.y.tolist()))
            chosen_class = None if positive is None else positive_class(positive, classes)
        usual_class = rarer_class(rows.y) if classes else None
        if reading.negatives is not None and classes == [-1, 1]:
            usual_class = 1
        chosen = {name: kind.name for name, kind in kinds.items()}
        names = [name for name, kind in chosen.items() if kind == "sequence"]
        sequences = rows.X[names] if names and "kernel" not in given else None
        estimator = build_estimator(
            machine, task, set(chosen.values()), rows.y, tuning.seed, sequences
        )
        # Given in full, so that every fold reads the columns alike.
        model = TableModel(estimator, columns=chosen or None, scale=columns.scale)
        with naming(data, rows), announcing_compilation():
            prepared = model._prepare(rows.X, rows.y)
            describe_columns(rows, kinds, model)
            if "kernel" not in given and sequences is None:
                _describe_machine(estimator, machine.machine is None)
            warn_of_copies(rows, kinds, task, is_scored=bool(tuning.folds))
            if long_fit == LongFit():  # Or else the user knows that it is long.
                warn_if_long(*prepared)
            del prepared
            model = fit_and_score(model, rows, tuning, set(given), chosen_class, usual_class)
        model._rarer_class, model._positive = usual_class, chosen_class
        model._target_unit = unit if task == "regression" else None
        if kinds:  # The model takes every kind as asked for, and a report gives the true reasons.
            model._encoding.dropped = {name: kinds[name].reason for name in model._encoding.dropped}
            model._encoding.missing = list(reading.missing or ())
        else:
            model._encoding.first_index = rows.first_index
        _finish(model, output)


def _describe_machine(estimator: Any, is_guessed: bool) -> None:
    name = type(estimator).__name__
    if hasattr(estimator, "kernel"):
        say(f"Machine: {name}, with the {estimator.kernel} kernel (change it with --kernel).")
    elif is_guessed:
        say(f"Machine: {name}, which suits text (change it with --machine or --kernel).")


def _finish(model: Any, output: Path) -> None:
    from widemargin.io.model_file import save

    _describe_fit(model)
    save(model, output)
    say(f"Saved the model to {output}.")


def _describe_fit(model: Any) -> None:
    estimator, certificate = model.estimator_, model.certificate_
    defaults = type(estimator)().get_params(deep=False)
    settings = {
        name: value
        for name, value in model.estimator.get_params(deep=False).items()
        if name in ("C", "nu", "kernel")
        or (name not in ("verbose", "random_state") and repr(value) != repr(defaults[name]))
    }
    name = type(estimator).__name__
    remark = ", an approximation to the exact machine" if name.startswith("LowRank") else ""
    if hasattr(estimator, "support_"):
        remark = f", with {len(estimator.support_):,} support vectors"
    say(f"Model: {name}({settings_text(settings)}){remark}.")
    verdict = "converged" if certificate.converged else "NOT converged"
    gap = f"duality gap {certificate.duality_gap:.2g}"
    if certificate.convex is False:
        gap = "only stationary, as this kernel need not be convex"
    worst = f" (the worst of {len(certificate):,} problems)" if len(certificate) > 1 else ""
    if hasattr(estimator, "support_"):  # A linear solver's tolerance bounds the gap alone.
        gap = f"KKT violation {certificate.kkt_violation:.2g}, {gap}"
    say(f"Certificate: {verdict}, {gap}{worst}.")
