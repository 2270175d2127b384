"""Scoring every variant of a VCF file."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from widemargin.io.data.genome import Genome, open_genome
from widemargin.io.data.vcf import Record, annotating, open_vcf, records_of
from widemargin.runtime.inputs import FilePath, Label
from widemargin.runtime.notes import warn
from widemargin.sequences.scorer import Scorer
from widemargin.sequences.variant_scores import Skip, VariantScorer

_LETTERS_AT_ONCE, _MOST_RECORDS = 2**20, 4096
# On another assembly a quarter of all reference alleles agree by chance, and would get a score.
_ALLOWED_MISMATCHES, _ALLOWED_SHARE = 5, 0.2
_PLACES = ["chrom", "pos", "id", "ref", "alt", "skipped"]
_FIELDS = {
    "delta": "The score of the window with this allele, less that with the reference",
    "deltasvm": "The sum of the weights of this allele's words, less that of the reference's",
}


def score_variants(
    model: BaseEstimator,
    vcf: FilePath,
    genome: FilePath,
    *,
    window: int | None = None,
    label: Label | None = None,
) -> Iterator[pd.DataFrame]:
    """Score each alternative allele of a VCF file, in constant memory.

    ``delta`` is the change in the score of a window around the variant. ``deltasvm`` is the change
    in the sum of the scores of the words that cover it (Lee et al. 2015). It needs the extra
    ``genomics``.

    Parameters
    ----------
    model : estimator
        A fitted model of DNA. It may be inside a search or a ``TableModel``.
    vcf : str or path-like
        VCF, plain or bgzipped, or BCF.
    genome : str or path-like
        FASTA or 2bit.
    window : int, optional
        The window's length. By default the median length of the support vectors.
    label : class label, optional
        The class whose score is meant. It is required with more than two classes.

    Returns
    -------
    iterator of DataFrame
        Frames with a row for each alternative allele, in file order: ``chrom``, ``pos`` (from 1),
        ``id``, ``ref``, ``alt``, ``delta``, ``deltasvm`` and ``skipped``. The last is empty, or
        says why the scores are NaN.

    Raises
    ------
    TypeError
        The model's input is not one sequence of DNA.
    ValueError
        A file is malformed, no allele can be scored, or the genome is another assembly.
    """
    with open_vcf(vcf, with_samples=False) as reader:
        for _, table in _scored(Scorer.of(model, label), vcf, reader, genome, window):
            yield table


def annotate_variants(
    model: Any, vcf: FilePath, genome: FilePath, output: Path, window: int | None, label: Any
) -> int:
    """Copy the records, with the scores as INFO fields. Returns the number of alleles."""
    scorer, count = Scorer.of(model, label), 0
    with open_vcf(vcf, with_samples=True) as reader, annotating(reader, output, _FIELDS) as write:
        for records, table in _scored(scorer, vcf, reader, genome, window):
            count += len(table)
            cells = {name: map(_info_cell, table[name].tolist()) for name in _FIELDS}
            for record in records:
                if size := len(record.ALT):
                    for name, own in cells.items():
                        record.INFO[name] = ",".join(islice(own, size))
                write(record)
    return count


def _info_cell(score: float) -> str:
    return f"{score:.6g}".replace("nan", ".")


def _scored(
    scorer: Scorer, path: FilePath, reader: Any, genome_path: FilePath, window: int | None
) -> Iterator[tuple[list[Record], pd.DataFrame]]:
    counts, firsts, records = Counter[str](), dict[str, Any](), records_of(path, reader)
    with open_genome(genome_path) as genome:
        variants = VariantScorer(scorer, genome, window)
        size = min(_MOST_RECORDS, 1 + _LETTERS_AT_ONCE // max(variants.window, len(reader.samples)))
        while batch := list(islice(records, size)):
            table = _table(variants, batch)
            counts.update(table["skipped"].value_counts().to_dict())
            for row in table.drop_duplicates("skipped").itertuples():
                firsts.setdefault(str(row.skipped), row)
            _check_assembly(path, genome, counts, firsts)
            yield batch, table
    if not counts:
        raise ValueError(f"{path} has no alternative alleles to score.")
    if skipped := counts.total() - counts[""]:
        causes = "; ".join(
            f"{why}: {count:,}, such as {firsts[why].chrom}:{firsts[why].pos}"
            for why, count in counts.most_common()
            if why
        )
        text = f"{path}: skipped {skipped:,} of {counts.total():,} alleles ({causes})."
        if unknown := firsts.get(Skip.CHROMOSOME):
            text += f" {genome.lacks([unknown.chrom])}"
        if not counts[""]:
            raise ValueError(text)
        warn(text)


def _table(variants: VariantScorer, records: list[Record]) -> pd.DataFrame:
    rows, scored = [], []
    for record in records:
        name, start, reference, alternatives = record.CHROM, record.start, record.REF, record.ALT
        found = variants.alleles(name, start, reference, alternatives)
        for alternative, alleles in zip(alternatives, found, strict=True):
            if isinstance(alleles, tuple):
                scored.append(alleles)
                why = ""
            else:
                why = alleles.value
            rows.append((name, start + 1, record.ID or "", reference, alternative, why))
    table, scores = pd.DataFrame(rows, columns=_PLACES), np.full((len(rows), 2), np.nan)
    scores[(table["skipped"] == "").to_numpy(bool)] = variants.scores(scored)
    skipped = table.pop("skipped")
    return table.assign(delta=scores[:, 0], deltasvm=scores[:, 1], skipped=skipped)


def _check_assembly(
    path: FilePath, genome: Genome, counts: Counter[str], firsts: dict[str, Any]
) -> None:
    compared = counts.total() - counts[Skip.CHROMOSOME]
    wrong = counts[Skip.MISMATCH] + counts[Skip.SWAPPED]
    if wrong > _ALLOWED_MISMATCHES + _ALLOWED_SHARE * compared:
        first = firsts.get(Skip.MISMATCH) or firsts[Skip.SWAPPED]
        raise ValueError(
            f"{path}: {wrong:,} of {compared:,} reference alleles differ from {genome.path}, such "
            f"as {first.ref[:20]} at {first.chrom}:{first.pos}. Give the assembly that the "
            "variants were called on, or mend swapped alleles with bcftools norm -c s."
        )
