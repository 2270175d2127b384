"""Shared docstring entries reach ``help()``, and cost nothing where there are no docstrings."""

import re
import subprocess
import sys

import pytest

import widemargin as wm
from widemargin.runtime.docstrings import fill_docstring

MACHINES = [wm.SVC, wm.NuSVC, wm.SVR, wm.NuSVR, wm.OneClassSVM]


@pytest.mark.parametrize("cls", MACHINES)
def test_no_name_is_left_without_its_entry(cls):
    assert re.findall(r"(?m)^\w+(?:, \w+)*$(?!\n---)", cls.__doc__.split("Examples\n")[0]) == []


def test_a_later_source_overrides_an_earlier_one():
    def general():
        """Entries.

        a : int
            General.
        b : int
            Two
            lines.
        """

    def special():
        """Entries.

        a : float
            Special.
        """

    @fill_docstring(general, special)
    def target():
        """Summary.

        a, b
        """

    assert target.__doc__ == "Summary.\n\na : float\n    Special.\nb : int\n    Two\n    lines."


def test_it_works_without_docstrings():
    code = (
        "from widemargin.runtime.docstrings import fill_docstring\n"
        "from widemargin.estimators.shared_docs import CommonDocs, ExactDocs\n"
        "print(fill_docstring(CommonDocs)(ExactDocs).__doc__)"
    )
    assert subprocess.check_output([sys.executable, "-OO", "-c", code], text=True) == "None\n"
