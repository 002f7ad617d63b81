"""The result of `fit_lasso`."""

from dataclasses import fields
from functools import cached_property, partial
from typing import Any

import pandas as pd

from mgm_bayes.api.result import Result
from mgm_bayes.lasso.path import Path
from mgm_bayes.results.lasso_network import LassoNetwork
from mgm_bayes.results.predictive.predictability import compute_predictability
from mgm_bayes.results.refitting import refit_lasso


class LassoFit(Result[LassoNetwork]):
    """The lasso's graph at one penalty. The weights of unselected pairs are exactly zero."""

    def __init__(self, path: Path, position: int, chosen: bool = True) -> None:
        self._network = LassoNetwork(path, position, chosen)

    @property
    def penalty(self) -> float:
        """The penalty of this graph."""
        return self._network.penalty

    @cached_property
    def path(self) -> LassoPath:
        """The solutions at every penalty."""
        path = self._network.path
        if isinstance(path, LassoPath):
            return path
        return LassoPath(*(getattr(path, field.name) for field in fields(path)))

    def edges(self) -> pd.DataFrame:
        """Tabulate the pairs of columns.

        Returns
        -------
        pandas.DataFrame
            One row per pair, the best supported first; under StARS, with its selection `frequency`.
        """
        return self._network.edges()

    def predictability(self, rows: Any = None, *, folds: int = 5) -> pd.DataFrame:
        """Score how well the other columns predict each one, at this penalty.

        Parameters
        ----------
        rows
            Held-out rows. By default, the fitted rows are cross-validated.
        folds
            The number of cross-validation folds.

        Returns
        -------
        pandas.DataFrame
            Each column's out-of-sample R² or normalised accuracy.
        """
        network = self._network
        return compute_predictability(network, rows, folds, partial(refit_lasso, network))


class LassoPath(Path):
    """A sequence of fits: `path[i]` is the `LassoFit` at `path.penalties[i]`."""

    def __getitem__(self, index: int) -> LassoFit:
        return LassoFit(self, range(len(self))[index], chosen=False)
