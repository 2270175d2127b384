"""``widemargin scan``, and the commands under ``widemargin sequences``."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from widemargin.cli.console import announcing_compilation, note, printable, say
from widemargin.cli.options import ModelPath
from widemargin.io.data.output import check_format, check_output, check_table_output, write_table
from widemargin.workflow.options import Reading

Fasta = Annotated[Path, typer.Argument(help="A FASTA file.", show_default=False)]
Sequences = Annotated[
    Path, typer.Argument(help="FASTA, or a table with a sequence column.", show_default=False)
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Where to write. By default standard output.")
]
Label = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="Whose score is meant, with more than two classes."),
]

_LOGO_LETTERS = 250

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
    from widemargin import sequences
    from widemargin.io.model_file import load

    check_format(output, "scan writes bedGraph text", ".bedgraph", ".bed", ".tsv")
    check_output(output, model, fasta)
    with announcing_compilation():
        frames = sequences.scan(
            load(model), fasta, window=window, step=step, label=label, relative=relative
        )
        count = _write_lines(map(_bedgraph, frames), output)
    if not count:
        note(f"No record of {fasta} has a whole window of known letters.", "Warning")
    if output is not None:
        say(f"Wrote {count:,} intervals to {output}.")


def _bedgraph(frame: Any) -> str:
    rows = zip(*(frame[name].tolist() for name in frame), strict=True)
    return "".join([f"{name}\t{start}\t{end}\t{score:.6g}\n" for name, start, end, score in rows])


def _write_lines(texts: Iterable[str], output: Path | None) -> int:
    from widemargin.io.atomic import replacing
    from widemargin.io.streams import open_file

    count = 0
    with ExitStack() as stack:
        file = sys.stdout
        if output is not None:
            scratch = stack.enter_context(replacing(output))
            file = stack.enter_context(open_file(scratch, "wt", encoding="utf-8"))
        for text in texts:
            file.write(printable(text) if file.isatty() else text)
            count += text.count("\n")
    return count


@group.command()
def kmers(
    model: ModelPath,
    output: Output = None,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many. 0 gives all.")] = 100,
    k: Annotated[int | None, typer.Option("-k", min=1, help="Only words of this length.")] = None,
    label: Label = None,
) -> None:
    """Write the words with the largest weights, as CSV."""
    from widemargin.io.model_file import load
    from widemargin.sequences import kmer_weights

    check_table_output(output, model)
    with announcing_compilation():
        table = kmer_weights(load(model), k=k, top=top or None, label=label)
    _write(table, output)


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
    import pandas as pd

    from widemargin.sequences.letter_importance import letter_shares

    check_table_output(output, model, data)
    if logos is not None:
        _check_logos(logos, model, data)
    with announcing_compilation():
        scorer, names, strings = _read(model, data, label)
        shares = letter_shares(scorer, strings)
    frames = (pd.DataFrame({"importance": values}) for values in shares)
    _write(_by_letter(names, strings, frames), output)
    if logos is not None:
        _draw_logos(list(zip(names, strings, shares, strict=True))[:10], logos)
        note(f"Drew {min(len(names), 10)} of {len(names):,} sequences as logos in {logos}.")


@group.command()
def mutagenesis(
    model: ModelPath, data: Sequences, output: Output = None, label: Label = None
) -> None:
    """Write the change in score for every substitution of one letter, as CSV."""
    from widemargin.sequences.effects import substitution_effects

    check_table_output(output, model, data)
    with announcing_compilation():
        scorer, names, strings = _read(model, data, label)
        frames = (substitution_effects(scorer, string) for string in strings)
        _write(_by_letter(names, strings, frames), output)


@group.command()
def alleles(
    model: ModelPath,
    reference: Sequences,
    alternative: Sequences,
    output: Output = None,
    label: Label = None,
) -> None:
    """Score variants, from two files with their sequences in the same order, as CSV."""
    from widemargin.io.model_file import load
    from widemargin.sequences import allele_scores

    check_table_output(output, model, reference, alternative)
    with announcing_compilation():
        _, names, references = _read(model, reference, label)
        _, other_names, alternatives = _read(model, alternative, label)
        if names != other_names and sorted(names) == sorted(other_names):
            raise ValueError(
                f"{alternative} has {reference}'s records in another order. Sort both."
            )
        table = allele_scores(load(model), references, alternatives, label=label)
    table.insert(0, "name", names)
    _write(table, output)


def _read(model: Path, data: Path, label: str | None) -> tuple[Any, list[str], list[str]]:
    """The model's scorer, and the names and sequences of a file, all of which it can score."""
    from widemargin.io.model_file import load
    from widemargin.sequences.scorer import Scorer
    from widemargin.workflow.dataset import naming
    from widemargin.workflow.model_input import ModelInput

    fitted = load(model)
    scorer, rows = Scorer.of(fitted, label), ModelInput(fitted).read(data, Reading())
    with naming(data, rows):
        strings = list(fitted.encode(rows.X) if hasattr(fitted, "encode") else rows.X)
        scorer(strings)
    names = range(1, len(rows) + 1) if rows.names is None else rows.names
    return scorer, list(map(str, names)), strings


def _by_letter(names: list[str], strings: list[str], frames: Iterator[Any]) -> Any:
    """One table with a row for each letter of each sequence. Positions count from 0."""
    import numpy as np
    import pandas as pd

    lengths = list(map(len, strings))
    places = {
        "name": np.repeat(np.array(names, dtype=object), lengths),
        "position": np.concatenate(list(map(np.arange, lengths))),
        "letter": list("".join(strings)),
    }
    return pd.concat([pd.DataFrame(places), pd.concat(frames, ignore_index=True)], axis=1)


def _write(table: Any, output: Path | None) -> None:
    write_table(table, output)
    if output is not None:
        say(f"Wrote {len(table):,} rows to {output}.")


def _check_logos(path: Path, *inputs: Path) -> None:
    from widemargin.plot.letters import import_logomaker

    check_output(path, *inputs, name="--logos")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--logos draws PNG, SVG or PDF. End {path} in .png, .svg or .pdf.")
    import_logomaker()


def _draw_logos(records: list[tuple[str, str, Any]], path: Path) -> None:
    """Of a sequence too long to read, the stretch that matters most."""
    import numpy as np
    from matplotlib.figure import Figure

    from widemargin.io.atomic import replacing
    from widemargin.plot.letters import logo

    width = 4 + 0.08 * min(_LOGO_LETTERS, max(len(string) for _, string, _ in records))
    figure = Figure((width, 1.8 * len(records)), layout="constrained")
    panels = figure.subplots(len(records), squeeze=False)[:, 0]
    for ax, (name, string, shares) in zip(panels, records, strict=True):
        size = min(_LOGO_LETTERS, len(string))
        first = int(np.convolve(shares**2, np.hanning(size), "valid").argmax())
        logo(string[first : first + size], shares[first : first + size], start=first, ax=ax)
        part = f" ({size} of {len(string):,} letters)" if size < len(string) else ""
        ax.set_title(f"{name}: score {shares.sum():.3g}{part}", loc="left", parse_math=False)
    with replacing(path) as scratch:
        figure.savefig(scratch)
