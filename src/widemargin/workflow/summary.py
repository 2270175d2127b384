"""The lines that tell what training read, chose and found."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from widemargin.estimators.multi_target import MultiTarget
from widemargin.fitted.unwrapping import singles_of, unwrapped
from widemargin.io.data.written import WrittenTable
from widemargin.sequences.residues import ResidueLabeler
from widemargin.solvers.certificate import Certificate
from widemargin.tables.cells import listed
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.model import TableModel
from widemargin.tables.names import is_headerless
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.log import notable_settings, settings_text, table_text, tell
from widemargin.workflow.options import Reading
from widemargin.workflow.result import HeldOut

_MOST_LISTED, _MOST_SELECTED = 10, 200
_WIDTH, _LONGEST_LIST = 86, 220  # Letters in a line of names, and in all lines of one kind.


def describe_source(table: WrittenTable, options: Reading) -> None:
    rows, width = table.cells.shape
    if table.is_fasta:
        lengths = table.cells["sequence"].str.len()
        span = " to ".join(f"{length:,}" for length in sorted({lengths.min(), lengths.max()}))
        files = " and ".join(str(path) for path in (table.path, options.negatives) if path)
        fields = [name for name in table.cells if name not in ("name", "sequence", "label")]
        offer = f" For `groups`, the headers give: {listed(fields)}." * bool(
            fields and not options.genome
        )
        tell(f"Read {files}: {rows:,} sequences of {span} letters.{offer}")
        return
    layout = ""
    if is_headerless(table.cells.columns) and not table.is_typed:
        layout = ", numbered from 1 as it has no header (change it with `header=True`)"
    elif options.header is None and not table.is_typed:
        layout = ", below a header (change it with `header=False`)"
    tell(f"Read {table.path}: {rows:,} rows of {width:,} columns{layout}.")


def describe_columns(
    rows: Dataset, encoding: TableEncoding | MatrixEncoding, may_rank: bool = False
) -> None:
    if isinstance(encoding, TableEncoding):
        if rows.names is not None and len(encoding.columns) == 1:
            return
        tell(f"Columns (change one with `column` or `drop`):\n{_columns_text(rows, encoding)}")
    if len(encoding.scaling.scales):
        form = "sparse" if encoding.is_sparse else "dense"
        method = encoding.scaling.method + ", unless ranks score better" * may_rank
        tell(f"Scaling: {method} (change it with `scale`). The rows are {form}.")


def _columns_text(rows: Dataset, encoding: TableEncoding) -> str:
    is_short = len(rows.kinds) <= _MOST_LISTED
    lines = {name: (name, "left out", kind.reason) for name, kind in rows.kinds.items()}
    for column in encoding.columns:
        facts = [column.describe() if is_short or column.kind != "category" else ""]
        if is_short and (empty := column.are_missing(rows.X[column.name]).sum()):
            facts.append(f"{empty:,} missing")
        lines[column.name] = (column.name, column.kind, "; ".join(filter(None, facts)))
    return table_text(lines.values()) if is_short else by_kind(lines.values())


def by_kind(columns: Iterable[tuple[str, str, str]]) -> str:
    """Columns with the same kind and facts are listed together, so that all fit on one screen."""
    alike: dict[tuple[str, str], list[str]] = {}
    for name, kind, facts in columns:
        alike.setdefault((kind, facts), []).append(name)
    lines = []
    for (kind, facts), names in alike.items():
        ends = np.cumsum([len(name) + 2 for name in names])
        count = max(1, int(np.searchsorted(ends, _LONGEST_LIST, "right")))
        rest = f" and {len(names) - count:,} more" * (len(names) > count)
        text = ", ".join(names[:count]) + rest + f" ({facts})" * bool(facts)
        first, *others = textwrap.wrap(text, _WIDTH, break_on_hyphens=False) or [""]
        lines += [(kind, first), *(("", line) for line in others)]
    return table_text(lines)


def describe_machine(estimator: Any, is_guessed: bool) -> None:
    name = type(estimator).__name__
    if hasattr(estimator, "kernel"):
        tell(f"Machine: {name}, with the {estimator.kernel} kernel (change it with `kernel`).")
    elif is_guessed:
        tell(f"Machine: {name}, which suits text (change it with `machine` or `kernel`).")


def describe_selection(kept: list[str], held_out: HeldOut) -> None:
    counts = held_out.selection
    if not held_out.n_selections:
        tell(f"Selected: {listed(kept, _MOST_SELECTED)}.")
        return

    def counted(names: list[str], most: int) -> str:
        names = sorted(names, key=lambda name: -counts[name])
        rest = f" and {len(names) - most:,} more" * (len(names) > most)
        return ", ".join(f"{name} ({counts[name]:,})" for name in names[:most]) + rest

    folds = f"with how many of {held_out.n_selections:,} folds chose each"
    tell(f"Selected, {folds}: {counted(kept, _MOST_SELECTED)}.")
    if others := [name for name in counts if name not in set(kept)]:
        tell(f"  Chosen in some folds, and not kept: {counted(others, 8)}.")


def describe_fit(model: Any) -> None:
    for line in fit_lines(model):
        tell(line)


def machines_of(model: Any) -> list[Any]:
    """The fitted SVM inside the model, or one for each of its targets."""
    inner = model.estimator_ if isinstance(model, ResidueLabeler) else model
    singles = singles_of(inner).values() or [inner]
    return [unwrapped(each, through_pipelines=True).estimator for each in singles]


def count_support_vectors(machines: list[Any]) -> int | None:
    """The training rows that any of them keeps. None for linear and low-rank machines."""
    if not hasattr(machines[0], "support_"):
        return None
    return len(set().union(*(machine.support_.tolist() for machine in machines)))


def certificate_of(model: Any) -> Certificate:
    return (model if hasattr(model, "certificate_") else machines_of(model)[0]).certificate_


def fit_lines(model: Any) -> tuple[str, str]:
    """The machine with its settings, and its certificate."""
    machines, has_targets = machines_of(model), bool(singles_of(model))
    name, count = type(machines[0]).__name__, count_support_vectors(machines)
    asked = _as_asked(model, machines[0])
    settings = notable_settings(asked, ("C", "nu", "kernel"), ("verbose", "random_state"))
    remark = ", an approximation to the exact machine" * name.startswith("LowRank")
    if count is not None:
        remark = f", with {count:,} support vectors"
    return (
        f"Model: {name}({settings_text(settings)}){' for each target' * has_targets}{remark}.",
        _certificate_line(certificate_of(model), count is not None, has_targets),
    )


def _as_asked(model: Any, machine: Any) -> Any:
    """A fitted machine's kernel counts a table's encoded features, and the user's names columns."""
    asked = model.estimator if isinstance(model, TableModel) else None
    asked = asked.estimator if isinstance(asked, MultiTarget) else asked
    return asked if type(asked) is type(machine) else machine


def _certificate_line(certificate: Certificate, is_exact: bool, has_targets: bool) -> str:
    if math.isnan(certificate.kkt_violation) and not certificate.converged:
        return "Certificate: none, as another program trained the model."
    gap = f"duality gap {certificate.duality_gap:.2g}"
    if certificate.convex is False:
        gap = "only stationary, as this kernel need not be convex"
    if is_exact:  # A linear solver's tolerance bounds the gap alone.
        gap = f"KKT violation {certificate.kkt_violation:.2g}, {gap}"
    verdict = "converged" if certificate.converged else "NOT converged"
    worst = f" (the worst of {len(certificate):,} {'targets' if has_targets else 'problems'})"
    return f"Certificate: {verdict}, {gap}{worst * (len(certificate) > 1)}."
