import os

import jax
import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """Settings go in the environment, which workers and other child processes inherit."""
    # Keeps compiled programs out of the user's own cache, and shares them between workers.
    os.environ.setdefault("MGM_BAYES_CACHE", str(config.rootpath / ".pytest_cache" / "compiled"))
    # Axes that line up by accident give wrong numbers and no error. This holds in every thread.
    os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
    jax.config.update("jax_numpy_rank_promotion", "raise")
    # Tests spend longer compiling than running.
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
    # Each worker has a core, and threads of its own would only wait for one another.
    if config.getoption("numprocesses", None):
        os.environ.update(PYTHON_CPU_COUNT="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        os.environ["JAX_CPU_ENABLE_ASYNC_DISPATCH"] = "0"
