"""What a model takes and gives, and how it was made, as plain data."""

from typing import Any

from sklearn.base import is_classifier, is_regressor

from widemargin.fitted.unwrapping import singles_of, unwrapped
from widemargin.io.model_file import FORMAT, ModelFile
from widemargin.runtime.version import VERSION
from widemargin.sequences.residues import ResidueLabeler
from widemargin.tables.cells import listed
from widemargin.tables.encoding import TableEncoding
from widemargin.workflow.log import table_text
from widemargin.workflow.prediction_columns import column_names
from widemargin.workflow.result import HeldOut
from widemargin.workflow.summary import (
    by_kind,
    certificate_of,
    count_support_vectors,
    fit_lines,
    machines_of,
)

_MOST_LISTED = 100
_FIGURES = ("converged", "convex", "kkt_violation", "duality_gap", "primal", "dual")


def facts_of(file: ModelFile) -> dict[str, Any]:
    """The object that ``info --json`` prints."""
    model = file.model
    singles = singles_of(model)
    first = next(iter(singles.values()), model)
    labels_residues = isinstance(model, ResidueLabeler)
    inner = unwrapped(first.estimator_ if labels_residues else first, through_pipelines=True)
    machine, table = inner.estimator, inner.table
    task = "classification" if is_classifier(machine) else "regression"
    targets = list(singles) or list(filter(None, [getattr(model, "target_name_", None)]))
    facts = {
        "version": file.version,
        "format": file.format,
        "task": task if is_classifier(machine) or is_regressor(machine) else "outliers",
        "targets": targets,
        "classes": getattr(model, "classes_", None),
        "inputs": _inputs(model, table),
        "n_features": getattr(model, "n_features_in_", None),
        "outputs": column_names(model),
        "machine": type(machine).__name__,
        "settings": machine.get_params(deep=False),
        "n_support_vectors": count_support_vectors(machines_of(model)),
        "scores": getattr(model, "_held_out_scores", None) or {},
        "certificate": {name: getattr(certificate_of(model), name) for name in _FIGURES},
    }
    if labels_residues:
        facts |= {"task": "residue labelling", "window": model.window}
    if table is not None:
        facts |= {
            "scale": table._encoding.scaling.method,
            "widths": getattr(table, "widths_", None),
        }
        facts["rule"] = inner.rule and inner.rule.describe(table.classes_)
        facts["threshold"] = inner.rule and inner.rule.threshold
        facts["interval"] = inner.intervals and inner.intervals.level
    return facts


def facts_of_training(model: Any, held_out: HeldOut, notes: list[str]) -> dict[str, Any]:
    """The object that ``train --json`` prints."""
    selection = dict(held_out.selection.most_common())
    facts = facts_of(ModelFile(model, FORMAT, VERSION))
    return facts | {"scores": held_out.scores, "selection": selection, "notes": notes}


def _inputs(model: Any, table: Any) -> list[dict[str, Any]]:
    if table is not None and isinstance(table._encoding, TableEncoding):
        return [
            {"name": column.name, "kind": column.kind}
            | {
                name: vars(column)[name]
                for name in ("categories", "unit")
                if vars(column).get(name)
            }
            for column in table._encoding.columns
        ]
    if isinstance(model, ResidueLabeler) or not hasattr(model, "n_features_in_"):
        return [{"name": "sequence", "kind": "sequence"}]
    return [{"name": name, "kind": "number"} for name in getattr(model, "feature_names_in_", ())]


def as_text(file: ModelFile) -> str:
    facts = facts_of(file)
    of = f" of {listed(facts['targets'])}" * bool(facts["targets"])
    lines = [f"Task: {facts['task']}{of}."]
    if facts["classes"] is not None and len(facts["targets"]) < 2:
        lines.append(f"Classes: {listed(facts['classes'].tolist(), 20)}.")
    if facts["inputs"]:
        lines.append(f"Takes:\n{_inputs_text(facts['inputs'])}")
    else:
        lines.append(f"Takes: rows of {facts['n_features']:,} numbers.")
    machine, certificate = fit_lines(file.model)
    lines += [f"Gives: {listed(facts['outputs'], 12)}.", machine]
    are_sequences = {own["kind"] for own in facts["inputs"]} == {"sequence"}
    if (scale := facts.get("scale")) and not are_sequences:
        lines.append(f"Scaling: {scale}{', with learnt widths' * bool(facts['widths'])}.")
    lines += [f"Rule: {facts['rule']}."] if facts.get("rule") else []
    lines += [f"Intervals: {facts['interval']:.4g}."] if facts.get("interval") else []
    if scores := facts["scores"]:
        lines.append(f"Scores on held-out rows:\n{_scores_text(scores)}")
    lines += [certificate, f"Made by widemargin {file.version}, in model format {file.format}."]
    return "\n".join(lines)


def _inputs_text(inputs: list[dict[str, Any]]) -> str:
    if len(inputs) > _MOST_LISTED:
        return by_kind((own["name"], own["kind"], own.get("unit", "")) for own in inputs)
    return table_text(
        (own["name"], own["kind"], listed(own.get("categories", ()), 4) or own.get("unit", ""))
        for own in inputs
    )


def _scores_text(scores: dict[str, float]) -> str:
    endings = "", "_std", "_baseline"
    rows = [
        [name, *(f"{scores[name + end]:.4g}" if name + end in scores else "" for end in endings)]
        for name in scores
        if not name.endswith(endings[1:])
    ]
    return table_text([["", "score", "spread", "always guessing"], *rows])
