"""A table's encoding as the steps of a scikit-learn pipeline."""

import unicodedata
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler

from widemargin.io.foreign.plain_columns import TRUTHS, places_by_spelling
from widemargin.runtime.arrays import Floats
from widemargin.tables.cells import MISSING, missing_numbers
from widemargin.tables.encoding import MatrixEncoding, TableEncoding
from widemargin.tables.scaling import Scaling
from widemargin.tables.tokens import pattern_for


def no_counterpart(part: str) -> ValueError:
    return ValueError(f"{part} has no counterpart in scikit-learn. Keep widemargin's format.")


def encoding_steps(encoding: TableEncoding | MatrixEncoding) -> list[tuple[str, Any]]:
    scaling = encoding.scaling
    if isinstance(encoding, TableEncoding):
        steps = [("columns", _columns(encoding))]
    else:
        steps = [("scale", _scaler(scaling, encoding.is_sparse))]
        if encoding.used is not None:
            chosen = ColumnTransformer([("used", "passthrough", encoding.used)], sparse_threshold=1)
            zeros = sparse.csr_matrix((1, encoding.width))
            steps.insert(
                0, ("columns", chosen.fit(zeros if encoding.is_sparse else zeros.toarray()))
            )
    if scaling.method == "unit":
        steps.append(("unit", Normalizer()))
    if scaling.widths is not None:
        steps.append(("widths", _standard(np.zeros(len(scaling.widths)), scaling.widths)))
    return steps


def _standard(centres: Floats, scales: Floats) -> Any:
    scaler = StandardScaler(with_mean=bool(centres.any())).fit(np.zeros((1, len(scales))))
    scaler.mean_, scaler.scale_, scaler.var_ = centres, scales, scales**2
    return scaler


def _scaler(scaling: Scaling, is_sparse: bool = False) -> Any:
    if (ranks := scaling.ranks) is None:
        return _standard(scaling.centres, scaling.scales)
    if is_sparse:
        raise no_counterpart("Scaling sparse rows by ranks")
    knots = zip(
        *(np.split(a, ranks.starts[1:-1]) for a in (ranks.values, ranks.ranks)), strict=True
    )
    lines = [FunctionTransformer(np.interp, kw_args={"xp": x, "fp": y}) for x, y in knots]
    each = [(f"x{place}", line, [place]) for place, line in enumerate(lines)]
    return ColumnTransformer(each).fit(np.zeros((1, len(ranks))))


def _call(method: str, *arguments: Any) -> Any:
    """A step that calls a method of pandas. Unlike a lambda, it can be pickled."""
    return FunctionTransformer(methodcaller(method, *arguments))


def _columns(encoding: TableEncoding) -> Any:
    """It is fitted to one row, of the medians, and then given the rest of what training learnt."""
    from sklearn.frozen import FrozenEstimator

    columns: list[Any] = encoding.columns
    blanks = [*MISSING, *encoding.missing, *missing_numbers(encoding.missing)]
    numbers = [column.name for column in columns if column.kind == "number"]
    parts = []
    if numbers:
        scaler = FrozenEstimator(_scaler(encoding.scaling))
        parts.append(
            ("numbers", make_pipeline(*_blanking(blanks), SimpleImputer(), scaler), numbers)
        )
    for place, column in enumerate(columns):
        name = f"{column.kind}{place}"
        if column.kind != "number":
            parts.append((name, make_pipeline(*_of_words(column, encoding.missing)), column.name))
        elif column.flags_missing:
            steps = (*_blanking(blanks), MissingIndicator(features="all"))
            parts.append((name, make_pipeline(*steps), [column.name]))
    row = pd.DataFrame({c.name: [c.median if c.kind == "number" else ""] for c in columns})
    fitted = ColumnTransformer(parts, sparse_threshold=float(encoding.is_sparse)).fit(row)
    fitted.sparse_output_ = encoding.is_sparse
    return fitted


def _blanking(blanks: list[Any]) -> list[Any]:
    is_blank = methodcaller("isin", blanks)
    return [_call("mask", is_blank), _call("astype", np.float64), _call("to_numpy")]


def _of_words(column: Any, missing: list[str]) -> list[Any]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.frozen import FrozenEstimator

    text = [_call("astype", object), _call("where", pd.notna, ""), _call("map", str)]
    if column.kind in ("category", "boolean"):
        places = places_by_spelling(column, missing)
        steps = [*text, _call("map", str.strip)]
        places = {word: place for word, place in places.items() if word == word.strip()}
        if column.kind == "boolean":
            truths = {word: TRUTHS[place] for word, place in places.items()}
            return [*steps, _call("map", truths), _call("fillna", TRUTHS[-1]), _call("to_frame")]
        known = np.arange(len(column.other_features()), dtype=np.float64)
        steps += [_call("map", places), _call("astype", np.float64), _call("to_frame")]
        return [*steps, OneHotEncoder(categories=[known], handle_unknown="ignore")]
    if column.kind != "text" or not (pattern := pattern_for(column.tokenizer, column.vocabulary)):
        raise no_counterpart(f"The {column.kind} column {column.name!r}")
    words = TfidfVectorizer(token_pattern=pattern, sublinear_tf=True, vocabulary=column.vocabulary)
    words.idf_ = column.idf
    blanks = methodcaller("isin", [*MISSING, *missing])
    normalised = _call("map", partial(unicodedata.normalize, "NFKC"))
    return [*text, _call("mask", blanks, ""), normalised, FrozenEstimator(words)]
