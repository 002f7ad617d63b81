"""The selected edges of a fit as one joint model, in natural units."""

import numpy as np
from scipy import sparse

from mgm_bayes.joint.model import Model
from mgm_bayes.regression import weights
from mgm_bayes.regression.design import Design
from mgm_bayes.regression.weights import Estimate


def build_joint_model(design: Design, estimate: Estimate, selected: np.ndarray) -> Model:
    """Each intercept keeps its node's natural parameter at the mean that the regression gave it.

    So dropping edges, curves, covariates and three-way terms does not shift the columns.
    """
    nodes = design.node_count
    standardizers = design.standardizers[:nodes]
    column = design.feature_terms[: design.starts[nodes]]
    scale_ratio = weights.compute_scale_ratio(design, estimate.parameters)
    blocks = weights.compute_edge_blocks(
        design, estimate.coefficients, scale_ratio, np.ones_like(scale_ratio)
    )
    blocks *= selected[np.ix_(column, column)]
    basis = sparse.block_diag(
        [sparse.coo_array(standardizer.basis) for standardizer in standardizers], format="csr"
    )
    theta = basis.T @ sparse.csr_array(blocks) @ basis
    theta = (theta + theta.T) / 2
    centre = (
        np.concatenate([standardizer.centre for standardizer in standardizers])
        / scale_ratio[column]
    )
    table = design.table
    mean_predictor = (
        sum_features(design) / table.row_count @ estimate.coefficients[:, : len(column)]
    )
    total = table.summary.log_exposure_sum
    exposure = None if total is None else np.array([total / table.row_count])
    natural = [
        design.compute_natural_parameter(
            node, mean_predictor[design.get_feature_slice(node), None], exposure
        )[:, 0]
        for node in range(nodes)
    ]
    intercepts = np.concatenate(natural) - theta @ centre
    families = weights.get_fitted_families(design, estimate.parameters)[:nodes]
    return Model(families, intercepts, theta, columns=table.nodes)


def sum_features(design: Design) -> np.ndarray:
    """Each feature's sum over the rows, which a result keeps when it is saved without them."""
    sums = None if design.table.has_rows else design.table.summary.feature_sums
    return design.compute_features().sum(1) if sums is None else sums
