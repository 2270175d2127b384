"""``help()`` answers for every public name: all its parameters and attributes, with real types."""

import doctest
import importlib
import inspect
import re

import pytest
from sklearn.base import BaseEstimator

import widemargin as wm
from tests.release.test_public_surface import MODULES, PINNED
from widemargin.kernels import Kernel


def public_objects():
    for suffix in MODULES:
        module = importlib.import_module(f"widemargin{suffix}")
        for name in module.__all__:
            value = getattr(module, name)
            yield f"wm{suffix}.{name}", value
            for member in dir(value) if inspect.isclass(value) else ():
                owner = next((base for base in value.__mro__ if member in vars(base)), object)
                is_ours = owner.__module__.startswith("widemargin")
                is_public = not (member.startswith("_") or member.endswith("_request"))
                if is_ours and is_public and inspect.isfunction(method := getattr(value, member)):
                    yield f"wm{suffix}.{name}.{member}", method


OBJECTS = dict(public_objects())
ESTIMATORS = {
    name: value
    for name, value in OBJECTS.items()
    if inspect.isclass(value) and issubclass(value, BaseEstimator) and not issubclass(value, Kernel)
}


def entries(value, title):
    """The names that a numpydoc section lists."""
    sections = re.split(r"(?m)^(\w[\w ]*)\n-{3,}$", inspect.getdoc(value) or "")
    text = dict(zip(sections[1::2], sections[2::2], strict=True)).get(title, "")
    lines = re.findall(r"(?m)^([*\w][*\w, ]*?)(?: :.*)?$", text)
    return {name.strip("* ") for line in lines for name in line.split(",")}


def is_result(value):
    """A class that users read, but do not construct."""
    return inspect.isclass(value) and not issubclass(value, BaseEstimator | Kernel)


@pytest.mark.parametrize("name", OBJECTS)
def test_every_parameter_is_described_and_typed(name):
    value = OBJECTS[name]
    assert inspect.getdoc(value)
    assert not re.search(r"(?m)^(Args|Returns|Raises|Attributes):$", inspect.getdoc(value))
    if is_result(value):
        return
    signature = inspect.signature(value)
    parameters = {n: p for n, p in signature.parameters.items() if n != "self"}
    assert entries(value, "Parameters") | entries(value, "Other Parameters") == set(parameters)
    types = {n: p.annotation for n, p in parameters.items()} | {"": signature.return_annotation}
    assert [n for n, kind in types.items() if re.match(r"(typing\.)?Any\b", str(kind))] == []
    assert [n for n in parameters if types[n] is inspect.Parameter.empty] == []


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_fitted_attribute_is_described(name):
    attributes = re.findall(rf"(?m)^{re.escape(name)}\.(\w+_)$", PINNED.read_text())
    assert set(attributes) - entries(ESTIMATORS[name], "Attributes") == set()


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, value in OBJECTS.items()
        if name in ESTIMATORS or ">>>" in (value.__doc__ or "")
    ],
)
@pytest.mark.usefixtures("in_a_scratch_folder")
def test_the_example_runs(name):
    test = doctest.DocTestParser().get_doctest(
        inspect.getdoc(OBJECTS[name]), {"wm": wm}, name, None, 0
    )
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert results.attempted
    assert not results.failed
