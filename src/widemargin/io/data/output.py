"""Writing results, and checking beforehand that they can be written."""

import re
from pathlib import Path

from widemargin.io.atomic import check_writable
from widemargin.runtime.notes import note

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Endings that promise a format. Any other, such as .txt or .out, may hold whatever is written.
_FORMATS = {
    *(".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".feather", ".arrow"),
    *(".json", ".jsonl", ".xml", ".npy", ".npz", ".h5", ".hdf5", ".mat", ".sqlite", ".arff"),
    *(".html", ".htm", ".pdf", ".docx", ".png", ".svg", ".jpg", ".jpeg", ".wm", ".onnx"),
    *(".fa", ".fasta", ".vcf", ".bcf", ".bam", ".gff", ".gtf"),
    *(".bed", ".bedgraph", ".bw", ".bigwig", ".bb", ".bigbed", ".wig"),
    *(".pkl", ".pickle", ".joblib"),
}


def check_output(output: Path | None, *inputs: Path | None, name: str = "`output`") -> None:
    """Refuse, before any work is done, a path that cannot be written or that is an input."""
    if output is None:
        return
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give {name} the name of a file.")
    if output.is_file() and any(p and p.exists() and output.samefile(p) for p in inputs):
        raise ValueError(f"{output} is also an input, and would be lost. Give another {name}.")
    if not output.parent.is_dir():
        raise ValueError(f"{output} cannot be written: there is no folder {output.parent}.")
    check_writable(output)


def check_format(output: Path | None, what: str, *endings: str) -> None:
    """Refuse a name that promises another format than those ``endings`` do."""
    from widemargin.io.streams import format_suffix

    if output is not None and (suffix := format_suffix(output)) in _FORMATS - set(endings):
        raise ValueError(f"{what}, not {suffix}. Name the output {endings[0]}.")


def check_table_output(output: Path | None, *inputs: Path | None, name: str = "`output`") -> None:
    """``check_output``, for a file that ``write_table`` will write."""
    endings = (".csv", ".tsv", ".parquet", ".pq", ".jsonl")
    check_format(output, "Results are written as CSV, .parquet or .jsonl", *endings)
    check_output(output, *inputs, name=name)


def check_model_output(output: Path, *inputs: Path | None) -> None:
    """``check_output``, for a model file."""
    check_output(output, *inputs)
    # People name models so out of habit, and our commands open one whatever its name.
    habits = (".pkl", ".pickle", ".joblib", ".json", ".h5", ".npz")
    check_format(output, "A model is written in widemargin's format", ".wm", *habits)
    if output.suffix.lower() in habits:
        note(f"{output} will be in widemargin's format, whatever its name. Open it with wm.load.")


def printable(text: str) -> str:
    """``text`` with escapes in place of the codes that a terminal would act on."""
    return _CONTROL_CODES.sub(lambda match: repr(match[0])[1:-1], text)
