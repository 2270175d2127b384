"""``train``: read, encode, tune, fit, score and save."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from widemargin.estimators.multi_target import MultiTarget
from widemargin.io.data.output import check_model_output, check_table_output
from widemargin.io.model_file import save
from widemargin.runtime.inputs import FilePath
from widemargin.tables.encoding import MatrixEncoding
from widemargin.tables.model import TableModel
from widemargin.tables.sequence_kernel import sequence_kernel
from widemargin.validation.leakage import warn_of_copies
from widemargin.workflow import conflicts, kinds_of_model, residues, summary, unused_options
from widemargin.workflow.backend import training_at
from widemargin.workflow.dataset import Data, Dataset, naming
from widemargin.workflow.decisions import Decisions
from widemargin.workflow.duration import warn_if_long
from widemargin.workflow.fitting import fit_and_score
from widemargin.workflow.log import listening, tell
from widemargin.workflow.machines import build_estimator, family_and_task, given_parameters
from widemargin.workflow.option import with_keywords
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.result import HeldOut, TrainResult
from widemargin.workflow.target import Target, settle_target
from widemargin.workflow.target_arrays import with_target_column
from widemargin.workflow.training_input import read_training


@with_keywords(TrainOptions)
def train(
    data: Data | ArrayLike,
    target: str | int | Sequence[str | int] | ArrayLike | None = None,
    *,
    output: FilePath | None = None,
    **options: Any,
) -> TrainResult:
    """Encode and scale a table's columns, tune and train a model, and score it on held-out rows.

    It does what ``widemargin train`` does, and each of that command's options is a keyword.

    Parameters
    ----------
    data : path, data frame or array
        A table that ``io.read_table`` reads, LIBSVM text or FASTA; a data frame of pandas, Polars
        or Dask; or a dense array.
    target : str, int, list or array, default=None
        The column to predict: a name, a position from 1, "first" or "last". By default the labels
        of LIBSVM text or FASTA, or a column named target, label, class or y. A list gives several.
        An array, series or list with a value for each row is scikit-learn's ``y``.
    output : path, default=None
        Where to save the model. It is checked before any work.
    **options

    Returns
    -------
    TrainResult
        The ``model``, its held-out ``scores`` and ``predictions``, and ``notes`` on each guess.

    Raises
    ------
    ValueError
        The data or an option cannot be used. The message gives the place and the remedy.

    Examples
    --------
    >>> import widemargin as wm
    >>> from sklearn.datasets import load_wine
    >>> result = wm.train(load_wine(as_frame=True).frame, "target")
    >>> result.scores["accuracy"] > 0.95
    True
    >>> result.notes[0]
    'Read the table: 178 rows of 14 columns.'
    """
    if "columns" in options:  # TableModel's name for it, which its messages use.
        options["column"] = options.pop("columns")
    if isinstance(target, tuple) and target in list(getattr(data, "columns", ())):
        target = str(target)  # One label of a MultiIndex.
    table, target = with_target_column(data, target)
    checked, notes = TrainOptions.of({"target": target, **options}), []
    with listening(lambda text, _: notes.append(text), shows_warnings=True):
        model, held_out = run_training(table, checked, None if output is None else Path(output))
    selection = dict(held_out.selection.most_common())
    return TrainResult(model, held_out.scores, held_out.predictions, notes, selection)


def run_training(
    data: Data, options: TrainOptions, output: Path | None, shows_progress: bool = False
) -> tuple[Any, HeldOut]:
    path = Path(data) if isinstance(data, str | PathLike) else None
    inputs = path, options.negatives, options.residue_labels, options.genome, options.exclude
    if output is not None:
        check_model_output(output, *inputs)
        if options.predictions and options.predictions.resolve() == output.resolve():
            raise ValueError("`predictions` and `output` must be different files.")
    check_table_output(options.predictions, *inputs, name="`predictions`")
    conflicts.check_options(options)
    if options.checkpoint and family_and_task(options)[0] in ("linear", "lowrank"):
        options.warn_if_given(["checkpoint"], "only the exact kernel machines keep one")
        options = replace(options, checkpoint=None)
    with training_at(options, output, data) as client:
        given = given_parameters(options)
        options = replace(options, task=family_and_task(options)[1], quantile=given.get("quantile"))
        rows = read_training(data, options, client)
        with naming(rows.source, rows):
            if (chains := residues.labelled_chains(rows, options)) is not None:
                model, held_out = residues.train(rows, chains, options, given)
            else:
                model, held_out = _train_table(rows, options, given, shows_progress)
        summary.describe_fit(model)
        if output is not None:
            save(model, output)
            tell(f"Saved the model to {output}.")
        if options.predictions is not None:
            held_out.write(options.predictions)
    return model, held_out


def _train_table(
    rows: Dataset, options: TrainOptions, given: dict[str, Any], shows_progress: bool
) -> tuple[TableModel, HeldOut]:
    chosen = {name: kind.name for name, kind in rows.kinds.items()}
    rows, target = settle_target(rows, chosen, options)
    conflicts.check_data(options, target.task, chosen.values())
    decisions = Decisions.of(options, target, len(rows))
    is_auto = kinds_of_model.is_auto(options.kernel)
    names = [name for name, kind in chosen.items() if kind == "sequence"]
    sequences = rows.X[names] if names and "kernel" not in given else None
    if is_auto and names:
        given = given | {"kernel": sequence_kernel(rows.X[names], is_final=False)}
    machine = build_estimator(options, given, target.task, chosen.values(), rows.y, sequences)
    model = TableModel(
        MultiTarget(machine) if target.parts else machine,
        columns=chosen or None,  # In full, so that every fold reads the columns alike.
        scale=options.scale,
        learn_widths=options.learn_widths,
        select=options.select,
    )
    prepared = model._learn_encoding(rows.X, rows.y)
    unused_options.warn_for_table(options, model, rows, target.task)
    grids = None
    if is_auto and names:
        grids = kinds_of_model.string_grids(machine, prepared[1], given)
    elif is_auto:
        grids = kinds_of_model.grids(model, *prepared[1:], given)
    summary.describe_columns(rows, model._encoding, kinds_of_model.may_rank(grids))
    if "kernel" not in given and not names:
        summary.describe_machine(machine, is_guessed=options.machine is None)
    if rows.y is not None:
        are_shuffled = bool(options.n_folds) and rows.groups is None
        y = pd.util.hash_pandas_object(rows.y, index=False) if target.parts else rows.y
        warn_of_copies(rows.source, rows.X, y, chosen, is_classifier(model), are_shuffled)
    if not (rows.fit_whole or options.scheduler or options.workers or options.checkpoint):
        warn_if_long(*prepared)
    del prepared
    settings = options, given, grids, shows_progress
    model, held_out = fit_and_score(model, rows, target, decisions, *settings)
    _record_reading(model, rows, target, options)
    model._held_out_scores = {name: float(score) for name, score in held_out.scores.items()} or None
    if options.select:
        summary.describe_selection(rows.columns_of(model), held_out)
    decisions.describe(model)
    return model, held_out


def _record_reading(
    model: TableModel, rows: Dataset, target: Target, options: TrainOptions
) -> None:
    """What the model must know of how its file was read, to read others alike."""
    model._positive, model._rarer_class = target.positive, target.rarer
    model._target_unit, model._peak_width = target.unit, options.width and int(options.width)
    for facts, part in zip(model._targets or (), target.parts, strict=True):
        facts.update(unit=part.unit, rarer_class=part.rarer)
    if isinstance(encoding := model._encoding, MatrixEncoding):
        encoding.first_index = rows.first_index
    else:  # The model takes every kind as asked for, and a report gives the true reasons.
        encoding.dropped = {n: rows.kinds[n].reason or why for n, why in encoding.dropped.items()}
        encoding.missing = list(options.missing or ())
