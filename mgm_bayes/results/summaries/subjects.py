"""Each subject's own weights."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mgm_bayes.errors import InputError
from mgm_bayes.regression.repeated.designs import PanelDesign
from mgm_bayes.results.network import Network


def estimate_subject_weights(fit: Network) -> dict[Hashable, pd.DataFrame]:
    """The population's weights, plus each subject's shrunken departure from the pooled slopes."""
    design = fit.design
    if not (isinstance(design, PanelDesign) and design.has_subjects):
        raise InputError("This network is not one within subjects. Fit again with `subject`.")
    slopes, first = design.fit_random_slopes(), design.starts[: design.node_count]
    deviation = np.sqrt(slopes.variance[first])
    changes = slopes.estimate_deviations()[:, first][:, :, first] * np.outer(
        deviation, 1 / deviation
    )
    changes = design.pairs.symmetrize_estimates(changes)
    return {
        name: fit.label_matrix(fit.node_weight + change * fit.node_signed)
        for name, change in zip(design.table.subjects, changes, strict=False)
    }
