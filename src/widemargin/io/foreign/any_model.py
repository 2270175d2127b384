"""Opening a model of any program that widemargin reads."""

import re
from contextlib import closing
from pathlib import Path
from typing import Any

import joblib

from widemargin.io.foreign.liblinear import read_liblinear_model
from widemargin.io.foreign.libsvm import as_model, parse_model
from widemargin.io.foreign.lsgkm import read_lsgkm_model
from widemargin.io.foreign.scaled import with_first_index
from widemargin.io.foreign.scikit import from_sklearn
from widemargin.io.model_file import load
from widemargin.io.streams import read_blocks
from widemargin.runtime.notes import note

_WIDEST_WRAPPED = 2**20  # A TableModel stores two numbers for each feature, used or not.


def model_format(path: Path, trust_pickle: bool) -> str:
    """Which program wrote the file, by its first bytes."""
    with closing(read_blocks(path)) as blocks:  # type: ignore[type-var]
        start = next(blocks, b"")[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"PK"):
        return "widemargin"
    if start.startswith(b"solver_type"):
        return "liblinear"
    if start.startswith(b"svm_type"):
        return "lsgkm" if re.search(rb"kernel_type[ \t]+w?gkm", start) else "libsvm"
    if trust_pickle:
        return "pickle"
    raise ValueError(
        f"{path} is not a model of widemargin, LIBSVM, LIBLINEAR or LS-GKM. If pickle or joblib "
        "wrote it, loading it can run any code: give `trust_pickle` if you trust its source."
    )


def read_model(path: Path, source: str, features: int | None, range_path: Path | None) -> Any:
    """``source`` is what ``model_format`` gives."""
    if source not in ("libsvm", "liblinear"):
        readers = {"widemargin": load, "lsgkm": read_lsgkm_model, "pickle": _unpickled}
        return readers[source](path)
    if source == "libsvm":
        model, first = as_model(parse_model(path), features, range_path)
    else:
        model, first = read_liblinear_model(path, n_features=features, range_path=range_path), 1
    if range_path is None and model.n_features_in_ <= _WIDEST_WRAPPED:
        return with_first_index(model, first)
    if range_path is None and first == 0:
        note("The model's first column is index 0, which the converted file does not record.")
    return model


def _unpickled(path: Path) -> Any:
    try:
        model = joblib.load(path)
    except Exception as error:  # A pickle can fail in any way.
        raise ValueError(f"{path} cannot be loaded as a pickle: {error!r}.") from error
    return from_sklearn(model)
