"""Reading and writing data and models."""

from typing import TYPE_CHECKING, Any

from widemargin.runtime.lazy import public_name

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
    from widemargin.io.foreign.to_scikit import to_sklearn

__all__ = [
    "from_sklearn",
    "read_fasta",
    "read_liblinear_model",
    "read_libsvm",
    "read_libsvm_model",
    "read_lsgkm_model",
    "read_residue_list",
    "read_table",
    "to_sklearn",
    "write_libsvm_model",
    "write_lsgkm_model",
    "write_onnx",
]


def __getattr__(name: str) -> Any:
    return public_name(__name__, __all__, name)


def __dir__() -> list[str]:
    return __all__
