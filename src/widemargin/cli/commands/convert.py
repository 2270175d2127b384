"""``widemargin convert``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from widemargin.cli.console import say
from widemargin.io.data.output import check_output

_ENDINGS = {".wm": "widemargin", ".model": "libsvm", ".libsvm": "libsvm", ".onnx": "onnx"}
_NAMES = {
    **{"widemargin": "widemargin", "libsvm": "LIBSVM", "liblinear": "LIBLINEAR"},
    **{"lsgkm": "LS-GKM", "onnx": "ONNX", "pickle": "scikit-learn"},
}


def convert(
    model: Annotated[
        Path,
        typer.Argument(
            help="A model of widemargin, LIBSVM, LIBLINEAR or LS-GKM, or scikit-learn's pickle.",
            show_default=False,
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write.", show_default=False)
    ],
    to: Annotated[
        Literal["widemargin", "libsvm", "lsgkm", "onnx"] | None,
        typer.Option(help="The format. By default from the ending: .wm, .model or .onnx."),
    ] = None,
    range_path: Annotated[
        Path | None,
        typer.Option(
            "--range",
            metavar="FILE",
            help="svm-scale's range file: read with a LIBSVM or LIBLINEAR model, else written.",
        ),
    ] = None,
    features: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="How many features a LIBSVM or LIBLINEAR model is to take."
        ),
    ] = None,
    precision: Annotated[
        Literal["float64", "float32"] | None,
        typer.Option(help="Of an ONNX model's input and arithmetic. By default float64."),
    ] = None,
    no_norc_line: Annotated[
        bool, typer.Option("--no-norc-line", help="Leave out the line that gkmexplain refuses.")
    ] = False,
    trust_pickle: Annotated[
        bool, typer.Option("--trust-pickle", help="Load a pickle, which can run any code.")
    ] = False,
) -> None:
    """Convert a model between widemargin, LIBSVM, LIBLINEAR, LS-GKM, scikit-learn and ONNX."""
    from widemargin.io import write_libsvm_model, write_lsgkm_model, write_onnx
    from widemargin.io.foreign.any_model import model_format, read_model
    from widemargin.io.model_file import save
    from widemargin.io.streams import format_suffix
    from widemargin.tables.cells import listed

    target = to or _ENDINGS.get(format_suffix(output))
    if target is None:
        raise ValueError(f"The name {output} does not tell the format. Give --to.")
    check_output(output, model)
    source = model_format(model, trust_pickle)
    reads_range = source in ("libsvm", "liblinear")
    for option, is_given, applies, use in [
        ("--range", range_path, reads_range != (target == "libsvm"), "LIBSVM's files on one side"),
        ("--features", features, reads_range, "a LIBSVM or LIBLINEAR model"),
        ("--precision", precision, target == "onnx", "ONNX"),
        ("--no-norc-line", no_norc_line, target == "lsgkm", "--to lsgkm"),
    ]:
        if is_given and not applies:
            raise ValueError(f"{option} goes only with {use}.")
    if range_path is not None:
        if range_path.resolve() == output.resolve():
            raise ValueError("--range and --output name the same file.")
        check_output(None if reads_range else range_path, model, name="--range")
    fitted = read_model(model, source, features, range_path)
    if target == "widemargin":
        save(fitted, output)
    elif target == "libsvm":
        write_libsvm_model(fitted, output, range_path=range_path)
    elif target == "lsgkm":
        write_lsgkm_model(fitted, output, norc_line=not no_norc_line)
    else:
        write_onnx(fitted, output, precision=precision or "float64")
    say(f"Converted {model} ({_NAMES[source]}) to {output} ({_NAMES[target]}).")
    used = [name for name, kind in getattr(fitted, "columns_", {}).items() if kind != "drop"]
    names = used or list(getattr(fitted, "feature_names_in_", ()))
    if names and target in ("libsvm", "onnx"):  # These know features only by their positions.
        say(f"Its features are, in order: {listed(names, len(names))}.")
