"""Support libraries that need a home directory when the user has none, as in a container."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def provide_home_directory() -> Iterator[None]:
    """If `Path.home()` would raise, make it return a path that holds no files inside the block."""
    variable = "USERPROFILE" if os.name == "nt" else "HOME"
    is_missing = variable not in os.environ and os.path.expanduser("~") == "~"
    if is_missing:
        os.environ[variable] = os.devnull
    try:
        yield
    finally:
        if is_missing:
            del os.environ[variable]
