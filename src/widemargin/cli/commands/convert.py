"""``widemargin convert``."""

from pathlib import Path
from typing import Annotated

import typer

from widemargin.workflow.options import ConvertOptions

_KINDS = "A model of widemargin, LIBSVM, LIBLINEAR or LS-GKM, or scikit-learn's pickle."


def convert(
    model: Annotated[Path, typer.Argument(help=_KINDS)],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write.")],
    options: ConvertOptions,
) -> None:
    """Convert a model between widemargin, LIBSVM, LIBLINEAR, LS-GKM, scikit-learn and ONNX."""
    from widemargin.workflow import conversion

    conversion.convert(model, output, options)
