"""Exact inclusion probabilities under the spike-and-slab prior, for a handful of nodes.

Every node is regressed on the others. Each pattern of included terms gets its marginal
likelihood; the nodes are then independent given the inclusion rates, the spline fraction and
the slab, and those are summed out on Gaussian quadrature grids.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, compress, permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reference import prior
from reference.base import Family
from reference.cubature import make_beta_rule
from reference.evidence import REPEATS, Evidence
from reference.families import family
from reference.regression import Column, build_regression
from reference.special import compute_log_sum_exp, softmax

Term = tuple[int, ...]
SHAPES = 5  # points of the grid in the slab's shape


@dataclass(frozen=True)
class Posterior:
    """Indices are columns of the data. A covariate's row and column are zero."""

    ends: np.ndarray
    """ends[r, t] is the probability that t is in node r's regression."""

    curves: np.ndarray
    """Likewise, that it has a spline term."""

    or_rule_weights: np.ndarray
    """Likewise, the mean of its spline term's `prior.compute_or_rule_weight`."""

    terms: dict[Term, float]
    """The probability of (r, t) as in `ends`, and of (r, s, t), s < t: their product, in r's."""

    weights: dict[Term, np.ndarray]
    """The posterior mean of each term's block, zeros included, with one axis for each index."""

    inclusion: float
    """The posterior mean of the pairs' rate."""

    scale: float
    """The posterior mean of the slab's scale."""

    error: float
    """The largest standard error of integration among the probabilities in `terms`."""

    @property
    def probability(self) -> np.ndarray:
        """Each edge's mean probability over its regressions, weighted towards the OR rule."""
        alone = self.or_rule_weights * (1 - self.ends.T)
        return (self.ends + self.ends.T + alone + alone.T) / 2

    @property
    def triples(self) -> dict[Term, float]:
        """Each sorted triple's probability: the average over the regressions that hold it."""
        ends: dict[Term, list[float]] = {}
        for key in (key for key in self.terms if len(key) == 3):
            ends.setdefault(tuple(sorted(key)), []).append(self.terms[key])
        return {triple: float(np.mean(result)) for triple, result in ends.items()}

    @property
    def edge_weight(self) -> np.ndarray:
        """The mean weight over the two regressions; for a block, the norm of that mean."""
        matrix = np.zeros_like(self.ends)
        for r, t in (key for key in self.weights if len(key) == 2):
            block = (self.weights[r, t] + self.weights[t, r].T) / 2
            matrix[r, t] = block.item() if block.size == 1 else np.linalg.norm(block)
        return matrix


def compute_edge_probabilities(
    families: Sequence[str | Family],
    data: ArrayLike,
    inclusion: float | None = None,
    scale: float | None = None,
    *,
    moderators: Sequence[int] = (),
    covariates: Sequence[int] = (),
    log_exposure: np.ndarray | None = None,
    excluded: Sequence[tuple[int, int]] = (),
    edges: dict[tuple[int, int], float] | None = None,
    knots: Mapping[int, np.ndarray] | None = None,
    counts: ArrayLike = 1.0,
    a: float = 1.0,
    b: float | None = None,
    ceiling: float | None = None,
    lo: float | None = None,
    hi: float = 1.0,
    tolerance: float = 0.001,
    seed: int = 0,
) -> Posterior:
    """The posterior for `data`, of shape (rows, columns), with a family for every column.

    A given `inclusion` is the prior probability of every term. Otherwise the pairs share one
    rate and the triples another, each Beta(a, b) cut off at `ceiling`, with b half the number of
    nodes by default. `edges`
    fixes the prior probability of single pairs. A given `scale` is that of a Laplace slab. Else it
    is log-uniform from `lo`, by default min(0.25, 1.75 / √rows), to `hi`, and the shape is
    uniform. `knots` gives some columns a spline, on the scale of their features. `counts`, which
    broadcasts against the data, multiplies each cell's log-likelihood: by its row's weight, or by
    one over its column's dispersion. `excluded` lists pairs (node, covariate) in which the node is
    not regressed on the covariate.

    Integration goes on until `error` is below `tolerance` or the largest lattices
    have been used.
    """
    values = np.asarray(data, float)
    columns = [
        Column.from_values(family(f), x, True) for f, x in zip(families, values.T, strict=True)
    ]
    names = [r for r in range(len(columns)) if r not in covariates]
    spline_basis = {
        t: prior.compute_spline_basis(columns[t].features[0], index)
        for t, index in (knots or {}).items()
    }
    shapes = a, b or len(names) / 2, ceiling or prior.compute_max_rate(len(values), len(names))
    blocks = {
        r: [
            x
            for x in _make_blocks(r, columns, names, moderators, spline_basis)
            if x.key not in excluded
        ]
        for r in names
    }
    grid = _HyperparameterGrid(
        blocks, inclusion, shapes, *_make_slab_grid(len(values), scale, lo, hi), edges or {}
    )
    rng, counts = np.random.default_rng(seed), np.broadcast_to(counts, values.shape)
    nodes = [_Node(columns[r], blocks[r], log_exposure, counts[:, r], grid, rng) for r in names]
    while True:
        weight = grid.compute_posterior(nodes, slice(None))
        error = _compute_jackknife_error(grid, nodes)
        if error <= tolerance or not _refine_worst_integral(nodes, weight):
            break
    result = {
        key: value for node in nodes for key, value in node.compute_probabilities(weight).items()
    }
    ends, curves, abstentions = np.zeros((3, len(columns), len(columns)))
    for r, t in permutations(names, 2):
        ends[r, t] = result[r, t]
    for node in nodes:
        for (r, t), (spline_probability, or_rule_weight) in node.compute_spline_means(
            weight
        ).items():
            curves[r, t], abstentions[r, t] = spline_probability, or_rule_weight
    weights = {key: value for node in nodes for key, value in node.compute_weights(weight).items()}
    rate, mean_scale = weight.sum(1) @ grid.rates[:, 0], weight.sum(0) @ grid.slabs[0]
    return Posterior(
        ends, curves, abstentions, result, weights, float(rate), float(mean_scale), error
    )


class _Block(NamedTuple):
    """Some features that may be in a node's regression."""

    kind: str
    """One of "linear" (products too), "spline", "covariate" and "covariate spline"."""
    key: Term
    """The node, then the columns that the features are made from."""
    shape: list[int]
    features: np.ndarray


def _make_blocks(
    r: int,
    columns: list[Column],
    names: list[int],
    moderators: Sequence[int],
    bends: dict[int, np.ndarray],
) -> list[_Block]:
    """The other columns, their products with a moderator, and their spline terms."""
    others = [t for t in range(len(columns)) if t != r]
    pairs = combinations([t for t in others if t in names], 2)
    terms = [*((t,) for t in others), *(pair for pair in pairs if set(pair) & set(moderators))]
    linear_blocks = [
        _Block(
            "linear" if term[0] in names else "covariate",
            (r, *term),
            [columns[t].family.width for t in (r, *term)],
            _compute_features([columns[t] for t in term]),
        )
        for term in terms
    ]
    return linear_blocks + [
        _Block("spline" if t in names else "covariate spline", (r, t), [], bends[t])
        for t in others
        if t in bends
    ]


def _make_slab_grid(
    rows: int, scale: float | None, lo: float | None, hi: float
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The scales and shapes that the slab may have, and their prior weights."""
    if scale is not None:
        return (np.array([scale]), np.zeros(1)), np.ones(1)
    lo = lo or min(0.25, 1.75 / rows**0.5)
    position, weight = make_beta_rule(1, 1, 3 + int(5 * np.log(hi / lo)))
    shape, shape_weight = make_beta_rule(1, 1, SHAPES)
    scales = np.repeat(lo * (hi / lo) ** position, SHAPES)
    shapes = np.tile(prior.MAX_SHAPE * shape, len(position))
    return (scales, shapes), np.outer(weight, shape_weight).ravel()


def _make_rate_rule(a: float, b: float, ceiling: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights for Beta(a, b) cut off at the ceiling."""
    position, weight = make_beta_rule(a, 1, size)
    return position * ceiling, weight * (1 - position * ceiling) ** (b - 1)


class _HyperparameterGrid:
    """The prior of what the nodes share: (pairs' rate, triples' rate, spline fraction) by slab."""

    def __init__(
        self,
        blocks: dict[int, list[_Block]],
        inclusion: float | None,
        shapes: tuple[float, float, float],
        slabs: tuple[np.ndarray, np.ndarray],
        slab_weights: np.ndarray,
        edges: dict[tuple[int, int], float],
    ) -> None:
        kinds = [(block.kind, len(block.key)) for current in blocks.values() for block in current]
        # The evidence is a polynomial in each rate, with a degree for each term that uses it.
        rules = [
            _make_rate_rule(
                *shapes, uses // 2 + 4 if (uses := kinds.count(("linear", order))) else 1
            )
            if inclusion is None
            else (np.array([inclusion]), np.ones(1))
            for order in (2, 3)
        ]
        rules.append(
            make_beta_rule(*prior.SPLINE_FRACTION_SHAPES, kinds.count(("spline", 2)) // 2 + 1)
        )
        self.rates = np.array(list(product(*(points for points, _ in rules))))
        weights = np.prod(list(product(*(weight for _, weight in rules))), axis=1)
        self.slabs, self.log_prior = slabs, np.log(np.outer(weights, slab_weights))
        self.edges = {frozenset(pair): probability for pair, probability in edges.items()}

    def compute_pattern_probability(self, blocks: list[_Block], pattern: np.ndarray) -> np.ndarray:
        """The prior probability that just these blocks are in, at each set of rates."""
        result = {(block.kind, block.key): on for block, on in zip(blocks, pattern, strict=True)}
        probability = np.ones(len(self.rates))
        for (kind, key), on in result.items():
            if kind == "linear":
                fraction = self.rates[:, 2] * (("spline", key) in result)
                has_spline = result.get(("spline", key), False)
                probability *= prior.compute_form_probability(
                    on, has_spline, self.get_prior_probability(key), fraction
                )
            elif kind == "covariate spline":
                probability *= (
                    prior.COVARIATE_SPLINE_PROBABILITY
                    if on
                    else 1 - prior.COVARIATE_SPLINE_PROBABILITY
                )
        return probability

    def get_slab(self, block: _Block) -> tuple[np.ndarray, np.ndarray]:
        if block.kind == "linear":
            learned = len(self.slabs[0]) > 1
            apart = np.array([prior.PRODUCT_SCALE]), np.zeros(1)
            return apart if len(block.key) == 3 and learned else self.slabs
        scale = prior.COVARIATE_SCALE if block.kind == "covariate" else prior.SPLINE_SCALE
        return np.array([scale]), np.zeros(1)

    def get_prior_probability(self, key: Term) -> np.ndarray:
        """A term's prior probability at each pair of rates."""
        rate = self.rates[:, len(key) - 2]
        return (
            np.full_like(rate, self.edges[frozenset(key)]) if frozenset(key) in self.edges else rate
        )

    def compute_posterior(self, nodes: list[_Node], repeats: slice | np.ndarray) -> np.ndarray:
        log_joint = self.log_prior + sum(
            compute_log_sum_exp(node.compute_log_joint(repeats)) for node in nodes
        )
        return softmax(log_joint.ravel()).reshape(log_joint.shape)


class _Node:
    """One node's evidence for each pattern of its terms."""

    def __init__(
        self,
        node: Column,
        blocks: list[_Block],
        log_exposure: np.ndarray | None,
        counts: np.ndarray,
        grid: _HyperparameterGrid,
        rng: np.random.Generator,
    ) -> None:
        self.blocks = blocks
        choices = [[True] if block.kind == "covariate" else [False, True] for block in blocks]
        self.patterns = np.array(list(product(*choices)))
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(
                [grid.compute_pattern_probability(blocks, p) for p in self.patterns]
            )
        self.evidence = []
        for pattern in self.patterns:
            selected = list(compress(blocks, pattern))
            regression = build_regression(
                node, [block.features for block in selected], log_exposure
            )
            regression.counts = counts
            slabs = [grid.get_slab(block) for block in selected]
            self.evidence.append(Evidence(regression, slabs, len(grid.slabs[0]), rng))

    def compute_log_joint(self, repeats: slice | np.ndarray) -> np.ndarray:
        """log P(pattern, data | rates, scale) + a constant: shape (patterns, rates, scales)."""
        log_mass = np.array([compute_log_sum_exp(item.log_mass[repeats]) for item in self.evidence])
        return self.log_prior[:, :, None] + log_mass[:, None]

    def compute_pattern_posterior(
        self, weight: np.ndarray, repeats: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        """P(pattern, scale | data), given the grid's posterior."""
        return (softmax(self.compute_log_joint(repeats)) * weight).sum(1)

    def compute_probabilities(
        self, weight: np.ndarray, repeats: slice | np.ndarray = slice(None)
    ) -> dict[Term, float]:
        posteriors, keys = (
            self.compute_pattern_posterior(weight, repeats).sum(1),
            [block.key for block in self.blocks],
        )
        return {
            block.key: float(
                posteriors @ self.patterns[:, [key == block.key for key in keys]].any(1)
            )
            for block in self.blocks
            if block.kind == "linear"
        }

    def compute_spline_means(self, weight: np.ndarray) -> dict[Term, tuple[float, float]]:
        """Return each neighbour's probability of a spline term, and its mean OR-rule weight."""
        posteriors, or_rule_weight = (
            self.compute_pattern_posterior(weight),
            np.zeros(len(self.blocks)),
        )
        for pattern, fraction, item in zip(self.patterns, posteriors, self.evidence, strict=True):
            or_rule_weight[pattern] += np.einsum(
                "s,rs,rsk->k", fraction, softmax(item.log_mass), item.or_rule_weight
            )
        result = zip(self.blocks, posteriors.sum(1) @ self.patterns, or_rule_weight, strict=True)
        return {
            block.key: (spline_probability, mean)
            for block, spline_probability, mean in result
            if block.kind == "spline"
        }

    def compute_weights(self, weight: np.ndarray) -> dict[Term, np.ndarray]:
        means = {
            block.key: np.zeros(block.shape) for block in self.blocks if block.kind == "linear"
        }
        for pattern, fraction, item in zip(
            self.patterns, self.compute_pattern_posterior(weight), self.evidence, strict=True
        ):
            theta = np.einsum("s,rs,rsk->k", fraction, softmax(item.log_mass), item.mean)
            for group, block in enumerate(compress(self.blocks, pattern), 1):
                if block.kind == "linear":
                    means[block.key] += theta[item.regression.groups == group].reshape(block.shape)
        return means


def _compute_features(factors: list[Column]) -> np.ndarray:
    """A column's features, or the products of two columns' features."""
    if len(factors) == 1:
        return factors[0].features
    first, second = (factor.features for factor in factors)
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _compute_jackknife_error(grid: _HyperparameterGrid, nodes: list[_Node]) -> float:
    """The largest standard error of a probability, from leaving out each repeat in turn."""
    answers = []
    for retained in ~np.eye(REPEATS, dtype=bool):
        weight = grid.compute_posterior(nodes, retained)
        answers.append(
            [p for node in nodes for p in node.compute_probabilities(weight, retained).values()]
        )
    return float(np.sqrt((REPEATS - 1) * np.var(answers, axis=0).max()))


def _refine_worst_integral(nodes: list[_Node], weight: np.ndarray) -> bool:
    """Refine the integral that adds most to the error, unless none can be refined."""
    errors = {
        item: fraction @ item.log_mass.std(0) * max(1 - fraction.sum(), 0.01)
        for node in nodes
        for item, fraction in zip(
            node.evidence, node.compute_pattern_posterior(weight), strict=True
        )
    }
    worst = max(errors, key=errors.__getitem__)
    if not worst.sizes:
        return False
    worst.refine()
    return True
