"""The reference's penalised estimators, against other libraries and against their definitions."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg
from sklearn.linear_model import Lasso, LogisticRegression

import reference
from reference import family

ROWS = 150
PENALTY = 0.03
MIX = [
    (family("gaussian", deviation=1.5), [1.0]),
    (family("bernoulli"), [0.0]),
    (family("ising"), [0.2]),
    (family("binomial", trials=5), [-0.5]),
    (family("poisson"), [0.8]),
    (family("negative_binomial", size=3), [-0.9]),
    (family("gamma", shape=2), [-1.2]),
    (family("exponential"), [-1.0]),
    (family("truncated_poisson", truncation=4), [0.5]),
    (family("chi_squared"), [1.0]),
    (family("ordinal", levels=4), [0.0]),
    (family("categorical", levels=3), [0.3, -0.5]),
    (family("beta"), [1.0, 2.0]),
]
FAMILIES = [node for node, _ in MIX]
SCALAR = FAMILIES[:8]  # their statistic is x, or x / 1.5


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    common = rng.uniform(-0.5, 0.5, ROWS)
    return np.column_stack([node.draw(rng, np.c_[eta] + common) for node, eta in MIX])


@pytest.fixture(scope="module")
def statistics(data):
    return data[:, :8] / np.r_[1.5, np.ones(7)]


@pytest.fixture(scope="module")
def scalar(data):
    return reference.fit_nodewise(SCALAR, data[:, :8], PENALTY)


def get_parameters(solution, r):
    return np.r_[solution.intercepts[r], np.delete(solution.weights[r], r)]


def fit_logistic(predictors, y, strength):
    return LogisticRegression(
        alpha=ROWS * strength,
        l1_ratio=1,
        solver="saga",
        tol=1e-11,
        max_iter=10**5,
        random_state=0,
    ).fit(predictors, y)


def test_a_gaussian_node_is_scikit_learns_lasso(statistics, scalar):
    peer = Lasso(PENALTY, tol=1e-13).fit(statistics[:, 1:], statistics[:, 0])
    assert 0 < np.count_nonzero(peer.coef_) < 7
    np.testing.assert_allclose(get_parameters(scalar, 0), [peer.intercept_, *peer.coef_], atol=1e-6)


@pytest.mark.parametrize(("r", "spacing"), [(1, 1), (2, 2)], ids=["bernoulli", "ising"])
def test_a_binary_node_is_scikit_learns_logistic_lasso(statistics, scalar, r, spacing):
    peer = fit_logistic(np.delete(statistics, r, 1), statistics[:, r], PENALTY / spacing)
    assert 0 < np.count_nonzero(peer.coef_) < 7
    expected = np.r_[peer.intercept_, peer.coef_[0]] / spacing
    np.testing.assert_allclose(get_parameters(scalar, r), expected, atol=1e-6)


def test_a_poisson_node_is_statsmodels_lasso_with_two_penalties(data):
    families, x = ["poisson", "poisson", "bernoulli", "ising"], data[:, [4, 3, 1, 2]]
    exposure = np.linspace(-0.3, 0.3, ROWS)
    penalty = reference.make_penalty_by_family(families, within=0.01, between=0.08)
    ours = get_parameters(reference.fit_nodewise(families, x, penalty, log_exposure=exposure), 0)
    peer = sm.Poisson(x[:, 0], sm.add_constant(x[:, 1:]), offset=exposure).fit_regularized(
        alpha=ROWS * np.array([0, 0.01, 0.08, 0.08]), acc=1e-14, disp=False, trim_mode="off"
    )
    assert 1 < np.count_nonzero(ours) < 4
    np.testing.assert_allclose(ours, peer.params, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The .* link function does not respect the domain")
def test_unpenalised_nodes_are_statsmodels_canonical_regressions(data, statistics):
    solution = reference.fit_nodewise(SCALAR, data[:, :8], 0)
    kinds, links = sm.families, sm.families.links
    peers = {
        3: (kinds.Binomial(), np.c_[data[:, 3], 5 - data[:, 3]], 1),
        4: (kinds.Poisson(), data[:, 4], 1),
        5: (kinds.NegativeBinomial(links.NegativeBinomial(1 / 3), alpha=1 / 3), data[:, 5], 1),
        6: (kinds.Gamma(), data[:, 6], -2),  # 1 / mean is -η / shape
        7: (kinds.Gamma(), data[:, 7], -1),
    }
    for r, (kind, y, factor) in peers.items():
        model = sm.GLM(y, sm.add_constant(np.delete(statistics, r, 1)), kind)
        ours = get_parameters(solution, r)
        # From its own start, statsmodels steps to negative means on the exponential node.
        peer = model.fit(start_params=0.8 * ours / factor if factor < 0 else None, tol=1e-13)
        np.testing.assert_allclose(ours, factor * peer.params, atol=1e-6)


def test_an_unpenalised_categorical_node_is_statsmodels_multinomial_logit(data):
    solution = reference.fit_nodewise(
        [FAMILIES[11], "bernoulli", "poisson"], data[:, [11, 1, 4]], 0
    )
    peer = sm.MNLogit(data[:, 11], sm.add_constant(data[:, [1, 4]])).fit(disp=False, tol=1e-12)
    ours = np.c_[solution.intercepts[0], solution.weights[:2, 2:]]
    np.testing.assert_allclose(ours, peer.params.T, atol=1e-6)


def test_a_free_deviation_solves_the_lasso_that_it_implies(data):
    families, x = ["gaussian", *SCALAR[1:]], data[:, :8]
    solution = reference.fit_nodewise(families, x, PENALTY)
    y = x[:, 0] / solution.deviations[0]
    peer = Lasso(PENALTY, tol=1e-13).fit(x[:, 1:], y)
    np.testing.assert_allclose(
        get_parameters(solution, 0), [peer.intercept_, *peer.coef_], atol=1e-6
    )
    assert np.mean(y * (y - peer.predict(x[:, 1:]))) == pytest.approx(1)  # stationary in σ


def test_standardising_is_the_lasso_on_standardised_columns(data):
    solution = reference.fit_nodewise(SCALAR, data[:, :8], PENALTY, standardise=True)
    spread = data[:, :8].std(0)
    others = np.delete(data[:, :8] / spread, 1, 1)
    peer = fit_logistic(others, data[:, 1], PENALTY * spread[1])
    ours = np.delete(solution.coefficients[1], 1)
    np.testing.assert_allclose(ours, peer.coef_[0] * spread[1], atol=1e-6)


def compute_loss_gradient(solution, data):
    """Of the summed losses, by each node's natural weights. Intercepts must be stationary."""
    statistics = reference.Joint(FAMILIES, {}).compute_statistics(data)
    spans = np.split(np.arange(statistics.shape[1]), np.cumsum([f.width for f in FAMILIES])[:-1])
    residuals = []
    for node, span, intercept in zip(FAMILIES, spans, solution.intercepts, strict=True):
        if len(intercept) > node.width:
            node, intercept = family("ordinal", levels=4, base=(0, *intercept)), np.zeros(1)
        eta = intercept[:, None] + solution.weights[span] @ statistics.T
        residuals.append(node.compute_mean(eta) - statistics.T[span])
    np.testing.assert_allclose(np.vstack(residuals).mean(1), 0, atol=1e-8)
    return np.vstack(residuals) @ statistics / ROWS, spans


@pytest.mark.parametrize("solve", [reference.fit_nodewise, reference.fit_shared])
def test_every_family_meets_the_kkt_conditions(data, solve):
    solution = solve(FAMILIES, data, 0.05)
    assert solution.kkt_residual < 1e-9
    gradient, spans = compute_loss_gradient(solution, data)
    if solve is reference.fit_shared:
        np.testing.assert_allclose(solution.weights, solution.weights.T, atol=1e-12)
        gradient = gradient + gradient.T
    contrasts = linalg.block_diag(*(node.contrasts for node in FAMILIES))
    gradient = contrasts @ gradient @ contrasts.T
    assert 0.2 < (solution.norms > 0).mean() < 0.8
    for r, t in np.argwhere(~np.eye(len(spans), dtype=bool)):
        block = np.ix_(spans[r], spans[t])
        strength = 0.05 * gradient[block].size ** 0.5
        if solution.norms[r, t] == 0:
            assert np.linalg.norm(gradient[block]) <= strength
        else:
            direction = solution.coefficients[block] / solution.norms[r, t]
            np.testing.assert_allclose(gradient[block], -strength * direction, atol=1e-8)


@pytest.mark.parametrize("standardise", [False, True])
def test_no_level_is_special(data, standardise):
    relabelled = data.copy()
    relabelled[:, 11] = (data[:, 11] + 1) % 3
    first, second = (
        reference.fit_nodewise(FAMILIES, x, PENALTY, standardise=standardise)
        for x in (data, relabelled)
    )
    assert first.norms[11].any() and first.norms[:, 11].any()
    np.testing.assert_allclose(first.norms, second.norms, atol=1e-7)


def test_shared_weights_need_a_deviation(data):
    with pytest.raises(ValueError, match="deviation"):
        reference.fit_shared(["gaussian", "bernoulli"], data[:, :2], PENALTY)
