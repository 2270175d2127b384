"""Options of ``train`` that cannot go together, or with the task. They are refused before work."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from widemargin.tables.targets import Task
from widemargin.workflow.kinds_of_model import is_auto
from widemargin.workflow.machines import given_parameters
from widemargin.workflow.options import TrainOptions

_AUTO = "kernel='auto'"
_OF_ONE_TARGET = ("positive", "cost", "threshold", "interval", "select", "learn_widths", _AUTO)
NOT_FOR_RESIDUES = (*_OF_ONE_TARGET, "quantile", "permutations")


def refuse(options: TrainOptions, names: Iterable[str], why: str) -> None:
    """``Options.refuse``, for ``names`` that may include the automatic kernel."""
    for name in names:
        if name != _AUTO:
            options.refuse([name], why)
        elif is_auto(options.kernel):
            raise ValueError(f"`{name}` {why}")


def check_options(options: TrainOptions) -> None:
    """What can be told without the data."""
    for name in ("interval", "quantile"):
        if (share := getattr(options, name)) is not None and not 0 < share < 1:
            raise ValueError(f"`{name}` must lie between 0 and 1, such as 0.9, not {share:g}.")
    if is_auto(options.kernel):
        _check_auto(options)
    if options.checkpoint is not None and options.n_folds:
        raise ValueError(
            "A `checkpoint` is of one fit. Add `folds=0` to train once, and give the settings that "
            "tuning on a sample has found."
        )
    if options.cost:
        refuse(options, ["threshold"], "and `cost` each choose the rule. Give one or the other.")
    if options.cost or options.threshold is not None:
        why = "is for regression, and `cost` and `threshold` are for classes."
        refuse(options, ["interval", "quantile"], why)
    if not options.n_folds:
        why = "needs held-out rows, and `folds=0` leaves none."
        refuse(options, ["interval", "permutations", "predictions"], why)
        options.warn_if_given(["scoring"], "`folds=0` neither tunes nor scores the model")
    if len(set(options.target or ())) > 1:
        why = "goes with one target, and there are several. Train a model for each."
        refuse(options, [*_OF_ONE_TARGET, "checkpoint", "residue_labels", "window", "mask"], why)
        if str(options.class_weight).lower() not in ("none", "balanced"):
            raise ValueError("With several targets, `class_weight` can only be balanced.")


def _check_auto(options: TrainOptions) -> None:
    if not (options.tune and options.n_folds):
        raise ValueError(
            "`kernel='auto'` chooses by cross-validation, so it cannot go with `tune=False` or "
            "`folds=0`. Name a kernel, or leave those out."
        )
    given = given_parameters(replace(options, kernel=None))
    if own := [name for name in given if name.startswith(("gamma", "degree", "coef0", "kernel"))]:
        raise ValueError(
            f"`{own[0]}` belongs to one kernel, and `kernel='auto'` tries several. Name a kernel, "
            "or leave it out."
        )


def check_data(options: TrainOptions, task: Task, kinds: Collection[str]) -> None:
    """What can be told from the task, and the ``kinds`` of the columns."""
    if is_auto(options.kernel) and "sequence" in kinds and not {*kinds} <= {"sequence", "drop"}:
        raise ValueError(
            "`kernel='auto'` takes sequences or other columns, but not both. Drop one kind, or "
            "leave `kernel` out."
        )
    if task != "classification":
        refuse(options, ["cost", "threshold"], f"chooses among classes, and the task is {task}.")
    if task != "regression":
        why = f"is for regression, and the task is {task}. If that is wrong, give `task`."
        refuse(options, ["interval", "quantile"], why)
    if task == "outliers":
        why = "needs a target, and outliers have none."
        refuse(options, [_AUTO, "select", "permutations", "predictions"], why)
        if options.is_loo or len(set(options.target or ())) > 1:
            name = "`folds='loo'`" if options.is_loo else "A second `target`"
            raise ValueError(f"{name} does not apply to outliers.")
