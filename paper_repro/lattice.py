"""The lattice models of Figure 1, and how well each estimator recovers them."""

import networkx as nx
import numpy as np

import mgm_bayes as mgm
from paper_repro import settings

GRAPH = nx.to_numpy_array(nx.grid_2d_graph(*settings.LATTICE)) > 0
SECOND = np.arange(len(GRAPH)) // settings.LATTICE[1] % 2 == 1
UPPER = np.triu_indices(len(GRAPH), 1)
RATES = np.linspace(0, settings.FALSE_RATE, 121)


def make_family(name, truncation):
    return mgm.family(name, **({"truncation": truncation} if name == "truncated_poisson" else {}))


def draw_signs(counts):
    """Random, but negative between two counts, as a Poisson pair requires."""
    drawn = np.triu(np.random.default_rng(0).choice([-1, 1], GRAPH.shape), 1)
    return np.where(np.outer(counts, counts), -1, drawn + drawn.T) * GRAPH


def compute_gaussian_count_weight(truncation):
    """The weight between a Gaussian and a count at which counts do not pile up at the truncation.

    Integrating the Gaussians out rewards counts z with w² (z - m)' Q (z - m) / 2. For no count to
    gain by moving from its mean m to the truncation, that must not beat the Poisson cost of it.
    """
    sign, mean = draw_signs(SECOND), settings.MEAN_COUNT
    precision = np.eye((~SECOND).sum()) - settings.WEIGHT * sign[~SECOND][:, ~SECOND]
    between = sign[~SECOND][:, SECOND]
    reward = np.linalg.eigvalsh(between.T @ np.linalg.solve(precision, between))[-1] / 2
    cost = truncation * np.log(truncation / mean) - truncation + mean
    return min(settings.WEIGHT, np.sqrt(cost / reward) / (truncation - mean))


def make_model(pair, truncation=settings.TRUNCATION, between=None):
    names = np.where(SECOND, pair[1], pair[0])
    families = [make_family(name, truncation) for name in names.tolist()]
    counts = np.array([each.has_log_rate for each in families])
    if between is None:
        capped = "gaussian" in pair and counts.any()
        between = compute_gaussian_count_weight(truncation) if capped else settings.WEIGHT
    weights = draw_signs(counts) * np.where(SECOND[:, None] == SECOND, settings.WEIGHT, between)
    # These intercepts keep each node near its mean: zero, or that of a count.
    intercepts = counts * np.log(settings.MEAN_COUNT) - weights @ (counts * settings.MEAN_COUNT)
    return mgm.Model(families, intercepts, weights)


def sample_replicates(model, count, rows):
    """Independent tables. A smaller sample is a table's first rows."""
    return np.split(model.sample(count * rows, sweeps=settings.SWEEPS).to_numpy(), count)


def compute_roc(graphs):
    """The true positive rate at each of `RATES`, along a sequence of ever denser graphs."""
    edge = GRAPH[UPPER]
    false, true = (np.maximum.accumulate(graphs[:, each].mean(1)) for each in (~edge, edge))
    return np.interp(RATES, np.r_[0, false, 1], np.r_[0, true, 1])


def compute_lasso_roc(model, table):
    ratios = {tuple({each.name for each in model.families}): settings.PENALTY_RATIO}
    penalties = np.geomspace(0.8, 0.5 / np.sqrt(len(table)), 30)
    families = dict(enumerate(model.families))
    options = {"rule": settings.RULE, "ratios": ratios, "tolerance": 1e-4}
    fit = mgm.fit_lasso(table, families, penalties, **options)
    assert fit.converged
    return compute_roc(np.array([each.selected.to_numpy()[UPPER] for each in fit.path]))


def compute_bayes_roc(model, table):
    fit = mgm.fit(table, dict(enumerate(model.families)), curves=False, **settings.RANKING_RUN)
    probability = fit.edge_probability.to_numpy()[UPPER]
    return compute_roc(probability >= np.unique(probability)[::-1, None])
