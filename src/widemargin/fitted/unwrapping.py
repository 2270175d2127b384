"""Finds the machine inside searches, pipelines and ``TableModel``s, however they are nested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.multi_target import MultiTarget
from widemargin.tables.cells import listed
from widemargin.tables.decision_rule import DecisionRule
from widemargin.tables.intervals import Intervals
from widemargin.tables.model import TableModel
from widemargin.tables.names import match_name


@dataclass(frozen=True)
class Innermost:
    """A model's last estimator, and what its wrappers do.

    Attributes
    ----------
    estimator : estimator
        The last estimator.
    scale, centre : float
        The model gives the estimator's outputs times ``scale``, plus ``centre``.
    encoders : sequence of callable
        What each wrapper does to the rows, from the outermost in.
    table : TableModel or None
        The one whose encoded rows the estimator takes.
    steps : Pipeline or None
        The steps before the estimator, in the innermost pipeline that has any.
    """

    estimator: Any
    scale: float
    centre: float
    encoders: Sequence[Callable[[Any], Any]]
    table: TableModel | None = None
    steps: Pipeline | None = None

    @property
    def rule(self) -> DecisionRule | None:
        return None if self.table is None else self.table._rule

    @property
    def intervals(self) -> Intervals | None:
        return None if self.table is None else self.table._intervals

    def encode(self, X: Any) -> Any:
        """The user's rows, as the estimator takes them."""
        for encoder in self.encoders:
            X = encoder(X)
        return X


def unwrapped(model: Any, through_pipelines: bool = False) -> Innermost:
    """A caller that would not apply a pipeline's steps gets the pipeline, and can refuse it."""
    scale, centre, encoders, table, steps = 1.0, 0.0, [], None, None
    while True:
        check_is_fitted(model)
        if singles_of(model):
            raise TypeError(
                "This takes a model of one target, and this one has several. Train one for each."
            )
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif isinstance(model, TableModel):
            encoders.append(model.encode)
            if scaling := model._target_scaling:
                centre += scale * float(scaling.centres[0])
                scale *= float(scaling.scales[0])
            table, model = model, model.estimator_
        elif through_pipelines and isinstance(model, Pipeline):
            if len(model) > 1:
                table, steps = None, model[:-1]
                encoders.append(steps.transform)
            model = model[-1]
        else:
            return Innermost(model, scale, centre, encoders, table, steps)


def one_target(model: Any, wanted: str | None) -> Any:
    """Of a model with several targets, that of the one which is named. Any other as it is."""
    if not (singles := singles_of(model)):
        return model
    if wanted is None or (name := match_name(wanted, list(singles))) is None:
        raise ValueError(f"The model has several targets. Give `target` one of {listed(singles)}.")
    return singles[name]


def singles_of(model: Any) -> dict[str, Any]:
    """Of a model with several targets, one for each by its name. Empty for any other."""
    if isinstance(model, MultiTarget):
        return {str(number): each for number, each in enumerate(model.estimators_, 1)}
    return model._singles() if isinstance(model, TableModel) else {}
