"""Tables on which pandas 2 and 3 differ by themselves."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import widemargin as wm
from widemargin.tables.cells import as_strings, as_text, blanked, counted, matches
from widemargin.tables.dates import local_days, to_days, zone_of

pytestmark = pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")


def days(*day):
    return (date(*day) - date(1970, 1, 1)).days


def test_no_value_does_not_become_a_word():
    cells = pd.Series(["a", None, np.nan, pd.NA, pd.NaT, "None"], dtype=object)
    assert as_text(cells, missing=[]).isna().tolist() == [False, True, True, True, True, False]


def test_every_alternative_must_fit_the_whole_cell():
    text = as_strings(pd.Series(["a", "b", "ax", "xb", None]))
    assert matches(text, "a|b").tolist() == [True, True, False, False, False]


def test_equally_common_values_keep_their_order():
    values = list(range(100))
    assert counted(pd.Series(values + values[::2])).index.tolist() == values[::2] + values[1::2]


def test_blanking_a_word_leaves_the_other_cells_as_they_are():
    frame = pd.DataFrame({"code": [2**60 + 1, "none"]})
    first, second = blanked(frame, ["none"])["code"]
    assert (first, pd.isna(second)) == (2**60 + 1, True)


def test_a_time_does_not_take_the_offset_of_the_one_before():
    cells = pd.Series(["1970-01-02T06:00+06:00", "1970-01-02T06:00"])
    assert to_days(cells).tolist() == [1, 1.25]


@pytest.mark.parametrize(
    "cells",
    [
        ["1500-02-13", "9999-12-31", None],
        ["13/02/1500", "31/12/9999", None],
        np.array(["1500-02-13", "9999-12-31", "NaT"], "datetime64[s]"),
        pd.arrays.ArrowExtensionArray(pa.array([date(1500, 2, 13), date(9999, 12, 31), None])),
    ],
)
def test_dates_that_nanoseconds_cannot_hold(cells):
    expected = [days(1500, 2, 13), days(9999, 12, 31), np.nan]
    np.testing.assert_array_equal(to_days(pd.Series(cells)), expected)


def test_a_named_zone_keeps_its_name_and_its_summer_time():
    cells = pd.Series(pd.to_datetime(["2050-07-01 10:00"], utc=True)).dt.tz_convert("Europe/Paris")
    assert zone_of(cells) == "Europe/Paris"
    assert local_days(cells, None, "Europe/Paris") == pytest.approx(days(2050, 7, 1) + 0.5, 1e-12)


def test_arrows_times_have_one_spelling():
    cells = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([0, 1], pa.timestamp("s"))))
    assert as_text(cells).tolist() == ["1970-01-01 00:00:00", "1970-01-01 00:00:01"]


def test_the_users_frame_is_left_alone(fruit):
    fruit["farm"] = fruit["farm"].astype(object).where(fruit["id"] % 7 > 0, "none")
    fruit["count"] = pd.Series([1, "2", None, "?", 5.5, -999] * 10, dtype=object)
    fruit[3] = pd.Series([1, 2, 4] * 20, dtype=object)
    before = fruit.copy()
    model = wm.train(fruit, target="fruit", missing=["none", "-999"], tune=False, folds=2).model
    model.predict(fruit)
    wm.evaluate(model, fruit)
    pd.testing.assert_frame_equal(fruit, before)
