"""LS-GKM's model files."""

import re
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from widemargin.estimators.exact.classifiers import SVC
from widemargin.estimators.exact.regressors import SVR
from widemargin.fitted.unwrapping import unwrapped
from widemargin.io.foreign.pairwise import CLASSIFIERS, REGRESSORS, Pairwise
from widemargin.io.foreign.scaled import boundary_for
from widemargin.io.foreign.text import Lines, ModelHeader
from widemargin.io.streams import write_lines
from widemargin.kernels.gapped import (
    CENTRED_KINDS,
    GAUSSIAN_KINDS,
    GappedKmer,
    OverflowingGappedKmer,
)
from widemargin.runtime.arrays import Floats
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn

KINDS = ("gkm_cnt", "gkm_estfull", "gkm_esttrunc", "gkmrbf", "wgkm", "wgkmrbf")

LONGEST_SEQUENCE = 2047

_KEYWORDS = (
    *("svm_type", "kernel_type", "L", "k", "d", "norc", "gamma", "M", "H"),
    *("nr_class", "total_sv", "rho", "label", "probA", "probB", "nr_sv"),
)


def read_lsgkm_model(path: FilePath) -> SVC | SVR:
    """Read a model that ``gkmtrain`` or ``gkmtrain-svr`` wrote.

    Its kernel reads unknown letters as A, so that its scores are ``gkmpredict``'s. The file has no
    training data, so the certificate's figures are NaN.

    Parameters
    ----------
    path : str or path-like
        The model file. It may be compressed.

    Returns
    -------
    SVC or SVR
        A fitted estimator with the kernel ``GappedKmer``.

    Raises
    ------
    ValueError
        The file is malformed or cut short. The message gives the line.
    """
    lines = Lines(path)
    header = ModelHeader(lines, "LS-GKM", _KEYWORDS, "SV")
    kernel, count = _kernel(header), header.total_sv()
    if not count:
        raise header.fault("total_sv", "is 0, and a model needs support vectors")
    coef, support = _vectors(lines, header.end)
    machine, order, classes = "epsilon_svr", np.arange(count), list[Any]()
    if header.choice("svm_type", CLASSIFIERS + REGRESSORS) in CLASSIFIERS:
        labels = np.array(header.choice("label", ("1 -1", "-1 1")).split(), int)
        machine, order = "c_svc", np.argsort(coef <= 0, kind="stable")
        classes = [labels, np.bincount(coef <= 0, minlength=2)]
    rest = support[order], order, coef[None, order], header.numbers("rho", 1), *classes
    try:
        parts = Pairwise(machine, kernel._checked(), *rest)
        model = parts.estimator({"kernel": kernel}, shape_fit_=(count,))
        _ = model._machine.samples  # Refuses a support vector that is too short.
    except ValueError as error:
        raise ValueError(f"{path} is not a usable LS-GKM model. {error}") from None
    return model


def _kernel(header: ModelHeader) -> GappedKmer:
    kind = KINDS.index(header.choice("kernel_type", KINDS))
    kernel = GappedKmer(header.whole("L"), header.whole("k"), header.whole("d"), kind=kind)
    kernel.both_strands = "norc" not in header or header.choice("norc", ("0", "1")) == "0"
    if kind in GAUSSIAN_KINDS:
        kernel.gamma = header.number("gamma")
    if kind in CENTRED_KINDS:
        kernel.peak, kernel.half_life = header.whole("M"), header.number("H")
    return as_lsgkm_computes(kernel)


def _vectors(lines: Lines, start: int) -> tuple[Floats, np.ndarray]:
    """The coefficients and the sequences."""
    coef, sequences = [], []
    for place in range(start, len(lines)):
        words = lines.texts[place].split()
        if len(words) != 2 or not words[1].isalpha():
            raise lines.fault(place, "expected a coefficient and a sequence")
        coef += lines.parse(place, words[:1], 1, "the vector's coefficient")
        sequences.append(words[1].decode())
    return np.array(coef), np.array(sequences, dtype=object)


def write_lsgkm_model(model: BaseEstimator, path: FilePath, *, norc_line: bool = True) -> None:
    """Write a model for ``gkmpredict``.

    The second of ``classes_`` becomes LS-GKM's label 1, and the first becomes -1.

    Parameters
    ----------
    model : estimator
        A fitted two-class or regression model with the kernel ``GappedKmer``. It may be inside a
        search or a ``TableModel``.
    path : str or path-like
        The file. A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is compressed.
    norc_line : bool, default=True
        False leaves out the line that ``gkmexplain`` and old versions of LS-GKM refuse.

    Raises
    ------
    ValueError
        The format cannot hold the model. The message says why.
    """
    inner = unwrapped(model)
    estimator, scale, centre = inner.estimator, inner.scale, inner.centre
    machine = getattr(estimator, "_machine", None)
    if machine is None or not isinstance(kernel := machine.kernel, GappedKmer):
        raise ValueError(f"LS-GKM's files hold only the kernel GappedKmer, and this is {model!r}.")
    is_classifier = hasattr(estimator, "classes_")
    if machine.weights.shape[1] != 1 or not hasattr(estimator, "score"):
        raise ValueError("LS-GKM's files hold only two-class and regression models.")
    if not (norc_line or kernel.both_strands):
        raise ValueError(
            "Without the norc line LS-GKM reads both strands, and this model does not."
        )
    if _overflows_in_lsgkm(kernel) and not isinstance(kernel, OverflowingGappedKmer):
        warn(
            "With peak=255 LS-GKM gives the middle word the weight 0, so its scores will differ "
            "from this model's. To have them agree, train with peak=254."
        )
    centre -= boundary_for(model, "An LS-GKM model")
    coef = machine.weights.toarray()[:, 0] * scale
    sequences = _as_lsgkm_reads(kernel, machine.support.ravel().tolist())
    header = {
        "svm_type": "c_svc" if is_classifier else "epsilon_svr",
        "kernel_type": KINDS[kernel.kind],
        **{"L": kernel.length, "k": kernel.informative, "d": kernel.max_mismatches},
        **({"norc": int(not kernel.both_strands)} if norc_line else {}),
        **({"gamma": kernel.gamma} if kernel.kind in GAUSSIAN_KINDS else {}),
        **({"M": kernel.peak, "H": kernel.half_life} if kernel.kind in CENTRED_KINDS else {}),
        **{"nr_class": 2, "total_sv": len(coef), "rho": -(machine.intercepts[0] * scale + centre)},
    }
    if is_classifier:
        header |= {"label": "1 -1", "nr_sv": f"{np.sum(coef > 0)} {np.sum(coef <= 0)}"}
    top = [f"{key} {value}\n" for key, value in header.items()]
    vectors = [f"{coef[i]} {sequences[i]}\n" for i in np.argsort(coef <= 0, kind="stable")]
    write_lines(path, [*top, "SV\n", *vectors], is_costly=True)


def as_lsgkm_computes(kernel: GappedKmer) -> GappedKmer:
    kind = OverflowingGappedKmer if _overflows_in_lsgkm(kernel) else GappedKmer
    return kind(**kernel.get_params() | {"unknown": "A"})


def _overflows_in_lsgkm(kernel: GappedKmer) -> bool:
    return kernel.kind in CENTRED_KINDS and kernel.peak == 255


def _as_lsgkm_reads(kernel: GappedKmer, support: list[str]) -> list[str]:
    if (longest := max(map(len, support), default=0)) > LONGEST_SEQUENCE:
        raise ValueError(
            f"LS-GKM reads only the first {LONGEST_SEQUENCE:,} bases of a sequence, and a support "
            f"vector of this model has {longest:,}. Train on shorter sequences."
        )
    sequences = [re.sub("[^ACGTUacgtu]", "N", s).upper().ljust(kernel.length, "N") for s in support]
    if kernel.unknown == "A":
        return sequences
    if count := sum("N" in sequence for sequence in sequences):
        warn(
            f"{count:,} support vectors hold unknown letters, which this model skips and LS-GKM "
            "reads as A, so their scores will differ a little. To have them agree, train with "
            "GappedKmer(unknown='A')."
        )
    return [sequence.replace("U", "T") for sequence in sequences]
