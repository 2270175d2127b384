"""The jobs of LS-GKM's programs, from its input files to its output files."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.base import clone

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
from widemargin.runtime.arrays import Indices
from widemargin.runtime.notes import warn
from widemargin.samples.strings import DNA, one_hot
from widemargin.sequences.letter_importance import importance_by_base
from widemargin.sequences.scorer import Scorer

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
    """On the folds that LS-GKM draws. ``only`` counts from 1."""
    model, names, sequences, labels = _problem(model, files)
    folds = 1 + fold_numbers((labels < 0).astype(np.intp), count, seed)
    scores = np.full(len(labels), np.nan)
    for held in (folds == fold for fold in ([only] if only else np.unique(folds))):
        if held.any():
            fitted = clone(model).fit(sequences[~held], labels[~held])
            scores[held] = fitted.decision_function(sequences[held])
    rows = np.flatnonzero(~np.isnan(scores))
    write_lines(output, (f"{names[i]}\t{scores[i]:g}\t{labels[i]}\t{folds[i]}\n" for i in rows))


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
                own = np.where(one_hot(sequence), shares, 0)
                score, values = (
                    own.sum() + scorer.baseline,
                    (shares if mode else own).ravel().tolist(),
                )
                cells = ";".join(["%g,%g,%g,%g"] * len(shares)) % tuple(values)
                yield f"{name}\t{score:g}\t{cells}\n"

    write_lines(output, lines())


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
    """Each name and sequence as LS-GKM reads them."""
    cut = unknown = 0
    for header, pieces in stream_fasta(path):
        sequence = "".join(pieces).upper()
        if len(sequence) < shortest:
            raise ValueError(
                f"{path}, line {header.line}: record {header.name!r} has {len(sequence)} bases, "
                f"and a word has {shortest}. Remove it."
            )
        cut, sequence = cut + (len(sequence) > LONGEST_SEQUENCE), sequence[:LONGEST_SEQUENCE]
        if sequence.strip(DNA):
            unknown, sequence = unknown + 1, "".join(b if b in DNA else "A" for b in sequence)
        yield (header.text.split() or [""])[0], sequence
    if cut:
        warn(f"{path}: as in LS-GKM, {cut:,} sequences are cut to {LONGEST_SEQUENCE:,} bases.")
    if unknown:
        warn(f"{path}: {unknown:,} sequences have unknown letters, which LS-GKM reads as A.")
