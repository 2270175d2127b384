"""Kernels and values written as text. They are parsed, and never run as Python."""

import ast
import math
import operator
from importlib import import_module
from typing import Any

from widemargin.kernels import Kernel
from widemargin.kernels.featurewise import BY_NAME

_PLAIN = ("rbf", "linear", "poly", "sigmoid", *BY_NAME)
_SYNONYMS = {"gaussian": "rbf", "polynomial": "poly"}
_OPERATORS = {ast.Add: operator.add, ast.Mult: operator.mul, ast.Pow: operator.pow}
_LONGEST = 10_000
_PUBLIC = vars(import_module(__package__))
_NEED_CODE = ("Kernel", "Mapped")
_NAMES = [name for name in _PUBLIC["__all__"] if name not in _NEED_CODE]
_MAKERS = {name.lower(): _PUBLIC[name] for name in _NAMES} | {"poly": _PUBLIC["Polynomial"]}


def parse_kernel(text: str) -> str | Kernel:
    """A kernel's name, or the ``Kernel`` that an expression describes."""
    name = text.strip().lower()
    if (name := _SYNONYMS.get(name, name)) in _PLAIN:
        return name
    try:
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST:,} characters")
        kernel = _build(ast.parse(text.strip(), mode="eval").body)
        if not isinstance(kernel, Kernel):
            raise ValueError("it has no kernel in it")
        return kernel._checked()
    except (RecursionError, MemoryError):  # How Python's parser gives up.
        cause = "it is nested too deeply"
    except (SyntaxError, TypeError, ValueError, OverflowError) as error:
        cause = (error.msg if isinstance(error, SyntaxError) else str(error)).rstrip(".")
    raise ValueError(
        f"`kernel` {text[:200]!r} cannot be used: {cause}. Give {', '.join(_PLAIN)}, or join "
        f"these with +, * and **: {', '.join(_NAMES)}. For example, "
        "'RBF(sigma=2) + 0.5 * Linear()'."
    )


def parse_value(text: str) -> Any:
    """A number, a list, true, false or none; anything else stays text."""
    words = {"true": True, "false": False, "none": None, "inf": math.inf}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (SyntaxError, RecursionError, MemoryError, TypeError, ValueError, OverflowError):
        return text


def _build(node: ast.expr) -> Any:
    steps = []  # A loop, as a sum is nested as deeply as it is long.
    while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        steps.append(node)
        node = node.left
    value = _operand(node)
    for step in reversed(steps):
        operands = value, _build(step.right)
        if not any(isinstance(operand, Kernel) for operand in operands):
            raise ValueError(f"write {ast.unparse(step)} as one number")
        value = _OPERATORS[type(step.op)](*operands)
    return value


def _operand(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name(name), arguments, keywords):
            values = {str(keyword.arg): _build(keyword.value) for keyword in keywords}
            return _maker(name)(*map(_build, arguments), **values)
        case ast.Name(name):
            return _maker(name)()
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"{ast.unparse(node)} is neither a kernel nor a plain value") from None


def _maker(name: str) -> Any:
    if name == "slice":
        return slice
    if (maker := _MAKERS.get(name.lower().replace("_", ""))) is None:
        raise ValueError(f"{name} is not a kernel (a word that is a value needs quotes)")
    return maker
