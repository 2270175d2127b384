"""What a model file holds of a fitted ``TableModel``. The keys are part of the format."""

from typing import TYPE_CHECKING, Any

from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.multi_target import MultiTarget
from widemargin.tables.decision_rule import DecisionRule
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.intervals import Intervals
from widemargin.tables.scaling import Scaling
from widemargin.tables.trials import Trials, best_of
from widemargin.tables.widths import check_widths

if TYPE_CHECKING:
    from widemargin.tables.model import TableModel


def export_fitted(model: "TableModel") -> dict[str, Any]:
    form = "table" if isinstance(model._encoding, TableEncoding) else "matrix"
    trials = Trials.of(model)
    return {
        form: model._encoding.export(),
        "estimator": best_of(model.estimator_),
        "target_name": model.target_name_,
        "target_scaling": model._target_scaling and model._target_scaling.export(),
        "target_unit": model._target_unit,
        "rarer_class": model._rarer_class,
        "positive_class": model._positive,
        "trials": trials and vars(trials),
        "rule": model._rule and model._rule.export(),
        "intervals": model._intervals and model._intervals.export(),
        "targets": model._targets,
        "held_out_scores": model._held_out_scores,
        "peak_width": model._peak_width,
    }


def restore_fitted(model: "TableModel", fitted: dict[str, Any]) -> None:
    """Raises ``ValueError`` if the parts do not agree. Format 1 lacks the optional keys."""
    if "table" in fitted:
        model._encoding = TableEncoding.restore(fitted["table"])
    else:
        model._encoding = MatrixEncoding.restore(fitted["matrix"])
    check_widths(model._encoding)
    model.estimator_ = fitted["estimator"]
    check_is_fitted(model.estimator_)
    _restore_targets(model, fitted)
    model._trials = fitted.get("trials") and Trials(**fitted["trials"])
    if scores := fitted.get("held_out_scores"):
        model._held_out_scores = {str(name): float(score) for name, score in scores.items()}
    if (width := fitted.get("peak_width")) is not None:
        if type(width) is not int or width < 1:
            raise ValueError("its peaks' width is not a positive whole number")
        model._peak_width = width
    if rule := fitted.get("rule"):
        model._rule = DecisionRule.restore(rule, model.estimator_)
    if intervals := fitted.get("intervals"):
        model._intervals = Intervals.restore(intervals)


def _restore_targets(model: "TableModel", fitted: dict[str, Any]) -> None:
    model.target_name_, model._target_unit = fitted["target_name"], fitted.get("target_unit")
    model._target_scaling = fitted["target_scaling"] and Scaling(**fitted["target_scaling"])
    model._rarer_class, model._positive = fitted.get("rarer_class"), fitted.get("positive_class")
    model._targets = fitted.get("targets")
    count = len(model.estimator_.estimators_) if type(model.estimator_) is MultiTarget else 0
    if not count == len(model._targets or ()) == len(model._singles()):
        raise ValueError("its targets do not match its machines")
    if model._target_scaling and len(model._target_scaling.scales) != max(1, count):
        raise ValueError("its target has more than one scale")
