"""The prior of every term in every regression, and of the hyperparameters that they share.

The hyperparameters are all that couples the regressions of a complete table.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

from mgm_bayes.regression.design import Design
from mgm_bayes.regression.edge_prior import (
    FIXED,
    FORCED_LOG_ODDS,
    EdgePrior,
    get_common_probability,
    to_log_odds,
)
from mgm_bayes.regression.priors import Laplace, Prior
from mgm_bayes.regression.slab import compute_laplace_scale
from mgm_bayes.regression.terms import Kind
from mgm_bayes.support.arrays import Array

REQUIRED_LOG_ODDS = 1e4
"""Of an edge of prior probability 1 that has a spline term. No likelihood outweighs them, and
unlike `FORCED_LOG_ODDS` they let the data decide which of the edge's two terms are included."""
MAX_RATE = 0.5
"""Above it, a dense table's edges would be selected although their own evidence is against."""
MIN_DEGREE_LIMIT = 8
"""The rate may always expect this many neighbours. More need about 6 log(columns) rows each: past
that, the rate grows and the scale shrinks until thousands of weak edges absorb any misfit."""
MAX_SHAPE = 5.0
"""The slab's shape is uniform from zero to this."""
SPLINE_FRACTION_SHAPES = 1.0, 4.0
"""Of the beta prior on the fraction of edges that have a spline term."""
SPLINE_ONLY_PROBABILITY = 0.15
"""The fraction of spline terms, such as U shapes, that come without a linear term."""
COVARIATE_SPLINE_PROBABILITY = 0.25
INTERCEPT_STD = 1e3  # effectively flat
SHARED = 0.0
"""In `Hyperprior.scale`, marks a term that has the learned slab."""
SCALES = {
    Kind.COVARIATE: 1.0,
    Kind.INTERCEPT: 1.0,
    Kind.SPLINE: 0.2,
    Kind.PRODUCT: 0.15,
    Kind.LEVEL: 1.0,
    Kind.LAG: 0.2,
}
"""The kinds of term that have a Laplace slab of fixed scale."""
SEPARATE_RATE_KINDS = (Kind.PRODUCT, Kind.LAG)
"""The kinds of term that learn an inclusion rate apart from that of the edges."""
AUTOREGRESSIVE_SCALE = 0.5
"""A node's own past is more probable than other edges: it has even odds, and this slab."""


class Hyperprior:
    """A term's log odds are `log_odds[term, column]`, plus those of the learned rate whose index is
    `rate[term, column]` unless that is `FIXED`. Each column's entries are contiguous.

    A neighbour's linear and spline terms are `paired_terms`. Both have the log odds of the edge,
    whose form then has the probabilities of `compute_form_probabilities`.
    """

    def __init__(self, design: Design, prior: Prior) -> None:
        self.design, self.description = design, prior.describe()
        node_count, row_count = design.node_count, design.table.row_count
        self.rate_shapes = 1.0, node_count / 2
        """Of each learned rate's beta prior, which expects about two neighbours for a node."""
        self.scale_range = min(0.25, 1.75 / row_count**0.5), 1.0
        """Of the learned scale's log-uniform prior. A narrow slab is hard to tell from the spike:
        with no floor, the scale shrinks and the rate grows until tiny edges explain the noise."""
        self.fixed_scale = prior.scale
        self.negligible = prior.negligible if isinstance(prior, Laplace) else 0.0
        edges = EdgePrior.from_prior(prior, design.table)
        self.pair_rate_count = edges.coefficient_count
        """How many learned rates belong to pairs. Those of `SEPARATE_RATE_KINDS` come next."""
        max_degree = max(MIN_DEGREE_LIMIT, row_count / (6 * np.log(max(node_count, 2))))
        limit = max_degree / max(node_count - 1, 1) if self.pair_rate_count <= 1 else 1
        self.max_rate = float(min(MAX_RATE, limit))

        shape = len(design.terms), design.column_count
        self.rate = np.full(shape, FIXED, np.int8, order="F")
        self.log_odds = np.full(shape, FORCED_LOG_ODDS, np.float32, order="F")
        self._assign_inclusion(edges, get_common_probability(prior))
        self.scale = self._build_scales()
        self.paired_terms = np.full(len(design.terms), -1)
        """For a node's linear term its spline term, and the reverse; otherwise -1."""
        for column, spline_term in design.spline_terms.items():
            if column < node_count:
                pair = [column, spline_term]
                self.paired_terms[pair] = pair[::-1]
                self.log_odds[pair] = self.log_odds[pair].clip(max=REQUIRED_LOG_ODDS)
        rates = self.rate[design.kinds != Kind.SPLINE]
        self.trial_counts = np.bincount(rates[rates != FIXED], minlength=2)
        """How many indicators share each learned rate."""

    @property
    def meaning(self) -> str:
        if self.negligible:
            return (
                f"the probability that the standardised weight exceeds {self.negligible:g} in size"
            )
        return "the probability that the two columns are directly dependent"

    def _fix_probability(self, index: tuple | np.ndarray, probability: float) -> None:
        self.rate[index], self.log_odds[index] = FIXED, to_log_odds(probability)

    def _assign_inclusion(self, edges: EdgePrior, common_probability: float | None) -> None:
        design, node_count = self.design, self.design.node_count
        terms = np.flatnonzero(design.term_nodes >= 0)
        nodes = design.term_nodes[terms]
        self.rate[terms, :node_count] = edges.level[nodes]
        self.log_odds[terms, :node_count] = edges.offset[nodes]
        # The regression that imputes a covariate expects about two neighbours.
        self._fix_probability(np.s_[terms, node_count:], min(0.5, 2 / node_count))
        is_covariate_spline = (design.kinds == Kind.SPLINE) & (design.term_nodes < 0)
        self._fix_probability(is_covariate_spline, COVARIATE_SPLINE_PROBABILITY)
        for index, kind in enumerate(SEPARATE_RATE_KINDS, self.pair_rate_count):
            if common_probability is None:
                self.rate[design.kinds == kind], self.log_odds[design.kinds == kind] = index, 0
            else:
                self._fix_probability(design.kinds == kind, common_probability)
        if design.pairs.is_lagged:
            probability = 0.5 if common_probability is None else common_probability
            self._fix_probability((terms, nodes), probability)
        self._fix_probability(~design.mask.forbid_pairs(edges.is_forbidden).allowed, 0)

    def _build_scales(self) -> Float[np.ndarray, "terms columns"]:
        design, nodes = self.design, np.arange(self.design.node_count)
        by_term = np.array([SCALES.get(term.kind, SHARED) for term in design.terms], np.float32)
        if self.fixed_scale:  # which applies to three-way terms too
            by_term[design.kinds == Kind.PRODUCT] = SHARED
        scales = np.broadcast_to(by_term[:, None], self.rate.shape)
        if (fixed_scales := design.get_fixed_scales()) or design.pairs.is_lagged:
            scales = scales.copy()
        for term, by_node in fixed_scales.items():
            scales[term, nodes] = np.where(by_node > 0, by_node, 1)
        if design.pairs.is_lagged:
            scales[nodes, nodes] = AUTOREGRESSIVE_SCALE
        return scales

    def compute_edge_probability(self, rates: np.ndarray) -> Float[np.ndarray, "nodes nodes"]:
        """Return each edge's prior probability, given the posterior means of the learned rates."""
        node_count = self.design.node_count
        pairs = np.s_[:node_count, :node_count]
        rate, log_odds = self.rate[pairs], self.log_odds[pairs]
        if self.negligible:
            widths, index = np.unique(self.design.widths[:node_count], return_inverse=True)
            sizes = np.outer(widths, widths)
            laplace_scale = compute_laplace_scale(self.fixed_scale, 0.0, sizes)
            tail_probability = special.gammaincc(sizes, self.negligible / laplace_scale)
            return tail_probability[np.ix_(index, index)] * (log_odds > -FORCED_LOG_ODDS)
        probability, is_fixed = rates[rate], rate == FIXED
        probability[is_fixed] = special.expit(log_odds[is_fixed].astype(float))
        return probability


def compute_form_probabilities(spline_fraction: Array) -> tuple[Array, Array, Array]:
    """Return the probabilities that an edge is linear only, linear and spline, or spline only."""
    spline_only = spline_fraction * SPLINE_ONLY_PROBABILITY
    return 1 - spline_fraction, spline_fraction - spline_only, spline_only
