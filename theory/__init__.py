"""Normalizability, derived by limits from each family's support, statistic and base measure."""

from theory.families import CATALOGUE, Family, x
from theory.reasoning import check_normalizable

__all__ = ["CATALOGUE", "Family", "check_normalizable", "x"]
