"""The joint distribution of Theorem 1, with cliques of any order."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from reference.base import Family
from reference.families import family
from reference.special import compute_log_sum_exp, softmax


class Joint:
    """P(x) ∝ exp(Σ_c θ_c · ⊗_{t in c} B_t(x_t) + Σ_r C_r(x_r)), which is eq. 3.

    `cliques` maps a tuple of nodes to its θ, which has one axis for each of them; a single node's
    is its intercept. Each clique counts once, as in eq. 4. (Read literally, eq. 3 counts an edge
    from both ends, which would double the weights in the conditionals.) Data have a row for each
    observation.
    """

    def __init__(
        self, families: Sequence[str | Family], cliques: Mapping[tuple[int, ...], ArrayLike]
    ) -> None:
        self.families = [family(item) for item in families]
        self.cliques = {
            clique: np.reshape(theta, [self.families[t].width for t in clique])
            for clique, theta in cliques.items()
        }

    @classmethod
    def from_pairwise(
        cls, families: Sequence[str | Family], intercepts: ArrayLike, weights: ArrayLike
    ) -> Joint:
        """Eq. 4, from a vector and a symmetric matrix over the concatenated statistics."""
        ends = np.cumsum([family(item).width for item in families])
        spans = np.split(np.arange(ends[-1]), ends[:-1])
        cliques: dict[tuple[int, ...], np.ndarray] = {
            (r,): np.asarray(intercepts)[span] for r, span in enumerate(spans)
        }
        for r, t in combinations(range(len(spans)), 2):
            cliques[r, t] = np.asarray(weights)[np.ix_(spans[r], spans[t])]
        return cls(families, cliques)

    def compute_log_unnormalised(self, x: np.ndarray) -> np.ndarray:
        total = np.sum([f.compute_log_base(x[:, r]) for r, f in enumerate(self.families)], axis=0)
        return total + sum(self._contract_clique(clique, x) for clique in self.cliques)

    def compute_natural_parameter(self, r: int, x: np.ndarray) -> np.ndarray:
        """Theorem 1's E_r, the natural parameter of node r given the rest: shape (width, rows)."""
        parts = (self._contract_clique(clique, x, but=r) for clique in self.cliques if r in clique)
        return sum(parts, np.zeros((self.families[r].width, len(x))))

    def compute_log_conditional(self, r: int, x: np.ndarray) -> np.ndarray:
        """Eq. 2."""
        return self.families[r].compute_log_density(x[:, r], self.compute_natural_parameter(r, x))

    def _contract_clique(
        self, clique: tuple[int, ...], x: np.ndarray, but: int | None = None
    ) -> np.ndarray:
        """A clique's θ times the statistics of all its nodes, or of all but one."""
        row = len(clique)
        operands: list = [self.cliques[clique], list(range(row)), np.ones(len(x)), [row]]
        for axis, t in enumerate(clique):
            if t != but:
                operands += [self.families[t].compute_statistic(x[:, t]), [axis, row]]
        return np.einsum(*operands, [row] if but is None else [clique.index(but), row])

    def sample_gibbs(self, rows: int, sweeps: int = 100, seed: int = 0) -> np.ndarray:
        """The last states of `rows` independent chains. It does not check that a joint exists."""
        rng = np.random.default_rng(seed)
        x = np.column_stack([self._draw_initial_values(rng, f, rows) for f in self.families])
        for _ in range(sweeps):
            for r, node in enumerate(self.families):
                x[:, r] = node.draw(rng, self.compute_natural_parameter(r, x))
        return x

    @staticmethod
    def _draw_initial_values(rng: np.random.Generator, node: Family, rows: int) -> np.ndarray:
        """Some values in the support. The intercept alone need not be a proper parameter."""
        return node.draw(rng, np.tile(node.initialize_parameters(np.ones(1))[:, None], rows))

    def compute_log_partition(self, reach: float = 60.0) -> float:
        """A(θ), with unbounded supports cut at |x| = `reach`. It diverges with it if improper."""
        return float(compute_log_sum_exp(self._make_product_grid(reach)[1]))

    def compute_moments(self, reach: float = 60.0) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the concatenated statistics, on the same grid."""
        x, log_mass = self._make_product_grid(reach)
        statistics, probability = self.compute_statistics(x), softmax(log_mass)
        mean = probability @ statistics
        return mean, (statistics - mean).T * probability @ (statistics - mean)

    def compute_statistics(self, x: np.ndarray) -> np.ndarray:
        """Every node's B(x), side by side."""
        return np.vstack([f.compute_statistic(x[:, r]) for r, f in enumerate(self.families)]).T

    def _make_product_grid(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Every combination of the nodes' points, and the log of its unnormalised mass."""
        points, weights = zip(*(f.make_grid(reach) for f in self.families), strict=True)
        x = np.stack(np.meshgrid(*points), -1).reshape(-1, len(points))
        return x, self.compute_log_unnormalised(x) + np.log(np.meshgrid(*weights)).sum(0).ravel()
