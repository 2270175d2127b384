"""The jobs of LS-GKM's programs, from its input files to its output files."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin.estimators.exact.classifiers import SVC
from widemargin.io.data.fasta import stream_fasta
from widemargin.io.foreign.libsvm_folds import fold_numbers
from widemargin.io.foreign.lsgkm import (
    LONGEST_SEQUENCE,
    as_lsgkm_computes,
    read_lsgkm_model,
    write_lsgkm_model,
)
from widemargin.io.streams import write_lines
from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.notes import warn
from widemargin.samples.strings import DNA, one_hot
from widemargin.sequences.letter_importance import importance_by_base
from widemargin.sequences.scorer import Scorer
from widemargin.tuning.paths import KernelPath, PreparedMachine
from widemargin.validation.folds import out_of_fold

_RECORDS_AT_ONCE = 8192


def train(model: SVC, files: Sequence[Path], output: Path) -> None:
    """``files`` are those of the positives and the negatives."""
    model, _, sequences, labels = _problem(model, files)
    model.fit(sequences, labels)
    # Without that line, gkmexplain opens the model too.
    write_lsgkm_model(model, output, norc_line=not model.kernel.both_strands)


def cross_validate(
    model: SVC, files: Sequence[Path], count: int, only: int | None, seed: int, output: Path
) -> None:
    """On the folds that LS-GKM draws, which share one kernel matrix. ``only`` counts from 1."""
    model, names, sequences, labels = _problem(model, files)
    folds = 1 + fold_numbers((labels < 0).astype(np.intp), count, seed)
    wanted = [fold for fold in np.unique(folds) if only in (None, fold)]
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in wanted]
    prepared = PreparedMachine(model, sequences, labels, None, np.arange(len(labels)))
    scores = out_of_fold(splits, partial(_held_out_scores, prepared)).get("score", {})
    lines = (f"{names[i]}\t{v:g}\t{labels[i]}\t{folds[i]}\n" for i, v in scores.items())
    write_lines(output, lines)


def _held_out_scores(prepared: PreparedMachine, seen: Indices, held: Indices) -> dict[str, Floats]:
    step = KernelPath(prepared, seen, listener=None, may_repeat=False).step({})
    if not step.converged:
        warn(f"A fold did not converge to a violation of {step.machine.tol:g}.", ConvergenceWarning)
    (fit,) = step.fits
    support = np.flatnonzero(fit.coef)
    values = prepared.training.gram.matvec(held, fit.rows[support], fit.coef[support])
    return {
        "score": step.machine._from_values("decision_function", fit.intercept + values[:, None])
    }


def predict(data: Path, model: Path, output: Path) -> None:
    scorer = Scorer.of(read_lsgkm_model(model))
    lines = (
        f"{name}\t{score:g}\n"
        for names, sequences in _batches(data, scorer.shortest)
        for name, score in zip(names, scorer(sequences), strict=True)
    )
    write_lines(output, lines)


def explain(data: Path, model: Path, mode: int, output: Path) -> None:
    scorer = Scorer.of(read_lsgkm_model(model))

    def lines() -> Iterator[str]:
        for names, sequences in _batches(data, scorer.shortest):
            each = importance_by_base(scorer, sequences, every=mode > 0, reaches_further=mode == 2)
            for name, sequence, shares in zip(names, sequences, each, strict=True):
                own = np.where(_bases_read(sequence), shares, 0)
                score = own.sum() + scorer.baseline
                values = (shares if mode else own).ravel().tolist()
                cells = ";".join(["%g,%g,%g,%g"] * len(shares)) % tuple(values)
                yield f"{name}\t{score:g}\t{cells}\n"

    write_lines(output, lines())


def _bases_read(sequence: str) -> Mask:
    """One-hot, with A for every letter that is not C, G or T."""
    bases = one_hot(sequence.replace("U", "A"))
    bases[:, 0] = ~bases[:, 1:].any(axis=1)
    return bases


def _problem(model: SVC, files: Sequence[Path]) -> tuple[SVC, list[str], np.ndarray, Indices]:
    kernel = as_lsgkm_computes(model.kernel)._checked()
    positives, negatives = (list(_records(path, kernel.length)) for path in files)
    names, sequences = zip(*positives, *negatives, strict=True)
    labels = np.repeat([1, -1], [len(positives), len(negatives)])
    return clone(model).set_params(kernel=kernel), list(names), np.array(sequences, object), labels


def _batches(path: Path, shortest: int) -> Iterator[tuple[list[str], list[str]]]:
    records = _records(path, shortest)
    while batch := list(islice(records, _RECORDS_AT_ONCE)):
        yield [name for name, _ in batch], [sequence for _, sequence in batch]


def _records(path: Path, shortest: int) -> Iterator[tuple[str, str]]:
    """Each name and sequence, cut as LS-GKM cuts them. The kernel reads unknown letters as A."""
    cut = unknown = 0
    for header, pieces in stream_fasta(path):
        sequence = "".join(pieces).upper()
        if len(sequence) < shortest:
            raise ValueError(
                f"{path}, line {header.line}: record {header.name!r} has {len(sequence)} bases, "
                f"and a word has {shortest}. Remove it."
            )
        cut, sequence = cut + (len(sequence) > LONGEST_SEQUENCE), sequence[:LONGEST_SEQUENCE]
        unknown += bool(sequence.strip(DNA))
        yield (header.text.split() or [""])[0], sequence
    if cut:
        warn(f"{path}: as in LS-GKM, {cut:,} sequences are cut to {LONGEST_SEQUENCE:,} bases.")
    if unknown:
        warn(f"{path}: {unknown:,} sequences have unknown letters, which LS-GKM reads as A.")
