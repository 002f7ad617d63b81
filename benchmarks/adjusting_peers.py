"""Fit tables with a peer, in an environment of its own: `python FILE TOOL TABLE...`.

For each table, `TABLE.out` receives the CPU seconds and then the precision matrix at the penalty
that the tool selects.
"""

import sys
import time

import numpy as np


def fit_pyplnmodels(counts: np.ndarray) -> np.ndarray:
    """Fit the default penalties and select by BIC, with the row totals as offsets."""
    from pyPLNmodels import PlnNetworkCollection

    models = PlnNetworkCollection(counts, compute_offsets_method="logsum")
    models.fit()
    return np.asarray(models.best_model().precision)


def fit_gglasso(x: np.ndarray) -> np.ndarray:
    """Fit the latent model on its default grid and select by extended BIC."""
    from gglasso.problem import glasso_problem

    if (x % 1 == 0).all():
        x = np.log(x + 1)
        x -= x.mean(1, keepdims=True)
    problem = glasso_problem(np.corrcoef(x.T), len(x), latent=True)
    problem.model_selection()
    return np.asarray(problem.solution.precision_)


if __name__ == "__main__":
    tool = {"pyplnmodels": fit_pyplnmodels, "gglasso": fit_gglasso}[sys.argv[1]]
    tool(np.random.default_rng(0).poisson(9.0, (20, 3)).astype(float))  # imports and compiles
    for path in sys.argv[2:]:
        start_time = time.process_time()
        precision = tool(np.loadtxt(path))
        np.savetxt(f"{path}.out", [time.process_time() - start_time, *precision.ravel()])
