"""Class labels: as a file writes them, and as a model knows them."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from widemargin.runtime.notes import note, warn
from widemargin.tables.cells import as_strings, as_text, counted, first_bad, listed, reading_as
from widemargin.tables.spellings import is_plainly_whole, loose_key, number_key, plain_spellings

_LIST_MARK = re.compile(r"\s*[;,|]\s*")
_WEAK_LIST_MARK = re.compile(r"[\s/+&]+")


def without_nullable_type(target: pd.Series) -> pd.Series:
    """pandas's ``boolean`` and ``Int64`` as NumPy's types. scikit-learn makes floats of them."""
    if isinstance(target.dtype, pd.CategoricalDtype) and not target.hasnans:
        target = target.astype(target.dtype.categories.dtype)
    if target.dtype.kind in "biuf" and hasattr(target.dtype, "numpy_dtype") and not target.hasnans:
        return target.astype(target.dtype.numpy_dtype)
    return target


def as_labels(target: pd.Series) -> pd.Series:
    """Numbers that are all whole as integers, and other labels as text, such as ``"0.25"``."""
    target = without_nullable_type(target.infer_objects())
    if target.dtype.kind in "biu":
        return target
    if target.dtype.kind == "f" and (target == target.round()).all() and target.abs().max() < 2**53:
        return target.astype(np.int64)
    text = as_text(target, missing=[]).str.normalize("NFC")
    return text.str.removesuffix(".0") if target.dtype.kind == "f" else text


def _loosest_key(label: Any) -> str:
    return loose_key(number_key(str(label)).rstrip(".").casefold())


def training_labels(target: pd.Series, loose: bool, as_written: bool, is_typed: bool) -> pd.Series:
    """The labels that a training column stands for. If it ``is_typed``, text is never a number."""
    labels = as_labels(target)
    if labels.dtype.kind == "O" and not (as_written or is_typed):
        labels = _with_plain_spellings(labels)
    counts = counted(labels)
    usual: dict[str, Any] = {}
    spelling = {label: usual.setdefault(_loosest_key(label), label) for label in counts.index}
    if odd := [label for label, common in spelling.items() if label != common]:
        if loose:
            labels = labels.map(spelling)
        elif not as_written:
            warn(
                f"{first_bad(labels, (labels == odd[0]).to_numpy())} counts as another class than "
                f"{spelling[odd[0]]!r}. If they are one class, give `loose_labels`."
            )
    if labels.nunique() < 2:
        raise ValueError(
            f"every row has the label {listed(labels[:1])}, and classification needs two classes. "
            "Check `target`, or give `task='outliers'` to learn what is usual for these rows."
        )
    return labels


def _with_plain_spellings(labels: pd.Series) -> pd.Series:
    usual = plain_spellings(counted(labels).to_dict())
    if merged := sorted(next(([new, old] for old, new in usual.items() if old != new), [])):
        choice = reading_as(labels.name, "category")
        note(f"The labels {listed(merged)} count as one class. If they differ, give {choice}.")
    # Beside 500, 1.000 may be a thousand.
    thousands = [bool(re.search(r"\.000$", label)) for label in usual.values()]
    if all(map(is_plainly_whole, usual)) and any(thousands) == all(thousands):
        return labels.map({label: int(number_key(label)) for label in usual}).astype(np.int64)
    return labels.map(usual) if merged else labels


def warn_of_lists(labels: pd.Series) -> None:
    """Labels such as ``acq;usd``, whose items each recur among other labels."""
    lists = [re.sub(r"[][{}'\"]", "", str(label)) for label in labels.unique()]
    lists = ["" if number_key(text) != text else text for text in lists]  # Such as 0,5.
    whole = set(lists)
    # Weaker marks join the words of one label too, unless each is a label by itself.
    loose = [set(_WEAK_LIST_MARK.split(text)) for text in lists]
    items = [
        own if len(own) > 1 and own <= whole else set(_LIST_MARK.split(text))
        for own, text in zip(loose, lists, strict=True)
    ]
    uses = Counter(item for own in items for item in own)
    shared = [len(own) > 1 and min(uses[item] for item in own) > 1 for own in items]
    if sum(shared) >= max(1, len(items) / 4):
        warn(
            f"The labels of {labels.name!r} look like lists, such as "
            f"{labels.unique()[shared.index(True)]!r}. Each of the {len(items):,} different lists "
            "counts as a class of its own. To predict the items, give each a column of yes and no, "
            "and name them all as `target`."
        )


def find_label(wanted: Any, classes: Any) -> Any:
    """The class that is spelled so, or else the only one spelled nearly so. None if none is."""
    labels = np.asarray(classes).tolist()
    for key in (str, lambda label: number_key(str(label)), _loosest_key):
        if len(found := [label for label in labels if key(label) == key(wanted)]) == 1:
            return found[0]
    return next((label for label in labels if label == wanted), None)  # True is 1.


def model_labels(target: pd.Series, classes: Any, loose: bool = False) -> pd.Series:
    """``target`` in the model's spelling, as text. Labels that it has never seen are reported."""
    labels = as_labels(target)
    if labels.dtype == bool and np.asarray(classes).dtype.kind in "iuf":
        labels = labels.astype(np.int64)
    labels, names = as_strings(labels), [str(label) for label in classes]
    spelling = {label: label for label in labels.unique()}
    unknown, misspelled = [], []
    for label in sorted(spelling.keys() - set(names)):
        # Format 1 has labels with the quotes that a file of spaced columns put round them.
        found = find_label(label, names) or find_label(f'"{label}"', names)
        spelling[label] = found or label
        if found is None:
            unknown.append(label)
        elif number_key(label) != number_key(found.strip('"')):
            misspelled.append(label)
        elif not (is_plainly_whole(label) and is_plainly_whole(found)):
            note(f"The label {label!r} counts as the model's {found!r}.")
    mismatch = f"the labels do not match the model's. It knows {listed(names)}, and the file has"
    if misspelled and not loose:
        raise ValueError(
            f"{mismatch} {listed(misspelled)}. They differ only by letter case or a final full "
            "stop: give `loose_labels` to count them as the same."
        )
    if len(unknown) == len(spelling):
        raise ValueError(f"{mismatch} {listed(unknown)}. Check `target`, or rename the labels.")
    if unknown:
        warn(
            f"Some labels do not match the model's: {labels.isin(unknown).sum():,} rows have "
            f"{listed(unknown)}, which training never saw. They count as errors."
        )
    return labels.map(spelling)


def positive_class(wanted: Any, classes: Any) -> Any:
    """The class that the user names as the positive one of two. None if the user names none."""
    if wanted is None:
        return None
    if len(classes) != 2:
        raise ValueError(
            f"`positive` chooses one of two classes, and there are {len(classes) or 'none'}. "
            "Leave it out."
        )
    if (found := find_label(wanted, classes)) is None:
        raise ValueError(f"`positive` must be one of {listed(list(classes))}, not {wanted!r}.")
    return found


def rarer_class(labels: Any) -> Any:
    """Of two classes, the one with fewer rows, or else the second. None with more classes."""
    counts = pd.Series(labels).value_counts().sort_index()
    if len(counts) != 2:
        return None
    return counts.index.tolist()[int(counts.iloc[1] <= counts.iloc[0])]
