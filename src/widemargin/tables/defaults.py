"""The machine and the kernel that suit a table, when none is asked for."""

from collections.abc import Collection
from typing import Any

from widemargin.estimators.exact.classifiers import SVC
from widemargin.estimators.exact.one_class import OneClassSVM
from widemargin.estimators.exact.regressors import SVR
from widemargin.estimators.linear.machines import LinearSVC, LinearSVR
from widemargin.tables.sequence_kernel import sequence_kernel
from widemargin.tables.targets import Task

EXACT: dict[Task, Any] = {"classification": SVC, "regression": SVR, "outliers": OneClassSVM}
LINEAR: dict[Task, Any] = {"classification": LinearSVC, "regression": LinearSVR}

_SHARE_OF_OUTLIERS = 0.05  # The estimator's own default would flag half of the rows.


def default_class(task: Task, kinds: Collection[str]) -> Any:
    """An exact machine, which for text is a linear one: more would cost time and gain nothing."""
    return LINEAR[task] if "text" in kinds and task in LINEAR else EXACT[task]


def new_machine(kind: Any, kinds: Collection[str], cells: Any = None) -> Any:
    """An estimator of the class ``kind``, for columns whose sequences are among ``cells``."""
    machine = kind()
    if hasattr(machine, "kernel") and "sequence" in kinds:
        machine.kernel = sequence_kernel(cells)
    elif hasattr(machine, "kernel") and "text" in kinds:
        machine.kernel = "linear"
    if kind is OneClassSVM:
        machine.nu = _SHARE_OF_OUTLIERS
    return machine
