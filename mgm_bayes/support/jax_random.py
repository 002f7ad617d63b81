"""JAX's samplers behind the methods of NumPy's Generator, which the families are written for."""

from typing import Any

import jax
import jax.numpy as jnp

from mgm_bayes.support.arrays import Array

LARGE_RATE = 1e5


class KeyGenerator:
    """Every draw has the given `shape` and floating `dtype`, and lies strictly in its support."""

    def __init__(self, key: Array, shape: tuple[int, ...], dtype: Any) -> None:
        self._key, self._shape, self._dtype = key, shape, dtype

    def _split_key(self) -> jax.Array:
        self._key, key = jax.random.split(self._key)
        return key

    def _broadcast(self, value: Array | float) -> jax.Array:
        return jnp.broadcast_to(jnp.asarray(value, self._dtype), self._shape)

    def uniform(self, low: float, high: Array | float) -> Array:
        return low + (high - low) * jax.random.uniform(self._split_key(), self._shape, self._dtype)

    def normal(self, loc: Array | float, scale: float) -> Array:
        return loc + scale * jax.random.normal(self._split_key(), self._shape, self._dtype)

    def gamma(self, shape: Array, scale: Array | float) -> jax.Array:
        x = jax.random.gamma(self._split_key(), self._broadcast(shape), dtype=self._dtype)
        return x.clip(jnp.finfo(self._dtype).tiny) * scale

    def beta(self, a: Array, b: Array) -> jax.Array:
        limits, x = jnp.finfo(self._dtype), jax.random.beta(self._split_key(), a, b, dtype=a.dtype)
        return x.clip(limits.tiny, 1 - limits.epsneg)

    def binomial(self, trials: Array, probability: Array) -> jax.Array:
        key, dtype = self._split_key(), self._dtype
        return jax.lax.cond(
            jnp.all(trials == 1),
            lambda: (jax.random.uniform(key, self._shape, dtype) < probability).astype(dtype),
            lambda: jax.random.binomial(key, self._broadcast(trials), probability, dtype=dtype),
        )

    def poisson(self, rate: Array) -> jax.Array:
        """JAX's sampler rounds in 32 bits, which distorts large rates and hides infinite ones.

        Those take the Cornish–Fisher expansion, whose error is of order 1 / rate.
        """
        small = jax.random.poisson(self._split_key(), jnp.minimum(rate, LARGE_RATE))
        z, root = self.normal(0.0, 1.0), jnp.sqrt(rate)
        large = jnp.round(root * (root + z) + (z**2 - 1) / 6)
        return jnp.where(rate > LARGE_RATE, large, small.astype(self._dtype))
