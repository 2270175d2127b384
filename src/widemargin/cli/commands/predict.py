"""``widemargin predict``."""

from widemargin.cli.console import loaded, write_result
from widemargin.cli.options import DataPath, ModelPath, Output
from widemargin.workflow.options import PredictOptions


def predict(
    model: ModelPath, data: DataPath, options: PredictOptions, output: Output = None
) -> None:
    """Predict each row of a file, and write the results as CSV."""
    from widemargin.workflow import prediction

    with loaded(model, output, data, options.negatives) as fitted:
        write_result(prediction.predict(fitted, data, options), output, "predictions")
