"""Files of SPSS, Stata, SAS and R keep their values, orders and missing codes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from mgm_bayes import InputError, limits
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import encode_rows
from mgm_bayes.table.reading import read_table

ROW_COUNT = 90
WORKSPACE = Path(__file__).parents[2] / "data" / "workspace.RData"
AGREEMENT = ["Strongly disagree", "Disagree", "Not sure", "Agree", "Strongly agree"]
LABELS = {
    "ITEM": {**dict(enumerate(AGREEMENT, 1)), 6: "Refused"},
    "ENDS": {1: "Left", 7: "Right"},
    "REGION": {1: "North", 2: "East", 3: "South", 4: "West"},
    "SMOKER": {1: "Yes", 2: "No", 3: "Don't know"},
    "AGE": {89: "89 or older"},
}
WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *args, **options: pyreadstat.write_sav(*args, compress=True, **options),
    "dta": pyreadstat.write_dta,
    "por": pyreadstat.write_por,
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "RData": lambda frame, path: rdata.write_rda(path, {"survey": frame}),
}


@pytest.fixture
def codes():
    rng = np.random.default_rng(0)
    ends = {"ITEM": 7, "ENDS": 8, "REGION": 5, "SMOKER": 4, "AGE": 90}
    return pd.DataFrame(
        {name: rng.integers(1, end, ROW_COUNT) for name, end in ends.items()}, dtype=float
    )


def write_file(frame, tmp_path, suffix, **options):
    WRITERS[suffix](frame, str(tmp_path / f"t.{suffix}"), **options)
    return tmp_path / f"t.{suffix}"


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_frames_result(suffix, codes, tmp_path):
    codes.loc[3, "AGE"] = np.nan
    table = prepare(write_file(codes, tmp_path, suffix))
    assert table.names == tuple(codes)
    np.testing.assert_allclose(table.values, prepare(codes).values)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(suffix, codes, tmp_path):
    path = write_file(codes, tmp_path, suffix, variable_value_labels=LABELS)
    table = prepare(path)
    item, ends, region, smoker, age = table.nodes
    assert (item.family.name, item.levels) == ("ordinal", tuple(AGREEMENT))
    np.testing.assert_array_equal(table.values[:, 0], codes.ITEM.replace(6, np.nan) - 1)
    assert (ends.family.name, ends.levels) == ("ordinal", tuple(range(1, 8)))
    assert (region.family.name, region.levels) == (
        "categorical",
        ("North", "East", "South", "West"),
    )
    assert smoker.levels == ("No", "Yes")
    np.testing.assert_array_equal(table.values[:, 3], codes.SMOKER.map({1: 1, 2: 0}))
    assert age.family.name == "gaussian"
    assert "In 'ITEM', 'SMOKER', codes with labels such as 'Refused'" in table.notes[0]
    unlabelled, _ = read_table(path, {"apply_value_formats": False})
    np.testing.assert_array_equal(unlabelled, codes)
    subset_path = write_file(
        codes[codes.ENDS.isin([1, 7])], tmp_path, suffix, variable_value_labels=LABELS
    )
    np.testing.assert_array_equal(
        encode_rows(table, subset_path)[0], table.values[codes.ENDS.isin([1, 7])]
    )


def test_spss_measures_and_missing_codes(codes, tmp_path):
    path = write_file(
        codes,
        tmp_path,
        "sav",
        variable_value_labels=LABELS | {"REGION": LABELS["REGION"] | {9: "Abroad"}},
        variable_measure={"REGION": "ordinal", "ITEM": "nominal"},
        missing_ranges={"REGION": [9], "ENDS": [4], "AGE": [{"lo": 80, "hi": 99}]},
    )
    result, _ = read_table(path)
    assert result.REGION.cat.ordered
    assert result.ITEM.cat.ordered
    np.testing.assert_array_equal(result.ENDS, codes.ENDS.replace(4, np.nan))
    np.testing.assert_array_equal(result.AGE, codes.AGE.mask(codes.AGE >= 80))


def test_alphabetically_numbered_labels_are_unordered(codes, tmp_path):
    labels = {"SMOKER": {1: "Never", 2: "Often", 3: "Sometimes"}}
    result, notes = read_table(write_file(codes, tmp_path, "dta", variable_value_labels=labels))
    assert not result.SMOKER.cat.ordered
    assert "'SMOKER' are taken as unordered" in notes[0]


def test_stata_extended_missing_values(tmp_path):
    frame = pd.DataFrame({"x": [1, "a", 2, "b"], "y": [1.5, 2, 3, 4]})
    labels = {"x": {1: "Male", 2: "Female", "a": "Not at home"}}
    path = write_file(
        frame, tmp_path, "dta", missing_user_values={"x": ["a", "b"]}, variable_value_labels=labels
    )
    result = read_table(path)[0].x
    assert result.cat.categories.tolist() == ["Male", "Female"]
    assert result.cat.codes.tolist() == [0, -1, 1, -1]


@pytest.mark.parametrize("suffix", ["sav", "dta", "por", "xpt", "rds"])
def test_cell_limit_applies_to_every_format(suffix, codes, tmp_path, monkeypatch):
    path = write_file(codes, tmp_path, suffix)
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    # Formats that store no row count are read only to the first row past the limit.
    cell_count = 105 if suffix in ("por", "xpt") else 450
    with pytest.raises(InputError, match=f"at least {cell_count} cells; the limit is 100"):
        prepare(path)


def test_r_column_types_are_converted():
    result, notes = read_table(WORKSPACE)
    assert "the largest was read: 'survey'" in notes[0]
    for name, levels, ordered, expected_codes in [
        ("dose", ["low", "mid", "high"], True, [0, 2, -1, 1]),
        ("arm", ["b", "a"], False, [0, 1, 1, 0]),
        ("mood", ["Never", "Sometimes", "Often"], True, [2, -1, 0, 1]),
    ]:
        assert result[name].cat.categories.tolist() == levels
        assert result[name].cat.ordered == ordered
        assert result[name].cat.codes.tolist() == expected_codes
    assert (
        result.visits.isna().tolist() == result.town.isna().tolist() == [False, True, False, False]
    )
    assert result.town.iloc[0] == "Köln"
    assert result.seen.iloc[1] == pd.Timestamp("2024-01-02")
    np.testing.assert_array_equal(result.wait, [60, 120, np.nan, 240])
    np.testing.assert_allclose(result.z, np.array([-1, 0, 1, 0]) * 1.5**0.5)


def test_another_r_object_is_chosen_by_name(tmp_path):
    result, _ = read_table(WORKSPACE, {"object": "study$counts"})
    assert list(result) == ["a", "b"]
    np.testing.assert_array_equal(result, [[1, 4], [np.nan, 5], [3, 6]])
    with pytest.raises(InputError, match="Did you mean 'survey'"):
        read_table(WORKSPACE, {"object": "survy"})
    with pytest.raises(InputError, match="holds no data frame"):
        read_table(write_file(np.arange(3.0), tmp_path, "rds"))
