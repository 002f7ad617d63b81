"""Multi-select and checkbox columns become indicators; decimal commas stay numbers."""

import json

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.errors import InputError
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import records
from mgm_bayes.table.new_rows import encode_rows
from mgm_bayes.table.reading import read_table

ROW_COUNT = 120
OPTIONS = ["Cost", "Noise (cars, trains)", "Safety", "Space"]


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(ROW_COUNT, 3)).round(2)
    return pd.DataFrame(values, columns=["a", "b", "c"])


@pytest.fixture
def is_selected():
    return np.random.default_rng(1).random((ROW_COUNT, 4)) < 0.4


def join_options(is_selected, options=OPTIONS, separator=", "):
    return [separator.join(np.array(options)[row]) for row in is_selected]


@pytest.mark.parametrize("separator", [", ", ",", ";", " | "])
def test_labels_become_indicators(frame, is_selected, separator):
    table = prepare(frame.assign(why=join_options(is_selected, separator=separator)))
    assert table.names[3:] == tuple(f"why: {option}" for option in OPTIONS)
    np.testing.assert_array_equal(table.values[:, 3:], is_selected)


@pytest.mark.parametrize("max_choice_count", [2, 4])
@pytest.mark.parametrize("file_format", ["decimal_point", "decimal_comma", "workbook"])
def test_code_lists_are_not_decimals(tmp_path, frame, is_selected, max_choice_count, file_format):
    is_selected &= is_selected.cumsum(axis=1) <= max_choice_count
    frame["why"] = join_options(is_selected, list("1234"), ",")
    path = tmp_path / ("survey.xlsx" if file_format == "workbook" else "survey.csv")
    if file_format == "workbook":
        frame.to_excel(path, index=False)
    else:
        options = {"sep": ";", "decimal": ","} if file_format == "decimal_comma" else {}
        frame.to_csv(path, index=False, **options)
    np.testing.assert_array_equal(read_table(path)[0][["a", "b"]], frame[["a", "b"]])
    np.testing.assert_array_equal(prepare(path).values[:, 3:], is_selected)


def test_thousands_points_beside_code_lists(tmp_path, frame, is_selected):
    income = 1001 + 137 * np.arange(ROW_COUNT)
    frame["why"] = join_options(is_selected, list("1234"), ",")
    frame["income"] = [f"{value:,}".replace(",", ".") for value in income]
    frame.to_csv(path := tmp_path / "survey.csv", index=False, sep=";", decimal=",")
    np.testing.assert_array_equal(read_table(path)[0].income, income)


@pytest.mark.parametrize(
    "values",
    [
        [1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5],
        [1, 1.3, 1.7, 2, 2.3, 2.7, 3],
        [0, 0.1, 0.2, 0.3, 1, 1.2],
        np.arange(10, 60) / 10,
    ],
)
def test_decimal_commas_stay_numbers(tmp_path, values):
    expected = np.random.default_rng(0).choice(values, (ROW_COUNT, 2))
    path = tmp_path / "grades.csv"
    path.write_text("x;y\n" + "".join(f"{x:g};{y:g}\n".replace(".", ",") for x, y in expected))
    np.testing.assert_array_equal(read_table(path)[0], expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["Yes, often", "Yes, rarely", "No, never", "No", "Yes"],
        [f"{sex}, {age}" for sex in ("male", "female") for age in ("young", "middle", "old")],
        ["A|A", "A|G", "G|G", "G|A"],
    ],
)
def test_single_choices_with_separators_stay_one_node(frame, labels):
    table = prepare(frame.assign(x=np.resize(labels, ROW_COUNT)))
    assert set(table.nodes[3].levels) == set(labels)


def test_arguments_name_the_source_column(frame, is_selected):
    frame["why"] = join_options(is_selected)
    assert len(prepare(frame, covariates=["why"]).covariates) == 4
    assert prepare(frame, moderators=["why"]).moderators == (3, 4, 5, 6)
    assert prepare(frame, ignore=["why"]).names == ("a", "b", "c")
    assert prepare(frame, {"why": "categorical"}).names == ("a", "b", "c", "why")
    assert [node.family.name for node in prepare(frame, {"why": "ising"}).nodes[3:]] == [
        "ising"
    ] * 4
    values = prepare(frame, missing={"why": [""]}).values
    np.testing.assert_array_equal(np.isnan(values[:, 3]), ~is_selected.any(axis=1))


def test_dropouts_and_nonresponse_are_missing(frame, is_selected):
    frame["why"] = join_options(is_selected)
    frame.loc[0, ["b", "c", "why"]] = None
    frame.loc[1, "why"] = "Prefer not to say"
    values = prepare(frame).values[:, 3:]
    assert np.isnan(values[:2]).all()
    np.testing.assert_array_equal(values[2:], is_selected[2:])


def test_rare_options_are_not_named(frame, is_selected):
    frame["why"] = join_options(is_selected)
    frame.loc[0, "why"] = "Cost, my neighbour Ada"
    table = prepare(frame)
    assert table.values[0, 3:].tolist() == [1, 0, 0, 0]
    assert "Ada" not in json.dumps(records.to_record(table)[0])


def test_saved_table_encodes_new_rows(frame, is_selected):
    boxes = np.random.default_rng(2).random((ROW_COUNT, 2)) < 0.5
    frame["why"] = join_options(is_selected)
    frame[["Q2_1", "Q2_2"]] = np.where(boxes, "x", "")
    metadata, arrays = records.to_record(prepare(frame))
    table = records.from_record(json.loads(json.dumps(metadata)), arrays)
    expected = np.hstack([is_selected, boxes])
    np.testing.assert_array_equal(encode_rows(table, frame[:2])[0][:, 3:], expected[:2])
    indicators = frame[["a", "b", "c"]].join(pd.DataFrame(1 * expected, columns=table.names[3:]))
    np.testing.assert_array_equal(encode_rows(table, indicators)[0][:, 3:], expected)
    with pytest.raises(InputError, match=r"'why' holds 'Cost, Spase'.*Space"):
        encode_rows(table, frame[:1].assign(why="Cost, Spase"))


@pytest.mark.parametrize("marks", [[1.0] * 4, [1.0, 2.0, 3.0, 4.0], ["Yes"] * 4, OPTIONS])
def test_empty_checkboxes_are_unselected(frame, is_selected, marks):
    for index, mark in enumerate(marks):
        frame[f"Q2_{index}"] = pd.Series(mark, frame.index).where(is_selected[:, index])
    table = prepare(frame)
    np.testing.assert_array_equal(table.values[:, 3:], is_selected)
    assert any("not selected" in note for note in table.notes)


def test_lone_checkbox_needs_a_declaration(frame, is_selected):
    frame["smoker"] = np.where(is_selected[:, 0], 1, np.nan)
    assert any("declare the column bernoulli" in note for note in prepare(frame).notes)
    table = prepare(frame, {"smoker": "bernoulli"})
    np.testing.assert_array_equal(table.values[:, 3], is_selected[:, 0])


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("families", [None, "bernoulli"])
def test_constant_items_with_missing_values_stay_constant(value, families):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.integers(2, size=(ROW_COUNT, 6))).add_prefix("item")
    items = items.assign(item0=value, item1=value).mask(rng.random(items.shape) < 0.2)
    assert prepare(items, families).dropped_columns == {"item0": "constant", "item1": "constant"}


@pytest.mark.parametrize("subject_count", [4, 5])
def test_option_is_named_only_if_five_subjects_select_it(frame, is_selected, subject_count):
    frame["id"] = np.arange(ROW_COUNT) // 6
    frame["why"] = join_options(is_selected)
    frame.loc[frame["id"] < subject_count, "why"] = "Cost, Eviction"
    table = prepare(frame, subject="id")
    assert ("why: Eviction" in table.names) == (subject_count == 5)
    assert ("Eviction" in json.dumps(records.to_record(table)[0])) == (subject_count == 5)
    assert "why: Cost" in table.names
