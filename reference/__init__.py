"""Mixed graphical models in plain NumPy, to be read beside Yang et al. (AISTATS 2014).

It shares no code with `mgm_bayes`, which is tested against it. It is meant for small problems,
and it trusts its input: complete rows, with every value in its family's support.
"""

from reference.families import FAMILIES, family
from reference.joint import Joint
from reference.lasso import fit_nodewise, fit_shared, make_penalty_by_family
from reference.posterior import compute_edge_probabilities

__all__ = [
    "FAMILIES",
    "Joint",
    "compute_edge_probabilities",
    "family",
    "fit_nodewise",
    "fit_shared",
    "make_penalty_by_family",
]
