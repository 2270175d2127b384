"""Reading training data: which column is the target, and what the others hold."""

from contextlib import suppress
from typing import Any

import pandas as pd

from widemargin.io.data.examples import lines_of
from widemargin.io.data.fasta_table import has_labels, residue_labels_of
from widemargin.io.data.header import is_value
from widemargin.io.data.libsvm_text import Records
from widemargin.io.data.written import WrittenTable
from widemargin.runtime.arrays import Indices
from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import distinct_values, listed
from widemargin.tables.columns import WRITTEN_KINDS
from widemargin.tables.embeddings import spread_vectors
from widemargin.tables.kinds import column_kinds, infer_kind
from widemargin.tables.names import find_column, is_headerless, name_key
from widemargin.tables.spellings import plain_spellings
from widemargin.tables.targets import infer_task
from widemargin.workflow.dataset import (
    LIBSVM_TARGETS,
    Data,
    Dataset,
    labels_of,
    naming,
    opened,
    read_data,
    weights_of,
)
from widemargin.workflow.log import tell
from widemargin.workflow.option import pairs
from widemargin.workflow.options import TrainOptions
from widemargin.workflow.summary import describe_source

_TARGET_NAMES = ("target", "label", "class", "y")
_ROLES = ("weights", "groups")


def read_training(data: Data, options: TrainOptions, client: Any = None) -> Dataset:
    """The rows, their target, and how to read each column. With a Dask ``client``, a sample."""
    kinds = pairs(options.column, "`column` takes COLUMN=KIND, such as zip=category")
    # For each column that an option names: that option, the column, and its kind or role.
    uses = [("column", str(name), str(kind).lower()) for name, kind in kinds]
    uses += [("drop", name, "drop") for name in options.drop or ()]
    uses += [("target", name, "target") for name in options.target or () if name]
    uses += [(role, name, role) for role in _ROLES if (name := getattr(options, role))]
    expected = [name for _, name, _ in uses if not is_value(name)]
    with opened(data) as source:
        if client is not None and source is data and options.genome is None:
            from widemargin.workflow.on_workers import sampled

            if (spread := sampled(client, data, options, expected)) is not None:
                is_whole = spread.count <= len(lines_of(spread.table))
                rows = _rows_of(spread.table, uses, options, None if is_whole else spread.count)
                if not any(kind.name == "sequence" for kind in rows.kinds.values()) or is_whole:
                    rows.fit_whole = None if is_whole else spread.fit
                    return rows
                note("All the rows are read into this process, as sequences need them there.")
        needs_labels = not options.target and options.task != "outliers"
        (table,) = read_data(source, options, expected, needs_labels=needs_labels)
    return _rows_of(table, uses, options, None)


def _rows_of(
    table: WrittenTable | Records,
    uses: list[tuple[str, str, str]],
    options: TrainOptions,
    total: int | None,
) -> Dataset:
    """If the table is a sample, ``total`` is the number of all rows."""
    if total is not None:
        tell(
            f"The workers read {table.path}: {total:,} rows. The model is trained on all of them. "
            "What follows, up to its score, is of a sample."
        )
    with naming(table.path):
        if not isinstance(table, Records):
            return _from_table(table, uses, options)
        if any(use != "target" or name not in LIBSVM_TARGETS for use, name, _ in uses):
            raise ValueError(
                "LIBSVM text has no columns to name: each line starts with its label. Leave "
                "out `target`, `column`, `drop`, `weights` and `groups`."
            )
        options.refuse(["residue_labels"], "goes with FASTA, and this is LIBSVM text.")
        X, first = table.features(table.first_index), table.first_index
        tell(f"Read {table.path}: {X.shape[0]:,} rows of {X.shape[1]:,} features, as LIBSVM text.")
        return Dataset(table.path, X, labels_of(table), first_index=first)


def _from_table(
    table: WrittenTable, uses: list[tuple[str, str, str]], options: TrainOptions
) -> Dataset:
    if options.residue_labels is not None:
        records = table.cells["name"] if table.is_fasta else None
        table.cells = table.cells.assign(label=residue_labels_of(records, options.residue_labels))
    describe_source(table, options)
    if options.residue_labels is not None and not options.target:
        uses.append(("target", "label", "target"))
    if options.genome is not None and options.groups is None and options.n_folds:
        uses += _by_chromosome(table)
    targets, roles, chosen = _resolve(table, uses, guesses_target=options.task != "outliers")
    as_written = {chosen.get(target) for target in targets} == {"category"}
    as_written = as_written and options.task in (None, "classification")
    words = [name for name, kind in chosen.items() if kind in WRITTEN_KINDS]
    words += filter(None, [roles.get("groups"), *targets * (options.task == "classification")])
    unused = {name for name, kind in chosen.items() if kind == "drop"} - {*targets, *roles.values()}
    content = table.converted(words, unused)
    rows = Dataset(table.path, content, as_written=as_written, is_typed=table.is_typed)
    if name := roles.get("weights"):
        rows.weights, chosen[name] = weights_of(content[name]), "drop"
    if name := roles.get("groups"):
        rows.groups, chosen[name] = _groups(content[name]), "drop"
    for target in targets:
        if chosen.pop(target, None) and not as_written:
            raise ValueError(
                f"column {target!r} is the target, so it cannot be given another use. To say how "
                "it is read, give `task`."
            )
    if len(targets) == 1:
        rows.y, rows.written = content[targets[0]], table.words(targets[0])
    elif targets:
        rows.y, rows.written = content[targets], pd.concat(map(table.words, targets), axis=1)
    rows.X = content = content.drop(columns=targets)
    if content.shape[1] == 0:
        raise ValueError(
            "it has one column, and so nothing to predict it from. If it has more, give "
            "`separator`."
        )
    if table.is_fasta:  # What the headers say describes a record, and is no feature.
        rows.names = content["name"]
        chosen = dict.fromkeys(content, "drop") | {"sequence": "sequence"} | chosen
    table.warn_of_merged_codes(content, chosen)
    rows = rows if options.task == "outliers" else rows.labelled()
    rows.kinds = column_kinds(rows.X, chosen)
    return rows


def _by_chromosome(table: WrittenTable) -> list[tuple[str, str, str]]:
    """Peaks that overlap or repeat nearby would make random folds look too good."""
    chromosomes = table.cells["chromosome"]
    if chromosomes.nunique() < 2 or chromosomes.isna().any():
        cause = "Some records name no" if chromosomes.isna().any() else "There is only one"
        note(f"{cause} chromosome, so the folds are random, and may flatter the model.")
        return []
    tell("Whole chromosomes are held out. `groups` chooses another column.")
    return [("groups", "chromosome", "groups")]


def _resolve(
    table: WrittenTable, uses: list[tuple[str, str, str]], guesses_target: bool
) -> tuple[list[str], dict[str, str], dict[str, str]]:
    """The targets, each other role's column, and the chosen kinds. Other vectors are spread."""
    found: dict[str, str] = {}
    for option, wanted, _ in uses:  # A position counts the file's own columns.
        with suppress(ValueError):
            found[wanted] = find_column(wanted, table.cells, option)
    is_guessed = guesses_target and not any(option == "target" for option, *_ in uses)
    targets = [_guess_target(table)] if is_guessed else []
    table.cells = spread_vectors(table.cells, [*found.values(), *targets])
    roles, chosen = dict[str, str](), dict[str, str]()
    for option, wanted, use in uses:
        name = found.get(wanted) or find_column(wanted, table.cells, option)
        if option == "target":
            targets.append(name)
        elif option in _ROLES:
            roles[option] = name
        else:
            if chosen.get(name, use) != use:
                warn(f"Column {name!r} is given two uses, so {chosen[name]} is ignored.")
            chosen[name] = use
    return list(dict.fromkeys(targets)), roles, chosen


def _groups(cells: pd.Series) -> Indices:
    codes, values = distinct_values(cells)
    usual = plain_spellings(dict.fromkeys(values, 1))
    return pd.factorize(pd.Series([*map(usual.get, values), None]))[0][codes]


def _guess_target(table: WrittenTable) -> str:
    names = list(table.cells)
    if table.is_fasta:
        if not has_labels(table.converted()):
            raise ValueError(
                "its headers hold no labels to learn. If these are the positive sequences, give "
                "the others with `negatives`. Or put a label in each header, as in '>name label=1'."
            )
        return "label"
    if is_headerless(names):
        ends = table.converted(unused=names[1:-1])[[names[0], names[-1]]]
        first, last = (_likeness_to_target(cells) for _, cells in ends.items())
        target = names[0] if first > last else names[-1]
    elif len(usual := [name for name in names if name_key(name) in _TARGET_NAMES]) == 1:
        target = usual[0]
    elif table.ends_with_target:
        target = names[-1]
    else:
        raise ValueError(f"say which column to predict with `target`: {listed(names, 30)}.")
    tell(f"Took column {target!r} as the target. Give `target` for another.")
    return target


def _likeness_to_target(cells: pd.Series) -> int:
    """2 for classes, 1 for a quantity, 0 for text, a sequence or an identifier."""
    if infer_kind(cells).name not in ("number", "category", "category-loose", "boolean"):
        return 0
    return 2 if infer_task(cells)[0] == "classification" else 1
