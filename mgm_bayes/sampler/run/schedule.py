"""The length of each interval of sweeps, and how much the chains adapt to it."""

from typing import NamedTuple

from mgm_bayes.sampler.run.accumulator import CHECK_INTERVAL

WARMUP_INTERVALS = {0: 2, 2: 4, 6: 6, 12: 12, 24: 12, 36: 12}
"""The length of each, by its first sweep."""
WARMUP = 48
GREEDY_SWEEP_COUNT = 6
"""For this many sweeps, any proposal that raises the likelihood is accepted."""


class AdaptationWindow(NamedTuple):
    sweep_count: int
    is_greedy: bool
    weight: float
    """Of the interval, in the running means. It falls slowly, and adaptation becomes ever rarer."""
    adapts: bool
    screens: bool
    estimates_dispersion: bool

    @classmethod
    def from_sweep(cls, sweep: int) -> AdaptationWindow:
        if sweep < WARMUP:
            is_greedy = sweep < GREEDY_SWEEP_COUNT
            weight = 1.0 if is_greedy else 0.5 if sweep < 24 else 0.35
            screens = sweep not in (0, 24)
            return cls(WARMUP_INTERVALS[sweep], is_greedy, weight, True, screens, sweep > 0)
        count = (sweep - WARMUP) // CHECK_INTERVAL + 1
        adapts = count % (1 << max(count.bit_length() - 3, 1)) == 0
        weight = 1 / (3 + min(count / 2, 4 * count.bit_length() - 8 if count > 8 else 4))
        return cls(CHECK_INTERVAL, False, weight, adapts, adapts and count % 4 == 0, False)
