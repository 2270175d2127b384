"""Fuzzes one parser with Atheris (``pip install atheris``). Its names are in ``parsers.USES``.

python tests/io/fuzz.py libsvm_model -max_total_time=60
"""

import contextlib
import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
from parsers import USES, damaged, sound_files

# Numba cannot compile instrumented functions, so only the layers without any are traced.
TRACED = [f"widemargin.{layer}" for layer in ("io", "tables", "cli", "estimators.machine")]


def trace():
    for name, module in list(sys.modules.items()):
        if name.startswith(tuple(TRACED)):
            for value in vars(module).values():
                for member in vars(value).values() if isinstance(value, type) else [value]:
                    function = getattr(member, "__func__", member)
                    if isinstance(function, type(trace)) and function.__module__ == name:
                        atheris.instrument_func(function)


def mutate(content, most, seed):
    """Most changes to bytes fail a parser's first check, so half of the changes are to words."""
    if seed % 2 and content:
        return damaged(content, random.Random(seed))[:most]
    return atheris.Mutate(content, most)


def main(name, *options):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        corpus, path = Path(folder, "corpus"), Path(folder, "file")
        corpus.mkdir()

        def use(content):
            path.write_bytes(content)
            with contextlib.suppress(ValueError):
                USES[name](path)

        for place, content in enumerate(sound_files(name)):
            (corpus / str(place)).write_bytes(content)
            use(content)  # Imports and compiles before the clock starts.
        trace()
        atheris.Setup(
            [sys.argv[0], str(corpus), "-timeout=30", *options], use, custom_mutator=mutate
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
