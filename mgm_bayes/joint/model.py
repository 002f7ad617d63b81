"""A mixed graphical model with known parameters (eq. 4 of Yang et al., 2014)."""

import warnings

import numpy as np
import pandas as pd

from mgm_bayes import limits
from mgm_bayes.errors import InputError, validate_integer
from mgm_bayes.joint.normalizability.verdicts import ModelVerdict
from mgm_bayes.joint.normalizability.whole import check_model
from mgm_bayes.joint.parameters import Parameters


class Model(Parameters):
    """p(x) ∝ exp(sum_r θ_r·B_r(x_r) + sum_{r<t} B_r(x_r)' W_rt B_t(x_t) + sum_r C_r(x_r)).

    Each pair counts once. The parameters may be improper; `check_normalizable` says if they are.

    Parameters
    ----------
    families
        One for each node, as a list or as a mapping from the nodes' names.
    intercepts
        θ, over the nodes' statistics, one after another: a categorical node has one for each level
        but the first, a beta node has two, and every other node one.
    weights
        The symmetric matrix W, over the same statistics.
    names
        Of the nodes. They default to 0, 1, 2, ..., or to the keys of `families`.
    columns
        With these, samples have the scale and the labels of the table that they describe.
    """

    def check_normalizable(self) -> ModelVerdict:
        """Check whether the density has finite mass.

        Returns
        -------
        ModelVerdict
            The answer, with the nodes or edges at fault if the mass is infinite.
        """
        return check_model(self)

    def sample(self, n: int, seed: int = 0, sweeps: int | None = None) -> pd.DataFrame:
        """Draw `n` independent rows, each the end of its own Gibbs chain.

        Parameters
        ----------
        n
            The number of rows.
        seed
            The seed of the random numbers.
        sweeps
            The length of each chain. By default it is four times the sweeps that chains started at
            opposite extremes need to agree, and at least 200. A warning says if they never do.

        Returns
        -------
        pandas.DataFrame
            One column for each node.
        """
        from mgm_bayes.joint import simulation  # imports JAX

        validate_integer("n", n, 0, limits.MAX_CELLS // len(self.statistic_nodes))
        validate_integer("seed", seed, 0, 2**63 - 1)
        if sweeps is not None:
            validate_integer("sweeps", sweeps, 1, 10**9)
        verdict = self.check_normalizable()
        if not verdict:
            raise InputError(verdict.reason)
        if verdict.normalizable is None:
            warnings.warn(verdict.reason, RuntimeWarning, stacklevel=2)
        draws, sweeps, unconverged = simulation.sample_rows(self, int(n), int(seed), sweeps)
        if len(unconverged):
            warnings.warn(
                f"After {sweeps:,} sweeps, node {self.names[unconverged[0]]!r} still depends on "
                "where its chain began, so the rows may weigh the model's modes wrongly. "
                "Raise `sweeps`, or weaken the weights.",
                RuntimeWarning,
                stacklevel=2,
            )
        frame = pd.DataFrame({node: self._decode_values(node, x) for node, x in enumerate(draws)})
        return frame.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)

    def _decode_values(self, node: int, x: np.ndarray) -> np.ndarray:
        if self.columns is not None:
            return self.columns[node].decode(x)
        return x.astype(np.int64) if self.families[node].step else x
