"""One class for each kind of column: what it learns from training cells, and how it encodes.

Their fields are what a model file stores. Format 1 lacks some, whose defaults are what it means.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.runtime.arrays import Floats, Indices, Mask
from widemargin.runtime.notes import note
from widemargin.tables.cells import MISSING, as_text, distinct_values, first_bad, listed
from widemargin.tables.column import Column, Encoded
from widemargin.tables.dates import day_comes_first, local_days, to_days, zone_of
from widemargin.tables.numerals import numbers_and_unit, numbers_in
from widemargin.tables.sequence_column import Sequence
from widemargin.tables.spellings import alike, loose_key, number_key, plain_spellings, written_key
from widemargin.tables.tokens import TOKENIZERS

TRUTH = {
    **dict.fromkeys(["true", "yes", "t", "y", "1"], 1.0),
    **dict.fromkeys(["false", "no", "f", "n", "0"], 0.0),
}
_MISSING_AMONG_CODES = tuple(word for word in MISSING if word != "NA")
CYCLES = {"season": 365.2425, "weekday": 7.0, "hour": 1.0}  # Periods, in days.


@dataclass
class Number(Column):
    """Empty cells get the median, and a flag if training had any."""

    median: float = 0.0
    flags_missing: bool = False
    unit: str = ""

    kind = "number"
    is_measured = True

    def learn(self, cells: pd.Series) -> Encoded:
        numbers, self.unit = numbers_and_unit(cells)
        return self._learn(numbers)

    def _learn(self, numbers: Floats) -> Encoded:
        known = numbers[~np.isnan(numbers)]
        self.median = float(np.median(known)) if len(known) else 0.0
        self.flags_missing = len(known) < len(numbers)
        return self._encoded(numbers)

    def encode(self, cells: pd.Series) -> Encoded:
        return self._encoded(numbers_in(self.unit, cells))

    def _encoded(self, numbers: Floats) -> Encoded:
        missing = np.isnan(numbers)
        flags = missing[:, None].astype(np.float64) if self.flags_missing else None
        return Encoded(np.where(missing, self.median, numbers), flags)

    def other_features(self) -> list[str]:
        return [f"{self.name} is missing"] * bool(self.flags_missing)

    def describe(self) -> str:
        return f"in {self.unit}" if self.unit else ""


@dataclass
class Date(Number):
    """The time that has passed, and a point on a circle for the season, weekday and hour.

    They are on the clock of ``zone``, as ``zone_of`` names it. With None they are in UTC.
    """

    day_first: bool | None = None
    cycles: list[str] = field(default_factory=list)
    zone: str | None = None

    kind = "date"

    def check(self) -> None:
        self.encode(pd.Series([pd.NaT], dtype="datetime64[s]"))

    def learn(self, cells: pd.Series) -> Encoded:
        self.day_first, self.zone = day_comes_first(cells, self.day_first), zone_of(cells)
        days = local_days(cells, self.day_first, self.zone)
        known = days[~np.isnan(days)]
        self.cycles = [
            cycle
            for cycle, period in CYCLES.items()
            if len(known) and np.ptp(known) > period and np.ptp(known % period) > 1e-6
        ]
        return self._learn(days)

    def encode(self, cells: pd.Series) -> Encoded:
        if self.zone is None:
            return self._encoded(to_days(cells, self.day_first))
        return self._encoded(local_days(cells, self.day_first, self.zone))

    def _encoded(self, numbers: Floats) -> Encoded:
        measure, flags = super()._encoded(numbers)
        angles = 2 * np.pi * numbers[:, None] / [CYCLES[cycle] for cycle in self.cycles]
        # Half-unit circles: opposite seasons are then as far apart as "yes" and "no".
        circles = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])) / 2
        return Encoded(measure, circles if flags is None else np.hstack([flags, circles]))

    def other_features(self) -> list[str]:
        waves = [f"{self.name} {c} {wave}" for wave in ("sine", "cosine") for c in self.cycles]
        return super().other_features() + waves

    def describe(self) -> str:
        order = {True: "day first", False: "month first", None: ""}[self.day_first]
        return ", ".join(filter(None, [order, self.zone]))


@dataclass
class Boolean(Column):
    """1 for yes, 0 for no, and a half for anything else."""

    kind = "boolean"

    def learn(self, cells: pd.Series) -> Encoded:
        if unknown := self.unseen(cells):
            bad = as_text(cells).isin(unknown).to_numpy()
            raise ValueError(
                f"{first_bad(cells, bad)} is neither yes nor no. Read the column as a category."
            )
        return self.encode(cells)

    def encode(self, cells: pd.Series) -> Encoded:
        codes, values = distinct_values(cells)
        truths = [TRUTH.get(loose_key(value).lower(), 0.5) for value in values]
        return Encoded(others=np.array([*truths, 0.5])[codes, None])

    def other_features(self) -> list[str]:
        return [self.name]

    def unseen(self, cells: pd.Series) -> list[str]:
        return [v for v in distinct_values(cells)[1] if loose_key(v).lower() not in TRUTH]


@dataclass
class Category(Column):
    """One 0/1 feature for each value, and for "missing" if training had it. New values get none.

    Unless ``as_written``, spellings with one ``loose_key`` are one value.
    """

    categories: list[str] = field(default_factory=list)
    flags_missing: bool = False
    as_written: bool = False

    kind = "category"

    def takes_written(self) -> bool:
        return self.as_written

    def learn(self, cells: pd.Series) -> Encoded:
        codes, values = distinct_values(cells)
        if self.as_written and _are_two_letter_codes(values):
            codes, values = distinct_values(cells, _MISSING_AMONG_CODES)
        counts = {values[code]: n for code, n in Counter(codes[codes >= 0].tolist()).most_common()}
        if self.as_written:
            usual = plain_spellings(counts)
            if merged := alike(usual, usual.__getitem__):
                note(f"Column {self.name!r}: {listed(min(merged))} count as one value.")
        else:
            usual = {loose_key(value): value for value in reversed(counts)}
        self.categories = sorted(set(usual.values()), key=lambda value: (loose_key(value), value))
        self.flags_missing = bool((codes < 0).any())
        return self.encode(cells)

    def _values(self, cells: pd.Series) -> tuple[Indices, list[str]]:
        return distinct_values(cells, _MISSING_AMONG_CODES if "NA" in self.categories else MISSING)

    def are_missing(self, cells: pd.Series) -> Mask:
        return self._values(cells)[0] < 0

    def _positions(self, values: list[str]) -> Indices:
        """By the strictest key that finds the value. No key is used that training told apart."""
        keys = [written_key, number_key, loose_key] if self.as_written else [loose_key, _unquoted]
        places = np.full(len(values), -1)
        for key in keys:
            known = {key(value): place for place, value in enumerate(self.categories)}
            if len(known) == len(self.categories):
                for unknown in np.flatnonzero(places < 0):
                    places[unknown] = known.get(key(values[unknown]), -1)
        return places

    def encode(self, cells: pd.Series) -> Encoded:
        codes, values = self._values(cells)
        # pandas reads NA as no value, and then only its being missing is left of that code.
        if_missing = len(self.categories) if self.flags_missing else self._positions(["NA"])[0]
        places = np.append(self._positions(values), if_missing)[codes]
        rows = np.flatnonzero(places >= 0)
        shape = (len(cells), len(self.categories) + bool(self.flags_missing))
        return Encoded(others=sparse.csr_matrix((np.ones(len(rows)), (rows, places[rows])), shape))

    def other_features(self) -> list[str]:
        missing = [f"{self.name} is missing"] * bool(self.flags_missing)
        return [f"{self.name}={value}" for value in self.categories] + missing

    def describe(self) -> str:
        return listed(self.categories, 3)

    def unseen(self, cells: pd.Series) -> list[str]:
        values = self._values(cells)[1]
        return [v for v, place in zip(values, self._positions(values), strict=True) if place < 0]

    def respelled(self, cells: pd.Series) -> dict[str, str]:
        values = self._values(cells)[1]
        pairs = zip(values, self._positions(values), strict=True)
        found = {value: self.categories[place] for value, place in pairs if place >= 0}
        return {v: c for v, c in found.items() if v.removesuffix(".0") != c.removesuffix(".0")}


def _are_two_letter_codes(values: list[str]) -> bool:
    """As of countries, among which NA is Namibia. Among genotypes it is no value."""
    are_pairs = all(len(value) == 2 and value.isupper() for value in values)
    return are_pairs and not set("".join(values)) <= set("ABCGT")


def _unquoted(value: str) -> str:
    """Format 1 has categories with the quotes that a file of spaced columns put round them."""
    return loose_key(value.strip('"'))


@dataclass
class Text(Column):
    """Sublinear tf-idf of lower-cased words, each document of unit length."""

    vocabulary: list[str] = field(default_factory=list)
    idf: Floats = field(default_factory=lambda: np.zeros(0))
    tokenizer: str = "letters"

    kind = "text"

    def check(self) -> None:
        if self.tokenizer not in TOKENIZERS:
            raise ValueError(f"it has an unknown tokenizer, {self.tokenizer!r}")

    def takes_written(self) -> bool:
        return self.tokenizer != "letters"

    def _vectorizer(self, **settings: Any) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        cut = TOKENIZERS[self.tokenizer]
        return TfidfVectorizer(tokenizer=cut, token_pattern=None, sublinear_tf=True, **settings)

    def _documents(self, cells: pd.Series) -> list[str]:
        return as_text(cells).fillna("").str.normalize("NFKC").tolist()

    def learn(self, cells: pd.Series) -> Encoded:
        self.tokenizer = "words"
        vectorizer = self._vectorizer()
        try:
            weights = vectorizer.fit_transform(self._documents(cells))
        except ValueError:
            raise ValueError(
                f"Column {self.name!r} has no words of two letters or more, so it cannot be read "
                "as text. Use `columns` to read it as a category, or to drop it."
            ) from None
        self.vocabulary = vectorizer.get_feature_names_out().tolist()
        self.idf = vectorizer.idf_
        return Encoded(others=weights)

    def encode(self, cells: pd.Series) -> Encoded:
        vectorizer = self._vectorizer(vocabulary=self.vocabulary)
        vectorizer.idf_ = self.idf
        return Encoded(others=vectorizer.transform(self._documents(cells)))

    def other_features(self) -> list[str]:
        return [f"{self.name}={word}" for word in self.vocabulary]

    def describe(self) -> str:
        return f"{len(self.vocabulary):,} words"


CLASSES: dict[str, type[Column]] = {
    column.kind: column for column in (Number, Category, Boolean, Date, Text, Sequence)
}
KINDS = (*CLASSES, "category-loose", "date-dmy", "date-mdy")
WRITTEN_KINDS = ("category", "text", "sequence")


def new_column(name: str, kind: str) -> Column:
    if kind.startswith("category"):
        return Category(name, as_written=kind == "category")
    if kind in CLASSES:
        return CLASSES[kind](name)
    return Date(name, day_first=kind == "date-dmy")
