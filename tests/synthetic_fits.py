"""A fit with a made-up posterior, to test pictures and files at any size without sampling."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import sparse

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.regression.batching import pad_parameters
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.pairs import Pairs
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.terms import Kind
from mgm_bayes.table.columns import Column, Table

CHAINS, DRAWS = 2, 20


def make_synthetic_table(names, generator):
    """The first column has three levels, and every third is binary."""
    nodes, values = [], []
    for k, name in enumerate(names):
        levels = ("red", "green", "blue") if k == 0 else ("no", "yes") if k % 3 == 0 else None
        x = generator.permutation(40) % len(levels) if levels else generator.normal(size=40)
        kind = "categorical" if k == 0 else "bernoulli" if levels else "gaussian"
        nodes.append(Column(name, mgm.family(kind).estimate_options(x), levels=levels))
        values.append(x)
    return Table(tuple(nodes), np.column_stack(values), names=tuple(names))


def make_synthetic_graph(size, degree, generator):
    """Probabilities with a hub, clusters of near neighbours, and a tail of isolated nodes."""
    linked = size - size // 8
    a = generator.integers(linked, size=int(degree * size / 2))
    b = np.where(generator.random(len(a)) < 0.1, 1, (a + generator.geometric(0.2, len(a))) % linked)
    probability = np.zeros((size, size))
    probability[np.minimum(a, b), np.maximum(a, b)] = generator.beta(1, 0.4, len(a))
    probability[0, 1] = 0.99
    probability = np.triu(probability, 1)
    return probability + probability.T


def make_synthetic_fit(names, degree=3.0, seed=0, probability=None, table=None, directed=False):
    """`probability` is read above its diagonal, unless `directed`."""
    generator = np.random.default_rng(seed)
    design = Design(table or make_synthetic_table(names, generator))
    design.pairs, design.lag = Pairs(len(names), is_lagged=directed), int(directed)
    size, shape = len(names), (design.feature_count, design.response_count)
    if probability is None:
        probability = make_synthetic_graph(size, degree, generator)
    if not directed:
        probability = np.triu(probability, 1) + np.triu(probability, 1).T
    a, b = np.nonzero(probability)
    weight = np.sin(1 + a * b + a + b) / 4 + np.sign(np.sin(1 + a * b + a + b)) / 20
    included = generator.random((CHAINS * DRAWS, len(a))) < probability[a, b]
    draw, edge = np.nonzero(included)
    values = weight[edge] + generator.normal(0, 0.03, len(edge))
    cells = design.starts[a] * shape[1] + design.starts[b]
    draws = sparse.csr_array((values, (draw, cells[edge])), (CHAINS * DRAWS, np.prod(shape)))
    parameters = np.stack([pad_parameters(get_families(design))] * CHAINS * DRAWS)
    posterior = Posterior(
        probability=probability,
        mcse=np.sqrt(probability * (1 - probability) / 1000),
        prior_probability=0.1 * (1 - np.eye(size) * (not directed)),
        curved=np.zeros((size, size)),
        dispersion=np.ones(size),
        triples=np.empty((0, 3), int),
        triple_probability=np.empty(0),
        triple_mcse=np.empty(0),
        mean=draws.mean(0).reshape(shape),
        variance=np.ones(size),
        draws=draws,
        parameters=parameters,
        traces={"edges": included.sum(1).reshape(CHAINS, DRAWS) / 2},
        run={
            "chains": CHAINS,
            "warmup": 100,
            "sweeps": 500,
            "tolerance": 0.02,
            "converged": True,
            "sampler": "made up",
            "seed": seed,
            "prior": "made up",
            "seconds": 1.0,
            "acceptance": 1.0,
            "meaning": "that the edge is present",
        },
    )
    return mgm.Fit(design, mgm.SpikeSlab(), posterior)


def replace_posterior(fit, **fields):
    """The fit with other values in its posterior; `run` is merged with the one it has."""
    fields["run"] = fit.posterior.run | fields.get("run", {})
    return mgm.Fit(fit.design, fit.prior, replace(fit.posterior, **fields))


def make_synthetic_panel_fit(names):
    """With arrows both ways and loops, and a trait that is a node only between subjects."""
    size = len(names)
    arrows = np.eye(size) * 0.99 + np.eye(size, k=1) * 0.9
    arrows[2, 1] = arrows[size - 1, 2] = 0.95
    fit = make_synthetic_fit(names)
    get_network(fit).other_networks = {
        "lagged": get_network(make_synthetic_fit(names, probability=arrows, directed=True)),
        "between": get_network(make_synthetic_fit([*names[:-1], "trait"], seed=1)),
    }
    return fit


def make_synthetic_moderated_fit(names, table=None):
    """The fourth column, or the table's own moderator, changes one edge: by default, 1 with 2."""
    table = table or replace(make_synthetic_table(names, np.random.default_rng(0)), moderators=(3,))
    fit, (moderator,) = make_synthetic_fit(table.nodes, table=table), table.moderators
    others = [node for node in range(len(table.nodes)) if node != moderator]
    design, draws, (a, b) = fit.design, fit.posterior.draws.toarray(), others[1:3]
    for term in design.find_terms(Kind.PRODUCT):
        if (other := design.terms[term].columns[1]) in (a, b):
            draws[:, design.starts[term] * design.response_count + design.starts[a + b - other]] = (
                0.4
            )
    triples = np.array([(moderator, *pair) for pair in combinations(others, 2)])
    return replace_posterior(
        fit,
        draws=sparse.csr_array(draws),
        mean=draws.mean(0).reshape(design.feature_count, -1),
        traces=fit.posterior.traces | {"scale": np.full((CHAINS, DRAWS), 0.25)},
        triples=triples,
        triple_probability=np.where((triples == (moderator, a, b)).all(1), 0.99, 0.01),
        triple_mcse=np.full(len(triples), 0.003),
    )


def get_families(design):
    return [column.family for column in design.table.nodes]
