"""Options for reading that the data's format has no use for."""

import os
from typing import Any

from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.table_file import is_binary, is_parquet
from widemargin.io.data.written import WrittenTable
from widemargin.workflow.options import Reading

_OF_LAYOUT = ("header", "separator", "skip_lines", "sheet")
_OF_FILES = (*_OF_LAYOUT, "decimal", "encoding", "negatives", "genome")


def check_source(data: Any, options: Reading) -> None:
    """What can be told before anything is read."""
    for name in ("width", "exclude"):
        if getattr(options, name, None) and options.genome is None:
            raise ValueError(f"`{name}` goes with a BED file and its `genome`.")
    if not isinstance(data, str | os.PathLike):
        options.refuse(_OF_FILES, "says how to read a file, and the data is not a path.")
    elif options.genome is not None:
        options.refuse([*_OF_LAYOUT, "decimal"], "does not apply to a BED file. Leave it out.")


def check_format(part: WrittenTable | Records, options: Reading) -> None:
    """For a ``part`` of a file. Version 0.1 took any option, so its formats only get a warning."""
    name, unused = _format_of(part)
    if name in ("JSON", "ARFF", "a file of arrays"):
        options.refuse(unused, f"does not apply to {part.path}, which is {name}. Leave it out.")
    options.warn_if_given(unused, f"{part.path} is {name}")


def _format_of(part: WrittenTable | Records) -> tuple[str, tuple[str, ...]]:
    """Its name, and the options that its reader ignores."""
    if isinstance(part, Records):
        return "LIBSVM text", (*_OF_LAYOUT, "decimal", "missing")
    if part.is_fasta:
        return "FASTA", (*_OF_LAYOUT, "decimal")
    if part.separator is not None:
        return "a text file", ("sheet",)
    if not part.is_typed:
        return "a workbook", ("separator", "encoding", "negatives")
    if is_binary(part.path):
        name = "Parquet" if is_parquet(part.path) else "a file of arrays"
        return name, (*_OF_LAYOUT, "encoding", "negatives")
    if part.ends_with_target:
        return "ARFF", _OF_LAYOUT
    return "a list of residues" if part.is_residue_list else "JSON", _OF_LAYOUT
