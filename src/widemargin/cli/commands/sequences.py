"""``widemargin scan``, and the commands under ``widemargin sequences``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, loaded, note, say, write_result
from widemargin.cli.options import ModelPath, Output
from widemargin.io.data.output import check_format, check_output

Fasta = Annotated[Path, typer.Argument(help="A FASTA file.", show_default=False)]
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
) -> None:
    """Score a sliding window along each record of a FASTA file of any size, and write bedGraph."""
    from widemargin.io.data.bedgraph import write_bedgraph
    from widemargin.io.model_file import load
    from widemargin.sequences import scanning

    check_format(output, "scan writes bedGraph text", ".bedgraph", ".bed", ".tsv")
    check_output(output, model, fasta)
    with announcing_compilation():
        frames = scanning.scan(
            load(model), fasta, window=window, step=step, label=label, relative=relative
        )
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
def importance(
    model: ModelPath,
    data: Sequences,
    output: Output = None,
    logos: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the first ten, as PNG, SVG or PDF.")
    ] = None,
    label: Label = None,
) -> None:
    """Write each letter's share of its sequence's score, as CSV."""
    from widemargin.workflow.sequences import importance_table

    if logos is not None:
        from widemargin.plot.letters import import_logomaker, write_logos

        check_output(logos, model, data, name="--logos")
        if logos.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--logos draws PNG, SVG or PDF. End {logos} in .png, .svg or .pdf.")
        import_logomaker()
    with loaded(model, output, data) as fitted:
        table, records = importance_table(fitted, data, label)
    write_result(table, output)
    if logos is not None:
        write_logos(records[:10], logos)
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
