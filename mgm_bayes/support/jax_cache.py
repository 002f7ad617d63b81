"""Cache JAX's executables on disk, and bound their number in memory. Importing this loads JAX."""

import glob
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache
from jax.extend.backend import get_backend

from mgm_bayes.support.cache import ENTRY_SUFFIX_GLOB, get_cache_directory, prune_cache
from mgm_bayes.support.threads import ReferenceCountedContext

MAX_LOADED_EXECUTABLES = 60
"""Each holds hundreds of memory mappings, and Linux limits a process to about 65,000."""

_CACHE_WARNING = re.compile(
    "Error (reading|writing) persistent compilation cache entry for '(.*?)'"
)


def round_up_dimension(size: int, min_size: int) -> int:
    """Round `size` up to a power of two while small, then by at most an eighth."""
    if size <= min_size:
        return min_size
    power = 1 << (size - 1).bit_length()
    step = power // 2 if size <= 512 else power // 8 if size <= 4096 else power // 16
    return -(-size // max(step, 1)) * max(step, 1)


class _ProcessState:
    """JAX's settings are process-wide, so overlapping contexts share one setup."""

    def __init__(self) -> None:
        self.context = ReferenceCountedContext(self._set_up_caches)
        self.pid: int | None = None
        """The ID of the process in which JAX's threads were started."""
        self.pinned_count = 0
        """The number of executables that the last `jax.clear_caches()` could not unload."""

    def _set_up_caches(self) -> AbstractContextManager:
        self.pid = os.getpid()
        if _count_executables() > self.pinned_count + MAX_LOADED_EXECUTABLES:
            jax.clear_caches()
            self.pinned_count = _count_executables()
        return _use_disk_cache()


_PROCESS = _ProcessState()


@contextmanager
def use_compilation_cache() -> Iterator[None]:
    """Wrap JAX computations, to bound the executables in memory and persist them on disk."""
    if _PROCESS.pid not in (None, os.getpid()):
        raise RuntimeError(
            "This process was forked after a fit, and JAX would hang in it. Start workers "
            "with multiprocessing.get_context('spawn') instead."
        )
    with _PROCESS.context:
        yield


def _count_executables() -> int:
    return len(get_backend().live_executables())


@contextmanager
def _use_disk_cache() -> Iterator[None]:
    """Use a private per-user cache inside the block, unless JAX has been given one already."""
    has_user_cache = jax.config.values["jax_compilation_cache_dir"] is not None
    directory = None if has_user_cache else get_cache_directory()
    if directory is None:
        yield
        return
    settings = {
        "jax_compilation_cache_dir": str(directory),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
    }
    previous_settings, executable_count = (
        {name: jax.config.values[name] for name in settings},
        _count_executables(),
    )
    _update_config(settings)
    try:
        with _evict_corrupt_entries(directory):
            yield
    finally:
        _update_config(previous_settings)
        if _count_executables() != executable_count:
            prune_cache(directory)


def _update_config(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)
    # JAX decides once whether it has a cache, at its first compilation.
    compilation_cache.reset_cache()


@contextmanager
def _evict_corrupt_entries(directory: Path) -> Iterator[None]:
    """Delete corrupt entries, for which JAX warns and recompiles but which it never overwrites.

    The warning names only the function, so all of that function's entries are deleted.
    """
    show_warning = warnings.showwarning

    def handle_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if not (match := _CACHE_WARNING.match(str(message))):
            show_warning(message, *args, **kwargs)
        elif match[1] == "reading":
            for entry in directory.glob(glob.escape(match[2]) + ENTRY_SUFFIX_GLOB):
                with suppress(OSError):
                    entry.unlink()

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _CACHE_WARNING.pattern)
        warnings.showwarning = handle_warning
        yield
