import numpy as np
import pandas as pd
import pytest

from widemargin.tables.dates import to_days
from widemargin.tables.kinds import column_kinds, infer_kind
from widemargin.tables.numerals import to_numbers
from widemargin.tables.targets import infer_task

ROWS = range(40)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("size", [i * 0.5 for i in ROWS], "number"),
        ("size", [f" {i},5 " for i in ROWS] + ["?", "-"], "number"),
        ("mass", [f"{i} kg" for i in ROWS], "number"),
        ("price", [f"${i * 7},200.50" for i in range(1, 40)], "number"),
        ("balance", [f"{'-' * (i % 2)}${i}.50" for i in ROWS], "number"),
        ("price", [f"${i}.50" for i in ROWS] + ["free"], "number"),
        ("opens", [f"{i % 24}:{i + 10}" for i in ROWS], "number"),
        ("seat", [f"{i}{'ABC'[i % 3]}" for i in range(10)] * 4, "category"),
        ("children", ["1", "3+", "3+", "3+"] * 10, "category"),
        ("year", [1950 + i for i in ROWS], "number"),
        ("paid", [i * 100 for i in ROWS], "number"),
        ("children", ["0", "1", "2", "3+"] * 10, "category"),
        ("code", ["A11", "A12"] * 20, "category"),
        ("zip", pd.Categorical([1, 2] * 20), "category"),
        ("zip", ["01234", "94107", "10001", "-"] * 10, "category"),
        ("zip", ["01234", "02110"] * 20 + ["1234"], "category-loose"),
        ("zip", [f"{i * 500:05}" for i in ROWS] * 2 + ["02110-1301"], "category"),
        ("phone", [f"07700900{i * 7:03}" for i in ROWS], "drop"),
        ("age", [str(i) for i in ROWS] + ["07"], "number"),
        ("depth", [f"{i / 2:05.1f}" for i in ROWS], "number"),
        ("count", ["0", "3", "5", "12"] * 10, "number"),
        ("store_id", ["a", "b"] * 20, "category"),
        ("sex", ["F", "M"] * 20, "category"),
        ("ok", ["Yes", "no", None, "TRUE"] * 10, "boolean"),
        ("ok", [True, False] * 20, "boolean"),
        ("day", [f"2024-01-{i % 28 + 1:02}" for i in ROWS], "date"),
        ("day", pd.date_range("2024", periods=40, tz="Asia/Tokyo"), "date"),
        ("note", [f"the parcel came {i} days late" for i in ROWS], "text"),
        ("note", [f"包裹晚了{i}天" for i in ROWS], "text"),
        ("dna", [f"{i:012b}".replace("0", "A").replace("1", "g") for i in ROWS], "sequence"),
        ("n", list(ROWS), "drop"),
        ("PassengerId", [7919 * i for i in ROWS], "drop"),
        ("key", [f"k{i:x}z" for i in ROWS], "drop"),
        ("same", ["x"] * 40, "drop"),
        ("none", [None] * 40, "drop"),
    ],
)
def test_kinds(name, cells, kind):
    assert infer_kind(pd.Series(cells, name=name)).name == kind


def test_a_counter_is_kept_when_there_is_nothing_else():
    assert column_kinds(pd.DataFrame({"x": ROWS}), None)["x"].name == "number"


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"],
)
def test_dates_in_any_spelling(spelling):
    dates = pd.Series(pd.to_datetime(["2024-01-02", "2024-01-31", None]))
    np.testing.assert_array_equal(to_days(dates.dt.strftime(spelling)), [19724, 19753, np.nan])


def test_offsets_count_in_utc():
    times = pd.Series(["1970-01-02T06:00:00+06:00", "1970-01-02 12:00"])
    assert to_days(times).tolist() == [1, 1.5]


def test_an_ambiguous_date_is_not_guessed():
    cells = pd.Series(["01/02/2024", "03/04/2024"], name="day")
    with pytest.raises(ValueError, match=r"'01/02/2024'.*date-dmy"):
        to_days(cells)
    assert to_days(cells, day_first=True)[0] - to_days(cells, day_first=False)[0] == 30


@pytest.mark.parametrize("bad", ["about 6", "inf", "6 lb"])
def test_a_bad_number_is_named(bad):
    with pytest.raises(ValueError, match=f"row 1, column 'mass': '{bad}'"):
        to_numbers(pd.Series(["5", bad], name="mass"))


@pytest.mark.parametrize(
    ("target", "task"),
    [
        (["a", "b", "c"] * 5, "classification"),
        ([0.25, 0.75] * 5, "classification"),
        (list(range(10)) * 5, "classification"),
        (list(range(1, 106)) * 20, "classification"),
        (np.random.default_rng(0).poisson(10, 4000), "regression"),
        ([0.5, 1.5, 2.25] * 5, "regression"),
        ([f"${i}" for i in range(50)], "regression"),
        (None, "outliers"),
    ],
)
def test_tasks(target, task):
    assert infer_task(target)[0] == task


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["-$1,200.50", "$-2", "($3.25)", "$(4)", "+$5", "0"], [-1200.5, -2, -3.25, -4, 5, 0]),
        (["USD 12.50", "-USD 3", None], [12.5, -3, np.nan]),
        (["R$ 1.200,50", "R$ 3,00"], [1200.5, 3]),
        (["0", "0.0", "0.00", "4.5%"], [0, 0, 0, 4.5]),
        (["0:00", "09:15", "23:30:36", None], [0, 9.25, 23.51, np.nan]),
    ],
)
def test_money_and_times_of_day_are_numbers(cells, numbers):
    np.testing.assert_allclose(to_numbers(pd.Series(cells)), numbers, rtol=1e-15)


@pytest.mark.parametrize("odd", ["0.04", "4 kg", "none given"])
def test_a_cell_without_the_usual_unit_is_named(odd):
    cells = pd.Series([f"{i}%" for i in ROWS] + [odd], name="rate")
    assert infer_kind(cells).name == "number"
    with pytest.raises(ValueError, match=f"row 40, column 'rate': '{odd}' is not a number in '%'"):
        to_numbers(cells)
