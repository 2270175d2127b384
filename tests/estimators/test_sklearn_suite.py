import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.estimators import sklearn_suite


def test_each_expected_failure_is_a_listed_difference():
    page = (Path(__file__).parents[2] / "docs" / "differences.md").read_text()
    assert [reason for reason in sklearn_suite.EXPECTED if f"\n| {reason}" not in page] == []


@pytest.mark.slow
def test_scikit_learns_own_tests_pass_on_our_classes():
    command = [sys.executable, sklearn_suite.__file__, "-q", "--tb=short"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]
    assert re.search(r"\d{3} passed, .*\d xfailed", run.stdout)
