"""Running NumPy work on several cores, with our own threads in place of those of BLAS."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import OpenBLASController, threadpool_limits

from tsjax.progress import Progress, silent

_MAX_THREADS = 8  # Python holds its global lock between NumPy calls, so more gain nothing.
LEAST_CELLS = 20_000  # On smaller arrays, threads mostly wait for that lock.

_worker = threading.local()  # In a thread of `run_all`, its `pool` attribute is that thread's pool.


class _SingleThreadedBlas:
    """Calling this gives a context in which BLAS uses one thread.

    OpenBLAS has one limit for the whole process, so other threads' products are limited too while
    the context lasts. Contexts may overlap: the first to enter sets the limit, and the last to
    leave restores it. Those may be in different threads, and threadpoolctl ignores every thread
    but the one that set the limit until `clear_controlling_thread` is called.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limits: Any = None

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.limits = threadpool_limits(1, user_api="blas")
                OpenBLASController.clear_controlling_thread()
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limits.restore_original_limits()
                    OpenBLASController.clear_controlling_thread()


# Our matrices are small, and BLAS threads that wait for each other on a busy machine make a
# factorisation a hundred times slower.
single_threaded_blas = _SingleThreadedBlas()


def count_cores() -> int | None:
    """Returns the number of cores that this process may use, or None if it is unknown."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _run_nested(
    pool: ThreadPoolExecutor, jobs: list[Callable[[], Any]], progress: Progress, label: str
) -> list[Any]:
    """Returns the results of jobs that one of the pool's own threads has asked for.

    The jobs are offered to the pool, and the calling thread runs each one that no other thread has
    started. If it only waited, all the threads could end up waiting for each other.
    """
    futures = [pool.submit(lambda index: jobs[index](), index) for index in range(len(jobs))]
    try:
        own = {}
        for index in progress(range(len(jobs)), label):
            if futures[index].cancel():
                own[index] = jobs[index]()
        return [own[i] if i in own else future.result() for i, future in enumerate(futures)]
    finally:
        jobs.clear()  # A cancelled future stays in the queue, and would keep their arrays alive.


def run_all(
    jobs: Sequence[Callable[[], Any]],
    cells: int = LEAST_CELLS,
    progress: Progress = silent,
    label: str = "",
) -> list[Any]:
    """Runs the jobs, in threads if that is faster, and returns their results in order.

    Args:
        jobs: Functions without arguments. One that calls `run_all` shares the same threads.
        cells: About how large each job's arrays are. Small jobs run in the calling thread.
        progress: Wraps the loop over the jobs.
        label: The label that `progress` shows.
    """
    cores = min(count_cores() or 1, _MAX_THREADS)
    if len(jobs) < 2 or cores == 1 or cells < LEAST_CELLS:
        return [job() for job in progress(jobs, label)]
    if hasattr(_worker, "pool"):
        return _run_nested(_worker.pool, list(jobs), progress, label)

    def remember_pool() -> None:
        _worker.pool = pool

    pool: ThreadPoolExecutor = ThreadPoolExecutor(cores, initializer=remember_pool)
    try:
        futures = [pool.submit(job) for job in jobs]
        return [future.result() for future in progress(futures, label)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
