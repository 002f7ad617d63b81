"""Conditionals in which a value does not influence its own predictors.

A fitted row's factors, and the size factor of each composition, were estimated from all of its
values. So the factors are treated as missing, and a part is scaled by the other parts alone.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mgm_bayes.results.network import Network
from mgm_bayes.results.predictive.conditionals import Conditionals
from mgm_bayes.table.columns import Table
from mgm_bayes.table.new_rows import compute_part_values, remove_latent_draws

Decode = Callable[[np.ndarray], np.ndarray]


class HeldOutConditionals(Conditionals):
    def __init__(
        self, fit: Network, table: Table, draw_count: int, selection: Any = slice(None)
    ) -> None:
        """In a panel, the rows outside `selection` provide lagged values and random intercepts."""
        self.full_table, self.selection = remove_latent_draws(table), selection
        self.table = self.full_table.select_rows(selection)
        features = fit.design.compute_predictive_features(self.full_table, selection)
        super().__init__(fit, self.table.values, self.table.log_exposure, draw_count, features)

    def hold_out_node(self, node: int) -> tuple[Conditionals, Decode]:
        """Return the conditionals for `node`, and a function that decodes to the original scale."""
        column = self.table.nodes[node]
        composition = next((c for c in self.table.compositions if node in c.nodes), None)
        if composition is None:
            return self, partial(column.decode, log_exposure=self.log_exposure)
        values, conditionals = self.full_table.values.copy(), copy(self)
        values[:, composition.nodes], scale = compute_part_values(
            self.full_table, composition, unseen=node
        )
        features = self.design.compute_predictive_features(
            replace(self.full_table, values=values), self.selection
        )
        conditionals.features, scale = np.nan_to_num(features), scale[:, self.selection]
        return conditionals, lambda x: composition.decode_log_abundances(column.decode(x), scale)
