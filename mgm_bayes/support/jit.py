"""Numba kernels. Their machine code suits every table, and is cached on disk with a checksum."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from mgm_bayes.support.cache import get_cache_directory, prune_cache
from mgm_bayes.support.files import write_atomically

_CONFIG: Any = numba.config
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SHARED_SUBPACKAGES = ("families", "regression", "sampler", "support")
"""A kernel may use functions and constants from these subpackages, and from its own."""

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}

INTERNAL_OPTIONS: Any = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "forceinline": True,
}


def njit_internal(function: Callable) -> Callable[..., Any]:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Inlined and with no reference counts, a scan takes a third of the time.
    """
    return _create_dispatcher(function, **INTERNAL_OPTIONS)


def njit_inlined(function: Callable) -> Callable[..., Any]:
    """Like `njit_internal`, but compile it only as part of its caller, which saves seconds."""
    return _create_dispatcher(function, inline="always", **INTERNAL_OPTIONS)


@cache
def make_jitable(function: Callable, allocates: bool = False) -> Callable[..., Any]:
    """Let compiled code call a formula that NumPy and JAX also use. It stays a Python function."""
    return register_jitable(**INTERNAL_OPTIONS | {"_nrt": allocates})(function)


def njit_cached(function: Callable, **options: Any) -> Callable[..., Any]:
    """Compile a kernel that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = _create_dispatcher(function, nogil=True, **_OPTIONS, **options)
    dispatcher._cache = _KernelCache(function)
    return dispatcher


def njit_in_place(function: Callable) -> Callable[..., Any]:
    """Like `njit_cached`, for a kernel that allocates nothing and so counts no references."""
    return njit_cached(function, _nrt=False)


def njit_indirect(function: Callable) -> Callable[..., Any]:
    """Like `njit_in_place`, for a kernel that is called only through its address."""
    return njit_cached(function, _nrt=False, no_cpython_wrapper=True)


def _create_dispatcher(function: Callable, **options: Any) -> Any:
    """Compile even with NUMBA_DISABLE_JIT=1, which stays in force for the user's own functions.

    Kernels cannot run in Python: they rely on IEEE arithmetic, on record fields as attributes, and
    on intrinsics.
    """
    if not _CONFIG.DISABLE_JIT:
        return numba.njit(**options)(function)
    with _enable_jit():
        dispatcher: Any = numba.njit(**options)(function)
    dispatcher.compile = _enable_jit()(dispatcher.compile)
    return dispatcher


@contextmanager
def _enable_jit() -> Iterator[None]:
    with global_compiler_lock:
        previous_value, _CONFIG.DISABLE_JIT = _CONFIG.DISABLE_JIT, False
        try:
            yield
        finally:
            _CONFIG.DISABLE_JIT = previous_value


class _KernelCache(caching.NullCache):
    """One file per kernel and signature: a SHA-256 digest, then the pickled compile result.

    Numba's own cache executes corrupt machine code, ignores changes to a callee in another file,
    and falls back to other directories. Here any failure to read or write costs one compilation.
    """

    def __init__(self, function: Callable) -> None:
        self._function = function
        # Hashed at import, so that a later edit cannot give old machine code a new key.
        self._source_hash = _hash_dependencies(Path(inspect.getfile(function)))

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        if path := self._get_path(signature, target_context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:32], content[32:]
                if checksum == _compute_checksum(path, payload):
                    return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses are valid in this process only
            return
        if path := self._get_path(signature, result.codegen):
            payload = serialize.dumps(result._reduce())
            with suppress(OSError), write_atomically(path) as temporary_path:
                temporary_path.write_bytes(_compute_checksum(path, payload) + payload)
            prune_cache(path.parent)

    def _get_path(self, signature: Any, codegen: Any) -> Path | None:
        if (directory := get_cache_directory()) is None:
            return None
        target = sys.version, numba.__version__, _CONFIG.BOUNDSCHECK, codegen.magic_tuple()
        key = self._source_hash, _identify_value(self._function), str(signature), target
        return directory / f"kernel-{hashlib.sha256(repr(key).encode()).hexdigest()}-cache"


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _identify_value(value: Any) -> Any:
    """Identify a kernel, or a value in its closure, in the same way in every process."""
    function = getattr(value, "py_func", value)
    if not inspect.isfunction(function):
        return serialize.dumps(value)
    closure = [_identify_value(cell.cell_contents) for cell in function.__closure__ or ()]
    source_hash = _hash_source(Path(inspect.getfile(function)))
    return function.__module__, function.__code__.co_firstlineno, source_hash, closure


def _hash_dependencies(source_file: Path) -> list[str]:
    """Hash all the source that a kernel in `source_file` may use."""
    names = set(_SHARED_SUBPACKAGES)
    if source_file.is_relative_to(_PACKAGE_DIRECTORY):
        names.add(source_file.relative_to(_PACKAGE_DIRECTORY).parts[0])
    paths = [Path(__file__), source_file, *(_PACKAGE_DIRECTORY / name for name in sorted(names))]
    return [*map(_hash_source, paths)]


@cache
def _hash_source(path: Path) -> str:
    """Hash a file, or every module in a directory. A missing path raises FileNotFoundError."""
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
