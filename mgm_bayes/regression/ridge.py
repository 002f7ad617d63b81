"""Ridge regression from a Gram matrix, for the working models around the nodewise regressions."""

import numpy as np
from jaxtyping import Float


def solve_ridge(
    gram: Float[np.ndarray, "*batch size size"],
    cross_products: np.ndarray | None = None,
    penalty: float = 1.0,
) -> np.ndarray:
    """Return (gram + penalty I)⁻¹ cross_products, or the inverse itself if that is None.

    On standardized features the default penalty is worth one row. It keeps the system regular
    when the predictors outnumber the rows.
    """
    identity = np.eye(gram.shape[-1])
    right_side = identity if cross_products is None else cross_products
    return np.linalg.solve(gram + penalty * identity, right_side)
