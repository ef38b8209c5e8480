import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tsjax._system import threads
from tsjax._system.threads import run_all, single_threaded_blas


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(threads, "count_cores", lambda: 2)


def test_jobs_within_jobs_keep_their_order_and_share_the_threads():
    used = set()

    def leaves(path):
        used.add(threading.get_ident())
        if len(path) == 3:
            return path
        return run_all([functools.partial(leaves, path + letter) for letter in "abc"])

    assert leaves("") == [[[x + y + z for z in "abc"] for y in "abc"] for x in "abc"]
    assert len(used - {threading.get_ident()}) <= 2


def test_an_idle_worker_helps_with_the_jobs_of_another():
    meet = functools.partial(threading.Barrier(2).wait, timeout=30)
    assert sorted(run_all([list, lambda: run_all([meet, meet])])[1]) == [0, 1]


def test_an_error_in_an_inner_job_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_all([list, lambda: run_all([list, lambda: 1 / 0, list])])


def blas_limits():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("order", ["here there", "there here"])
def test_overlapping_threads_leave_the_blas_limit_as_they_found_it(order):
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(1) as pool:
        before = blas_limits()
        with single_threaded_blas():
            assert set(blas_limits()) == {1}
        places = {"here": lambda job: job(), "there": lambda job: pool.submit(job).result()}
        first, second = (places[name] for name in order.split())
        early, late = single_threaded_blas(), single_threaded_blas()
        first(early.__enter__)
        second(late.__enter__)
        first(lambda: early.__exit__(None, None, None))
        assert set(blas_limits()) == {1}
        second(lambda: late.__exit__(None, None, None))
        assert blas_limits() == before
