"""One chain's block of sweeps: draw the working sets, allocate, and call the compiled kernel."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from mgm_bayes.regression.hyperprior import FORCED_LOG_ODDS, INTERCEPT_STD
from mgm_bayes.sampler.kernel import quadratic, scan, sweep, working_set
from mgm_bayes.sampler.kernel.distributions import VECTOR_SIZE
from mgm_bayes.sampler.kernel.hyperparameters import RATE_COUNTS
from mgm_bayes.sampler.kernel.quadratic import QuadraticCoefficients
from mgm_bayes.sampler.kernel.records import (
    ALWAYS,
    CHUNK_ROW_COUNT,
    FLAT,
    LAYOUT,
    NORMAL,
    SELECTED,
    SUM_COUNT,
    TERM,
    RowData,
    WorkingSets,
    Workspace,
)
from mgm_bayes.sampler.kernel.sweep import MAX_WINDOW, SweepBuffers, SweepInput, SweepOutput
from mgm_bayes.sampler.problem import Problem
from mgm_bayes.sampler.state import ChainState, Sample, SparseCoefficients

FLAT_STD = 1e6
"""Of the prior on free parameters."""

type ByTerm = Float[np.ndarray, "nodes terms"]


class ProposalParameters(NamedTuple):
    """What the chains have adapted together. None of it depends on a chain's current state."""

    tunings: np.ndarray
    """Of `NODE_TUNING`."""
    probability: ByTerm
    """The largest of a term's estimated, screened and swap probabilities."""
    screened_probability: ByTerm
    typical_norm: ByTerm
    quadratic: QuadraticCoefficients


class Block:
    """Working sets for all nodes, and the sweeps that run on them."""

    def __init__(
        self,
        problem: Problem,
        data: RowData,
        proposal: ProposalParameters,
        sample: Sample,
        rng: np.random.Generator,
        forced: Bool[np.ndarray, "nodes terms"] | None = None,
    ) -> None:
        """`data` has this chain's features. The selected terms in `forced` are always included."""
        self.problem, self.data, self.proposal, self.rng = problem, data, proposal, rng
        self.working_sets, self.coefficient_indices = self._draw_working_sets(sample)
        self.layouts = self.working_sets.layouts[:-1]
        position = np.arange(data.free_indices.shape[1])
        self.is_free = data.free_indices >= 0
        self.free_positions = (self.layouts["coefficient_start"][:, None] + position) * self.is_free
        self._load_sample(sample)
        self._describe_terms(forced)
        self.workspace = self._allocate_workspace()

    def _draw_working_sets(self, sample: Sample) -> tuple[WorkingSets, np.ndarray]:
        problem, (node_count, term_count) = self.problem, self.problem.log_odds.shape
        layouts = np.zeros(node_count + 1, LAYOUT)
        selected = np.empty(node_count * (term_count + 1), np.int32)  # mostly never touched
        working_set.select_terms(
            problem.nodes,
            self.proposal.tunings,
            problem.design_terms,
            problem.feature_terms,
            problem.log_odds,
            self.proposal.probability,
            sample.coefficients.indices,
            np.zeros(term_count, bool),
            np.empty(term_count, int),
            layouts,
            selected,
            self.rng,
        )
        totals = layouts[-1]
        sets = WorkingSets(
            layouts,
            np.zeros(totals["term_start"], TERM),
            np.empty(totals["feature_start"], int),
            np.zeros(totals["coefficient_start"]),
            np.zeros(totals["quadratic_start"]),
        )
        indices, positions = np.full(len(sets.coefficients), -1), np.zeros(term_count, int)
        working_set.lay_out_terms(
            problem.nodes, problem.design_terms, selected, sets, positions, problem.feature_count,
            indices,
        )  # fmt: skip
        return sets, indices

    def _load_sample(self, sample: Sample) -> None:
        coefficients, order = self.working_sets.coefficients, self.coefficient_indices.argsort()
        positions = self.coefficient_indices.searchsorted(sample.coefficients.indices, sorter=order)
        coefficients[order[positions]] = sample.coefficients.values
        coefficients[self.free_positions[self.is_free]] = sample.free_parameters[self.is_free]

    def _describe_terms(self, forced: np.ndarray | None) -> None:
        problem, proposal, terms = self.problem, self.proposal, self.working_sets.terms
        node, index = entries = terms["node"].astype(int), terms["design_index"].clip(0)
        is_parameters = terms["design_index"] < 0
        is_flat = is_parameters | problem.design_terms["is_intercept"][index]
        terms["rate"], terms["log_odds"] = problem.rate[entries], problem.log_odds[entries]
        is_required = terms["log_odds"] > FORCED_LOG_ODDS / 2
        is_required = is_required if forced is None else is_required | forced[entries]
        terms["role"] = np.where(is_flat, FLAT, np.where(is_required, ALWAYS, SELECTED))
        scale, is_shared = problem.get_laplace_scales(*entries)
        flat_std = np.where(is_parameters, FLAT_STD, INTERCEPT_STD)
        terms["laplace_scale"] = np.where(is_flat, flat_std, scale)
        terms["has_shared_slab"] = is_shared & ~is_flat
        probability, tunings = proposal.probability[entries].astype(float), proposal.tunings
        terms["selection_probability"] = working_set.compute_selection_probability(
            tunings["oversampling"][node], tunings["exploration"][node], probability
        )
        terms["selection_log_odds"] = -np.log(terms["selection_probability"])
        terms["probability"] = probability.clip(0.02, 0.98)
        terms["typical_norm"] = proposal.typical_norm[entries]
        first_coefficient = self.layouts["coefficient_start"][node] + terms["start"]
        terms["was_included"] = self.working_sets.coefficients[first_coefficient] != 0

    def _allocate_workspace(self) -> Workspace:
        nodes, layouts = self.problem.nodes, self.layouts
        max_span = np.maximum.reduceat(self.working_sets.terms["span"], layouts["term_start"])
        group, _, tableau_size = scan.compute_workspace_sizes(
            nodes["part_count"], layouts["stride"], max_span.astype(int)
        )
        self.product_height = int((layouts["active_feature_count"] + nodes["free_count"]).max()) + 5
        parameter_size = (VECTOR_SIZE + 1) * self.data.parameters.shape[1]
        feature_count = layouts["feature_count"].max()
        return Workspace(
            np.zeros(max(tableau_size.max(), self.product_height**2, parameter_size)),
            np.zeros(nodes["width"].max() * (CHUNK_ROW_COUNT + feature_count), np.float32),
            np.zeros(max(group.max() + scan.MAX_GROUP_SIZE + 1, feature_count), int),
            np.zeros(layouts["active_term_count"].max(), NORMAL),
        )

    def _build_quadratics(self, expansion_points: np.ndarray) -> None:
        problem, nodes, sets = self.problem, self.problem.nodes, self.working_sets
        by_row, by_parameter = self.proposal.quadratic
        # A Gaussian's quadratic is its likelihood, and any other is only a proposal.
        for dtype, is_gaussian in (np.float32, False), (np.float64, True):
            indices = np.flatnonzero(
                (nodes["is_gaussian"] == is_gaussian) & (nodes["row_count"] > 0)
            )
            if len(indices):
                buffer = np.zeros(2 * self.product_height * CHUNK_ROW_COUNT, dtype)
                quadratic.add_row_products(
                    indices, nodes, self.data.features, by_row, sets, buffer, self.workspace
                )
        quadratic.complete_quadratics(
            nodes,
            self.proposal.tunings,
            self.data,
            problem.gram,
            problem.cross_products,
            problem.intercept_feature,
            by_parameter,
            expansion_points,
            sets,
            self.workspace,
            self.rng,
        )

    def run_sweeps(
        self,
        state: ChainState,
        scan_counts: Int[np.ndarray, " nodes"],
        mode: int,
        sweep_count: int,
        latent_interval: int | None,
    ) -> SweepOutput:
        """Redraw the latent values every `latent_interval` sweeps, unless that is None."""
        problem, sets, layouts = self.problem, self.working_sets, self.layouts
        hyperparameters, tunings = state.hyperparameters.copy(), self.proposal.tunings
        output = SweepOutput(
            np.empty((sweep_count, len(sets.coefficients))),
            np.empty((sweep_count, len(hyperparameters))),
            np.zeros((len(sets.terms), SUM_COUNT)),
            np.zeros(len(layouts)),
        )
        window = min(scan_counts.max(), MAX_WINDOW)
        buffers = SweepBuffers(
            np.empty((window + 1) * (problem.nodes["part_count"] * layouts["size"]).max()),
            np.empty(2 * window * layouts["active_term_count"].max()),
            np.empty((2, window)),
            np.empty(len(layouts)),
            np.empty(RATE_COUNTS + len(hyperparameters) + len(sets.terms)),
        )
        addresses = self._load_addresses()
        given = SweepInput(
            problem.nodes, tunings, scan_counts, state.expansion_points, addresses, mode
        )
        step = latent_interval or sweep_count
        for start in range(0, sweep_count, step):
            for model in problem.observation_models if latent_interval else ():
                model.update(problem.nodes, self.data, sets, self.workspace, self.rng)
            if start:
                sets.quadratics.fill(0)
            self._build_quadratics(state.expansion_points)
            part = output._replace(
                coefficients=output.coefficients[start : start + step],
                hyperparameters=output.hyperparameters[start : start + step],
            )
            sweep.run_sweeps(
                given, self.data, problem.constants, sets, hyperparameters, part, buffers,
                self.workspace, self.rng,
            )  # fmt: skip
        return output

    def _load_addresses(self) -> np.ndarray:
        by_node = self.problem.likelihood_kernels.load_addresses()
        log_likelihood = sweep.load_log_likelihood_address() if by_node.any() else 0
        return np.append(by_node, [log_likelihood, sweep.load_scan_address()])

    def to_sample(self, coefficients: Float[np.ndarray, " coefficients"]) -> Sample:
        positions = np.flatnonzero((coefficients != 0) & (self.coefficient_indices >= 0))
        sparse = SparseCoefficients(self.coefficient_indices[positions], coefficients[positions])
        return Sample(sparse, coefficients[self.free_positions] * self.is_free)
