"""``widemargin predict``."""

from widemargin.cli.console import announcing_compilation, say
from widemargin.cli.options import DataPath, ModelPath, Output
from widemargin.io.data.output import check_table_output, write_table
from widemargin.workflow.options import PredictOptions


def predict(
    model: ModelPath, data: DataPath, options: PredictOptions, output: Output = None
) -> None:
    """Predict each row of a file, and write the results as CSV."""
    from widemargin.io.model_file import load
    from widemargin.workflow import prediction

    check_table_output(output, model, data, options.negatives)
    with announcing_compilation():
        table = prediction.predict(load(model), data, options)
    write_table(table, output)
    if output is not None:
        say(f"Wrote {len(table):,} predictions to {output}.")
