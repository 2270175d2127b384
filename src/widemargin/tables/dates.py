"""Dates and times written as text."""

import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Floats, Mask
from widemargin.runtime.notes import warn
from widemargin.tables.cells import as_strings, as_text, contains, first_bad, matches
from widemargin.tables.numerals import NO_NUMBER

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_TIME = r"(?:(?:T|,? )[0-9]{1,2}:[0-9]{2}[0-9:.]* ?(?:[ap]m)? ?(?:Z|UTC|GMT|[-+][0-9:]{2,5})?)?"
_DAY = (
    r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    rf"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.]{_YEAR}",
    rf"[0-9]{{1,2}}\.?[- ]{_MONTH}[- ]{_YEAR}",
    rf"{_MONTH} [0-9]{{1,2}},? [0-9]{{4}}",
)
DATE = re.compile(f"(?:{'|'.join(_DAY)}){_TIME}", re.IGNORECASE)
_YEAR_LAST = rf"^([0-9]{{1,2}})([-/.])([0-9]{{1,2}})[-/.]{_YEAR}\b"
_OFFSET = r"(?i)(Z|UTC|GMT)$|([-+])([0-9]{1,2}?):?([0-9]{2})?$"
_SEVERAL_ZONES = "several zones"

SERIAL_OF_1970 = 25569  # Spreadsheets count days from the end of 1899.


def is_date(text: pd.Series) -> Mask:
    return matches(text, DATE.pattern, case=False).to_numpy(bool)


def needs_an_order(cells: pd.Series) -> bool:
    return bool(contains(as_text(cells, NO_NUMBER), r"^[0-9]{1,2}[-/.][0-9]").any())


def day_comes_first(cells: pd.Series, assumed: bool | None = None) -> bool | None:
    """Whether dates such as 01/02/2024 start with the day. None if there are none such."""
    if cells.dtype.kind == "M" or not needs_an_order(cells):
        return assumed
    parts = as_text(cells, NO_NUMBER).str.extract(_YEAR_LAST)
    first, second = parts[0].astype(float), parts[2].astype(float)
    if (first > 12).any() and (second > 12).any():
        rarer = min(first > 12, second > 12, key=lambda rows: rows.sum())
        raise ValueError(
            f"{first_bad(cells, rarer.to_numpy())} has its day and month in another order than "
            "other cells. Write all the dates alike, best as 2024-01-31."
        )
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    if assumed is not None:
        return assumed
    if (doubtful := (parts[1].isin(["/", "-"]) & (first != second)).to_numpy()).any():
        raise ValueError(
            f"{first_bad(cells, doubtful)} may start with the day or with the month. Write dates "
            "as 2024-01-31, or use `columns` in training to read it as date-dmy or date-mdy."
        )
    return True if (parts[1] == ".").any() else None


def to_days(cells: pd.Series, day_first: bool | None = None) -> Any:
    """Days since 1970, with NaN for empty cells. Times with an offset count in UTC."""
    if cells.dtype.kind in "iuf" and cells.dropna().between(10_000, 100_000).all():
        return cells.to_numpy(np.float64, na_value=np.nan) - SERIAL_OF_1970
    if cells.dtype.kind == "M":
        return _days_of(_in_utc(_with_pandas_type(cells)))
    text = as_text(cells, NO_NUMBER)
    are_dates, days = is_date(text), np.full(len(text), np.nan)
    # Read together, pandas 2 gives a time with no offset that of the time before it.
    have_offsets = contains(text, ":.*[-+Zz]").to_numpy()
    for rows in (are_dates & have_offsets, are_dates & ~have_offsets):
        days[rows] = _parsed(text[rows], "ISO8601")
    if (rows := are_dates & np.isnan(days)).any():
        days[rows] = _read_any_order(text[rows], day_comes_first(cells, day_first))
    if (bad := np.isnan(days) & text.notna().to_numpy()).any():
        raise ValueError(
            f"{first_bad(cells, bad)} is not a date. Write it as 2024-01-31, name it in "
            "`missing`, or use `columns` in training to read the column as a category."
        )
    return days


def _in_utc(stamps: pd.Series) -> Any:
    return (stamps if stamps.dt.tz is None else stamps.dt.tz_convert(None)).to_numpy()


def _days_of(stamps: Any) -> Floats:
    """Of NumPy's times. The rounding does not depend on their unit."""
    coarse, day = stamps.astype("datetime64[us]"), np.timedelta64(1, "D")
    return (coarse - np.datetime64(0, "us")) / day + (stamps - coarse) / day


def _parsed(dates: pd.Series, form: str) -> Floats:
    return _days_of(_in_utc(pd.to_datetime(dates, format=form, errors="coerce", utc=True)))


def zone_of(cells: pd.Series) -> str:
    """Such as "Asia/Tokyo", "UTC+09:00" or "several zones". Empty if the times have none."""
    if isinstance(zone := getattr(_with_pandas_type(cells).dtype, "tz", None), ZoneInfo):
        return zone.key
    offsets = pd.Series(_offsets(cells)).dropna().unique()
    if len(offsets) != 1:
        return _SEVERAL_ZONES if len(offsets) else ""
    hours, minutes = divmod(round(abs(offsets[0]) * 1440), 60)
    return f"UTC{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


def local_days(cells: pd.Series, day_first: bool | None, zone: str) -> Floats:
    """``to_days`` by the clock of ``zone``. A time that has no zone is on that clock already."""
    days, own = to_days(cells, day_first), _offsets(cells)
    wanted = own
    if zone.startswith(("UTC+", "UTC-")):
        wanted = _offsets(pd.Series([f"0:00{zone[3:]}"]))
    elif zone not in ("", _SEVERAL_ZONES):
        stamps = pd.Series(np.round(days * 86400).astype("datetime64[s]")).dt.tz_localize("UTC")
        wanted = _offsets(stamps.dt.tz_convert(ZoneInfo(zone)))
    if not np.isnan(days).all():
        _warn_of_other_zone(cells, zone, own, wanted)
    return days + np.where(np.isnan(own), 0, wanted)


def _warn_of_other_zone(cells: pd.Series, zone: str, own: Floats, wanted: Floats) -> None:
    has_zone = not np.isnan(own).all()
    lost_its_zones = zone == _SEVERAL_ZONES and not np.nan_to_num(own).any()
    if has_zone == bool(zone) and not lost_its_zones and not (np.abs(own - wanted) > 1e-9).any():
        return
    reading = "used as they are written"
    if has_zone and zone not in ("", _SEVERAL_ZONES):
        reading = "converted to that zone"
    warn(
        f"Column {cells.name!r} has times in {zone_of(cells) or 'no zone'}, and had times in "
        f"{zone or 'no zone'} in training. They are {reading}. Give the zone that is meant."
    )


def _with_pandas_type(cells: pd.Series) -> pd.Series:
    """Arrow's times as pandas's own, and pytz's zones, which pandas 2 gives, as Python's."""
    if cells.dtype.kind == "M" and isinstance(cells.dtype, pd.ArrowDtype):
        import pyarrow as pa

        cells = pa.array(cells).to_pandas(date_as_object=False)
    name = getattr(getattr(cells.dtype, "tz", None), "zone", None)
    return cells.dt.tz_convert(ZoneInfo(name)) if name else cells


def _offsets(cells: pd.Series) -> Floats:
    """How far each cell's clock is ahead of UTC, in days. NaN if it does not say."""
    if isinstance((cells := _with_pandas_type(cells)).dtype, pd.DatetimeTZDtype):
        ahead = cells.dt.tz_localize(None) - cells.dt.tz_convert(None)
        return (ahead / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
    if cells.dtype.kind in "iufM":
        return np.full(len(cells), np.nan)
    text = as_text(cells)
    text = text.where(contains(text, ":"))  # 2024-01-31 ends like an offset.
    codes, endings = pd.factorize(text.str.replace(r"^[^:]*:[0-9:.]*", "", regex=True))
    parts = as_strings(pd.Series(endings)).str.extract(_OFFSET)
    hours = parts[2].astype(float) + parts[3].astype(float).fillna(0) / 60
    hours = hours.mask(parts[1] == "-", -hours).mask(parts[0].notna(), 0)
    return np.append(hours / 24, np.nan)[codes]


def _read_any_order(dates: pd.Series, day_first: bool | None) -> Floats:
    if day_first:  # Swapped here, as pandas's dayfirst also swaps dates that start with the year.
        dates = dates.str.replace(r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]", r"\2/\1/", regex=True)
    days = _parsed(dates, "mixed")
    # pandas 2 reads a column in nanoseconds, which span only 1677 to 2262. A lone time may be any.
    codes, others = pd.factorize(dates[failed := np.isnan(days)])
    days[failed] = np.array([_lone_day(date) for date in others])[codes]
    return days


def _lone_day(date: str) -> float:
    try:
        return float(_days_of(pd.Timestamp(date).to_datetime64()))
    except (ValueError, OverflowError):
        return np.nan
