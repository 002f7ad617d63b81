"""Array types, and the dispatch that lets one formula serve NumPy, JAX and compiled code.

Shapes are written with jaxtyping, as in `Float[Array, "rows"]`. This module does not import JAX.
"""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

if TYPE_CHECKING:
    import jax

    type Array = jax.Array | np.ndarray
else:
    Array = Any  # jaxtyping evaluates an alias, which would import JAX


def get_namespace(*arrays: Any) -> ModuleType:
    """Return `jax.numpy` if any argument is a JAX array, and otherwise NumPy.

    In compiled code the result is `support.simd`.
    """
    jax = sys.modules.get("jax")
    jax_type = getattr(jax, "Array", ())  # absent while another thread is importing JAX
    return jax.numpy if jax and any(isinstance(array, jax_type) for array in arrays) else np


def get_special_functions(*arrays: Any) -> ModuleType:
    """Return the counterpart of `scipy.special` for the namespace of `arrays`."""
    if get_namespace(*arrays) is np:
        return special
    import jax.scipy.special

    return jax.scipy.special


def compute_einsum(subscripts: str, *operands: Array) -> jax.Array:
    """Compute a JAX `einsum` at full precision. GPUs otherwise use ten bits of mantissa."""
    import jax.numpy as jnp

    return jnp.einsum(subscripts, *operands, precision="highest")
