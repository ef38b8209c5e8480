"""Spreading the host's work over the cores."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import OpenBLASController, threadpool_limits

from tsjax.progress import Progress, silent

MOST_THREADS = 8  # NumPy holds Python's lock between calls, so more gain nothing.
LEAST_CELLS = 20_000  # On smaller arrays, threads mostly wait for that lock.

_worker = threading.local()


class _SingleThreadedBlas:
    """The limit is the process's, so the first caller in sets it and the last one out lifts it.

    They may be different threads. OpenBLAS heeds only the last to set it, until that lets go.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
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
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _with_idle_workers(
    pool: ThreadPoolExecutor, jobs: list[Callable[[], Any]], progress: Progress, label: str
) -> list[Any]:
    """For a worker of the pool. It does each job that no other has begun, so none waits in vain."""
    futures = [pool.submit(lambda at: jobs[at](), at) for at in range(len(jobs))]
    try:
        own = {at: jobs[at]() for at in progress(range(len(jobs)), label) if futures[at].cancel()}
        return [own[at] if at in own else future.result() for at, future in enumerate(futures)]
    finally:
        jobs.clear()  # A cancelled future stays in the queue, and would keep their arrays alive.


def run_all(
    jobs: Sequence[Callable[[], Any]],
    cells: int = LEAST_CELLS,
    progress: Progress = silent,
    label: str = "",
) -> list[Any]:
    """The jobs' results, in order. Each works on arrays of about so many `cells`.

    A job may call this in its turn, and then shares the same threads.
    """
    cores = min(count_cores() or 1, MOST_THREADS)
    if len(jobs) < 2 or cores == 1 or cells < LEAST_CELLS:
        return [job() for job in progress(jobs, label)]
    if hasattr(_worker, "pool"):
        return _with_idle_workers(_worker.pool, list(jobs), progress, label)

    def enlist() -> None:
        _worker.pool = pool

    pool: ThreadPoolExecutor = ThreadPoolExecutor(cores, initializer=enlist)
    try:
        futures = [pool.submit(job) for job in jobs]
        return [future.result() for future in progress(futures, label)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
