"""Executables stay bounded in memory and on disk, and a forked process raises an error."""

import gc
import multiprocessing
import os
import warnings

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend

import mgm_bayes as mgm
from mgm_bayes.support import jax_cache
from mgm_bayes.support.jax_cache import use_compilation_cache
from tests.tables import make_chain_table


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MGM_BAYES_CACHE", str(tmp_path))
    return tmp_path


def compile_new_function(size=3):
    with use_compilation_cache():
        return jax.jit(lambda x: x + 1)(np.zeros(size))


def test_loaded_executables_are_bounded(cache_directory, monkeypatch):
    gc.collect()
    program, backend = jax.jit(lambda x: x + 1), get_backend()
    before, counts = len(backend.live_executables()), []
    monkeypatch.setattr(jax_cache, "MAX_LOADED_EXECUTABLES", 3)
    monkeypatch.setattr(jax_cache._PROCESS, "pinned_count", before)
    monkeypatch.setattr(jax, "clear_caches", program.clear_cache)  # other tests keep their programs
    for size in range(1, 12):
        with use_compilation_cache():
            program(np.zeros(size))
        counts.append(len(backend.live_executables()) - before)
    assert max(counts) == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_corrupt_entry_is_replaced(cache_directory, kept_fraction):
    compile_new_function()
    (entry,) = cache_directory.iterdir()
    corrupt_content = entry.read_bytes()[: int(kept_fraction * entry.stat().st_size)]
    entry.write_bytes(corrupt_content)
    assert compile_new_function().tolist() == [1, 1, 1]
    assert len(entry.read_bytes()) > len(corrupt_content)


def test_other_warnings_and_settings_pass_through(cache_directory):
    settings = dict(jax.config.values)
    with pytest.warns(UserWarning, match="unrelated"), use_compilation_cache():
        with use_compilation_cache():
            warnings.warn("unrelated", stacklevel=1)
        assert jax.config.jax_compilation_cache_dir == str(cache_directory)
    assert dict(jax.config.values) == settings


def test_pruning_deletes_only_the_oldest_cache_entries(cache_directory, monkeypatch):
    monkeypatch.setattr("mgm_bayes.support.cache.MAX_CACHE_BYTES", 150_000)
    files = [
        cache_directory / name
        for name in ("my-cache", f"a-{'0' * 64}-cache", f"b-{'0' * 64}-cache")
    ]
    for access_time, file in enumerate(files):
        file.write_bytes(bytes(100_000))
        os.utime(file, (access_time, access_time))
    with use_compilation_cache():
        program = jax.jit(lambda x: x + 2)
        program(np.zeros(3))
    assert [file.exists() for file in files] == [True, False, True]
    assert len(list(cache_directory.iterdir())) == 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_lasso_error_recommends_spawn(cache_directory):
    compile_new_function()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pending = pool.apply_async(mgm.fit_lasso, [make_chain_table()])
        with pytest.raises(RuntimeError, match="spawn"):
            pending.get(60)
