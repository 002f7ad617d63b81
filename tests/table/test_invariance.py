"""What must not matter does not, on generated tables. Before sampling, this holds exactly."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from mgm_bayes import InputError
from mgm_bayes.families import REGISTRY
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.table import encode_rows

seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)

KINDS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.standard_cauchy(n),
    lambda rng, n: rng.poisson(1.5, n),
    lambda rng, n: rng.negative_binomial(0.5, 0.01, n),
    lambda rng, n: rng.lognormal(size=n) * (rng.random(n) < 0.2),
    lambda rng, n: rng.integers(2, size=n),
    lambda rng, n: rng.choice(["a", "b"], n),
    lambda rng, n: rng.choice(["a", "b", "c", "d"], n, p=[0.5, 0.3, 0.17, 0.03]),
]


@st.composite
def generate_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([12, 40, 400]))
    kinds = [KINDS[0], KINDS[1], *draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=5))]
    frame = pd.DataFrame({f"c{at}": kind(rng, rows) for at, kind in enumerate(kinds)})
    return frame.mask(rng.random(frame.shape) < draw(st.sampled_from([0, 0.2]))), rng


def compute_row_products(frame):
    """Per node, the inner products of the rows' features: all that its prior and likelihood see."""
    design = Design(prepare(frame))
    features = design.compute_features()
    return {
        column.name: (
            column.family,
            features[design.get_feature_slice(at)].T @ features[design.get_feature_slice(at)],
        )
        for at, column in enumerate(design.table.nodes)
    }


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, (family, products) in expected.items():
        assert actual[name][0] == family
        np.testing.assert_allclose(actual[name][1], products, atol=1e-6)


@seeded
@given(generate_tables())
def test_the_order_of_rows_and_columns(drawn):
    frame, rng = drawn
    rows, columns = map(rng.permutation, frame.shape)
    table, shuffled = prepare(frame), prepare(frame.iloc[rows, columns])
    assert shuffled.dropped_columns == table.dropped_columns
    assert sorted(shuffled.notes) == sorted(table.notes)
    order = np.argsort([column.name for column in shuffled.nodes])
    assert [shuffled.nodes[at].reason for at in order] == [c.reason for c in table.nodes]
    np.testing.assert_allclose(shuffled.values[:, order], table.values[rows], atol=1e-9)


@seeded
@given(generate_tables(), st.lists(st.text() | st.integers(), min_size=7, max_size=7, unique=True))
def test_renaming(drawn, names):
    frame, _ = drawn
    # A name such as "id" marks whole numbers as an identifier, on purpose.
    names = [f"{name}x" if isinstance(name, str) else name for name in names[: frame.shape[1]]]
    renamed = prepare(frame.set_axis(pd.Index(names, dtype=object), axis=1))
    assert renamed.names == tuple(names)
    np.testing.assert_array_equal(renamed.values, prepare(frame).values)


@seeded
@given(generate_tables(), st.permutations("wxyz"))
def test_relabelling_levels(drawn, labels):
    frame, _ = drawn
    relabelled = frame.replace(dict(zip("abcd", labels, strict=True)))
    assert_same(compute_row_products(relabelled), compute_row_products(frame))


@seeded
@given(generate_tables(), st.integers(-150, 150), st.floats(-100, 100))
def test_rescaling(drawn, power, shift):
    frame, _ = drawn
    numbers = frame.select_dtypes("number")
    assert_same(
        compute_row_products((numbers + shift) * 1.7 * 10.0**power), compute_row_products(numbers)
    )


CELLS = [
    st.floats(),
    st.floats(0, 1),
    st.integers(-1, 4),
    st.integers(),
    st.booleans(),
    st.dates(),
    st.text(max_size=3),
    st.sampled_from(["a", "b", "NA", "", "1", "2.5", "1,5", "1e999"]),
]


@st.composite
def generate_malformed_tables(draw):
    rows = draw(st.integers(0, 25))
    kinds = draw(st.lists(st.sampled_from([*CELLS, st.one_of(CELLS)]), min_size=1, max_size=2))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 2)), columns=["u", "v"])
    for at, kind in enumerate(kinds):
        frame[at] = pd.Series(draw(st.lists(kind | st.none(), min_size=rows, max_size=rows)))
    return frame


@settings(seeded, max_examples=300)
@given(
    generate_malformed_tables(),
    st.none() | st.sampled_from(sorted(REGISTRY)),
    st.sampled_from([{}, {}, {"covariates": [0]}, {"exposure": 0}, {"moderators": [0]}]),
)
def test_any_table_is_encoded_or_refused_in_one_line(frame, family, role):
    try:
        table = prepare(frame, {0: family}, **role)
    except InputError as refusal:
        assert "\n" not in str(refusal)
        return
    design = Design(table)
    assert np.isfinite(design.compute_features()).all()
    assert all(np.isfinite(coding.natural).all() for coding in design.standardizers)
    assert len(table.values) == len(frame)
    np.testing.assert_array_equal(encode_rows(table, frame)[0], table.values)
