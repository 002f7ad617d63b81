"""The per-user directory of compiled code, which Numba's kernels and JAX's executables share."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_CACHE_BYTES = 500_000_000
ENTRY_SUFFIX_GLOB = "-" + "[0-9a-f]" * 64 + "-cache"
"""JAX's naming scheme, also used for kernels. No file with another name is ever deleted."""


def get_cache_directory() -> Path | None:
    """Create and return the directory, or return None if there is no writable one."""
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home directory
        name = os.environ.get("MGM_BAYES_CACHE") or platformdirs.user_cache_dir("mgm-bayes")
        directory = Path(name).expanduser()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return directory
    return None


def prune_cache(directory: Path) -> None:
    """Delete the least recently used entries. JAX's own limit fails on entries made without it."""
    with suppress(OSError):  # another process may be pruning too
        entries = {entry: entry.stat() for entry in directory.glob("*" + ENTRY_SUFFIX_GLOB)}
        remaining_bytes = MAX_CACHE_BYTES
        for entry in sorted(entries, key=lambda path: entries[path].st_atime, reverse=True):
            remaining_bytes -= entries[entry].st_size
            if remaining_bytes < 0:
                entry.unlink()
