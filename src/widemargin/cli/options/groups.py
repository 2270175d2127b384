"""The options of ``train``, ``predict`` and ``evaluate``, in groups."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

ModelPath = Annotated[Path, typer.Argument(help="A model that train wrote.", show_default=False)]
DataPath = Annotated[
    Path,
    typer.Argument(help="CSV, TSV, Excel, Parquet, LIBSVM text or FASTA.", show_default=False),
]


def option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **settings)


_FILE, _COLUMNS, _MACHINE, _TUNING = "Reading the file", "Columns", "Machine", "Tuning and scoring"
_RESIDUES, _LARGE = "A label for each residue", "Large jobs"


@dataclass
class Reading:
    header: Annotated[
        bool | None,
        option(_FILE, "Whether the first row names the columns.", "--header/--no-header"),
    ] = None
    separator: Annotated[
        str | None, option(_FILE, "Between cells: a character, tab or space.", metavar="CHAR")
    ] = None
    decimal: Annotated[
        str | None, option(_FILE, "The decimal mark, if the numbers leave doubt.", metavar=".|,")
    ] = None
    encoding: Annotated[str, option(_FILE, "Such as cp1252 or utf-16.", metavar="NAME")] = "utf-8"
    skip_lines: Annotated[
        int, option(_FILE, "Lines to skip at the top.", min=0, metavar="N", show_default=False)
    ] = 0
    missing: Annotated[
        list[str] | None, option(_FILE, 'Another word for "no value". Repeatable.', metavar="WORD")
    ] = None
    sheet: Annotated[
        str | None, option(_FILE, "A workbook's sheet. By default the largest.", metavar="NAME")
    ] = None
    negatives: Annotated[
        Path | None,
        option(_FILE, "FASTA records of class -1. Those of DATA are then class 1.", metavar="FILE"),
    ] = None


@dataclass
class Residues:
    residue_labels: Annotated[
        Path | None,
        option(_RESIDUES, "For FASTA: a FASTA file of each chain's labels.", metavar="FILE"),
    ] = None
    mask: Annotated[
        str | None,
        option(_RESIDUES, "A 1 for each residue to use, a 0 for the others.", metavar="COLUMN"),
    ] = None


@dataclass
class Windows(Residues):
    window: Annotated[
        int | None, option(_RESIDUES, "How many residues are seen. By default 13.", metavar="N")
    ] = None


@dataclass
class Labelling:
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column to predict: a name, a position from 1, first or last.",
        ),
    ] = None
    loose_labels: Annotated[
        bool,
        option(_COLUMNS, "Ignore letter case and a final full stop in labels.", "--loose-labels"),
    ] = False


Positive = Annotated[
    str | None,
    typer.Option(
        metavar="CLASS", help="Of two classes, the one that scores and their sign are about."
    ),
]


@dataclass
class Columns:
    column: Annotated[
        list[str] | None,
        option(
            _COLUMNS,
            "Read a column as number, category (as written), category-loose, boolean, date, "
            "date-dmy, date-mdy, text or sequence. Repeatable.",
            metavar="COLUMN=KIND",
        ),
    ] = None
    drop: Annotated[
        list[str] | None, option(_COLUMNS, "Leave a column out. Repeatable.", metavar="COLUMN")
    ] = None
    weights: Annotated[
        str | None, option(_COLUMNS, "A column that weights the rows.", metavar="COLUMN")
    ] = None
    groups: Annotated[
        str | None,
        option(_COLUMNS, "Rows that agree in this column stay in one fold.", metavar="COLUMN"),
    ] = None
    scale: Annotated[
        Literal["auto", "standard", "range", "unit", "none"],
        option(_COLUMNS, "Of numbers: standard, range, unit (rows) or none.", metavar="NAME"),
    ] = "auto"


@dataclass
class EstimatorOptions:
    task: Annotated[
        Literal["classification", "regression", "outliers"] | None,
        option(_MACHINE, "classification, regression or outliers.", metavar="TASK"),
    ] = None
    machine: Annotated[
        str | None,
        option(
            _MACHINE,
            "svc, nu-svc, svr, nu-svr, one-class, linear-svc, linear-svr, low-rank-svc or "
            "low-rank-svr; or nu, linear or low-rank, to suit the task. Low-rank is approximate.",
            metavar="NAME",
        ),
    ] = None
    kernel: Annotated[
        str | None,
        option(
            _MACHINE,
            "rbf, linear, poly, sigmoid, or an expression: 'RBF(sigma=2) + 0.5 * Linear()'.",
            metavar="KERNEL",
        ),
    ] = None
    C: Annotated[
        float | None,
        option(_MACHINE, "The cost of errors. inf is a hard margin.", "-C", "--C", metavar="X"),
    ] = None
    gamma: Annotated[
        str | None, option(_MACHINE, "The kernel's scale: a number, scale or auto.", metavar="X")
    ] = None
    degree: Annotated[int | None, option(_MACHINE, "Of the poly kernel.", metavar="N")] = None
    coef0: Annotated[
        float | None, option(_MACHINE, "The constant in poly and sigmoid.", metavar="X")
    ] = None
    nu: Annotated[
        float | None, option(_MACHINE, "For the nu machines and one-class.", metavar="X")
    ] = None
    epsilon: Annotated[
        float | None,
        option(_MACHINE, "Errors that cost nothing, in the target's deviations.", metavar="X"),
    ] = None
    loss: Annotated[
        str | None, option(_MACHINE, "Such as hinge or squared_hinge.", metavar="NAME")
    ] = None
    slack_power: Annotated[
        float | None, option(_MACHINE, "Raise the sum of slacks to this power.", metavar="X")
    ] = None
    multi_class: Annotated[
        str | None, option(_MACHINE, "ovo, ovr, ecoc, or crammer_singer if linear.", metavar="NAME")
    ] = None
    probability: Annotated[
        bool, option(_MACHINE, "Also learn each class's probability.", "--probability")
    ] = False
    class_weight: Annotated[
        str | None, option(_MACHINE, "balanced, or such as 'spam=5,ham=1'.", metavar="WEIGHTS")
    ] = None
    rank: Annotated[int | None, option(_MACHINE, "Of a low-rank machine.", metavar="N")] = None
    tol: Annotated[float | None, option(_MACHINE, "The solver's tolerance.", metavar="X")] = None
    jobs: Annotated[
        int | None, option(_MACHINE, "Threads to use. By default all cores.", metavar="N")
    ] = None
    settings: Annotated[
        list[str] | None,
        option(
            _MACHINE,
            "Any other parameter of the machine, such as penalty=l1. Repeatable.",
            "--set",
            metavar="NAME=VALUE",
        ),
    ] = None


@dataclass
class Tuning:
    tune: Annotated[
        bool, option(_TUNING, "Search for the settings that you did not give.", "--tune/--no-tune")
    ] = True
    max_time: Annotated[
        float, option(_TUNING, "The search's time budget.", min=0, metavar="SECONDS")
    ] = 60
    tuning_rows: Annotated[
        int, option(_TUNING, "The search uses a sample of this size.", min=100, metavar="N")
    ] = 10_000
    folds: Annotated[
        int, option(_TUNING, "Of cross-validation. 0 trains once, unscored.", min=0, metavar="N")
    ] = 5
    scoring: Annotated[
        str | None,
        option(_TUNING, "A scikit-learn scorer, such as roc_auc or f1_macro.", metavar="NAME"),
    ] = None
    seed: Annotated[
        int, option(_TUNING, "For folds and samples.", min=0, max=2**32 - 1, metavar="N")
    ] = 0


@dataclass
class ClusterOptions:
    scheduler: Annotated[
        str | None, option(_LARGE, "Work on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None
    workers: Annotated[
        int | None,
        option(_LARGE, "Start a cluster of this many processes here.", min=1, metavar="N"),
    ] = None


@dataclass
class LongFit(ClusterOptions):
    checkpoint: Annotated[
        Path | None,
        option(_LARGE, "Save the fit here each minute, and resume from it.", metavar="FILE"),
    ] = None
