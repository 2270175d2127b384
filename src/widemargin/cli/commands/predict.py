"""``widemargin predict``."""

from widemargin.cli.console import loaded, on_terminal, say
from widemargin.cli.options import DataPath, ModelPath, Output
from widemargin.workflow.options import PredictOptions


def predict(
    model: ModelPath, data: DataPath, options: PredictOptions, output: Output = None
) -> None:
    """Predict each row of a file, and write the results as CSV, Parquet or JSON Lines."""
    from widemargin.workflow.prediction import write_predictions

    output = None if str(output) == "-" else output
    with loaded(model, output, data, options.negatives) as fitted:
        count = write_predictions(fitted, data, options, output, on_terminal())
    if output is not None:
        say(f"Wrote {count:,} predictions to {output}.")
