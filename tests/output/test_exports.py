import csv
import io
import shutil
import subprocess

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from mgm_bayes.output import exports
from mgm_bayes.regression.pairs import Pairs
from mgm_bayes.results.network import Network
from tests.synthetic_fits import make_synthetic_fit

FORMULAS = ["=1+1", "+a", "-b", "@SUM(A1)", " =d"]
NAMES = ["colour", *FORMULAS, "年齢", 'a,"b"\nc', "bell\x07", "<x>&", -3, "-3 "]


@pytest.fixture(scope="module")
def fit():
    return make_synthetic_fit(NAMES, degree=5)


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_edge_file_holds_the_edge_table(tmp_path):
    plain = make_synthetic_fit(list("abcdef"))
    plain.to_csv(tmp_path / "edges.csv")
    read, edges = pd.read_csv(tmp_path / "edges.csv"), plain.edges()
    pd.testing.assert_frame_equal(read, edges.astype(read.dtypes))
    assert (tmp_path / "edges.csv").read_bytes().isascii()
    plain.to_csv(tmp_path / "edges.csv", fdr=0.05)
    assert len(pd.read_csv(tmp_path / "edges.csv")) == len(plain.edges(fdr=0.05)) < len(edges)


def test_names_stay_text_in_a_spreadsheet(fit, tmp_path):
    expected = ["'" + name if name in [*FORMULAS, "-3 "] else str(name) for name in NAMES]
    fit.to_csv(tmp_path / "edges.csv")
    fit.to_weight_csv(tmp_path / "weights.csv")
    assert {cell for row in read_csv_rows(tmp_path / "edges.csv")[1:] for cell in row[:2]} == {
        *expected
    }
    weights = read_csv_rows(tmp_path / "weights.csv")
    assert weights[0][1:] == [row[0] for row in weights[1:]] == expected
    assert np.array_equal(np.array([row[1:] for row in weights[1:]], float), fit.edge_weight)
    assert weights[0][0] == "weight (sign undefined for colour)"
    assert (tmp_path / "edges.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_the_graph_has_every_column_and_the_selected_edges(fit):
    graph = fit.to_networkx()
    assert list(graph) == NAMES
    assert np.array_equal(nx.to_numpy_array(graph), fit.edge_weight * fit.selected)
    assert {sign for *_, sign in graph.edges("colour", data="sign")} == {"undefined"}
    assert graph.nodes["-b"] == {"family": "bernoulli", "positive_level": "yes"}
    assert fit.to_networkx(fdr=0.01).number_of_edges() == len(fit.edges(fdr=0.01))


def test_graphml_is_valid_whatever_the_names(fit, tmp_path):
    fit.to_graphml(tmp_path / "network.graphml")
    read = nx.read_graphml(tmp_path / "network.graphml")
    assert {"年齢", "<x>&", r"bell\x07", "-3"} < {label for _, label in read.nodes(data="label")}
    for attribute in ("weight", "probability"):
        assert np.array_equal(
            nx.to_numpy_array(read, weight=attribute),
            nx.to_numpy_array(fit.to_networkx(), weight=attribute),
        )
    assert {sign for *_, sign in read.edges("colour", data="sign")} == {"undefined"}


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_selected_as_logical(tmp_path):
    plain = make_synthetic_fit(list("abcdef"))
    plain.to_csv(tmp_path / "edges.csv")
    code = "x <- read.csv('edges.csv'); cat(class(x$selected), sum(x$selected == TRUE))"
    said = subprocess.check_output(["Rscript", "-e", code], cwd=tmp_path, text=True)
    assert said == f"logical {plain.edges()['selected'].sum()}"


@pytest.mark.parametrize("separator", ",;\t")
def test_no_formula_appears_wherever_a_spreadsheet_splits(tmp_path, separator):
    names = ["q;=1+1;", "\t=1+1", "r\t=1+1\t", 's;"=1+1', "t; @1+1", "u\n=1+1", "v,=1+1,", "w;x"]
    awkward = make_synthetic_fit(names)
    for write in (awkward.to_csv, awkward.to_weight_csv):
        write(path := tmp_path / "table.csv")
        text = path.read_bytes().decode()
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(("=", "@"))]
        assert '"w;x"' in text


class OneWay(Network):
    """a -> b, with a loop on b, and b -> c without a sign."""

    node_weight = np.array([[0, 0.5, 0], [0, 0.3, 0.2], [0, 0, 0]])
    node_support = np.sign(node_weight)
    node_selected, node_signed = node_weight != 0, node_weight != 0.2
    estimate = support_label = describe_estimation = get_run_warnings = converged = None


def test_a_directed_result_keeps_its_directions_and_signs(tmp_path):
    design = make_synthetic_fit(list("abc")).design
    design.pairs = Pairs(3, is_lagged=True)
    result = OneWay(design)
    exports.write_graphml(result, tmp_path / "network.graphml")
    for graph in (exports.to_networkx(result), nx.read_graphml(tmp_path / "network.graphml")):
        assert np.array_equal(nx.to_numpy_array(graph), OneWay.node_weight)
        assert graph.is_directed() and graph.edges["b", "c"]["sign"] == "undefined"
    exports.write_weights(result, tmp_path / "weights.csv")
    weights = pd.read_csv(tmp_path / "weights.csv", index_col=0)
    assert np.array_equal(weights, OneWay.node_weight)
    assert weights.index.name == "weight from row to column (sign undefined for b -> c)"


def test_an_undirected_edge_among_directed_ones_has_both_directions():
    fit = make_synthetic_fit(list("abc"), probability=np.array([[0, 1, 1], [0, 0, 0], [0, 0, 0.0]]))
    fit.design.pairs = Pairs(3, tiers=np.array([0, 0, 1]))
    assert set(fit.to_networkx().edges) == {("a", "b"), ("b", "a"), ("a", "c")}
    assert "a -- b" in fit.summary() and "a -> c" in fit.summary()
