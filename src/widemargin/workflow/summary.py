"""The lines that tell what training read, chose and found."""

import math
from typing import Any

from widemargin.fitted.unwrapping import singles_of
from widemargin.io.data.written import WrittenTable
from widemargin.solvers.certificate import Certificate
from widemargin.tables.cells import listed
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.names import is_headerless
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.log import notable_settings, settings_text, table_text, tell
from widemargin.workflow.options import Reading
from widemargin.workflow.result import HeldOut

_MOST_LISTED, _MOST_SELECTED = 40, 200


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
        lines = {name: (name, "left out", kind.reason) for name, kind in rows.kinds.items()}
        for column in encoding.columns:
            empty = (
                column.are_missing(rows.X[column.name]).sum() if len(lines) <= _MOST_LISTED else 0
            )
            facts = filter(None, [column.describe(), f"{empty:,} missing" if empty else ""])
            lines[column.name] = (column.name, column.kind, "; ".join(facts))
        tell(
            "Columns (change one with `column` or `drop`):\n"
            + table_text(shortened(list(lines.values())))
        )
    if len(encoding.scaling.scales):
        form = "sparse" if encoding.is_sparse else "dense"
        method = encoding.scaling.method + ", unless ranks score better" * may_rank
        tell(f"Scaling: {method} (change it with `scale`). The rows are {form}.")


def shortened(rows: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """In a wide table, columns that are read alike share a line."""
    if len(rows) <= _MOST_LISTED:
        return rows
    alike: dict[tuple[str, str], list[str]] = {}
    for name, kind, facts in rows:
        alike.setdefault((kind, facts if kind == "left out" else ""), []).append(name)
    return [(listed(names, 4), kind, facts) for (kind, facts), names in alike.items()]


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
    estimator, asked, certificate = model.estimator_, model.estimator, model.certificate_
    if singles := list(singles_of(model).values()):
        estimator, asked = singles[0].estimator_, singles[0].estimator
    name = type(estimator).__name__
    settings = notable_settings(asked, ("C", "nu", "kernel"), ("verbose", "random_state"))
    remark = ", an approximation to the exact machine" if name.startswith("LowRank") else ""
    if is_exact := hasattr(estimator, "support_"):
        support = set().union(*(each.estimator_.support_.tolist() for each in singles or [model]))
        remark = f", with {len(support):,} support vectors"
    tell(f"Model: {name}({settings_text(settings)}){' for each target' * bool(singles)}{remark}.")
    tell(describe_certificate(certificate, is_exact, bool(singles)))


def describe_certificate(certificate: Certificate, is_exact: bool, has_targets: bool) -> str:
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
