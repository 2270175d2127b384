"""The options of the commands, in groups."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from widemargin.workflow.option import Options, option

_FOLDS = 5


@dataclass
class Peaks(Options):
    title = "Peaks in a BED file"

    genome: Path | None = option("For a BED file of peaks: the genome, as FASTA or 2bit.", "FILE")
    width: int | None = option("Take this many bases around each summit or middle.", "N", min=1)


@dataclass
class Background(Options):
    title = Peaks.title

    exclude: Path | None = option("Draw no negatives from this BED file's intervals.", "FILE")


@dataclass
class NegativesOptions(Background, Peaks):
    seed: int = option("For the draw.", "N", 0, min=0, max=2**32 - 1)


@dataclass
class Reading(Peaks):
    title = "Reading the file"

    header: bool | None = option("Whether the first row names the columns.")
    separator: str | None = option("Between cells: a character, tab or space.", "CHAR")
    decimal: str | None = option("The decimal mark, if the numbers are ambiguous.", ".|,")
    encoding: str = option("Such as cp1252 or utf-16.", "NAME", "utf-8")
    skip_lines: int = option("Lines to skip at the top.", "N", 0, min=0, show_default=False)
    missing: list[str] | None = option('Another word for "no value". Repeatable.', "WORD")
    sheet: str | None = option("A workbook's sheet. By default the largest.", "NAME")
    negatives: Path | None = option(
        "FASTA or BED records of class -1. Those of the data are then class 1.", "FILE"
    )


@dataclass
class Residues(Options):
    title = "A label for each residue"

    residue_labels: Path | None = option("For FASTA: a FASTA file of each chain's labels.", "FILE")
    mask: str | None = option("A 1 for each residue to use, a 0 for the others.", "COLUMN")


@dataclass
class Windows(Residues):
    title = Residues.title

    window: int | None = option("How many residues are seen. By default 13.", "N")


@dataclass
class Target(Options):
    target: str | None = option(
        "The column to predict: a name, a position from 1, first or last.", "COLUMN", short="-t"
    )


@dataclass
class Targets(Options):
    target: list[str] | None = option(
        "The column to predict: a name, a position from 1, first or last. Repeatable.",
        "COLUMN",
        short="-t",
    )


@dataclass
class Labelling(Options):
    title = Reading.title

    loose_labels: bool = option("Ignore letter case and a final full stop in labels.", "", False)


@dataclass
class Positive(Options):
    positive: str | None = option(
        "The positive class of two, for auPRC, f1 and the sign of scores.", "CLASS", also=["label"]
    )


@dataclass
class Columns(Options):
    title = "Columns"

    column: list[str] | None = option(
        "Read a column as number, category (as written), category-loose, boolean, date, date-dmy, "
        "date-mdy, text or sequence. Repeatable.",
        "COLUMN=KIND",
        also=["dict"],
    )
    drop: list[str] | None = option("Leave a column out. Repeatable.", "COLUMN")
    weights: str | None = option("A column that weights the rows.", "COLUMN")
    groups: str | None = option("Rows that agree in this column stay in one fold.", "COLUMN")
    scale: Literal["auto", "standard", "range", "rank", "unit", "none"] = option(
        "Of numbers: standard, range, rank, unit (rows) or none.", "NAME", "auto"
    )
    learn_widths: bool = option("Learn how much each column counts in the kernel.", "", False)
    select: int | None = option("Keep this many columns, by recursive elimination.", "N", min=1)


@dataclass
class EstimatorOptions(Options):
    title = "Machine"

    task: Literal["classification", "regression", "outliers"] | None = option(
        "classification, regression or outliers.", "TASK"
    )
    machine: str | None = option(
        "svc, nu-svc, svr, nu-svr, one-class, linear-svc, linear-svr, low-rank-svc or "
        "low-rank-svr; or nu, linear or low-rank, to suit the task. Low-rank is approximate.",
        "NAME",
    )
    kernel: str | None = option(
        "auto tries several. Or rbf, linear, poly, sigmoid, laplacian, exponential, chi2, "
        "intersection, tanimoto, or such as 'RBF(sigma=2) + 0.5 * Linear()'.",
        "KERNEL",
        also=["Kernel"],
    )
    C: float | None = option("The cost of errors. inf is a hard margin.", "X", short="-C")
    gamma: str | None = option("The kernel's scale: a number, scale or auto.", "X", also=["float"])
    degree: int | None = option("Of the poly kernel.", "N")
    coef0: float | None = option("The constant in poly and sigmoid.", "X")
    nu: float | None = option("For the nu machines and one-class.", "X")
    epsilon: float | None = option("SVR's tube, in standard deviations of the target.", "X")
    quantile: float | None = option("Predict this quantile of the target, such as 0.9.", "X")
    loss: str | None = option("Such as hinge or squared_hinge.", "NAME")
    slack_power: float | None = option("Raise the sum of slacks to this power.", "X")
    multi_class: str | None = option("ovo, ovr, ecoc, or crammer_singer if linear.", "NAME")
    probability: bool = option("Also learn each class's probability.", "", False)
    class_weight: str | None = option(
        "balanced, or such as 'spam=5,ham=1'.", "WEIGHTS", also=["dict"]
    )
    rank: int | None = option("Of a low-rank machine.", "N")
    tol: float | None = option("The solver's tolerance.", "X")
    jobs: int | None = option("Threads to use. By default all cores.", "N")
    set: list[str] | None = option(
        "Any other parameter of the machine, such as penalty=l1. Repeatable.",
        "NAME=VALUE",
        also=["dict"],
    )


@dataclass
class DecisionOptions(Options):
    title = "Decisions"

    cost: list[str] | None = option(
        "What one kind of error costs, where the others cost 1. Repeatable.",
        "TRUE:PREDICTED=X",
        also=["dict"],
    )
    threshold: str | None = option(
        "From which score or probability up to predict the positive class: a number, recall=X, "
        "precision=X or f1.",
        "RULE",
        also=["float"],
    )
    interval: float | None = option("Also predict bounds that hold this share, such as 0.9.", "X")


@dataclass
class Tuning(Options):
    title = "Tuning and scoring"

    tune: bool = option("Search for the settings that you did not give.", "", True)
    max_time: float = option("Cut the search short after this long.", "SECONDS", 600, min=0)
    tuning_rows: int = option("The search uses a sample of this size.", "N", 10_000, min=100)
    folds: str = option(
        "Of cross-validation. loo leaves out one row at a time. 0 trains once, unscored.",
        "N|loo",
        _FOLDS,
        also=["int"],
    )
    scoring: str | None = option("A scikit-learn scorer, such as roc_auc or f1_macro.", "NAME")
    seed: int = option("For folds and samples.", "N", 0, min=0, max=2**32 - 1)
    permutations: int | None = option("Find a p-value from this many shuffled targets.", "N", min=1)
    predictions: Path | None = option("Write each row's out-of-fold prediction here.", "FILE")

    @property
    def is_loo(self) -> bool:
        return str(self.folds).strip().lower() == "loo"

    @property
    def n_folds(self) -> int:
        """With ``loo``, those of the searches inside it."""
        text = str(_FOLDS if self.is_loo else self.folds).strip()
        if not text.isdecimal() or int(text) == 1:
            raise ValueError(
                f"`folds` must be 2 or more, loo, or 0 to train once without a score, not {text!r}."
            )
        return int(text)


@dataclass
class ClusterOptions(Options):
    title = "Large jobs"

    scheduler: str | None = option("Work on the Dask cluster at this address.", "ADDRESS")
    workers: int | None = option("Start a cluster of this many processes here.", "N", min=1)


@dataclass
class LongFit(ClusterOptions):
    title = ClusterOptions.title

    checkpoint: Path | None = option("Save the fit here each minute, and resume from it.", "FILE")


# A dataclass lists the fields of its last base first.
@dataclass
class TrainOptions(
    LongFit,
    Windows,
    Background,
    Labelling,
    Reading,
    Tuning,
    DecisionOptions,
    EstimatorOptions,
    Columns,
    Positive,
    Targets,
):
    """The options of ``train``."""

    common = (
        *("target", "task", "kernel", "drop", "groups", "positive"),
        *("probability", "cost", "interval", "negatives", "genome"),
    )


@dataclass
class InputOptions(Background, Labelling, Reading, Target):
    """How to read rows, and their labels, for a model that is trained."""


@dataclass
class EvaluateOptions(Residues, Positive, InputOptions):
    """The options of ``evaluate``."""


@dataclass
class ReportOptions(Residues, InputOptions):
    """The options of ``report``."""


@dataclass
class PredictOptions(ClusterOptions, Reading, Positive):
    keep: list[str] | None = option("Copy a column, such as an identifier. Repeatable.", "COLUMN")
    scores: bool = option("Add the decision values.", "", False)
    target: str | None = option("A column of labels, which is not a feature.", "COLUMN", short="-t")


@dataclass
class ExplainOptions(InputOptions):
    row: list[int] | None = option("Explain this row, counted from 1. Repeatable.", "N", min=1)
    words: bool = option("List the words or k-mers that weigh most.", "", False)
    mislabeled: bool = option("List the rows whose labels look wrong.", "", False)
    folds: int = option("For --mislabeled. Give 0 if DATA is not the training file.", "N", 5, min=0)
    label: str | None = option("The class whose score is meant.", "CLASS")
    top: int = option("How many to list.", "N", 10, min=1)
    output: Path | None = option("Also write the whole result as CSV.", short="-o")


@dataclass
class ConvertOptions(Options):
    to: Literal["widemargin", "libsvm", "lsgkm", "onnx"] | None = option(
        "The format. By default from the ending: .wm, .model or .onnx."
    )
    range: Path | None = option(
        "svm-scale's range file: read with a LIBSVM or LIBLINEAR model, else written.", "FILE"
    )
    features: int | None = option("A LIBSVM or LIBLINEAR model's feature count.", "N", min=1)
    precision: Literal["float64", "float32"] | None = option(
        "Of an ONNX model's input and arithmetic. By default float64."
    )
    no_norc_line: bool = option("Leave out the line that gkmexplain refuses.", "", False)
    trust_pickle: bool = option("Load a pickle, which can run any code.", "", False)
