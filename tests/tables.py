"""Small tables with a known graph, and with the same shape and families."""

import numpy as np
import pandas as pd
from scipy import special

ROW_COUNT, COLUMN_COUNT = 240, 8


def make_chain_table(seed=0, rows=ROW_COUNT, strength=0.6):
    """Return a Markov chain of columns, every third one binary, whose graph is a path."""
    rng = np.random.default_rng(seed)
    columns, previous = {}, rng.normal(size=rows)
    for index in range(COLUMN_COUNT):
        if index % 3 == 2:
            x = rng.binomial(1, special.expit(2 * strength * previous))
        else:
            x = rng.normal(strength * previous)
        columns[f"x{index}"], previous = x, (x - x.mean()) / x.std()
    return pd.DataFrame(columns)


CHAIN_ADJACENCY = np.abs(np.subtract.outer(range(COLUMN_COUNT), range(COLUMN_COUNT))) == 1
