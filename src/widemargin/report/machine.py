"""The machine itself: how it was tuned, what it is made of, and the evidence for its fit."""

import math
import re
from functools import partial
from typing import Any

from widemargin.fitted.model import FittedModel, subsample
from widemargin.plot import network, search_scores
from widemargin.plot.grid import varied
from widemargin.report.blocks import Picture, Remark, Section, Table, Tile
from widemargin.report.subject import Subject
from widemargin.runtime.compat import safe_indexing
from widemargin.tables.trials import Trials
from widemargin.theory import margin_report
from widemargin.workflow.log import notable_settings

_MOST_MEASURED = 5000  # The radius is a dual problem of its own.
_ALWAYS_SHOWN = ("C", "nu", "epsilon", "loss", "rank", "tol")
_NEVER_SHOWN = ("kernel", "gamma", "degree", "coef0", "verbose", "callback")


def tiles(subject: Subject) -> list[Tile]:
    estimator = subject.fitted.estimator
    verdict = "converged" if estimator.certificate_.converged else "not converged"
    found = [("Fit", "imported" if _is_imported(estimator.certificate_) else verdict)]
    if subject.fitted.has_support_vectors:
        found.insert(0, ("Support vectors", f"{len(estimator.support_):,}"))
    return found


def _is_imported(certificate: Any) -> bool:
    return math.isnan(certificate.kkt_violation)


def tuning(subject: Subject) -> Section:
    section, trials = Section("Tuning"), Trials.of(subject.model)
    if trials is None or not (names := varied(trials)):
        return section
    caption = f"{len(trials.scores):,} settings were tried. The chosen one is outlined."
    section.blocks.append(Picture.of("The search", caption, partial(search_scores, subject.model)))
    order = sorted((-trials.scores).argsort()[:8], key=lambda i: i != trials.best)
    rows = [
        [*(_value(trials.settings[i].get(name, "")) for name in names), f"{trials.scores[i]:.4f}"]
        for i in order
    ]
    headings = [*(name.rpartition("__")[2] for name in names), trials.scoring]
    caption = "The best of many scores is a little too hopeful, since it was picked for being best."
    section.blocks.append(Table("The best settings", headings, rows, range(len(headings)), caption))
    return section


def structure(subject: Subject) -> Section:
    caption = "A line to a score is as thick as its weight: orange if positive, blue if negative."
    picture = Picture.of("As a network", caption, partial(network, subject.model))
    table = Table("Settings", ["Parameter", "Value"], _settings(subject.fitted))
    return Section("The machine", [table, picture])


def _settings(model: FittedModel) -> list[tuple[str, str]]:
    settings = notable_settings(model.estimator, _ALWAYS_SHOWN, _NEVER_SHOWN)
    rows = [("machine", model.name + ", an approximation" * model.name.startswith("LowRank"))]
    if model.machine is not None:
        kernel = " ".join(str(model.machine.kernel or "precomputed").split())
        rows.append(("kernel", re.sub(r"\d+\.\d{6,}", lambda n: _value(float(n[0])), kernel)))
    return rows + [(name, _value(value)) for name, value in settings.items()]


def _value(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def evidence(subject: Subject) -> Section:
    section = Section("Evidence", [_certificate(subject.fitted.estimator.certificate_)])
    if len(subject.fitted.classes) and subject.targets is not None:
        section.blocks.append(_margin_report(subject))
    return section


def _certificate(certificate: Any) -> Table | Remark:
    if _is_imported(certificate):
        return Remark(
            "Another program trained this model, and it came without its training rows. So the "
            "fit cannot be checked and has no certificate, which does not mean that it failed. "
            "Any settings that its file did not record are shown at their defaults."
        )
    convex = {
        True: ("yes", "so a small gap proves the fit optimal"),
        False: ("no", "the fit is only known to be stationary"),
        None: ("unknown", "the gap holds if the kernel is positive semi-definite"),
    }[certificate.convex]
    rows = [
        ("Converged", "yes" if certificate.converged else "no", "whether it reached tol"),
        ("Convex", *convex),
        ("KKT violation", f"{certificate.kkt_violation:.2g}", "the worst over all rows"),
    ]
    if not math.isnan(certificate.duality_gap):
        rows += [
            ("Duality gap", f"{certificate.duality_gap:.2g}", "relative to the objective"),
            ("Primal", f"{certificate.primal:.7g}", "the optimum is no higher"),
            ("Dual", f"{certificate.dual:.7g}", "the optimum is no lower"),
        ]
    caption = f"The worst of {len(certificate):,} binary problems." * (len(certificate) > 1)
    return Table("Certificate", (), rows, [1], caption)


def _margin_report(subject: Subject) -> Table | Remark:
    model, known = subject.fitted, subject.known
    is_whole = subject.rows.shape == (len(known),) * 2 and len(known) <= _MOST_MEASURED
    if model.is_precomputed and not is_whole:
        return Remark("A margin report on a precomputed kernel needs the whole training matrix.")
    chosen = known[subsample(len(known), _MOST_MEASURED)]
    labels = model.classes[subject.targets[chosen]]
    report = margin_report(subject.model, safe_indexing(subject.X, chosen), labels)
    caption = f"{report._title()}. {report._note()}"
    if not subject.is_training:
        caption += " The radius, slacks and counts are measured on the rows that were given."
    return Table("Margin report", (), report._lines(), [1], caption)
