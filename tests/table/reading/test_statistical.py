"""Dates, durations, measures and catalogs of SPSS, Stata and SAS files."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from mgm_bayes.pipeline import prepare
from mgm_bayes.table.reading import read_table

WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}
SPSS_SECONDS = (np.datetime64("2024-04-01") - np.datetime64("1582-10-14")) / np.timedelta64(1, "s")
DAYS_SINCE_1960 = 23_467  # to 2024-04-01


@pytest.fixture
def write_column(tmp_path):
    def write_file(suffix, values, display_format="F8.0", **options):
        frame, path = pd.DataFrame({"x": values}, dtype=float), tmp_path / f"table.{suffix}"
        WRITERS[suffix](frame, str(path), variable_format={"x": display_format}, **options)
        return path

    return write_file


@pytest.mark.parametrize(
    ("suffix", "display_format", "value", "expected"),
    [
        ("dta", "%tdnn/dd/CCYY", DAYS_SINCE_1960, "2024-04-01"),
        ("dta", "%-td", -1, "1959-12-31"),
        ("dta", "%tw", 64 * 52 + 13, "2024-04-01"),
        ("dta", "%tm", 64 * 12 + 3, "2024-04-01"),
        ("dta", "%tq", 64 * 4 + 1, "2024-04-01"),
        ("dta", "%th", -1, "1959-07-01"),
        ("dta", "%tcDDmonCCYY_HH:MM", DAYS_SINCE_1960 * 864e5 + 1500, "2024-04-01 00:00:01.5"),
        *[("sav", name, SPSS_SECONDS, "2024-04-01") for name in ("MOYR8", "QYR8", "WKYR10")],
        ("xpt", "MONYY7.", DAYS_SINCE_1960, "2024-04-01"),
        ("xpt", "DTDATE9.", DAYS_SINCE_1960 * 86_400, "2024-04-01"),
    ],
)
def test_date_formats(write_column, suffix, display_format, value, expected):
    path = write_column(suffix, [value, np.nan], display_format)
    column = read_table(path)[0].x
    assert pd.Timestamp(column.iloc[0]) == pd.Timestamp(expected) and pd.isna(column.iloc[1])
    assert read_table(path, {"disable_datetime_conversion": True})[0].x.iloc[0] == value


@pytest.mark.parametrize(
    ("suffix", "display_format"), [("sav", "TIME10"), ("sav", "DTIME11"), ("xpt", "TIME10.")]
)
def test_durations_are_seconds_and_do_not_wrap(write_column, suffix, display_format):
    seconds = [3600, 30 * 3600, -60]
    assert read_table(write_column(suffix, seconds, display_format))[0].x.tolist() == seconds


@pytest.mark.parametrize("missing_ranges", [{"x": [-9]}, None])
def test_date_with_labelled_missing_code(write_column, missing_ranges):
    options = {"variable_value_labels": {"x": {-9: "Refused"}}, "missing_ranges": missing_ranges}
    column = read_table(write_column("sav", [SPSS_SECONDS, -9], "DATE11", **options))[0].x
    assert str(column.iloc[0]) == "2024-04-01" and pd.isna(column.iloc[1])


def test_date_out_of_range_is_missing_with_a_note(write_column):
    frame, notes = read_table(write_column("dta", [0, 9_999_999, 1e30], "%td"))
    assert frame.x.isna().tolist() == [False, True, True]
    assert "'x', dates outside the years 1 to 9999" in notes[0]


def test_extra_date_formats_still_apply(write_column):
    path = write_column("xpt", [DAYS_SINCE_1960], "CUSTOM9.")
    frame, _ = read_table(path, {"extra_date_formats": ["CUSTOM"]})
    assert str(frame.x.iloc[0]) == "2024-04-01"


def test_monthly_dates_give_consecutive_occasions(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    frame["period"] = np.arange(700.0, 760)
    pyreadstat.write_dta(frame, str(path := tmp_path / "t.dta"), variable_format={"period": "%tm"})
    panel = prepare(path, subject=None, time="period", lags=1)
    assert (np.diff(panel.panel_index.position) == 1).all()


@pytest.mark.parametrize(
    ("labels", "is_ordered"),
    [(["Red", "Green", "Blue"], False), (["Never", "Sometimes", "Always"], True)],
)
def test_labels_decide_the_order_under_the_scale_measure(write_column, labels, is_ordered):
    options = {"variable_value_labels": {"x": dict(enumerate(labels))}}
    path = write_column("sav", [0, 1, 2], variable_measure={"x": "scale"}, **options)
    assert read_table(path)[0].x.cat.ordered == is_ordered


@pytest.mark.parametrize(
    ("requested", "actual"), [(None, "UTF-8"), (None, None), ("cp1252", "cp1252")]
)
def test_catalog_encoding(write_column, monkeypatch, requested, actual):
    """pyreadstat cannot write a catalog, so its reader is mocked."""

    def read_catalog(path, encoding=None):
        if encoding != actual:
            raise pyreadstat.ReadstatError("Unable to convert string to the requested encoding")
        return None, SimpleNamespace(value_labels={"CITY": {1.0: "Köln", 2.0: "Bonn"}})

    def read_data(path, read=pyreadstat.read_xport, **options):
        frame, metadata = read(path, **options)
        metadata.variable_to_label = {"x": "CITY"}
        return frame, metadata

    monkeypatch.setattr(pyreadstat, "read_sas7bcat", read_catalog)
    monkeypatch.setattr(pyreadstat, "read_xport", read_data)
    options = {"catalog_file": "formats.sas7bcat", "encoding": requested}
    assert read_table(write_column("xpt", [2, 1]), options)[0].x.tolist() == ["Bonn", "Köln"]
