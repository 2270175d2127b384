"""A model of format 1 reads a file as it did in training. Never rewrite ``format-1-inputs``.

That folder has each model, its training file, and the scores that the release gave for it.
"""

from pathlib import Path

import pandas as pd
import pytest

from widemargin.cli.main import main

FOLDER = Path(__file__).with_name("format-1-inputs")


@pytest.mark.parametrize(
    "name", ["spellings.csv", "tokens.csv", "zones.csv", "vectors-as-text.csv", "quotes.txt"]
)
def test_a_released_model_keeps_its_own_reading(name, tmp_path):
    data, results = FOLDER / name, tmp_path / "scores.csv"
    model = str(data.with_suffix(".wm"))
    assert main(["predict", model, str(data), "--scores", "-o", str(results)]) == 0
    expected = pd.read_csv(data.with_suffix(".scores.csv"))
    pd.testing.assert_frame_equal(pd.read_csv(results), expected, rtol=1e-9, atol=1e-9)
    assert main(["evaluate", model, str(data)]) == 0
