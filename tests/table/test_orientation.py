"""Tables whose rows are not observations, unnamed columns, and extreme values."""

import numpy as np
import pandas as pd
import pytest

from mgm_bayes import InputError
from mgm_bayes.families import REGISTRY
from mgm_bayes.pipeline import prepare
from mgm_bayes.regression.design import Design
from mgm_bayes.table import encode_rows

GENES = ["TP53", "BRCA1", "EGFR", "MYC", "KRAS", "PTEN", "ESR1", "ALK", "KIT", "MET", "RB1", "NF1"]


def make_counts(sample_count=40):
    """Return counts with one named sample per row."""
    rng = np.random.default_rng(0)
    reads = rng.poisson(rng.lognormal(4, 1.5, 12) * rng.lognormal(0, 0.5, (sample_count, 12)))
    return pd.DataFrame(reads, [f"S{k}" for k in range(sample_count)], GENES)


def mask_upper_triangle(matrix, fill_value, offset=0):
    return matrix.where(np.tri(len(matrix), k=offset, dtype=bool), fill_value)


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize(
    "matrix",
    [
        lambda x: x.corr(),
        lambda x: x.iloc[:, :3].cov(),
        lambda x: (100 * (1 - x.corr())).round(),
        lambda x: mask_upper_triangle(x.corr().round(2), np.nan),
        lambda x: mask_upper_triangle(x.corr(), 0).T,
        lambda x: mask_upper_triangle(1 - x.corr(), np.nan, -1),
        lambda x: mask_upper_triangle(x.corr().map("{:.2f}**".format), "-", -1),
    ],
)
def test_pairwise_matrix_is_rejected(matrix, names, tmp_path):
    matrix(make_counts()).to_csv(tmp_path / "matrix.csv", index=names)
    for table in (matrix(make_counts()), tmp_path / "matrix.csv"):
        with pytest.raises(InputError, match="correlation, covariance or distance matrix"):
            prepare(table)


@pytest.mark.parametrize(
    "transpose",
    [
        lambda x: x.T,
        lambda x: x.set_axis(np.arange(12) * 7919, axis=1).T,
        lambda x: x.reset_index(drop=True).T,
        lambda x: x.T.rename_axis("gene_id").reset_index(),
        lambda x: x.T.add_prefix("GSM10").rename(columns=lambda s: s.replace("0S", "0")),
        lambda x: x.set_axis([f"OTU_{k}" for k in range(12)], axis=1).T,
        lambda x: x.rename(columns=lambda g: f"k__Bacteria; g__{g}").T.reset_index(),
    ],
)
def test_variables_in_rows_are_rejected_unless_transposed(transpose):
    frame = transpose(make_counts())
    with pytest.raises(InputError, match="`transpose=True`"):
        prepare(frame)
    table = prepare(frame, transpose=True)
    np.testing.assert_array_equal(table.values, prepare(make_counts()).values)
    np.testing.assert_array_equal(encode_rows(table, frame)[0], table.values)
    usual = make_counts().set_axis(table.names, axis=1)
    np.testing.assert_array_equal(encode_rows(table, usual)[0], table.values)
    assert len(prepare(frame, transpose=False).values) == 12


def test_otu_table_is_transposed_without_its_lineages(tmp_path):
    otus = make_counts().T.set_axis(pd.Index(range(4000, 4120, 10), name="#OTU ID"))
    text = otus.assign(taxonomy="k__Bacteria; p__Firmicutes").to_csv(sep="\t")
    (path := tmp_path / "otus.tsv").write_text(f"# Constructed from biom file\n{text}")
    with pytest.raises(InputError, match="`transpose=True`"):
        prepare(path)
    table = prepare(path, transpose=True)
    assert [*map(str, table.names)] == [*map(str, otus.index)]
    np.testing.assert_array_equal(table.values, prepare(make_counts()).values)
    assert "unused: 'taxonomy'" in " ".join(table.notes)
    with pytest.raises(InputError, match="a name of its own, but one has 'TP53'"):
        prepare(make_counts().T.rename({"MYC": "TP53"}), transpose=True)


@pytest.mark.parametrize(
    "frame",
    [
        make_counts(12),
        make_counts(8).rename_axis("sample").reset_index(),
        make_counts().set_axis([f"OTU_{k}" for k in range(12)], axis=1).reset_index(),
        make_counts(12).set_axis(
            pd.Index([f"Parus {'x' * k}ater" for k in range(12)], name="species")
        ),
        (make_counts(12) % 5).set_axis(GENES).set_axis([f"S{k}" for k in range(12)], axis=1),
    ],
    ids=["square", "named samples", "taxa in columns", "traits of species", "items S1, S2"],
)
def test_samples_in_rows_are_accepted(frame):
    assert len(prepare(frame).values) == len(frame)


@pytest.mark.parametrize("dtype", [object, None])
@pytest.mark.parametrize("name", [None, np.nan])
def test_unnamed_column_is_rejected(name, dtype):
    frame = make_counts().iloc[:, :3].set_axis(pd.Index(["a", name, "b"], dtype=dtype), axis=1)
    with pytest.raises(InputError, match="Column 2 has no name"):
        prepare(frame)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", [None, *sorted(REGISTRY)])
def test_numbers_near_the_largest_float(family):
    uniform = np.random.default_rng(0).uniform(-1, 1, 40)
    for x in (
        uniform,
        abs(uniform),
        uniform**9,
        np.sign(uniform),
        uniform.round(),
        uniform.clip(0.5),
    ):
        frame = make_counts().iloc[:, :2].assign(x=x * 1.79e308)
        try:
            table = prepare(frame, {"x": family})
        except InputError as error:
            assert family is not None
            assert "'x'" in str(error)
        else:
            assert np.isfinite(Design(table).compute_features()).all()
            decoded = table.nodes[2].decode(encode_rows(table, frame)[0][:, 2])
            assert table.nodes[2].is_binned or np.allclose(decoded / 1.79e308, x)
