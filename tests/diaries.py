"""Repeated measures with known networks. All have six columns, so they share compiled programs."""

import numpy as np
import pandas as pd

NAMES = list("abcdef")
INERTIA = 0.5


def simulate_diary(subjects, occasions, seed=0, slopes=0.0):
    """a - b within an occasion; c drives d one occasion later; the levels of e and f go together.

    With `slopes`, f also follows a, by a weight that has this deviation about zero in each subject.
    """
    rng = np.random.default_rng(seed)
    carry = INERTIA * np.eye(6)
    carry[2, 3] = 0.3
    own = slopes * rng.normal(size=subjects)
    state, states = np.zeros((subjects, 6)), []
    for _ in range(30 + occasions):
        shock = rng.normal(size=state.shape)
        shock[:, 1] += 0.6 * shock[:, 0]
        shock[:, 5] += own * shock[:, 0]
        states.append(state := state @ carry + shock)
    levels = rng.normal(size=(subjects, 1, 6))
    levels[..., 5] = 0.6 * levels[..., 5] + 0.8 * levels[..., 4]
    table = pd.DataFrame((np.stack(states[30:], 1) + levels).reshape(-1, 6), columns=NAMES)
    table.insert(0, "day", np.tile(np.arange(occasions), subjects))
    table.insert(0, "subject", np.repeat([f"person {k}" for k in range(subjects)], occasions))
    table.attrs["slopes"] = dict(zip(table["subject"].unique(), own, strict=True))
    return table
