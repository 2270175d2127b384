"""Reading and writing data and models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin.io.data.fasta import read_fasta
    from widemargin.io.data.libsvm_text import read_libsvm
    from widemargin.io.data.residue_list import read_residue_list
    from widemargin.io.data.table_file import read_table
    from widemargin.io.foreign.liblinear import read_liblinear_model
    from widemargin.io.foreign.libsvm import read_libsvm_model, write_libsvm_model
    from widemargin.io.foreign.lsgkm import read_lsgkm_model, write_lsgkm_model
    from widemargin.io.foreign.onnx_model import write_onnx
    from widemargin.io.foreign.scikit import from_sklearn

__all__ = [
    "from_sklearn",
    "read_fasta",
    "read_liblinear_model",
    "read_libsvm",
    "read_libsvm_model",
    "read_lsgkm_model",
    "read_residue_list",
    "read_table",
    "write_libsvm_model",
    "write_lsgkm_model",
    "write_onnx",
]

# Imported on first use, so that loading a model does not load every reader.
_HOMES = {
    "from_sklearn": "foreign.scikit",
    "read_fasta": "data.fasta",
    "read_liblinear_model": "foreign.liblinear",
    "read_libsvm": "data.libsvm_text",
    "read_libsvm_model": "foreign.libsvm",
    "read_lsgkm_model": "foreign.lsgkm",
    "read_residue_list": "data.residue_list",
    "read_table": "data.table_file",
    "write_libsvm_model": "foreign.libsvm",
    "write_lsgkm_model": "foreign.lsgkm",
    "write_onnx": "foreign.onnx_model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
