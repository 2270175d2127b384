"""Explaining a model on the rows of a file."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from widemargin.explain import Explanation, mislabeled, top_words
from widemargin.explain.overall import has_words, quick_importance
from widemargin.explain.rows import explanations
from widemargin.explain.shapley import game_for
from widemargin.explain.user_rows import are_training, contents, row_names
from widemargin.fitted.feature_groups import short, signed
from widemargin.fitted.model import FittedModel
from widemargin.runtime.notes import note
from widemargin.workflow.dataset import Dataset, naming
from widemargin.workflow.log import table_text
from widemargin.workflow.model_input import ModelInput, read_to_explain, warn_of_loose_labels
from widemargin.workflow.options import ExplainOptions

_FEWEST_COMPARED = 20  # A smaller file says too little about what is usual.
_WIDEST_CELL = 50


def explain(
    model: Any, path: Path, options: ExplainOptions, say: Callable[[str], None]
) -> pd.DataFrame:
    """The whole result that the ``options`` ask for. ``say`` gets its top entries as text."""
    if options.mislabeled:
        options.warn_if_given(["label"], "`mislabeled` looks at every class")
        warn_of_loose_labels(model, options)
    else:
        options.warn_if_given(["folds", "loose_labels"], "it goes with `mislabeled`")
    data = read_to_explain(model, path, options)
    explainer = _Explainer(model, data, options, say)
    with naming(path, data):
        if options.mislabeled:
            return explainer.mislabeled(options.folds, options.loose_labels)
        if options.row:
            return explainer.rows(options.row)
        return explainer.words() if options.words else explainer.overview()


class _Explainer:
    def __init__(
        self, model: Any, data: Dataset, options: ExplainOptions, say: Callable[[str], None]
    ) -> None:
        self.model, self.fitted, self.data = model, FittedModel(model), data
        self.top, self.say, label = options.top, say, options.label
        self.label = None if label is None else self.fitted.classes[self.fitted.class_index(label)]

    def overview(self) -> pd.DataFrame:
        """The importance of each column, unless there is one row, or nothing but words."""
        if len(self.data) == 1:
            return self.rows([1])
        with_words = has_words(self.fitted)
        columns = getattr(self.fitted.feature_groups(True).encoding, "columns", ())
        if with_words and len(columns) < 2:
            return self.words()
        rows = self.fitted.encode(self.data.X)
        sizes, title = quick_importance(game_for(self.fitted, rows, rows), rows, self.label)
        shown, longest = sizes[: self.top].items(), sizes.max() or 1
        self._table(title, [(n, short(v), "#" * round(30 * v / longest)) for n, v in shown])
        if len(sizes) > self.top:
            self.say(f"  and {len(sizes) - self.top:,} more")
        if widths := self.fitted.widths(rows):
            lines = [(name, short(own), f"{share:.1%}") for name, own, share in widths[: self.top]]
            self._table(
                "Learnt widths, and each column's share of the distance between rows", lines
            )
            if len(widths) > self.top:
                self.say(f"  and {len(widths) - self.top:,} more")
        if with_words:
            note("`words` lists the words that weigh most.")
        return sizes.reset_index()

    def words(self) -> pd.DataFrame:
        table = top_words(self.model, top=self.top)
        table = table if self.label is None else table[table["towards"] == self.label]
        for side, own in table.groupby("towards", sort=False):
            self._table(
                f"Towards {side}", zip(map(signed, own["weight"]), own["word"], strict=True)
            )
        return table

    def rows(self, numbers: list[int]) -> pd.DataFrame:
        """``numbers`` count from 1."""
        model, count = self.fitted, len(self.data)
        if max(numbers) > count:
            raise ValueError(f"there is no row {max(numbers):,}. Rows run from 1 to {count:,}.")
        rows, parts = model.encode(self.data.X), list[pd.DataFrame]()
        background = rows if count >= _FEWEST_COMPARED else None
        chosen = rows[[n - 1 for n in numbers]]
        found = explanations(game_for(model, chosen, background), chosen, self.label)
        for number, why in zip(numbers, found, strict=True):
            self.say("\n" * bool(parts) + f"Row {number:,}: {self._outcome(why)}")
            if model.has_columns:
                self._contributions(why, background is not None)
            if model.machine is not None:
                self._support_vectors(why)
            terms = pd.concat([pd.Series({"(baseline)": why.baseline}), why.contributions])
            parts.append(
                pd.DataFrame({"row": number, "column": terms.index, "contribution": terms})
            )
        if model.takes_sequences:
            note("widemargin sequences importance divides a score among the letters.")
        return pd.concat(parts)

    def _outcome(self, why: Explanation) -> str:
        if self.fitted.is_regression:
            return f"predicted {short(why.score)}."
        score = f"with a score of {short(why.score)}"
        if not self.fitted.has_labels:
            return f"{'usual' if why.prediction == 1 else 'an outlier'}, {score}."
        rule = self.fitted.rule
        by = f" The model's rule is to {rule.describe(self.fitted.classes)}." if rule else ""
        return f"predicted {why.prediction}, {score} for {why.label}.{by}"

    def _contributions(self, why: Explanation, is_by_file: bool) -> None:
        if not why._game.groups.columns:
            against = "an empty row"
        elif is_by_file:
            against = "the file's rows"
        elif self.fitted.support is None:
            against = "a row of zeros, as encoded"
        else:
            against = "the support vectors"
        steps = [("baseline", why.baseline), *why._steps(self.top).items(), ("score", why.score)]
        cells = [(signed(size), _clipped(name)) for name, size in steps]
        self._table(f"What each part adds, compared with {against}", cells)

    def _support_vectors(self, why: Explanation) -> None:
        table = why.support_vectors(min(self.top, 5))
        table = table.set_axis(table.index + 1).reset_index()
        forms = {"weight": signed, "similarity": short, "contribution": signed, "sample": _clipped}
        cells = zip(*(table[name].map(forms.get(name, str)) for name in table), strict=True)
        what = "support vectors" if self.fitted.has_support_vectors else "landmarks"
        self._table(f"The {what} that weigh most", [table.columns, *cells])

    def mislabeled(self, folds: int, loose_labels: bool) -> pd.DataFrame:
        """With no ``folds``, the rows are predicted by the model itself."""
        if self.data.y is None and self.fitted.has_labels:
            raise ValueError("`mislabeled` needs the column of labels. Name it with `target`.")
        if folds == 1:
            raise ValueError("`folds` must be 2 or more, or 0 to judge by the model itself.")
        data = ModelInput(self.model).with_answers(self.data, loose_labels)
        table = mislabeled(self.model, data.X, data.y, cv=folds or None)
        chosen = row_names(data.X, len(data)).get_indexer(table.index)
        lines = data.y.index[chosen]
        table = table.set_axis(lines.rename(lines.name or "place")).reset_index()
        table.insert(0, "row", self.data.y.index.get_indexer(lines) + 1)
        table = table.rename(columns={"margin": "error"} if self.fitted.is_regression else {})
        by = f"copies of the model trained without them ({folds} folds)" if folds else "the model"
        self.say(f"{len(table):,} of {len(data):,} rows look mislabelled, judged by {by}.")
        if len(table):
            shown = table[: self.top].map(lambda v: short(v) if isinstance(v, float) else v)
            shown["content"] = [*map(_clipped, contents(self.fitted, data.X, chosen[: self.top]))]
            self.say(table_text([shown.columns, *shown.itertuples(index=False)]))
        if folds and are_training(self.fitted, self.fitted.encode(data.X)) is False:
            note("These are not the training rows. `folds=0` judges them by the model itself.")
        return table

    def _table(self, title: str, rows: Iterable[Sequence[Any]]) -> None:
        self.say(f"{title}:\n{table_text(rows)}".rstrip())


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."
