"""Overlapping limits on BLAS threads restore the original thread count."""

from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from mgm_bayes.support.threads import limit_blas_threads


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.skipif(not get_blas_thread_counts(), reason="this BLAS has no thread control")
def test_limit_lasts_until_the_last_overlapping_thread_exits():
    # A thread that has set a limit owns it while it lives, so the test's own thread must not.
    with ThreadPoolExecutor(1) as thread:
        original_limits = thread.submit(threadpool_limits, 2, "blas").result()
    first_block, second_block = limit_blas_threads(), limit_blas_threads()
    with original_limits, ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        expected = first.submit(get_blas_thread_counts).result()
        first.submit(first_block.__enter__).result()
        second.submit(second_block.__enter__).result()
        first.submit(first_block.__exit__, None, None, None).result()
        assert second.submit(get_blas_thread_counts).result() == {1}
        second.submit(second_block.__exit__, None, None, None).result()
        assert first.submit(get_blas_thread_counts).result() == expected
