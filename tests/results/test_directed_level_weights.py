"""`level_weights` of a directed network keeps the two directions apart."""

import numpy as np
import pytest

from tests.synthetic_fits import make_synthetic_fit


@pytest.mark.parametrize("pair", [("b", "c"), ("c", "b"), ("b", "b")])
def test_a_scalar_level_weight_is_the_directed_edge_weight(pair):
    probability = np.array([[0, 0, 0], [0, 1, 1.0], [0, 0, 0]])
    fit = make_synthetic_fit(list("abc"), probability=probability, directed=True)
    edge = fit.edges().set_index(["source", "target"]).loc[pair]
    columns = ["weight", "lower", "upper"]
    assert (edge.weight == 0) == (pair == ("c", "b"))
    np.testing.assert_allclose(
        fit.level_weights(*pair).iloc[0][columns].tolist(), edge[columns].tolist(), atol=0.01
    )
