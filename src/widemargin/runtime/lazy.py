"""Public names that are imported on first use, so that the command starts quickly."""

from importlib import import_module
from typing import Any

# By module, below the package's root.
_HOMES = {
    "estimators.exact.classifiers": ["SVC", "NuSVC"],
    "estimators.exact.one_class": ["OneClassSVM"],
    "estimators.exact.quantile": ["QuantileSVR"],
    "estimators.multi_target": ["MultiTarget"],
    "estimators.exact.regressors": ["SVR", "NuSVR"],
    "estimators.linear.low_rank": ["LowRankSVC", "LowRankSVR"],
    "estimators.linear.machines": ["LinearSVC", "LinearSVR", "l1_min_c"],
    "io.checkpoint": ["checkpointing"],
    "io.data.fasta": ["read_fasta"],
    "io.data.libsvm_text": ["read_libsvm"],
    "io.data.residue_list": ["read_residue_list"],
    "io.data.table_file": ["read_table"],
    "io.foreign.liblinear": ["read_liblinear_model"],
    "io.foreign.libsvm": ["read_libsvm_model", "write_libsvm_model"],
    "io.foreign.lsgkm": ["read_lsgkm_model", "write_lsgkm_model"],
    "io.foreign.onnx_model": ["write_onnx"],
    "io.foreign.scikit": ["from_sklearn"],
    "io.foreign.to_scikit": ["to_sklearn"],
    "io.model_file": ["load", "save"],
    "tables.model": ["TableModel"],
    "tuning.search": ["SVMSearchCV"],
    "workflow.evaluation": ["evaluate"],
    "workflow.training": ["train"],
}


def public_name(package: str, names: list[str], name: str) -> Any:
    """The ``__getattr__`` of a ``package`` whose ``__all__`` is ``names``."""
    if name not in names:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    home = next(module for module, own in _HOMES.items() if name in own)
    value = getattr(import_module(f"widemargin.{home}"), name)
    setattr(import_module(package), name, value)
    return value
