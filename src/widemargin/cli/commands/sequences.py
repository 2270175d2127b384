"""``widemargin scan``, and the commands under ``widemargin sequences``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, loaded, note, say, write_result
from widemargin.cli.options import ModelPath, Output, with_flags
from widemargin.io.data.output import check_format, check_output
from widemargin.workflow.options import NegativesOptions, Peaks

Fasta = Annotated[Path, typer.Argument(help="A FASTA or 2bit file.", show_default=False)]
Sequences = Annotated[
    Path, typer.Argument(help="FASTA, or a table with a sequence column.", show_default=False)
]
Label = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="Whose score is meant, with more than two classes."),
]

group = typer.Typer(no_args_is_help=True, help="Look into a model of DNA or proteins.")


def _count(text: str) -> Any:
    return typer.Option(min=1, metavar="N", help=text, show_default=False)


def scan(
    model: ModelPath,
    fasta: Fasta,
    output: Output = None,
    window: Annotated[int | None, _count("Its length. By default as in training.")] = None,
    step: Annotated[
        int | None, _count("How far it moves. By default a tenth, or 1 for WeightedDegree.")
    ] = None,
    label: Label = None,
    relative: Annotated[
        bool,
        typer.Option("--relative", help="Count from each record's start, even in >chr8:1000-1300."),
    ] = False,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score only this BED file's intervals.")
    ] = None,
) -> None:
    """Score a sliding window along a genome or any FASTA file, and write bedGraph or bigWig."""
    from widemargin.io.data.bedgraph import write_bedgraph
    from widemargin.io.data.bigwig import BIGWIG_SUFFIXES, write_bigwig
    from widemargin.io.model_file import load
    from widemargin.sequences import scanning
    from widemargin.sequences.regions import chromosome_sizes

    is_bigwig = output is not None and output.suffix.lower() in BIGWIG_SUFFIXES
    if not is_bigwig:
        check_format(output, "scan writes bedGraph text or .bw", ".bedgraph", ".bed", ".tsv")
    check_output(output, model, fasta, regions)
    with announcing_compilation():
        frames = scanning.scan(
            load(model),
            fasta,
            window=window,
            step=step,
            label=label,
            relative=relative,
            regions=regions,
        )
        if output is not None and is_bigwig:
            count = write_bigwig(frames, chromosome_sizes(fasta, bool(regions), relative), output)
        else:
            count = write_bedgraph(frames, output)
    if not count:
        note(f"No record of {fasta} has a whole window of known letters.", "Warning")
    if output is not None:
        say(f"Wrote {count:,} intervals to {output}.")


@group.command()
def kmers(
    model: ModelPath,
    output: Output = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many. 0 gives all.")] = 100,
    k: Annotated[int | None, typer.Option("-k", min=1, help="Only words of this length.")] = None,
    label: Label = None,
) -> None:
    """Write the words with the largest weights, as CSV."""
    from widemargin.sequences import kmer_weights

    with loaded(model, output) as fitted:
        write_result(kmer_weights(fitted, k=k, top=top or None, label=label), output)


@group.command()
@with_flags
def importance(
    model: ModelPath,
    data: Sequences,
    options: Peaks,
    output: Output = None,
    hypothetical: Annotated[
        bool, typer.Option("--hypothetical", help="Of all four bases at each position.")
    ] = False,
    logos: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the first ten, as PNG, SVG or PDF.")
    ] = None,
    label: Label = None,
) -> None:
    """Write each letter's share of its sequence's score, as CSV, or .npz for TF-MoDISco."""
    from widemargin.workflow import sequences as jobs

    arrays = output if output is not None and output.suffix.lower() == ".npz" else None
    if arrays is not None:
        if not hypothetical:
            raise ValueError("An .npz file is for TF-MoDISco, which needs `hypothetical`.")
        for path in (arrays, jobs.one_hot_path(arrays)):
            check_output(path, model, data, options.genome)
    if logos is not None:
        from widemargin.plot.letters import import_logomaker, write_logos

        check_output(logos, model, data, name="--logos")
        if logos.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--logos draws PNG, SVG or PDF. End {logos} in .png, .svg or .pdf.")
        import_logomaker()
    with loaded(model, None if arrays else output, data, options.genome) as fitted:
        records = jobs.importance_records(fitted, data, label, options, hypothetical, bool(arrays))
    if arrays is None:
        write_result(jobs.importance_table(records), output)
    else:
        jobs.write_for_modisco(records, arrays)
        bases, length = jobs.one_hot_path(arrays), len(records[0][1])
        say(f"Wrote {len(records):,} sequences to {arrays}, and their bases to {bases}. Next:")
        say(f"modisco motifs -s {bases} -a {arrays} -w {length // 2 * 2} -n 2000 -o motifs.h5")
    if logos is not None:
        write_logos(jobs.logo_records(fitted, records[:10], label), logos)
        note(f"Drew {len(records[:10])} of {len(records):,} sequences as logos in {logos}.")


@group.command()
def mutagenesis(
    model: ModelPath, data: Sequences, output: Output = None, label: Label = None
) -> None:
    """Write the change in score for every substitution of one letter, as CSV."""
    from widemargin.workflow.sequences import mutagenesis_table

    with loaded(model, output, data) as fitted:
        write_result(mutagenesis_table(fitted, data, label), output)


@group.command()
def alleles(
    model: ModelPath,
    reference: Sequences,
    alternative: Sequences,
    output: Output = None,
    label: Label = None,
) -> None:
    """Score variants, from two files with their sequences in the same order, as CSV."""
    from widemargin.workflow.sequences import allele_table

    with loaded(model, output, reference, alternative) as fitted:
        write_result(allele_table(fitted, reference, alternative, label), output)


@group.command()
def variants(
    model: ModelPath,
    vcf: Annotated[Path, typer.Argument(help="VCF, bgzipped VCF or BCF.", show_default=False)],
    genome: Annotated[
        Path, typer.Option(metavar="FILE", help="FASTA or 2bit.", show_default=False)
    ],
    output: Output = None,
    window: Annotated[int | None, _count("Its length. By default as in training.")] = None,
    label: Label = None,
) -> None:
    """Score each alternative allele of a VCF file, as CSV or as annotated .vcf or .vcf.gz."""
    from widemargin.io.data.writers import write_parts
    from widemargin.sequences.variants import annotate_variants, score_variants

    is_vcf = output is not None and output.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz"))
    check_output(output, model, vcf, genome)
    with loaded(model, None if is_vcf else output) as fitted:
        if output is not None and is_vcf:
            count = annotate_variants(fitted, vcf, genome, output, window, label)
        else:
            count = write_parts(
                score_variants(fitted, vcf, genome, window=window, label=label), output
            )
    if output is not None:
        say(f"Wrote {count:,} alleles to {output}.")


@group.command()
@with_flags
def negatives(
    peaks: Annotated[Path, typer.Argument(help="BED or narrowPeak.", show_default=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .bed or .fa file.", show_default=False)
    ],
    options: NegativesOptions,
) -> None:
    """Draw a background sequence for each peak, of the same length, GC and repeat content."""
    from widemargin.workflow.peaks import write_negatives

    check_format(output, "Negatives are written as BED or FASTA", ".bed", ".fa", ".fasta")
    check_output(output, peaks, options.genome, options.exclude)
    with announcing_compilation():
        say(f"Wrote {write_negatives(peaks, options, output):,} negatives to {output}.")
