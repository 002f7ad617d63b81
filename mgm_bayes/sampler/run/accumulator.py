"""What is kept of the sweeps after warm-up, in memory that does not grow with their number."""

from typing import Any, NamedTuple

import numpy as np

CHECK_INTERVAL = 12
"""The sweeps between convergence checks."""
MIN_BATCH_COUNT = 8
MAX_DRAW_COUNT = 200
MAX_STORED_COEFFICIENTS = 4_000_000
"""For each chain. Past either limit, every other draw is dropped."""
TRACKING_THRESHOLD = 0.005
"""A pair or triple has batch means once its estimate exceeds this, as few in a wide table do."""
CHUNK_SIZE = 10_000


class Draw(NamedTuple):
    indices: np.ndarray
    """Into the flattened (features, responses) coefficient matrix."""
    values: np.ndarray
    parameters: np.ndarray


class Means(NamedTuple):
    coefficients: Any
    """(features, responses). That of one interval may be sparse."""
    variance: np.ndarray
    nodewise_probability: np.ndarray
    """(terms, columns): each term's probability in each regression."""


class IntervalSummary(NamedTuple):
    """One chain's interval of sweeps, in the design's indices."""

    probability: np.ndarray
    """As packed by `EdgeAggregator`."""
    means: Means
    traces: np.ndarray
    """(sweeps, quantities)."""
    draws: list[Draw]


class Batch(NamedTuple):
    """Consecutive intervals, at half precision, since they serve only to estimate the error."""

    mean: np.ndarray
    """(chains, tracked)."""
    weight: np.ndarray
    """The mean over the intervals."""

    def merge(self, other: Batch) -> Batch:
        fraction = other.weight / np.add(self.weight, other.weight, dtype=np.float32)
        mean = self.mean + fraction * np.subtract(other.mean, self.mean, dtype=np.float32)
        return Batch(mean.astype(np.float16), (self.weight + other.weight) / 2)


class PosteriorAccumulator(NamedTuple):
    """All chains' intervals. `add` returns a new one, so an interruption cannot corrupt it."""

    interval_count: int
    batch_length: int
    thinning: int
    max_error: float
    """The largest Monte Carlo error at the end of the last batch; infinite at first."""
    probability_sum: np.ndarray
    """Weighted, and summed over intervals and chains."""
    weight_sum: np.ndarray
    """Over intervals."""
    sums: Means
    """Over intervals and chains."""
    between_chain_variance: np.ndarray
    """Of `Means.nodewise_probability`, in an exponentially weighted sum."""
    tracked_indices: np.ndarray
    """Into `probability_sum`, in the order in which they were added."""
    errors: np.ndarray
    """Of as many of those as the last batch had."""
    open_batch: np.ndarray
    batches: list[Batch]
    """Of `batch_length` intervals each."""
    traces: list[np.ndarray]
    draws: list[list[Draw]]

    @classmethod
    def make_empty(cls, chain_count: int) -> PosteriorAccumulator:
        zero = np.zeros((), np.float32)
        return cls(
            interval_count=0,
            batch_length=1,
            thinning=1,
            max_error=np.inf,
            probability_sum=np.zeros(()),
            weight_sum=zero,
            sums=Means(zero, zero, zero),
            between_chain_variance=zero,
            tracked_indices=np.zeros(0, int),
            errors=np.zeros(0),
            open_batch=np.zeros((chain_count, 0), np.float32),
            batches=[],
            traces=[],
            draws=[[] for _ in range(chain_count)],
        )

    @property
    def sweep_count(self) -> int:
        return self.interval_count * CHECK_INTERVAL

    @property
    def is_between_batches(self) -> bool:
        return self.interval_count % self.batch_length == 0

    def compute_probability(self) -> np.ndarray:
        mean = self.probability_sum / self.weight_sum
        mean /= len(self.draws)
        return mean.clip(0, 1, out=mean)  # the control variate can carry it a little past 0 or 1

    def add(
        self, summaries: list[IntervalSummary], weight: np.ndarray | float = 1.0
    ) -> PosteriorAccumulator:
        """Add one interval of every chain. `weight` may change only between batches."""
        by_chain, old = [item.probability for item in summaries], self._track_new(summaries)
        total = np.zeros(by_chain[0].shape)
        for probability in by_chain:
            total += probability
        total *= weight
        total += self.probability_sum
        coefficients, variance, nodewise = zip(*(item.means for item in summaries), strict=True)
        sums = Means(
            _add_coefficients(self.sums.coefficients, coefficients),
            sum(variance, self.sums.variance),
            sum(nodewise, self.sums.nodewise_probability),
        )
        added = old._replace(
            interval_count=self.interval_count + 1,
            probability_sum=total,
            weight_sum=self.weight_sum + weight,
            between_chain_variance=0.9 * self.between_chain_variance + np.var(nodewise, 0),
            sums=sums,
            open_batch=old.open_batch + np.stack([item[old.tracked_indices] for item in by_chain]),
            traces=[*self.traces, np.stack([item.traces for item in summaries])],
            draws=[
                retained + new.draws for retained, new in zip(self.draws, summaries, strict=True)
            ],
        )
        tracked_weight = np.broadcast_to(weight, total.shape)[old.tracked_indices]
        return added._close_batch(tracked_weight)._thin_draws()

    def _track_new(self, summaries: list[IntervalSummary]) -> PosteriorAccumulator:
        """Add those that now exceed the threshold. Their past batches get their mean so far."""
        is_new = np.any([np.abs(item.probability) > TRACKING_THRESHOLD for item in summaries], 0)
        is_new[self.tracked_indices] = False
        new, chain_count = np.flatnonzero(is_new), len(summaries)
        if not len(new):
            return self
        total, weight = (
            np.broadcast_to(x, is_new.shape)[new] for x in (self.probability_sum, self.weight_sum)
        )
        mean = np.tile(total / np.maximum(weight, 1) / chain_count, (chain_count, 1))
        filler = Batch(mean, weight / max(self.interval_count, 1))
        batches = [
            Batch(*(np.hstack(pair, dtype=np.float16) for pair in zip(batch, filler, strict=True)))
            for batch in self.batches
        ]
        return self._replace(
            tracked_indices=np.append(self.tracked_indices, new),
            batches=batches,
            open_batch=np.hstack(
                [self.open_batch, mean * (self.interval_count % self.batch_length)]
            ),
        )

    def _close_batch(self, weight: np.ndarray) -> PosteriorAccumulator:
        if not self.is_between_batches:
            return self
        length = self.batch_length
        last = Batch((self.open_batch / length).astype(np.float16), weight.astype(np.float16))
        batches = [*self.batches, last]
        if len(batches) == 2 * MIN_BATCH_COUNT:
            batches = [a.merge(b) for a, b in zip(batches[::2], batches[1::2], strict=True)]
            length *= 2
        errors = np.empty(len(self.tracked_indices))
        for start in range(0, len(errors), CHUNK_SIZE):
            chunk = np.s_[..., start : start + CHUNK_SIZE]
            fields = (
                np.stack([array[chunk] for array in field], dtype=np.float32)
                for field in zip(*batches, strict=True)
            )
            errors[chunk] = compute_batch_means_error(*fields)
        max_error = max(errors.max(initial=0), self._bound_untracked_error(TRACKING_THRESHOLD))
        return self._replace(
            max_error=float(max_error) if len(batches) >= MIN_BATCH_COUNT else np.inf,
            errors=errors,
            batches=batches,
            batch_length=length,
            open_batch=np.zeros_like(self.open_batch),
        )

    def _thin_draws(self) -> PosteriorAccumulator:
        count = len(self.draws[0])
        stored = max(sum(len(draw.indices) for draw in draws) for draws in self.draws)
        is_small = stored <= MAX_STORED_COEFFICIENTS or count <= 2 * CHECK_INTERVAL
        if count <= MAX_DRAW_COUNT and is_small:
            return self
        return self._replace(thinning=2 * self.thinning, draws=[draws[::2] for draws in self.draws])

    def compute_mcse(self) -> np.ndarray:
        errors = self._bound_untracked_error(self.compute_probability())
        errors[self.tracked_indices[: len(self.errors)]] = self.errors
        return errors

    def _bound_untracked_error(self, probability: Any) -> Any:
        """The bound holds if the intervals are independent."""
        bound = np.sqrt(probability, dtype=np.float32)
        bound *= (TRACKING_THRESHOLD / self.interval_count / len(self.draws)) ** 0.5
        return bound


def _add_coefficients(total: np.ndarray, matrices: tuple) -> np.ndarray:
    total = np.broadcast_to(total, np.shape(matrices[0])).copy()
    for matrix in matrices:
        if isinstance(matrix, np.ndarray):
            total += matrix
        else:
            np.add.at(total, matrix.coords, matrix.data)
    return total


def compute_batch_means_error(batches: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """Return the standard error of the weighted mean of (batches, chains, quantities).

    Successive batches are taken to be autoregressive. Deviations are from the grand mean, so
    chains that disagree look highly correlated, and then count as one observation each.
    """
    chain_count = batches.shape[1]
    weight = np.ones_like(batches[:, 0]) if weight is None else weight

    def compute_mean(by_chain: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return (by_chain.mean(1) * weight).sum(0) / (weight.sum(0) + 1e-30)

    deviations = batches - compute_mean(batches, weight)
    variance = compute_mean(deviations**2, weight**2)
    autocovariance = compute_mean(deviations[1:] * deviations[:-1], weight[1:] * weight[:-1])
    correlation = (autocovariance / (variance + 1e-30)).clip(0, 0.99)
    count = weight.sum(0) ** 2 / (weight**2).sum(0)
    effective_count = chain_count * np.maximum(count * (1 - correlation) / (1 + correlation), 1)
    return np.sqrt(variance / np.maximum(effective_count - 1, 1))
