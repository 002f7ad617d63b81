"""Convert the numbers that SPSS, Stata and SAS display as dates or durations."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mgm_bayes.support.labels import format_name_list


class TimeFormat(NamedTuple):
    epoch: str | None
    """None for a duration, which stays in seconds."""
    unit: str = "s"
    """A NumPy datetime unit, or "week" for Stata's 52 weeks a year."""
    has_time_of_day: bool = False


_DURATION = TimeFormat(None)
_SPSS_FORMATS = {
    "DATETIME|YMDHMS": TimeFormat("1582-10-14", "s", True),
    "[AEJS]?DATE|QYR|MOYR|WKYR": TimeFormat("1582-10-14"),
    "[DM]?TIME": _DURATION,
}
_STATA_FORMATS = {
    "%-?t[cC].*": TimeFormat("1960", "ms", True),
    "%-?t?d.*": TimeFormat("1960", "D"),
    "%-?tw.*": TimeFormat("1960", "week"),
    "%-?tm.*": TimeFormat("1960", "M"),
    "%-?tq.*": TimeFormat("1960", "3M"),
    "%-?th.*": TimeFormat("1960", "6M"),
}
_SAS_FORMATS = {
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT|TOD|TIMEAMPM"
    "|([BE]|IS)8601(D[NTXZ]|T[MXZ]|L[XZ])": TimeFormat("1960", "s", True),
    "DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|WEEKDAT[EX]|WORDDAT[EX]"
    "|JULIAN|JULDAY|DAY|DOWNAME|WEEKDAY|WEEK[UVW]|MONNAME|MONTH|QTRR?|YEAR|NLDATE[A-Z]*"
    "|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|([BE]|IS)8601DA": TimeFormat("1960", "D"),
    "TIME|HHMM|MMSS|HOUR": _DURATION,
}
_FORMATS_BY_SUFFIX = {
    **dict.fromkeys([".sav", ".zsav", ".por"], _SPSS_FORMATS),
    ".dta": _STATA_FORMATS,
    **dict.fromkeys([".sas7bdat", ".xpt"], _SAS_FORMATS),
}
_MICROSECONDS_PER_UNIT = {"ms": 1e3, "s": 1e6}
_DATE_RANGE = np.array(["0001-01-01", "9999-12-31"], "datetime64[D]")


def find_time_format(display_format: str, suffix: str) -> TimeFormat | None:
    """Classify a display format, such as `MOYR8` or `%tdnn/dd/CCYY`, in a file of this suffix."""
    for pattern, time_format in _FORMATS_BY_SUFFIX[suffix].items():
        if re.fullmatch(rf"({pattern})[\d.]*", display_format, re.IGNORECASE):
            return time_format
    return None


def convert_time_columns(
    frame: pd.DataFrame, formats: Mapping[str, TimeFormat], notes: list[str]
) -> pd.DataFrame:
    """Replace the numbers of each date column by dates."""
    out_of_range_columns = []
    for name, time_format in formats.items():
        if time_format.epoch is None:
            continue
        numbers = pd.to_numeric(frame[name], errors="coerce").to_numpy(float)
        timestamps = pd.Series(_convert_numbers(numbers, time_format), frame.index)
        if timestamps.count() < np.isfinite(numbers).sum():
            out_of_range_columns.append(name)
        frame[name] = timestamps if time_format.has_time_of_day else timestamps.dt.date
    if out_of_range_columns:
        notes.append(
            f"In {format_name_list(out_of_range_columns, 5)}, dates outside the years 1 to 9999 "
            "are taken as missing."
        )
    return frame


def _convert_numbers(numbers: np.ndarray, time_format: TimeFormat) -> np.ndarray:
    """Return timestamps, with NaT for a missing number or one outside `_DATE_RANGE`."""
    epoch, unit = np.datetime64(time_format.epoch), time_format.unit
    if unit in _MICROSECONDS_PER_UNIT:
        numbers, unit = np.round(numbers * _MICROSECONDS_PER_UNIT[unit]), "us"
    is_valid = np.abs(numbers) < (1e18 if unit == "us" else 1e7)  # larger offsets could overflow
    offsets = np.floor(np.where(is_valid, numbers, 0)).astype(np.int64)
    if unit == "week":
        years, weeks = np.divmod(offsets, 52)
        timestamps = epoch + years.astype("timedelta64[Y]") + weeks * np.timedelta64(7, "D")
    else:
        timestamps = epoch + offsets.astype(f"timedelta64[{unit}]")
    dates = timestamps.astype("datetime64[D]")
    is_valid &= (dates >= _DATE_RANGE[0]) & (dates <= _DATE_RANGE[1])
    return np.where(is_valid, timestamps.astype("datetime64[us]"), np.datetime64("NaT", "us"))
