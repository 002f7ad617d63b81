"""A posterior over graphs. Nothing is computed until it is asked for."""

from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from mgm_bayes.errors import InputError
from mgm_bayes.regression import weights
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.posterior import Posterior
from mgm_bayes.regression.priors import Prior
from mgm_bayes.regression.weights import Estimate
from mgm_bayes.results import draws, equivalence, evidence, shapes
from mgm_bayes.results.network import Network, Pairs
from mgm_bayes.support.labels import format_name_list, pluralize

COLUMNS = (
    *("source", "target", "probability", "mcse", "weight", "lower", "upper", "sign"),
    *("bayes_factor", "evidence", "selected", "curved", "negligible"),
)
MAX_EXCEEDANCE_PROBABILITY = 0.05
"""An edge is not ruled out while it has this probability of being large, as a spline may."""


class PosteriorNetwork(Network):
    """Every summary is of the mixture of an edge's two ends that `regression.ends` describes."""

    kind = "Fit"

    def __init__(self, design: Design, prior: Prior, posterior: Posterior) -> None:
        super().__init__(design)
        self.prior = prior
        self.posterior = posterior

    @cached_property
    def estimate(self) -> Estimate:
        posterior = self.posterior
        return Estimate(posterior.mean, posterior.parameters.mean(0, float), posterior.variance)

    @property
    def coefficient_draws(self) -> tuple[sparse.csr_array, np.ndarray]:
        return self.posterior.draws, self.posterior.parameters

    @property
    def node_support(self) -> np.ndarray:
        return self.posterior.probability

    @cached_property
    def node_selected(self) -> np.ndarray:
        return self.posterior.probability > 0.5

    @property
    def node_curved(self) -> np.ndarray:
        return self.posterior.curved

    @cached_property
    def node_signed(self) -> np.ndarray:
        confidence = 0.0 if self._has_legacy_signs else shapes.REVERSAL_CONFIDENCE
        reversals = shapes.find_reversals(self.design, self.posterior, confidence)
        return weights.has_sign(self.design) & ~reversals

    @property
    def _has_legacy_signs(self) -> bool:
        """Whether this fit was saved by release 0.2, whose weights it must keep."""
        return self.posterior.run.get("legacy_signs", False)

    @cached_property
    def _linear_weight(self) -> np.ndarray:
        """The linear terms' posterior mean: each edge's average slope, by least squares."""
        return self._clip_partial_correlations(
            weights.compute_edge_weights(self.design, self.estimate)
        )

    def _clip_partial_correlations(
        self, values: np.ndarray, pairs: np.ndarray | None = None
    ) -> np.ndarray:
        """Clip, in place, the linear weights between Gaussian nodes to [-1, 1].

        With few rows, two separate regressions can imply a larger one. `pairs` has each value's
        flat index, unless `values` is the whole (nodes, nodes) matrix.
        """
        if self.design.pairs.is_lagged or self._has_legacy_signs:
            return values
        gaussian = np.array(
            [
                x.family.distribution.is_quadratic and x.family.has_free_parameters
                for x in self.table.nodes
            ]
        )
        both = np.outer(gaussian, gaussian)
        return values.clip(-1, 1, out=values, where=both if pairs is None else both.flat[pairs])

    @cached_property
    def node_weight(self) -> np.ndarray:
        linear = self._linear_weight
        if self.node_signed.all() and not self.design.spline_terms:
            return linear
        # A line's mean is known from every sweep, and the rest from the thinned draws. The mean of
        # a norm, unlike the norm of a mean, is what its interval surrounds.
        whole = self.to_pair_matrix(self.edge_draws.mean(0))
        whole += self.node_signed * (linear - self.to_pair_matrix(self._line_draws.mean(0)))
        if self._has_legacy_signs:
            return whole
        # Where the draws differ in sign, large spline terms can outweigh the average slope.
        return np.where(self.node_signed & (whole * linear < 0), -whole, whole)

    @cached_property
    def _line_draws(self) -> sparse.csr_array:
        lines = draws.collect_nodewise_draws(self.design, self.posterior)
        self._clip_partial_correlations(lines.data, lines.indices)
        return lines

    @cached_property
    def edge_draws(self) -> sparse.csr_array:
        """Draws of the weights, laid out as `draws.collect_nodewise_draws` says."""
        if not self.design.spline_terms:
            return self._line_draws
        lines = self._line_draws
        slopes = lines.sum(0) if self._has_legacy_signs else self._linear_weight.ravel()
        return draws.add_spline_draws(self.design, self.posterior, lines, slopes, self.node_signed)

    @cached_property
    def largest_weight(self) -> np.ndarray:
        """(nodes, nodes): the largest linear weight that the data do not rule out."""
        return equivalence.compute_weight_bounds(self.design, self.posterior, self.estimate)

    def to_pair_matrix(self, by_pair: np.ndarray) -> np.ndarray:
        """A value for each column of `edge_draws`, as a (nodes, nodes) array."""
        return draws.build_pair_matrix(self.design, slice(None), by_pair)

    def compute_exceedance_probability(self, weight: float | np.ndarray) -> np.ndarray:
        """(nodes, nodes): the probability of an edge of this size or more."""
        samples, least = self.edge_draws, np.broadcast_to(weight, self.node_support.shape)
        large = samples.indices[np.abs(samples.data) >= least.flat[samples.indices]]
        return self.to_pair_matrix(
            np.bincount(large, minlength=samples.shape[1]) / samples.shape[0]
        )

    @property
    def negligible(self) -> float:
        """The size up to which a coefficient counts as no edge."""
        return getattr(self.prior, "negligible", 0.0)

    @property
    def support_label(self) -> str:
        return "probability of a non-negligible weight" if self.negligible else "edge probability"

    @property
    def converged(self) -> bool:
        """Whether the run met its stopping rule."""
        return self.posterior.run["converged"]

    @property
    def edge_probability(self) -> pd.DataFrame:
        """The posterior probability of each edge; `summary()` says what counts as one."""
        return self.support

    def edges(
        self, fdr: float | None = None, *, interval: float = 0.95, min_weight: float | None = None
    ) -> pd.DataFrame:
        """One row per pair of columns, the most probable first.

        With `fdr`, only the largest set of selected edges whose expected false discovery rate is at
        most that. `lower` and `upper` bound the central `interval` of the weight, counting the
        draws where it is zero. `negligible` is whether the data rule out a weight of `min_weight`,
        0.1 by default. Giving it adds `at_least`, the probability of that weight or a larger one.
        """
        if not (min_weight is None or (isinstance(min_weight, Real) and 0 <= min_weight < np.inf)):
            raise InputError(f"min_weight is {min_weight!r}; give a number from 0, such as 0.1.")
        pairs = self.rank_pairs() if fdr is None else self._select_discoveries(fdr)
        table = self.build_pair_columns(*pairs)
        table["probability"] = self.select_pairs(self.node_support, pairs)
        table["mcse"] = self.select_pairs(self.posterior.mcse, pairs)
        table["curved"] = self.select_pairs(self.node_curved, pairs)
        columns, bounds = draws.compute_column_quantiles(self.edge_draws, interval)
        for name, bound in zip(("lower", "upper"), bounds, strict=True):
            table[name] = self.select_pairs(
                draws.build_pair_matrix(self.design, columns, bound), pairs
            )
        table["bayes_factor"], table["evidence"] = self.classify_pairs(pairs, min_weight)
        table["negligible"] = self.reindex_to_labels(self.find_negligible(min_weight))[pairs]
        table = {name: table[name] for name in COLUMNS}
        if min_weight is not None:
            table["at_least"] = self.select_pairs(
                self.compute_exceedance_probability(min_weight), pairs
            )
        return pd.DataFrame(table, copy=False)

    def classify_pairs(
        self, pairs: Pairs, min_weight: float | None = None
    ) -> tuple[np.ndarray, pd.Categorical]:
        """The Bayes factors and verdicts of pairs of positions in `labels`."""
        posterior = self.posterior
        probability, mcse, prior = (
            self.select_pairs(matrix, pairs)
            for matrix in (posterior.probability, posterior.mcse, posterior.prior_probability)
        )
        sweeps = posterior.run["chains"] * posterior.run["sweeps"]
        factors = evidence.compute_bayes_factors(probability, mcse, prior, sweeps)
        negligible = self.reindex_to_labels(self.find_negligible(min_weight))[pairs]
        return factors, evidence.classify_evidence(factors, probability, negligible)

    def find_negligible(self, min_weight: float | None = None) -> np.ndarray:
        """(nodes, nodes): whether the data rule out a weight of `min_weight`.

        False for a pair of prior probability zero, whose spline term was never sampled.
        """
        min_weight = evidence.MIN_WEIGHT if min_weight is None else min_weight
        threshold = equivalence.compute_min_effect_size(
            self.design, self.posterior.variance, min_weight
        )
        small = (self.largest_weight < threshold) & (
            self.compute_exceedance_probability(threshold) < MAX_EXCEEDANCE_PROBABILITY
        )
        return small & (self.posterior.prior_probability > 0)

    def _select_discoveries(self, fdr: float) -> Pairs:
        descending = np.sort(self.node_support[self.select_unique_pairs(self.node_selected)])[::-1]
        count = evidence.count_discoveries(descending, fdr)
        first, second = self.rank_pairs(least=descending[:count].min(initial=1))
        return first[:count], second[:count]

    def get_run_warnings(self) -> list[str]:
        if self.converged:
            return []
        run = self.posterior.run
        warning = "The run ended before its stopping rule was met, so another seed may give other "
        if not run.get("unsettled"):
            return [warning + "probabilities. Raise max_sweeps."]
        names = format_name_list(self.table.columns[column].name for column in run["unsettled"])
        enough = float(f"{1.5 * run['sweeps'] * run['shortfall']:.1e}")
        return [
            warning + f"probabilities or weights for the edges of {names}. Raise max_sweeps, to "
            f"about {enough:,.0f}; or, in those columns, merge rare levels and leave out any that "
            "others nearly determine."
        ]

    def describe_estimation(self) -> list[str]:
        run = self.posterior.run
        sentences = [f"Each node was regressed on the others. The prior was {run['prior']}."]
        if self.design.spline_terms:
            sentences.append(
                "Each effect was linear or a natural cubic spline, and the proportion of spline "
                "terms was learned."
            )
        if len(widened := np.flatnonzero(self.posterior.dispersion > 1)):
            names = format_name_list(self.table.columns[column].name for column in widened)
            sentences.append(
                f"{names} varied more than the family allows, by up to "
                f"{self.posterior.dispersion.max():.3g} times, and the likelihood was tempered to "
                "match."
            )
        sentences += [
            "The two estimates of each edge were mixed, which gives a pseudo-posterior.",
            f"The {run['sampler']} sampler ran {pluralize(run['chains'], 'chain')} of "
            f"{run['sweeps']:,} sweeps after {run['warmup']:,} of warm-up, from seed "
            f"{run['seed']}.",
            self.describe_stopping(),
            self.describe_probability(),
            "Edges above 0.5 were selected. The evidence is 'present' if the Bayes factor is also "
            f"at least {evidence.THRESHOLD:g}. An unselected edge is 'absent' if the data rule out "
            f"a weight of {evidence.MIN_WEIGHT:g} and, between rare events, an odds ratio of "
            f"{equivalence.ODDS_RATIO:g}.",
        ]
        if self.table.summary.missing_counts.any():
            sentences.append("Missing cells were imputed in the sampler, as missing at random.")
        return sentences

    def describe_probability(self) -> str:
        return f"Each edge is given {self.posterior.run['meaning']}."

    def describe_stopping(self) -> str:
        outcome = "stopping rule was met" if self.converged else "budget of sweeps was spent"
        error, tolerance = self.posterior.mcse.max(), self.posterior.run["tolerance"]
        rough = not self.converged and error <= tolerance and self.posterior.run.get("unsettled")
        weights = ", but some selected weights have too few effective draws" if rough else ""
        return (
            f"The {outcome}: the largest Monte Carlo error is {error:.2g}, for a tolerance of "
            f"{tolerance:.3g}{weights}."
        )
