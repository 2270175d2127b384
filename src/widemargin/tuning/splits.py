"""Each split's fitted preprocessing, kept for the candidates that differ only in their machine."""

from functools import cached_property
from numbers import Real
from typing import Any

from widemargin.runtime.compat import check_method_params, safe_split
from widemargin.tables.column_kernels import takes_negatives
from widemargin.tuning import scoring
from widemargin.tuning.preprocessing import Preprocessing, locate, weight_name
from widemargin.tuning.study import Params, Study

MOST_SPLITS_KEPT = 10  # Each holds its own encoded rows.


class PreparedSplit:
    """One split's rows and fitted preprocessing."""

    def __init__(self, study: Study, model: Any, params: Params, number: int) -> None:
        train, test = study.splits[number]
        self.params = params  # Keeps alive the objects whose identities are in its key.
        weights = study.fit_params.get(weight_name(model))
        self.sample_weight = check_method_params(study.X, {"": weights}, train)[""]
        X, y = safe_split(model, study.X, study.y, train)
        self.preprocessing = Preprocessing.fit(model, X, y, self.sample_weight)
        self.parts = scoring.parts_to_score(study, model, train, test)

    @cached_property
    def encoded(self) -> dict[str, Any]:
        return {name: self.preprocessing.encode(part.X) for name, part in self.parts.items()}


def key_of(params: Params) -> tuple[Any, ...]:
    """A key that is equal for equal settings. A grid repeats its objects, and never copies them."""
    return tuple(
        (name, type(value), value if isinstance(value, Real | str) else id(value))
        for name, value in sorted(params.items())
    )


def preprocessing_key(model: Any, params: Params) -> tuple[Any, ...]:
    prefix, machine = locate(model)
    outer = {name: value for name, value in params.items() if not name.startswith(prefix)}
    return key_of(outer), takes_negatives(machine)  # A table's scaling depends on that too.


def prepared_split(study: Study, model: Any, params: Params, number: int) -> PreparedSplit:
    """``model`` is the study's with these ``params``."""
    if not locate(model)[0] or len(study.splits) > MOST_SPLITS_KEPT:
        return PreparedSplit(study, model, params, number)
    key, kept = preprocessing_key(model, params), study.folds.setdefault(number, {})
    if (split := kept.get(key)) is None:
        if not study.keeps_every_preprocessing:
            kept.clear()
        split = kept[key] = PreparedSplit(study, model, params, number)
    return split
