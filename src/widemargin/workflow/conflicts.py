"""Options of ``train`` that cannot go together, or with the task. They are refused before work."""

from collections.abc import Iterable

from widemargin.tables.targets import Task
from widemargin.workflow.kinds_of_model import is_auto
from widemargin.workflow.options import TrainOptions

_AUTO = "kernel='auto'"
_OF_ONE_TARGET = ("positive", "cost", "threshold", "interval", "select", "learn_widths", _AUTO)
NOT_FOR_RESIDUES = (*_OF_ONE_TARGET, "quantile", "permutations")


def refuse(options: TrainOptions, names: Iterable[str], why: str) -> None:
    """Raise for the first of these options that is given. ``why`` follows its name."""
    for name in names:
        value = is_auto(options.kernel) if name == _AUTO else getattr(options, name)
        if value is not None and value is not False:
            raise ValueError(f"`{name}` {why}")


def check_options(options: TrainOptions) -> None:
    """What can be told without the data."""
    for name in ("interval", "quantile"):
        if (share := getattr(options, name)) is not None and not 0 < share < 1:
            raise ValueError(f"`{name}` must lie between 0 and 1, such as 0.9, not {share:g}.")
    if options.cost:
        refuse(options, ["threshold"], "and `cost` each choose the rule. Give one or the other.")
    if options.cost or options.threshold is not None:
        why = "is for regression, and `cost` and `threshold` are for classes."
        refuse(options, ["interval", "quantile"], why)
    if not options.n_folds:
        why = "needs held-out rows, and `folds=0` leaves none."
        refuse(options, ["interval", "permutations", "predictions"], why)
    if len(set(options.target or ())) > 1:
        why = "goes with one target, and there are several. Train a model for each."
        refuse(options, [*_OF_ONE_TARGET, "checkpoint", "residue_labels", "window", "mask"], why)
        if str(options.class_weight).lower() not in ("none", "balanced"):
            raise ValueError("With several targets, `class_weight` can only be balanced.")


def check_task(options: TrainOptions, task: Task) -> None:
    if task != "classification":
        refuse(options, ["cost", "threshold"], f"chooses among classes, and the task is {task}.")
    if task != "regression":
        why = f"is for regression, and the task is {task}. If that is wrong, give `task`."
        refuse(options, ["interval", "quantile"], why)
    if task == "outliers":
        why = "needs a target, and outliers have none."
        refuse(options, ["select", "permutations", "predictions"], why)
        if options.is_loo or len(set(options.target or ())) > 1:
            name = "`folds='loo'`" if options.is_loo else "A second `target`"
            raise ValueError(f"{name} does not apply to outliers.")
