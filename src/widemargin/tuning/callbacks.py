"""scikit-learn's callbacks, told of a search's tasks under ``GridSearchCV``'s names for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CallbackTask:
    """A node of the tree of tasks: scikit-learn's ``CallbackContext``, and whose task it is."""

    search: Any
    context: Any

    @classmethod
    def root(cls, search: Any) -> "CallbackTask":
        """Sets the search's callbacks up."""
        subtasks = 1 + (search.refit is not False)
        return cls(search, search._init_callback_context(max_subtasks=subtasks))

    @property
    def is_watched(self) -> bool:
        return bool(getattr(self.search, "_skl_callbacks", None))

    def searching(self, n_fits: int | None) -> "CallbackTask":
        return self._child("search", max_subtasks=n_fits, sequential_subtasks=False)

    def evaluating(self, number: int) -> "CallbackTask":
        return self._child("candidate-split-evaluation", task_id=number)

    def refitting(self) -> "CallbackTask":
        return self._child("refit-with-best-params")

    def _child(self, name: str, **options: Any) -> "CallbackTask":
        return CallbackTask(self.search, self.context.subcontext(name, **options))

    @contextmanager
    def running(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Iterator[None]:
        """Call the hooks before the block, and after it unless it raises."""
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        data = {"estimator": self.search, "X": X, "y": y, "metadata": metadata}
        self.context.call_on_fit_task_begin(**data)
        yield
        self.context.call_on_fit_task_end(**data)

    @contextmanager
    def fitting(self, model: Any, X: Any, y: Any, params: dict[str, Any]) -> Iterator[None]:
        """``running``, with the callbacks that propagate handed to ``model``."""
        with (
            self.context.propagate_callback_context(model),
            self.running(X, y, params.get("sample_weight")),
        ):
            yield
