"""Results with a given posterior, for the tests of the text, the plots and the report."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mgm_bayes.api.fit import get_network
from mgm_bayes.regression.terms import Kind
from tests.synthetic_fits import (
    make_synthetic_fit,
    make_synthetic_moderated_fit,
    make_synthetic_panel_fit,
    make_synthetic_table,
    replace_posterior,
)

NAMES = ["colour", "sad", "worry", "tired", "pain", "sleep", "appetite"]
WHEEL_LAYOUT = {NAMES[0]: (0, 0)} | {
    name: (np.sin(index * np.pi / 3), np.cos(index * np.pi / 3))
    for index, name in enumerate(NAMES[1:])
}
ITEM_NAMES = [f"Satisfaction with the {k}th kind of social care" for k in range(10)]


def build_two_lag_fit():
    """The network at lag 2 has the single edge sad -> pain."""
    fit, probability = make_synthetic_panel_fit(NAMES), np.zeros((7, 7))
    probability[1, 4] = 1
    second_lag = make_synthetic_fit(NAMES, probability=probability, directed=True)
    second_lag.design.lag = 2
    get_network(fit).other_networks["lagged 2"] = get_network(second_lag)
    get_network(fit).other_networks["between"] = get_network(fit).other_networks.pop("between")
    return fit


def build_dense_lagged_fit():
    """In `WHEEL_LAYOUT`, the hub has arrows from all sides, so none is free for its label."""
    return make_synthetic_fit(NAMES, probability=np.ones((7, 7)), directed=True)


def build_one_group_edge_fit():
    """The weight of sad - worry is centred on zero where tired is "no", and large where "yes"."""
    table = replace(make_synthetic_table(NAMES, np.random.default_rng(0)), moderators=(3,))
    fit = make_synthetic_moderated_fit(NAMES, table)
    design, draws = fit.design, fit.posterior.draws.toarray()
    untired_code = design.standardizers[3].compute_features(np.zeros(1))[0, 0]
    assert design.find_terms(Kind.PRODUCT).size and untired_code < 0
    noise = np.linspace(-0.05, 0.05, len(draws))
    for predictor, response in [(1, 2), (2, 1)]:
        index = design.starts[predictor] * design.response_count + design.starts[response]
        draws[:, index] = noise - 0.4 * untired_code  # 0.4 is the product's coefficient.
    probability = get_network(fit).node_support.copy()
    probability[1, 2] = probability[2, 1] = 1
    mean = draws.mean(0).reshape(design.feature_count, -1)
    return replace_posterior(fit, draws=sparse.csr_array(draws), mean=mean, probability=probability)


def build_slight_edge_fit():
    """sad - worry is certain and negligible; pain - sleep is certain and large."""
    probability = np.zeros((7, 7))
    probability[1, 2] = probability[4, 5] = 1
    fit = make_synthetic_fit(NAMES, probability=probability)
    design, draws = fit.design, fit.posterior.draws.toarray()
    for predictor, response in [(1, 2), (2, 1)]:
        draws[:, design.starts[predictor] * design.response_count + design.starts[response]] = 0.03
    fit = replace_posterior(
        fit, draws=sparse.csr_array(draws), mean=draws.mean(0).reshape(design.feature_count, -1)
    )
    get_network(fit).largest_weight = np.where(abs(get_network(fit).node_weight) > 0.1, 1.0, 0.05)
    return fit
