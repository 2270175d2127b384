"""``widemargin explain``."""

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options import DataPath, ModelPath
from widemargin.io.data.output import check_table_output, write_table
from widemargin.workflow.options import ExplainOptions


def explain(model: ModelPath, data: DataPath, options: ExplainOptions) -> None:
    """Show what a model relies on, why a row got its score, or which labels look wrong."""
    from widemargin.io.model_file import load
    from widemargin.workflow.dataset import naming
    from widemargin.workflow.explanation import FileExplainer
    from widemargin.workflow.model_input import read_to_explain

    if bool(options.row) + options.words + options.mislabeled > 1:
        raise ValueError("Give only one of --row, --words and --mislabeled.")
    check_table_output(output := options.output, model, data, options.negatives)
    rows = read_to_explain(fitted := load(model), data, options)
    explainer = FileExplainer(fitted, rows, options.label, options.top, say)
    with naming(data, rows), announcing_compilation():
        if options.mislabeled:
            table = explainer.mislabeled(options.folds, options.loose_labels)
        elif options.row:
            table = explainer.rows(options.row)
        else:
            table = explainer.words() if options.words else explainer.overview()
    if output is not None:
        write_table(table, output)
        say(f"Wrote {len(table):,} rows to {output}.")
