"""The lines that tell what training read, chose and found."""

from typing import Any

from widemargin.io.data.written import WrittenTable
from widemargin.tables.cells import listed
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.names import is_headerless
from widemargin.workflow.dataset import Dataset
from widemargin.workflow.log import notable_settings, settings_text, table_text, tell
from widemargin.workflow.options import Reading

_MOST_LISTED = 40


def describe_source(table: WrittenTable, options: Reading) -> None:
    rows, width = table.cells.shape
    if table.is_fasta:
        lengths = table.cells["sequence"].str.len()
        span = " to ".join(f"{length:,}" for length in sorted({lengths.min(), lengths.max()}))
        files = " and ".join(str(path) for path in (table.path, options.negatives) if path)
        fields = [name for name in table.cells if name not in ("name", "sequence", "label")]
        offer = f" For `groups`, the headers give: {listed(fields)}." if fields else ""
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
            empty = column.are_missing(rows.X[column.name]).sum()
            facts = filter(None, [column.describe(), f"{empty:,} missing" if empty else ""])
            lines[column.name] = (column.name, column.kind, "; ".join(facts))
        tell(
            "Columns (change one with `column` or `drop`):\n"
            + table_text(_shortened(list(lines.values())))
        )
    if len(encoding.scaling.scales):
        form = "sparse" if encoding.is_sparse else "dense"
        method = encoding.scaling.method + ", unless ranks score better" * may_rank
        tell(f"Scaling: {method} (change it with `scale`). The rows are {form}.")


def _shortened(rows: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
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


def describe_fit(model: Any) -> None:
    estimator, certificate = model.estimator_, model.certificate_
    name = type(estimator).__name__
    settings = notable_settings(model.estimator, ("C", "nu", "kernel"), ("verbose", "random_state"))
    remark = ", an approximation to the exact machine" if name.startswith("LowRank") else ""
    gap = f"duality gap {certificate.duality_gap:.2g}"
    if certificate.convex is False:
        gap = "only stationary, as this kernel need not be convex"
    if hasattr(estimator, "support_"):  # A linear solver's tolerance bounds the gap alone.
        remark = f", with {len(estimator.support_):,} support vectors"
        gap = f"KKT violation {certificate.kkt_violation:.2g}, {gap}"
    verdict = "converged" if certificate.converged else "NOT converged"
    worst = f" (the worst of {len(certificate):,} problems)" if len(certificate) > 1 else ""
    tell(f"Model: {name}({settings_text(settings)}){remark}.")
    tell(f"Certificate: {verdict}, {gap}{worst}.")
