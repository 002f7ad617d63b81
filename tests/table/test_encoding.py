"""Choosing, checking and encoding columns."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

import mgm_bayes as mgm
from mgm_bayes import InputError
from mgm_bayes.pipeline import prepare
from mgm_bayes.table import encode_rows
from mgm_bayes.table.records import from_record, to_record

ROWS = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def add_noise_column(**columns):
    noise = np.random.default_rng(99).normal(size=(ROWS, 2))
    return pd.DataFrame(noise, columns=["u", "v"]).assign(**columns)


def prepare_node(cells, family=None):
    table = prepare(add_noise_column(x=cells), {"x": family})
    return table.nodes[2], table.values[:, 2], table


def cycle_values(*values):
    return pd.Series(list(values) * ROWS).iloc[:ROWS]


@pytest.mark.parametrize(
    ("cells", "family", "levels"),
    [
        (cycle_values(2, 1), "bernoulli", (1, 2)),
        (cycle_values("Yes", "no"), "bernoulli", ("no", "Yes")),
        (cycle_values("case", "control"), "bernoulli", ("control", "case")),
        (cycle_values("employed", "not employed"), "bernoulli", ("not employed", "employed")),
        (cycle_values(True, None, False), "bernoulli", (False, True)),
        (cycle_values("b", "c", "a"), "categorical", ("a", "b", "c")),
        (cycle_values(3, 1, 2).astype("category"), "categorical", (1, 2, 3)),
        (cycle_values("<5", "5-9", ">9"), "ordinal", ("<5", "5-9", ">9")),
        (cycle_values(-2, 0, 7), "ordinal", (-2, 0, 7)),
        (cycle_values("1", "n/a", " 3", "2.0"), "ordinal", (1, 2, 3)),
    ],
)
def test_inferred_levels(cells, family, levels):
    column, _, _ = prepare_node(cells)
    assert (column.family.name, column.levels) == (family, levels)
    assert len(levels) > 2 or f"positive level is {levels[1]!r}" in column.reason


OUTLIER_COLUMNS = {
    "skew": lambda rng: rng.lognormal(0, 2, ROWS),
    "heavy tails": lambda rng: rng.standard_cauchy(ROWS),
    "one outlier": lambda rng: np.append(rng.normal(size=ROWS - 1), 1e300),
    "overdispersion": lambda rng: rng.negative_binomial(0.4, 0.002, ROWS),
}


@pytest.mark.parametrize("kind", OUTLIER_COLUMNS)
def test_wild_numbers_become_normal_scores(kind, rng):
    x = OUTLIER_COLUMNS[kind](rng)
    column, values, _ = prepare_node(x)
    assert column.family.name == "gaussian"
    assert np.abs(values).max() < 3
    assert (np.diff(values[np.argsort(x)]) >= 0).all()
    np.testing.assert_allclose(column.decode(values), x, rtol=1e-6)


def test_bell_like_numbers_stay_linear(rng):
    x = rng.uniform(20, 80, ROWS)
    np.testing.assert_allclose(prepare_node(x)[1], (x - x.mean()) / x.std())


def test_a_dominant_tie_is_a_level_of_its_own(rng):
    x = rng.normal(size=ROWS) * (rng.random(ROWS) < 0.2)
    column, values, _ = prepare_node(x)
    assert column.family.name == "ordinal"
    np.testing.assert_array_equal(column.decode(values) == 0, x == 0)
    assert np.bincount(values.astype(int)).min() >= 5
    assert (np.diff(values[np.argsort(x)]) >= 0).all()


@pytest.mark.parametrize(
    ("cells", "family", "levels", "values"),
    [
        (cycle_values(0, 1), "ising", (0, 1), [-1, 1]),
        (cycle_values("yes", "no"), "categorical", ("no", "yes"), [1, 0]),
        (cycle_values("10+", "2-9", "1"), "ordinal", ("1", "2-9", "10+"), [2, 1, 0]),
        (cycle_values(1, 5, 2), "ordinal(5)", (1, 2, 5), [0, 2, 1]),
        (cycle_values(0, 3), mgm.family("ordinal", base=[0, 1, 1, 0]), (0, 1, 2, 3), [0, 3]),
        (cycle_values("1", "2", "X"), "categorical", ("1", "2", "X"), [0, 1, 2]),
        (cycle_values(0, 5, 2), "binomial", None, [0, 5, 2]),
        (cycle_values(1e9, 3e9), "exponential", None, [1e-3, 3e-3]),
    ],
)
def test_a_declaration_wins(cells, family, levels, values):
    column, encoded, _ = prepare_node(cells, family)
    assert (column.family.name, column.levels) == (mgm.family(family).name, levels)
    np.testing.assert_allclose(encoded[: len(values)], values)
    assert column.decode(encoded).tolist() == pytest.approx(cells.tolist())


def test_families_as_one_name_or_a_list():
    frame = add_noise_column(x=cycle_values(0, 1, 2))
    assert {c.family.name for c in prepare(frame, "gaussian").nodes} == {"gaussian"}
    assert prepare(frame, [None, None, "poisson"]).nodes[2].family.name == "poisson"


@pytest.mark.parametrize(
    ("family", "suited", "unsuited"),
    [
        ("poisson", lambda r: r.poisson(4, ROWS), lambda r: r.negative_binomial(1, 0.02, ROWS)),
        ("binomial(20)", lambda r: r.binomial(20, 0.5, ROWS), lambda r: r.integers(21, size=ROWS)),
        ("exponential", lambda r: r.exponential(9, ROWS), lambda r: r.lognormal(0, 2, ROWS)),
        ("chi_squared", lambda r: r.chisquare(3, ROWS), lambda r: 9 * r.chisquare(3, ROWS)),
        ("gaussian", lambda r: r.normal(size=ROWS), lambda r: r.standard_cauchy(ROWS)),
    ],
)
def test_a_contradicted_declaration_is_noted(family, suited, unsuited, rng):
    assert not prepare_node(suited(rng), family)[2].notes
    [note] = prepare_node(unsuited(rng), family)[2].notes
    assert "'x' is declared" in note
    assert "to get gaussian" in note
    assert ("negative_binomial" in note) == (family == "poisson")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (cycle_values(1.5, 2, 3, "<5"), {}, "'x' holds '<5' in row 3, which is not a number"),
        (cycle_values(1.5, 2, np.inf), {}, "'x' holds inf in row 2"),
        (cycle_values([1], [2]), {}, "'x' holds lists"),
        (
            cycle_values(*(f"town{k}" for k in range(129))),
            {"covariates": "x"},
            "129 levels; the limit is 128",
        ),
        (cycle_values(0.5, 1), {"families": {"x": "beta"}}, "'x' holds 1 in row 1, but beta takes"),
        (cycle_values(0, 1, 0, 1, 5), {"families": {"x": "bernoulli"}}, "'x' holds 5 in row 4"),
        (cycle_values("a", "b"), {"families": {"x": "poisson"}}, "'x' holds 'a' in row 0"),
        (cycle_values(0, 999), {"families": {"x": "truncated_poisson"}}, "'x' reaches 999.*255"),
        (cycle_values("tea", "gin", "ale"), {"families": {"x": "ordinal"}}, "'x'.*have no order"),
        (cycle_values(0, 1), {"families": {"x": "poison"}}, "'x'.*Did you mean 'poisson'"),
        (cycle_values(0, 1), {"families": {"xx": "poisson"}}, "no column 'xx'.*Did you mean 'x'"),
        (cycle_values(0, 1), {"families": ["gaussian"]}, "1 families for 3 columns"),
        (cycle_values(0, 1), {"covariates": "x", "ignore": ["x"]}, "'x' is in both"),
        (cycle_values(1, 0), {"exposure": "x"}, "'x' holds 0 in row 1, but an exposure"),
        (cycle_values(1, None), {"exposure": "x"}, "'x' holds nothing in row 1"),
        (cycle_values(1), {"moderators": ["x"]}, "'x' cannot be in `moderators`.*constant"),
        (cycle_values(1), {"ignore": ["u"]}, "two usable columns.*only 'v'.*'x' is left out"),
    ],
)
def test_bad_input_gets_one_line(cells, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        prepare(add_noise_column(x=cells), **options)
    assert "\n" not in str(refusal.value)


def test_a_marker_among_labels_is_never_lost_silently():
    column, values, table = prepare_node(cycle_values("yes", "no", "NA"))
    assert column.levels == ("no", "yes")
    assert np.isnan(values[2])
    assert "'NA' is taken as missing" in table.notes[0]
    assert "NA" in prepare_node(cycle_values("yes", "no", "NA").astype("category"))[0].levels


def test_columns_that_are_not_variables_are_named(rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(30, size=ROWS), "D")
    frame = add_noise_column(
        row=rng.permutation(ROWS) + 1,
        code=[f"S{k}" for k in range(ROWS)],
        patient_id=rng.choice(10**6, ROWS, replace=False),
        day=days,
        written=days.strftime("%d/%m/%Y"),
        remark=[f"came back after {k} days" for k in range(ROWS)],
        reads=rng.choice(10**6, ROWS, replace=False),
    )
    table = prepare(frame)
    assert table.names == tuple(frame)
    assert [c.name for c in table.nodes] == ["u", "v", "reads"]
    for name, word in {"row": "identifier", "written": "dates", "remark": "free text"}.items():
        assert word in table.dropped_columns[name]
    assert "row" not in prepare(frame, {"row": "gaussian"}).dropped_columns


@pytest.mark.parametrize("reverse", [False, True])
def test_functions_of_other_columns_are_named(reverse, rng):
    wage, town = rng.lognormal(size=ROWS), rng.integers(6, size=ROWS)
    a, b, c = rng.integers(1, 6, (3, ROWS))
    frame = add_noise_column(
        wage=wage,
        logwage=np.where(rng.random(ROWS) < 0.1, np.nan, np.log(wage)),
        rounded=wage.round(1),
        rich=wage > 2,
        town=np.array(list("fbdace"))[town],
        town_code=town,
        region=np.array(list("NSWNSW"))[town],
        a=a,
        b=b,
        c=c,
        total=a + b + c,
    )
    table = prepare(frame.iloc[:, ::-1] if reverse else frame)
    assert table.dropped_columns.keys() == {"logwage", "rounded", "town_code", "total"}
    assert "'wage'" in table.dropped_columns["logwage"]
    assert "'a', 'b', 'c'" in table.dropped_columns["total"]
    assert any("'rich' is determined by 'wage'" in note for note in table.notes)


def test_a_copy_gives_way_to_a_role_or_declaration(rng):
    frame = add_noise_column(x=(x := rng.poisson(3, ROWS)), copy=x)
    assert list(prepare(frame).dropped_columns) == ["copy"]
    for options in ({"families": {"copy": "poisson"}}, {"covariates": "copy"}):
        assert list(prepare(frame, **options).dropped_columns) == ["x"]


def test_chance_and_strong_dependence_are_not_functions(rng):
    sparse = rng.random((60, 300)) < 0.05
    sparse[rng.integers(60, size=300), np.arange(300)] = True
    close = rng.normal(size=(ROWS, 1)) + 0.02 * rng.normal(size=(ROWS, 5))
    shared_outlier = np.vstack([rng.normal(size=(ROWS, 4)), np.full(4, 1e9)])
    for table in (rng.normal(size=(6, 200)), sparse, close, shared_outlier):
        assert not prepare(table).dropped_columns


@pytest.fixture
def exposed(rng):
    depth = rng.lognormal(8, 1, ROWS)
    return add_noise_column(
        depth=depth,
        reads=rng.poisson(depth * rng.lognormal(-4, 1, ROWS)),
        events=rng.poisson(depth / 500),
        years=rng.integers(18, 80, ROWS),
        site=rng.integers(3, size=ROWS),
    )


def test_exposure_and_covariates(exposed):
    table = prepare(exposed, {"events": "poisson"}, exposure="depth", covariates=["site"])
    assert table.names == ("u", "v", "reads", "events", "years")
    assert [(c.name, c.family.name) for c in table.covariates] == [
        ("site", "categorical"),
        ("depth", "gaussian"),
        ("depth (linear)", "gaussian"),
        ("log(depth)²", "gaussian"),
    ]
    assert [c.name for c in table.nodes if c.per_exposure] == ["reads"]
    assert not table.notes  # the events are overdispersed only if their exposure is ignored
    decoded = table.nodes[2].decode(table.values[:, 2], table.log_exposure)
    np.testing.assert_allclose(decoded, exposed.reads, atol=1e-6)
    values, log_exposure, index = encode_rows(table, exposed.iloc[7:9, ::-1])
    np.testing.assert_allclose(values, table.values[7:9])
    np.testing.assert_allclose(log_exposure, table.log_exposure[7:9])
    assert index.tolist() == [7, 8]


def test_counts_that_share_only_their_exposure_are_left_uncorrelated(rng):
    depth = rng.lognormal(0, 1.5, 3000)
    counts = rng.poisson(depth[:, None] * 2 * rng.lognormal(size=(3000, 30)))
    frame = pd.DataFrame(counts).assign(depth=depth, logdepth=np.log(depth))
    table = prepare(frame, exposure="depth")
    assert list(table.dropped_columns) == ["logdepth"]
    nodes, covariates = np.split(table.values - table.values.mean(0), [30], axis=1)
    residuals = nodes - covariates @ np.linalg.lstsq(covariates, nodes)[0]
    z = np.corrcoef(residuals.T)[np.triu_indices(30, 1)] * np.sqrt(3000)
    assert abs(z.mean()) < 4 * z.std() / np.sqrt(len(z))


def test_new_rows():
    frame = add_noise_column(answer=cycle_values("yes", "no"), visits=cycle_values(0, 1, 4))
    table, rows = prepare(frame), frame.iloc[:3]
    values, _, _ = encode_rows(table, rows.assign(answer=["no", None, "NA"], visits=[3, 5, None]))
    np.testing.assert_array_equal(values[:, 2:], [[0, 2], [np.nan, 2], [np.nan, np.nan]])
    with pytest.raises(InputError, match=r"'answer' holds 'yess' in row 0.*Did you mean 'yes'"):
        encode_rows(table, rows.assign(answer="yess"))
    with pytest.raises(InputError, match="'visits' holds 99 in row 0"):
        encode_rows(table, rows.assign(visits=99))
    with pytest.raises(InputError, match="no column 'visits'"):
        encode_rows(table, rows.drop(columns="visits"))


def test_a_record_restores_the_table(exposed):
    frame = exposed.assign(band=pd.cut(np.resize(np.arange(7.0), ROWS), 3), blank=None)
    frame.columns = [
        7,
        ("a", 1),
        "depth",
        2.5,
        "events",
        datetime.date(2024, 1, 2),
        *frame.columns[6:],
    ]
    table = prepare(frame, {"events": "truncated_poisson"}, exposure="depth", moderators=["site"])
    meta, arrays = to_record(table)
    restored = from_record(json.loads(json.dumps(meta, allow_nan=False)), arrays)
    for field in (
        "nodes",
        "covariates",
        "moderators",
        "names",
        "dropped_columns",
        "notes",
        "exposure",
    ):
        assert getattr(restored, field) == getattr(table, field)
    assert restored.names == tuple(name for name in frame if name != "depth")
    np.testing.assert_array_equal(encode_rows(restored, frame)[0], table.values)
