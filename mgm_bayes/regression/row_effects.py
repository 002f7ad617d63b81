"""Row effects: what differs between the rows of a regression, apart from its terms."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int


@dataclass(frozen=True)
class RowEffects:
    """An offset shifts a column as a response, and a baseline shifts it as a predictor."""

    response_starts: Int[np.ndarray, " columns+1"]
    takes_exposure: Bool[np.ndarray, " columns"]
    log_exposure: Float[np.ndarray, " rows"] | None
    baselines: Float[np.ndarray, "responses rows"] | None = None
    """For repeated measures, the intercept of each row's subject, in the units of the features."""

    def get_offset(self, column: int) -> Float[np.ndarray, " #rows"]:
        """Return what each row adds to the natural parameter of `column`."""
        if self.log_exposure is None or not self.takes_exposure[column]:
            return np.zeros(1)
        return self.log_exposure

    def get_baseline(self, column: int, rows: np.ndarray) -> Float[np.ndarray, "width rows"]:
        """Return what is subtracted from the linear features of `column` in `rows`."""
        start, stop = self.response_starts[column : column + 2]
        if self.baselines is None:
            return np.zeros((stop - start, len(rows)))
        return self.baselines[start:stop, rows]
