"""The kernel cache never runs stale or corrupt machine code, and is never required."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mgm_bayes.support import jit


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MGM_BAYES_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def double_value(value):
    return 2 * value


def count_cache_hits():
    kernel = jit.njit_cached(double_value)
    assert kernel(3) == 6
    return kernel.stats.cache_hits.total()


def run_python(code, directory, **environment):
    environment = os.environ | {"PYTHONPATH": str(directory)} | environment
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=directory, env=environment, text=True).strip()


@pytest.mark.parametrize("corruption", ["zeroed", "truncated", "empty"])
def test_corrupt_entry_is_recompiled_and_replaced(cache_directory, corruption):
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]
    (path,) = cache_directory.iterdir()
    content = path.read_bytes()
    zeroed = content[:512] + bytes(1024) + content[1536:]  # machine code; the pickle stays valid
    path.write_bytes({"zeroed": zeroed, "truncated": content[:-10], "empty": b""}[corruption])
    assert [count_cache_hits(), count_cache_hits()] == [0, 1]


def test_signatures_and_closures_have_separate_entries(cache_directory):
    def create_kernel(factor):
        return jit.njit_cached(lambda value: factor * value)

    for _ in range(2):
        assert [create_kernel(2)(3), create_kernel(2)(0.25), create_kernel(5)(3)] == [6, 0.5, 15]
    assert len(list(cache_directory.iterdir())) == 3


def test_unwritable_cache_has_no_fallback_directory(cache_directory, monkeypatch):
    def deny_inside_cache(function):
        def call_function(path, *arguments, **options):
            if cache_directory in Path(path).parents:
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
            return function(path, *arguments, **options)

        return call_function

    cache_directory.mkdir()  # a mode would not stop root, so the denial is mocked
    monkeypatch.setattr(os, "mkdir", deny_inside_cache(os.mkdir))
    monkeypatch.setattr(Path, "open", deny_inside_cache(Path.open))
    assert [count_cache_hits(), count_cache_hits()] == [0, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="uses the password database")
def test_kernel_runs_without_home_directory(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "MGM_BAYES_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert count_cache_hits() == 0
    assert not list(tmp_path.iterdir())


def test_disabled_jit_applies_only_to_the_users_functions(tmp_path, cache_directory):
    (tmp_path / "kernels.py").write_text(
        "import math, numba\n"
        "from mgm_bayes.support.jit import njit_cached, njit_internal\n"
        "compute_odds = njit_internal(lambda log_odds: math.exp(max(log_odds, -1e4)))\n"
        "compute_probability = njit_cached(lambda log_odds: 1 / (1 + 1 / compute_odds(log_odds)))\n"
        "print(compute_probability(-1000.0), compute_probability(1000.0))\n"
        "print(type(numba.njit(lambda: 0)).__name__)\n"
    )
    environment = {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path(jit.__file__).parents[2])}
    output = run_python("import kernels", tmp_path, **environment)
    assert output.split() == ["0.0", "1.0", "function"]


def test_edit_to_another_module_invalidates_the_entry_without_jax(tmp_path, cache_directory):
    package = tmp_path / "mgm_bayes"
    shutil.copytree(Path(jit.__file__).parents[1], package)
    (package / "sampler" / "added_kernel.py").write_text(
        "from mgm_bayes.regression.added_constants import FACTOR\n"
        "from mgm_bayes.support.jit import njit_cached\n"
        "scale_value = njit_cached(lambda value: FACTOR * value)\n"
    )
    code = (
        "import sys; from mgm_bayes.sampler.added_kernel import scale_value\n"
        "print(scale_value(1), 'jax' in sys.modules)"
    )
    for factor in (2, 3):
        (package / "regression" / "added_constants.py").write_text(f"FACTOR = {factor}")
        assert run_python(code, tmp_path) == f"{factor} False"


def test_renamed_subpackage_is_an_error(monkeypatch):
    monkeypatch.setattr(jit, "_SHARED_SUBPACKAGES", ("renamed",))
    with pytest.raises(FileNotFoundError, match="renamed"):
        jit.njit_cached(double_value)
