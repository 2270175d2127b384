"""Options of ``train`` that have no effect on this data. Version 0.1 took them, so they warn."""

from widemargin.runtime.notes import warn
from widemargin.tables.model import TableModel
from widemargin.tables.targets import Task
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.options import TrainOptions


def warn_for_table(options: TrainOptions, model: TableModel, rows: Dataset, task: Task) -> None:
    """``model`` has learnt its encoding."""
    _warn_of_limits(options, rows, task)
    if task != "classification":
        options.warn_if_given(["loose_labels"], f"the task is {task}")
    if task == "outliers" and options.n_folds:
        options.warn_if_given(["folds", "scoring"], "outliers have no target to score by")
    has_folds = task != "outliers" and options.n_folds
    if options.groups and not (has_folds or hasattr(model, "predict_proba")):
        warn("`groups` only leaves its column out, as there are no folds.")
    if options.scale == "unit" and "sequence" in model.columns_.values():
        warn("`scale='unit'` cannot give a row with a sequence a length of 1.")
    elif options.scale not in ("unit", "none") and not len(model._encoding.scaling.scales):
        options.warn_if_given(["scale"], "no column holds numbers")


def warn_for_residues(options: TrainOptions, rows: Dataset) -> None:
    _warn_of_limits(options, rows, "classification")
    why = "the model gives each residue a label"
    options.warn_if_given(["scale"] * (options.scale != "none") + ["loose_labels"], why)
    if options.task not in (None, "classification"):
        warn(f"The choice of {options.task} by `task` or `machine` is ignored, as {why}.")
    if options.probability:
        warn(f"`probability` adds no columns of probabilities, as {why}.")
    if rows.weights is not None:
        warn("`weights` is ignored with a label for each residue. `mask` leaves residues out.")
    if options.n_folds and not options.tune:
        options.warn_if_given(["scoring"], "residues are scored by accuracy, and nothing is tuned")


def _warn_of_limits(options: TrainOptions, rows: Dataset, task: Task) -> None:
    if task == "outliers" or not (options.tune and options.n_folds):
        # On a cluster, ``tuning_rows`` also decides the size of the sample that the client gets.
        limits = ["max_time"] if rows.fit_whole else ["max_time", "tuning_rows"]
        options.warn_if_given(limits, "it limits only the search for settings, and there is none")
