"""Converting a model file from one program's format to another's."""

from pathlib import Path

from widemargin.io.data.output import check_output
from widemargin.io.foreign.any_model import model_format, read_model
from widemargin.io.foreign.libsvm import write_libsvm_model
from widemargin.io.foreign.lsgkm import write_lsgkm_model
from widemargin.io.foreign.onnx_model import write_onnx
from widemargin.io.model_file import save
from widemargin.io.streams import format_suffix
from widemargin.tables.cells import listed
from widemargin.workflow.log import tell
from widemargin.workflow.options import ConvertOptions

_ENDINGS = {".wm": "widemargin", ".model": "libsvm", ".libsvm": "libsvm", ".onnx": "onnx"}
_NAMES = {
    "widemargin": "widemargin",
    "libsvm": "LIBSVM",
    "liblinear": "LIBLINEAR",
    "lsgkm": "LS-GKM",
    "onnx": "ONNX",
    "pickle": "scikit-learn",
}


def convert(model: Path, output: Path, options: ConvertOptions) -> None:
    range_path = options.range
    target = options.to or _ENDINGS.get(format_suffix(output))
    if target is None:
        raise ValueError(f"The name {output} does not tell the format. Give `to`.")
    check_output(output, model)
    source = model_format(model, options.trust_pickle)
    reads_range = source in ("libsvm", "liblinear")
    for option, is_given, applies, use in [
        ("`range`", range_path, reads_range != (target == "libsvm"), "LIBSVM's files on one side"),
        ("`features`", options.features, reads_range, "a LIBSVM or LIBLINEAR model"),
        ("`precision`", options.precision, target == "onnx", "ONNX"),
        ("`no_norc_line`", options.no_norc_line, target == "lsgkm", "`to='lsgkm'`"),
    ]:
        if is_given and not applies:
            raise ValueError(f"{option} goes only with {use}.")
    if range_path is not None:
        if range_path.resolve() == output.resolve():
            raise ValueError("`range` and `output` name the same file.")
        check_output(None if reads_range else range_path, model, name="`range`")
    fitted = read_model(model, source, options.features, range_path)
    if target == "widemargin":
        save(fitted, output)
    elif target == "libsvm":
        write_libsvm_model(fitted, output, range_path=range_path)
    elif target == "lsgkm":
        write_lsgkm_model(fitted, output, norc_line=not options.no_norc_line)
    else:
        write_onnx(fitted, output, precision=options.precision or "float64")
    tell(f"Converted {model} ({_NAMES[source]}) to {output} ({_NAMES[target]}).")
    kinds = getattr(fitted, "columns_", {})
    used = [name for name, kind in kinds.items() if kind != "drop"]
    names = used or list(getattr(fitted, "feature_names_in_", ()))
    has_named_inputs = target == "onnx" and not all(k in ("number", "drop") for k in kinds.values())
    if has_named_inputs:
        tell(f"It has an input for each column, under that column's name: {listed(names)}.")
    elif names and target in ("libsvm", "onnx"):  # These know features only by their positions.
        tell(f"Its features are, in order: {listed(names, len(names))}.")
