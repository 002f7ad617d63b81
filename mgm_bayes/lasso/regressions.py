"""Every column's lasso path: similar columns are solved in batches, and stored sparse."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Float, Int

from mgm_bayes.lasso import losses
from mgm_bayes.lasso.batches import RowData, build_batch, pad_array
from mgm_bayes.lasso.descent import Schedule
from mgm_bayes.lasso.penalties import FORBIDDEN
from mgm_bayes.lasso.solution import BatchResult, Solution, extract_entries
from mgm_bayes.regression.batching import get_padded_width
from mgm_bayes.regression.design import Design
from mgm_bayes.support.jax_cache import round_up_dimension

BATCH_RESPONSES = 64  # enough for fast matrix products, and few enough to stay in the cache
BATCH_CELLS = 4_000_000
MIN_BATCH_CELLS = 2048  # padding a batch to this size costs less than compiling for a new one
LOOSE_TOLERANCE = 3e-4
MIN_FLOAT32_TOLERANCE = 5e-6  # the minimum tolerance that float32 gradients can be trusted to meet


@dataclass(frozen=True)
class Regressions:
    design: Design
    copies: Float[np.ndarray, "copies rows columns"]
    """The table, with its missing values drawn anew in each copy."""
    weights: Float[np.ndarray, "columns terms"]
    """What the penalty is multiplied by."""
    tolerance: float
    max_iterations: int

    def with_loose_tolerance(self) -> Regressions:
        """For subsamples, folds and imputation, whose own noise is far above the tolerance."""
        return replace(self, tolerance=max(self.tolerance, LOOSE_TOLERANCE))

    def solve(
        self,
        penalties: Float[np.ndarray, " penalties"],
        train: Int[np.ndarray, " trained"] | None = None,
        test: Int[np.ndarray, " tested"] | None = None,
        columns: Iterable[int] | None = None,
    ) -> Solution:
        """Fit the nodes, or `columns`, on the rows in `train`; score them on those in `test`."""
        design = self.design
        precision = np.float32 if self.tolerance >= MIN_FLOAT32_TOLERANCE else np.float64
        rows = RowData(design, self.copies, train, test, precision)
        schedule = Schedule(
            pad_array(penalties.clip(1e-20, 1e30), [round_up_dimension(len(penalties), 64)]).astype(
                precision
            ),
            np.array(len(penalties), np.int32),
            np.array(self.tolerance, precision),
            np.array(self.max_iterations, np.int32),
        )
        batches = self._group_columns(
            range(design.node_count) if columns is None else columns, rows
        )
        with ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8)) as pool:
            results = pool.map(lambda batch: self._solve_batch(rows, schedule, *batch), batches)
            return Solution.from_batches(design, len(penalties), results)

    def _group_columns(
        self, columns: Iterable[int], rows: RowData
    ) -> Iterator[tuple[list[int], int]]:
        """Columns that can share a program, in runs of even length, and that length padded."""
        columns_by_shape = defaultdict(list)
        for column in columns:
            family = self.design.standardizers[column].family
            shape = get_padded_width(family), round_up_dimension(len(family.parameters), 16)
            columns_by_shape[family.distribution, family.has_free_parameters, shape].append(column)
        for (_, _, (width, _)), members in columns_by_shape.items():
            max_size = max(min(BATCH_RESPONSES, BATCH_CELLS // rows.padded) // width, 1)
            length = -(-len(members) // -(-len(members) // max_size))
            min_size = MIN_BATCH_CELLS // (rows.padded * width)
            size = min(
                round_up_dimension(max(length, min_size), 1)
                if length <= 32
                else -(-length // 8) * 8,
                max_size,
            )
            for first in range(0, len(members), length):
                yield members[first : first + length], size

    def _solve_batch(
        self, rows: RowData, schedule: Schedule, members: list[int], size: int
    ) -> BatchResult:
        family = self.design.standardizers[members[0]].family
        repeated = np.resize(members, size)
        batch = build_batch(self.design, rows, repeated)
        shared = family.distribution.is_quadratic and rows.observed[members].all()
        gram = rows.gram if shared else None
        weights, groups = self._expand_penalty(
            repeated, len(rows.features), batch.parameter_scale.shape[1]
        )
        weights = weights.astype(rows.precision)

        def remove_padding(array: jax.Array) -> np.ndarray:
            return np.asarray(array)[: len(members), : schedule.penalty_count].swapaxes(0, 1)

        with jax.enable_x64(rows.precision is np.float64):
            solutions, residuals = losses.solve_paths(
                family.distribution, batch, rows.features, gram, weights, groups, schedule
            )
            scores = None
            if rows.test is not None:
                test_weights = rows.compute_weights(repeated, rows.test)
                has_free_parameters = np.full(size, family.has_free_parameters)
                scores = losses.score_paths(
                    family.distribution,
                    batch,
                    rows.features,
                    solutions,
                    schedule.penalty_count,
                    has_free_parameters,
                    test_weights,
                )
                scores = jax.tree.map(remove_padding, scores)
        return BatchResult(
            members,
            extract_entries(self.design, members, remove_padding(solutions)),
            remove_padding(residuals),
            scores,
        )

    def _expand_penalty(
        self, columns: np.ndarray, features: int, nuisance: int
    ) -> tuple[Float[np.ndarray, "nodes unknowns"], Int[np.ndarray, " unknowns"] | None]:
        """The weight and the group of each unknown; no groups if all are single features."""
        terms = self.design.feature_terms
        weights = pad_array(self.weights[columns][:, terms], [len(columns), features], FORBIDDEN)
        weights = pad_array(weights, [len(columns), features + nuisance])
        if self.design.widths.max() == 1:
            return weights, None
        return weights, np.append(terms, np.arange(len(terms), weights.shape[1])).astype(np.int32)
