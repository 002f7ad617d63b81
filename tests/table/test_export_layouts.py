"""Stacked imputations, nested ranks, SurveyMonkey's headers and other layouts of exports."""

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.errors import InputError
from mgm_bayes.pipeline import prepare
from mgm_bayes.table.reading import read_table
from mgm_bayes.table.repeated.panel import Panel

ROW_COUNT = 40


def prepare_default(table, **arguments):
    return prepare(table, subject=None, time=None, lags=1, **arguments)


@pytest.fixture
def incomplete():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROW_COUNT, 4)), columns=list("abcd"))
    return frame.mask(rng.random(frame.shape) < 0.1)


def stack_imputations(incomplete, name, has_original=False):
    rng = np.random.default_rng(1)
    copies = [incomplete.assign(**{name: 0})] if has_original else []
    for number in range(1, 4):
        draws = pd.DataFrame(rng.normal(size=incomplete.shape), columns=incomplete.columns)
        copies.append(incomplete.fillna(draws).assign(**{name: number}))
    return pd.concat(copies)


@pytest.mark.parametrize("name", ["Imputation_", "_Imputation_", ".imp", "_mi_m", "imp_no"])
@pytest.mark.parametrize("has_original", [True, False])
def test_stack_gives_the_incomplete_table(incomplete, name, has_original):
    table = prepare_default(stack_imputations(incomplete, name, has_original))
    np.testing.assert_array_equal(table.values, prepare(incomplete).values)
    assert any(f"{name!r} numbers stacked imputations" in note for note in table.notes)


def test_shuffled_stack_is_matched_by_row_id(incomplete):
    stack = stack_imputations(incomplete, ".imp").rename_axis(".id").reset_index()
    table = prepare_default(stack.sample(frac=1, random_state=0), ignore=[".imp"])
    assert not isinstance(table, Panel)
    np.testing.assert_array_equal(table.values, prepare(incomplete).values)


def test_unmatched_stack_is_rejected(incomplete):
    with pytest.raises(InputError, match=r"'\.imp' numbers 3 stacked.*before imputation"):
        prepare_default(stack_imputations(incomplete, ".imp")[1:])


def test_variable_named_imp_is_no_stack(incomplete):
    table = prepare_default(incomplete.assign(imp=np.arange(ROW_COUNT) % 2))
    assert table.values.shape == (ROW_COUNT, 5)


def test_finest_rank_is_fitted():
    shares = np.random.default_rng(0).dirichlet(np.full(6, 3), ROW_COUNT)
    species = pd.DataFrame(shares, columns=[f"k__A|g__{i // 2}|s__{i}" for i in range(6)])
    genera = species.T.groupby(lambda name: name.rpartition("|")[0]).sum().T
    profile = pd.concat([genera, species], axis=1).assign(k__A=1.0)
    table = prepare_default(profile.T, transpose=True)
    assert table.names == tuple(species)
    np.testing.assert_array_equal(table.values, prepare(species).values)
    assert any("finest rank" in note for note in table.notes)
    assert prepare(profile, ignore=list(species), composition=False).names == tuple(genera)


def test_unassigned_reads_are_no_ancestor():
    counts = np.random.default_rng(0).poisson(30, (ROW_COUNT, 3))
    frame = pd.DataFrame(counts, columns=["k__A", "k__A;p__B", "k__A;p__C"])
    assert prepare(frame).names == tuple(frame)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_second_header_names_subquestions(tmp_path, suffix):
    rows = pd.DataFrame([
        ["Respondent ID", "Age?", "Rate us", "", "Pets?", ""],
        ["", "Open-Ended Response", "Price", "Speed", "Cat", "Dog"],
        *([900 + i, 20 + i, i % 5, i % 3, "Cat" * (i % 2), "Dog" * (i < 9)] for i in range(20)),
    ])  # fmt: skip
    path = tmp_path / f"survey.{suffix}"
    (rows.to_csv if suffix == "csv" else rows.to_excel)(path, header=False, index=False)
    frame, _ = read_table(path)
    expected = ["Age?", "Rate us: Price", "Rate us: Speed", "Pets?: Cat", "Pets?: Dog"]
    assert list(frame)[1:] == expected
    assert frame["Age?"].to_dict() == {3 + index: 20 + index for index in range(20)}
    assert prepare(path).values[:, -2:].sum(axis=0).tolist() == [10, 9]


@pytest.mark.parametrize(("suffix", "compression"), [("GZ", "gzip"), ("Bz2", "bz2")])
def test_compression_suffix_is_case_insensitive(tmp_path, suffix, compression):
    expected = pd.DataFrame({"a": [1, 2, 3], "b": [4, 6, 5]})
    expected.to_csv(path := tmp_path / f"X.CSV.{suffix}", index=False, compression=compression)
    np.testing.assert_array_equal(read_table(path)[0], expected)


@pytest.mark.parametrize("distant_date", ["9999-12-31", "1600-01-01"])
def test_distant_date_is_accepted(incomplete, distant_date):
    dates = [*pd.date_range("2001-01-01", periods=ROW_COUNT - 1).astype(str), distant_date]
    assert list(prepare_default(incomplete.assign(end=dates)).dropped_columns) == ["end"]
