"""Calls scikit-learn's callbacks for a search's tasks, which have ``GridSearchCV``'s names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from widemargin.runtime import compat


@dataclass(frozen=True)
class CallbackTask:
    """A node of the tree of tasks: scikit-learn's ``CallbackContext``, and whose task it is."""

    search: Any
    context: Any  # None if scikit-learn is too old to have callbacks.

    @classmethod
    def root(cls, search: Any) -> "CallbackTask":
        """Sets the search's callbacks up."""
        subtasks = 1 + (search.refit is not False)
        return cls(search, compat.init_callback_context(search, max_subtasks=subtasks))

    def child(self, name: str, **options: Any) -> "CallbackTask":
        if self.context is None:
            return self
        return CallbackTask(self.search, self.context.subcontext(name, **options))

    @contextmanager
    def running(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Iterator[None]:
        """Call the hooks before the block, and after it unless it raises."""
        if self.context is None:
            yield
            return
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        data = {"estimator": self.search, "X": X, "y": y, "metadata": metadata}
        self.context.call_on_fit_task_begin(**data)
        yield
        self.context.call_on_fit_task_end(**data)

    @contextmanager
    def fitting(self, model: Any, X: Any, y: Any, params: dict[str, Any]) -> Iterator[None]:
        """``running``, with the callbacks that propagate handed to ``model``."""
        if self.context is None:
            yield
            return
        with (
            self.context.propagate_callback_context(model),
            self.running(X, y, params.get("sample_weight")),
        ):
            yield
