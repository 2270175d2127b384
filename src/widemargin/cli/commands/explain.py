"""``widemargin explain``."""

from widemargin.cli.console import loaded, say, write_result
from widemargin.cli.options import DataPath, ModelPath
from widemargin.workflow.options import ExplainOptions


def explain(model: ModelPath, data: DataPath, options: ExplainOptions) -> None:
    """Show what a model relies on, why a row got its score, or which labels look wrong."""
    from widemargin.fitted.unwrapping import one_target
    from widemargin.workflow import explanation

    if bool(options.row) + options.words + options.mislabeled > 1:
        raise ValueError("Give only one of --row, --words and --mislabeled.")
    with loaded(model, options.output, data, options.negatives) as fitted:
        table = explanation.explain(one_target(fitted, options.target), data, options, say)
    if options.output is not None:
        write_result(table, options.output)
