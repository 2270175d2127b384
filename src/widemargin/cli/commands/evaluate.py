"""``widemargin evaluate``."""

import math

from widemargin.cli.console import announcing_compilation, on_terminal, say, say_json
from widemargin.cli.options import AsJson, DataPath, ModelPath
from widemargin.workflow.log import table_text
from widemargin.workflow.options import EvaluateOptions

_LINES = {
    "accuracy": "Accuracy: {score:.2%} ({part:,} of {count:,} rows)",
    "balanced_accuracy": "Balanced accuracy: {score:.2%}",
    "roc_auc": "auROC: {score:.4f}",
    "average_precision": "auPRC: {score:.4f} (of class {about})",
    "log_loss": "Log loss: {score:.4f}",
    "r2": "R2: {score:.4f} ({count:,} rows)",
    "root_mean_squared_error": "Root mean squared error: {score:.6g}",
    "mean_absolute_error": "Mean absolute error: {score:.6g}",
    "pearson": "Pearson's r: {score:.4f}",
    "spearman": "Spearman's rho: {score:.4f}",
    "cost": "Cost: {score:.4g} a row",
    "coverage": "Interval coverage: {score:.2%} ({part:,} of {count:,} rows)",
    "width": "Mean interval width: {score:.6g}",
    "d2_pinball_score": "D2 of the pinball loss: {score:.4f}",
    "mean_pinball_loss": "Mean pinball loss: {score:.6g}",
    "share_below": "Targets below their prediction: {score:.2%}",
    "outlier_share": "Outliers: {score:.2%} ({part:,} of {count:,} rows)",
}


def evaluate(
    model: ModelPath, data: DataPath, options: EvaluateOptions, as_json: AsJson = False
) -> None:
    """Score a model on a file whose right answers are known."""
    from widemargin.io.model_file import load
    from widemargin.sequences.residues import ResidueLabeler
    from widemargin.workflow.evaluation import run_evaluation

    with announcing_compilation():
        found = run_evaluation(fitted := load(model), data, options, on_terminal())
    if as_json:
        say_json(found.facts())
        return
    lines, table = _LINES, found.table
    if isinstance(fitted, ResidueLabeler) and table is not None:
        extent = f"{table.to_numpy().sum():,} residues in {found.count:,} chains"
        lines = {"accuracy": f"Q{len(fitted.classes_)}: {{score:.2%}} ({extent})"}
    if table is not None and table.index.name == "target":
        say(f"Means over {len(table):,} targets, on {found.count:,} rows:")
        lines = {name: line.partition(" (")[0] for name, line in lines.items()}
    for name, score in found.scores.items():
        if name not in lines:  # The table has it.
            continue
        part = round(score * found.count) if 0 <= score <= 1 else 0
        say(lines[name].format(score=score, part=part, count=found.count, about=found.about))
    if table is not None:
        say()
        digits = 2 if "outliers" in table else 1
        table = table.map("{:.4g}".format, "ignore") if table.index.name == "target" else table
        rows = ([name, *(_cell(c, digits) for c in row)] for name, *row in table.itertuples())
        say(table_text([[table.index.name, *table], *rows]))


def _cell(value: float | str, digits: int) -> str:
    """A count, a share, or text."""
    if not isinstance(value, float):
        return value if isinstance(value, str) else f"{value:,}"
    return "-" if math.isnan(value) else f"{value:.{digits}%}"
