"""LS-GKM's model files."""

import re
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from widemargin.estimators.exact.classifiers import SVC
from widemargin.estimators.exact.regressors import SVR
from widemargin.fitted.unwrapping import unwrapped
from widemargin.io.data.libsvm_text import is_finite
from widemargin.io.foreign.pairwise import CLASSIFIERS, REGRESSORS, Pairwise
from widemargin.io.foreign.scaled import boundary_for
from widemargin.io.streams import read_chunks, write_lines
from widemargin.kernels.gapped import (
    CENTRED_KINDS,
    GAUSSIAN_KINDS,
    GappedKmer,
    OverflowingGappedKmer,
)
from widemargin.runtime.inputs import FilePath
from widemargin.runtime.notes import warn

KINDS = ("gkm_cnt", "gkm_estfull", "gkm_esttrunc", "gkmrbf", "wgkm", "wgkmrbf")

LONGEST_SEQUENCE = 2047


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
        The file is malformed or cut short.
    """
    lines = enumerate(b"".join(read_chunks(path)).decode("utf-8-sig", "replace").splitlines(), 1)
    rows = [(number, line.split()) for number, line in lines if line.strip()]
    end = next((place for place, (_, words) in enumerate(rows) if words == ["SV"]), None)
    if end is None:
        raise ValueError(f"{path} is not an LS-GKM model, or is cut short: it has no line 'SV'.")
    header = {words[0]: words[1:] for _, words in rows[:end]}
    for number, words in rows[end + 1 :]:
        if len(words) != 2 or not is_finite(words[0].encode()) or not words[1].isalpha():
            raise ValueError(f"{path}, line {number}: expected a coefficient and a sequence.")
    try:
        return _model(header, [words for _, words in rows[end + 1 :]])
    except KeyError as error:
        raise ValueError(f"{path} is not an LS-GKM model: it has no line {error}.") from None
    except (ValueError, IndexError) as error:
        raise ValueError(f"{path} is not a usable LS-GKM model. {error}") from None


def _model(header: dict[str, list[str]], vectors: list[list[str]]) -> SVC | SVR:
    def value(key: str, choices: tuple[str, ...] = ()) -> str:
        text = " ".join(header[key])
        if not (text in choices if choices else is_finite(text.encode())):
            raise ValueError(f"Its {key} is {text!r}, not {' or '.join(choices) or 'a number'}.")
        return text

    kind = KINDS.index(value("kernel_type", KINDS))
    kernel = GappedKmer(*(int(value(key)) for key in "Lkd"), kind=kind)
    kernel.both_strands = "norc" not in header or value("norc", ("0", "1")) == "0"
    if kind in GAUSSIAN_KINDS:
        kernel.gamma = float(value("gamma"))
    if kind in CENTRED_KINDS:
        kernel.peak, kernel.half_life = int(value("M")), float(value("H"))
    kernel = as_lsgkm_computes(kernel)
    if not 0 < len(vectors) == int(value("total_sv")):
        raise ValueError(f"It lists {len(vectors)} support vectors, of {value('total_sv')}.")
    coef = np.array([float(words[0]) for words in vectors])
    machine, rho = "epsilon_svr", np.array([float(value("rho"))])
    order, classes = np.arange(len(vectors)), list[Any]()
    if value("svm_type", CLASSIFIERS + REGRESSORS) in CLASSIFIERS:
        labels = np.array(value("label", ("1 -1", "-1 1")).split(), int)
        machine, order = "c_svc", np.argsort(coef <= 0, kind="stable")
        classes = [labels, np.bincount(coef <= 0, minlength=2)]
    support = np.array([words[1] for words in vectors], dtype=object)[order]
    parts = Pairwise(machine, kernel._checked(), support, order, coef[None, order], rho, *classes)
    model = parts.estimator({"kernel": kernel}, shape_fit_=(len(vectors),))
    _ = model._machine.samples  # Refuses a support vector that is too short.
    return model


def write_lsgkm_model(model: BaseEstimator, path: FilePath, *, norc_line: bool = True) -> None:
    """Write a model for ``gkmpredict``.

    The second of ``classes_`` becomes LS-GKM's label 1, and the first becomes -1.

    Parameters
    ----------
    model : estimator
        A fitted two-class or regression model with the kernel ``GappedKmer``. It may be inside a
        search or a ``TableModel``.
    path : str or path-like
        The file. A name that ends in ``.gz`` is compressed.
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
