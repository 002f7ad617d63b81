"""A column is dropped only on evidence that chance, a trend or a design cannot give."""

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.pipeline import prepare
from mgm_bayes.table.new_rows import encode_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def build_frame(rng, row_count, **columns):
    return pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["u", "v"]).assign(**columns)


@pytest.mark.parametrize("unit_count", [8, 30])
@pytest.mark.parametrize("has_text_labels", [False, True])
def test_treatment_of_units_is_kept(unit_count, has_text_labels, rng):
    unit_index = np.arange(unit_count).repeat(8)
    pen = [f"P{index}" for index in unit_index] if has_text_labels else unit_index
    feed = np.where(unit_index < unit_count / 2, "hay", "grain")
    table = prepare(build_frame(rng, len(feed), pen=pen, feed=feed))
    assert not table.dropped_columns
    assert "name it as `subject`" in " ".join(table.notes)


def test_trait_of_one_species_is_kept_and_a_set_of_dummies_is_dropped(rng):
    species = pd.Series([f"S{index}" for index in range(16)]).repeat(10).to_numpy()
    frame = build_frame(rng, 160, species=species)
    assert not prepare(frame.assign(has_thorns=species == "S3")).dropped_columns
    dummies = pd.get_dummies(species)
    assert prepare(frame.join(dummies)).dropped_columns.keys() == set(dummies)


def test_factors_are_kept_and_their_combination_is_dropped(rng):
    light, water = np.resize(["dim", "bright"], 120), np.repeat(["dry", "damp", "wet"], 40)
    frame = build_frame(rng, 120, light=light, water=water, condition=np.char.add(light, water))
    assert list(prepare(frame).dropped_columns) == ["condition"]


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("region_count", [1, 6])
def test_rising_series_are_kept_and_their_formulas_are_dropped(region_count, is_shuffled, rng):
    prices, population = 20 + rng.gamma(2, size=(2, 40)).cumsum(1).round(2)
    series = {"prices": prices, "population": population, "year": np.arange(1960, 2000)}
    frame = build_frame(
        rng, 40 * region_count, **{x: np.tile(series[x], region_count) for x in series}
    )
    frame["log_prices"] = np.log(frame.prices).round(4)
    table = prepare(frame.sample(frac=1, random_state=0) if is_shuffled else frame)
    assert list(table.dropped_columns) == ["log_prices"]


def test_consecutive_measurements_are_kept(rng):
    survival = np.exp(-np.arange(80) / 25)
    frame = build_frame(rng, 80, x1=np.arange(1, 81), deaths=rng.poisson(200 * survival))
    assert not prepare(frame).dropped_columns
    ranks = {name: rng.permutation(80) + 1 for name in ("wealth", "literacy")}
    assert not prepare(build_frame(rng, 80, **ranks)).dropped_columns


def test_row_number_of_sorted_table_is_dropped(rng):
    arm = np.repeat([0, 1], 40)
    frame = build_frame(rng, 80, mouse=np.arange(1, 81), arm=arm, y=3 * arm + rng.normal(size=80))
    assert list(prepare(frame).dropped_columns) == ["mouse"]


def test_chance_sum_of_rare_events_is_kept(rng):
    events = np.zeros((200, 6), int)
    events[:12] = np.tile(np.eye(6, dtype=int), (2, 1))
    frame = pd.DataFrame(events).add_prefix("crisis_").assign(other=events.sum(1))
    assert not prepare(frame.assign(u=rng.normal(size=200))).dropped_columns


def test_smooth_series_do_not_explain_each_other(rng):
    growth = rng.normal(0.02, 0.01, (200, 1)) + rng.normal(0, 0.0005, (200, 30)).cumsum(1)
    sizes = (rng.lognormal(15, 0.3, (200, 1)) * np.exp(growth.cumsum(1))).round()
    assert not prepare(sizes).dropped_columns


def test_overlapping_budgets_are_no_composition(rng):
    sleep, work, _ = 1440 * rng.dirichlet([8, 5, 3], 400).T
    naps, paid_work = rng.gamma(2, 10, 400), work * rng.uniform(0.6, 1, 400)
    frame = pd.DataFrame({"sleep": sleep, "all_sleep": sleep + naps}).assign(
        employed=1 * (rng.random(400) < 0.7),
        work=work,
        paid_work=paid_work,
        leisure=1440 - sleep - work,
        unpaid_time=1440 - sleep - naps - paid_work,
        naps=naps,
    )
    table = prepare(frame)
    assert not table.compositions
    assert "employed" not in table.dropped_columns


@pytest.mark.parametrize("frequency", [0.04, 0.5])
def test_binary_column_is_no_part(frequency, rng):
    frame = pd.DataFrame(rng.poisson(rng.lognormal(4, 1, (200, 8)))).add_prefix("taxon")
    frame["variant"] = 1 * (np.arange(200) < 200 * frequency)
    table = prepare(frame, composition=True)
    assert table.parts == list(range(8))
    assert table.nodes[8].family.name == "bernoulli"


def test_singleton_counts_among_sparse_counts_are_parts(rng):
    counts = rng.poisson(np.geomspace(0.3, 50, 12) * rng.lognormal(0, 0.5, (200, 12)))
    frame = pd.DataFrame(counts).assign(singletons=1 * (np.arange(200) < 20))
    assert len(prepare(frame, composition=True).parts) == 13


def test_code_in_half_of_the_rows_is_kept_unless_declared(rng):
    bound = np.where(np.arange(300) < 150, 999, rng.choice([3, 10, 40, 90, 200], 300))
    frame = build_frame(rng, 300, bound=bound)
    table = prepare(frame)
    assert not np.isnan(table.values).any()
    assert "list it in `missing`" in " ".join(table.notes)
    assert np.isnan(prepare(frame, missing={"bound": [999]}).values).sum() == 150


def test_rare_levels_are_pooled_when_most_levels_are_rare(rng):
    origin = ["north"] * 30 + ["south"] * 20 + [f"isle{index // 2}" for index in range(40)]
    street = rng.permutation([f"street{index // 2}" for index in range(90)])
    frame = build_frame(rng, 90, origin=origin, street=street)
    table = prepare(frame)
    assert table.nodes[2].levels == ("north", "south", "(other)")
    assert list(table.dropped_columns) == ["street"]
    np.testing.assert_array_equal(encode_rows(table, frame)[0], table.values)
    assert len(prepare(frame, {"origin": "categorical"}).nodes[2].levels) == 22
