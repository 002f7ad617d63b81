"""Whether conditionals of given families form a joint distribution.

Everything here reads `derived.json`, which `python -m theory` writes from SymPy derivations.
The whole-model check is `Model.check_normalizable`.
"""

from mgm_bayes.joint.normalizability.pairs import check_normalizable, constrained_pairs
from mgm_bayes.joint.normalizability.verdicts import ModelVerdict, PairVerdict

__all__ = ["ModelVerdict", "PairVerdict", "check_normalizable", "constrained_pairs"]
