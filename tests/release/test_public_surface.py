"""Pins every public name, argument, default, fitted attribute and flag.

Whatever a release had must keep working. After an addition, run this file to write the list again:
its diff may only gain lines.
"""

import importlib
import inspect
import tomllib
from functools import cached_property
from pathlib import Path

import numpy as np
import typer.main
from sklearn.base import BaseEstimator

import widemargin as wm
from widemargin.cli.app import application
from widemargin.kernels import Kernel

ROOT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = (
    "",
    ".kernels",
    ".io",
    ".theory",
    ".sequences",
    ".explain",
    ".plot",
    ".report",
    ".cluster",
)


def of_callable(name, function):
    yield name
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(parameters):
        where = "keyword" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else place
        yield f"{name}({where}: {p.replace(annotation=p.empty)})"


def of_class(name, cls):
    if issubclass(cls, BaseEstimator | Kernel):
        yield from of_callable(name, cls)
    else:  # A result, which users read but do not construct.
        fields = getattr(cls, "__dataclass_fields__", ())
        yield from (name, *(f"{name}.{field}" for field in fields if not field.startswith("_")))
    for member in dir(cls):
        owner = next((base for base in cls.__mro__ if member in vars(base)), object)
        # scikit-learn writes the set_*_request methods into our classes.
        is_ours = owner.__module__.startswith("widemargin") and not member.endswith("_request")
        if is_ours and not member.startswith("_"):
            value = getattr(cls, member)
            full = f"{name}.{member}"
            if isinstance(value, property | cached_property):
                yield full
            elif inspect.isroutine(value):
                yield from of_callable(full, value)


def of_command(name, command):
    yield name
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"{name} {flag if flag.startswith('-') else flag.upper()}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", inner)


def of_object(name, value):
    """The attributes that only an instance has, less an estimator's own arguments."""
    given = value.get_params(deep=False) if isinstance(value, BaseEstimator) else ()
    yield from (f"{name}.{key}" for key in vars(value) if key[0] != "_" and key not in given)


def of_fits():
    X, y = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2
    kinds = [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM, wm.TableModel]
    kinds += [wm.LinearSVC, wm.LinearSVR, wm.LowRankSVC, wm.LowRankSVR, wm.QuantileSVR]
    for model in [*(kind() for kind in kinds), wm.SVMSearchCV(wm.SVC(), {"C": [1]}, cv=2)]:
        yield from of_object(f"wm.{type(model).__name__}", model.fit(X, y))
    yield from of_object("wm.MultiTarget", wm.MultiTarget(wm.SVR()).fit(X, X))
    yield from of_class("TrainResult", type(wm.train(X, y, folds=0)))
    labeler = wm.sequences.ResidueLabeler(window=3).fit(["ACDEFG"], ["HHHEEE"])
    yield from of_object("wm.sequences.ResidueLabeler", labeler)

    rounds = []
    model = wm.SVC(callback=rounds.append).fit(X, y)
    yield from of_object("wm.theory.Network", wm.theory.as_network(model))
    for result in (model.certificate_, rounds[0]):
        yield from of_class(type(result).__name__, type(result))
        yield from of_object(type(result).__name__, result)


def surface():
    yield from of_fits()
    one = wm.kernels.Linear()
    for combined in (one + one, one * one, 2 * one, one**2):  # A grid names their parameters.
        yield from of_class(type(combined).__name__, type(combined))
    yield from tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    for suffix in MODULES:
        module = importlib.import_module(f"widemargin{suffix}")
        for name in module.__all__:
            value = getattr(module, name)
            describe = of_class if inspect.isclass(value) else of_callable
            yield from describe(f"wm{suffix}.{name}", value)
    yield from of_command("widemargin", typer.main.get_command(application()))


def test_the_public_surface_is_the_pinned_one():
    assert sorted(set(surface())) == PINNED.read_text().splitlines()


def test_the_reference_covers_every_public_module():
    page = (ROOT / "docs" / "reference.md").read_text()
    assert [suffix for suffix in MODULES if f"::: widemargin{suffix}\n" not in page] == []


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(set(surface()))))
