"""``widemargin convert``."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from widemargin.cli.console import note, say
from widemargin.io.data.output import check_output

_ENDINGS = {".wm": "widemargin", ".model": "libsvm", ".libsvm": "libsvm", ".onnx": "onnx"}
_NAMES = {
    **{"widemargin": "widemargin", "libsvm": "LIBSVM", "liblinear": "LIBLINEAR"},
    **{"lsgkm": "LS-GKM", "onnx": "ONNX", "pickle": "scikit-learn"},
}
_WIDEST_WRAPPED = 2**20  # A TableModel stores two numbers for each feature, used or not.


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
    from widemargin import io, save
    from widemargin.io.streams import format_suffix

    target = to or _ENDINGS.get(format_suffix(output))
    if target is None:
        raise ValueError(f"The name {output} does not tell the format. Give --to.")
    check_output(output, model)
    source = _format_of(model, trust_pickle)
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
    fitted = _read(model, source, features, range_path)
    if target == "widemargin":
        save(fitted, output)
    elif target == "libsvm":
        io.write_libsvm_model(fitted, output, range_path=range_path)
    elif target == "lsgkm":
        io.write_lsgkm_model(fitted, output, norc_line=not no_norc_line)
    else:
        io.write_onnx(fitted, output, precision=precision or "float64")
    say(f"Converted {model} ({_NAMES[source]}) to {output} ({_NAMES[target]}).")
    if target in ("libsvm", "onnx"):
        _name_columns(fitted)


def _format_of(path: Path, trust_pickle: bool) -> str:
    from widemargin.io.foreign.lsgkm import looks_like_lsgkm
    from widemargin.io.streams import read_blocks

    with closing(read_blocks(path)) as blocks:  # type: ignore[type-var]
        start = next(blocks, b"")[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"PK"):
        return "widemargin"
    if start.startswith(b"solver_type"):
        return "liblinear"
    if start.startswith(b"svm_type"):
        return "lsgkm" if looks_like_lsgkm(start) else "libsvm"
    if trust_pickle:
        return "pickle"
    raise ValueError(
        f"{path} is not a model of widemargin, LIBSVM, LIBLINEAR or LS-GKM. If pickle or joblib "
        "wrote it, loading it can run any code: give --trust-pickle if you trust its source."
    )


def _read(path: Path, source: str, features: int | None, range_path: Path | None) -> Any:
    from widemargin import io, load
    from widemargin.io.foreign.libsvm import as_model, parse_model
    from widemargin.io.foreign.scaled import with_first_index

    if source not in ("libsvm", "liblinear"):
        readers = {"widemargin": load, "lsgkm": io.read_lsgkm_model, "pickle": _unpickled}
        return readers[source](path)
    if source == "libsvm":
        model, first = as_model(parse_model(path), features, range_path)
    else:
        model, first = io.read_liblinear_model(path, n_features=features, range_path=range_path), 1
    if range_path is None and model.n_features_in_ <= _WIDEST_WRAPPED:
        return with_first_index(model, first)
    if range_path is None and first == 0:
        note("The model's first column is index 0, which the converted file does not record.")
    return model


def _unpickled(path: Path) -> Any:
    import joblib

    from widemargin.io import from_sklearn

    try:
        model = joblib.load(path)
    except Exception as error:  # A pickle can fail in any way.
        raise ValueError(f"{path} cannot be loaded as a pickle: {error!r}.") from error
    return from_sklearn(model)


def _name_columns(model: Any) -> None:
    """The other formats know features only by their places."""
    from widemargin.tables.cells import listed

    used = [name for name, kind in getattr(model, "columns_", {}).items() if kind != "drop"]
    if names := used or list(getattr(model, "feature_names_in_", ())):
        say(f"Its features are, in order: {listed(names, len(names))}.")
