"""Figure 2: expression counts and binary aberrations, on real tables and on a simulated twin."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import requests

import mgm_bayes as mgm
from paper_repro import figures, settings, tcga

COUNT = mgm.family("truncated_poisson", truncation=settings.EXPRESSION_TRUNCATION)


def fit_both_estimators(table, genes, scale):
    families = {name: COUNT if r < genes else "ising" for r, name in enumerate(table)}
    lasso = mgm.fit_lasso(table, families, "stars")
    assert lasso.converged
    return {"lasso": lasso, "Bayes": mgm.fit(table, families, curves=False, **scale.bayes_run)}


def describe_network(fit, genes):
    selected = fit.selected.to_numpy()
    components = nx.connected_components(nx.from_numpy_array(selected))
    return {
        "patients": len(fit.table.values),
        "nodes": len(fit.table.nodes),
        "edges": selected.sum() // 2,
        "edges between types": selected[:genes, genes:].sum(),
        "connected components": sum(len(component) > 1 for component in components),
    }


def test_breast_cancer_network(scale):
    expression, altered = tcga.load_tables(scale.genes, scale.aberrations)
    fits = fit_both_estimators(expression.join(altered), scale.genes, scale)
    numbers = {}
    for method, fit in fits.items():
        numbers[method] = describe_network(fit, scale.genes)
        for aberration, gene in settings.NAMED_EDGES:
            for what, matrix in {"support": fit.support, "weight": fit.edge_weight}.items():
                numbers[method][f"{aberration}*–{gene} {what}"] = matrix[f"{aberration}*"][gene]
    numbers["lasso"]["penalty"] = fits["lasso"].penalty
    numbers["Bayes"]["largest Monte Carlo error"] = fits["Bayes"].posterior.mcse.max()
    size = f"{len(altered)} patients, {scale.genes} genes and {scale.aberrations} aberrations (*)"
    for name, method in {"figure2": "lasso", "figure2_posterior": "Bayes"}.items():
        title = (
            f"Breast cancer, {method}: {size}; public TCGA tables, not the paper's; {scale.note}"
        )
        figures.save_figure(
            name,
            figures.draw_components(fits[method], title),
            pd.Series(numbers[method], name=method),
            130,
        )

    for method, fit in fits.items():
        assert fit.selected["CDH1*"]["CDH1"]
        assert fit.edge_weight["CDH1*"]["CDH1"] < 0
        # The paper finds modules within each type, and only several edges between the types.
        assert 1 < numbers[method]["edges between types"] < numbers[method]["edges"] / 4
    # Whether TP53-THSD4 survives conditioning is reported, not asserted; the association is there.
    assert expression.THSD4.corr(altered["TP53*"]) < -0.3


def test_without_the_tables_or_a_network_it_skips(monkeypatch, tmp_path):
    def raise_connection_error(*args, **options):
        raise requests.ConnectionError

    monkeypatch.setenv("MGM_BAYES_TCGA", str(tmp_path))
    monkeypatch.setattr("pooch.HTTPDownloader.__call__", raise_connection_error)
    with pytest.raises(pytest.skip.Exception, match="could not be downloaded"):
        tcga.fetch_files()


def make_simulated_model():
    """A model of the paper's size on a random graph, whose aberrations are each in 27% of rows."""
    genes, aberrations = settings.PAPER_SIZE["genes"], settings.PAPER_SIZE["aberrations"]
    nodes, rng = genes + aberrations, np.random.default_rng(0)
    graph = nx.to_numpy_array(nx.random_regular_graph(settings.TWIN_DEGREE, nodes, seed=0))
    sizes = rng.uniform(*settings.TWIN_WEIGHTS, graph.shape) * rng.choice([-1, 1], graph.shape)
    count, gene = settings.EXPRESSION_MEAN, np.arange(nodes) < genes
    natural, mean = np.where(gene, np.log(count), -0.5), np.where(gene, count, np.tanh(-0.5))
    spread = np.sqrt(np.where(gene, count, 1 - np.tanh(-0.5) ** 2))
    weights = np.triu(sizes * graph, 1) / np.outer(spread, spread)
    weights += weights.T
    return mgm.Model([COUNT] * genes + ["ising"] * aberrations, natural - weights @ mean, weights)


def test_simulated_twin(scale):
    model, genes = make_simulated_model(), settings.PAPER_SIZE["genes"]
    table = model.sample(settings.PAPER_SIZE["patients"], sweeps=settings.SWEEPS)
    truth, fits, numbers = model.weights != 0, fit_both_estimators(table, genes, scale), {}
    for method, fit in fits.items():
        selected = fit.selected.to_numpy()
        found = selected & truth
        numbers[method] = describe_network(fit, genes) | {
            "true edges": truth.sum() // 2,
            "precision": found.sum() / selected.sum(),
            "recall": found.sum() / truth.sum(),
            "recall between types": found[:genes, genes:].sum() / truth[:genes, genes:].sum(),
            "right signs": (fit.edge_weight.to_numpy() * model.weights > 0)[found].mean(),
        }
    numbers = pd.DataFrame(numbers)
    figures.save_figure("figure2_twin", figures.draw_recovery(fits, model), numbers)
    assert (numbers.loc["precision"] > 0.75).all()
    assert (numbers.loc[["recall", "recall between types"]] > 0.6).all(axis=None)
    assert (numbers.loc["right signs"] > 0.99).all()
