import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from newcomer.numeric.threads import Prefetcher, factorising, one_blas_thread, over_parts, over_rows


def blas_threads(_=None):
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def test_rows_are_shared_out_whole_and_once(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    runs = over_rows(lambda *run: run, np.arange(0, 70_001, 7_000))
    assert runs == [(0, 28_000), (28_000, 49_000), (49_000, 70_000)]


def test_a_prefetcher_learns_the_stride_and_survives_a_wrong_guess(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    made = []
    squared = Prefetcher(lambda n: made.append(n) or n * n)
    assert [squared(n) for n in (0, 4, 8, 12, 3)] == [0, 16, 64, 144, 9]
    assert made[:7] == [0, 1, 4, 8, 12, 16, 3]


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_users_ends(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    with threadpool_limits(2, "blas"):
        assert over_parts(lambda _: over_parts(blas_threads, "ab"), "ab") == [[1, 1], [1, 1]]
        first, second = one_blas_thread(), factorising(100)
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == 1
        with factorising(20_000):
            assert blas_threads() == 2
