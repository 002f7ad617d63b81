"""Posterior edge probabilities for mixed graphical models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mgm_bayes.api.fit import Fit, LassoFit, load
    from mgm_bayes.api.fitting import fit
    from mgm_bayes.api.lasso import fit_lasso
    from mgm_bayes.errors import InputError
    from mgm_bayes.families import family
    from mgm_bayes.joint.model import Model
    from mgm_bayes.joint.normalizability import check_normalizable
    from mgm_bayes.regression.priors import Laplace, SpikeSlab
    from mgm_bayes.sampler.run.numpyro_kernel import SpikeSlabKernel

# Resolved on first use, so that importing the package does not import JAX or pandas.
_HOMES = {
    "Fit": "api.fit",
    "InputError": "errors",
    "Laplace": "regression.priors",
    "LassoFit": "api.fit",
    "Model": "joint.model",
    "SpikeSlab": "regression.priors",
    "SpikeSlabKernel": "sampler.run.numpyro_kernel",
    "check_normalizable": "joint.normalizability",
    "family": "families",
    "fit": "api.fitting",
    "fit_lasso": "api.lasso",
    "load": "api.fit",
}
__all__ = [
    "Fit",
    "InputError",
    "Laplace",
    "LassoFit",
    "Model",
    "SpikeSlab",
    "SpikeSlabKernel",
    "check_normalizable",
    "family",
    "fit",
    "fit_lasso",
    "load",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("mgm-bayes")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
