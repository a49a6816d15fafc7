"""Run many short jobs on a pool."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from parlour_agents.jobs.pools import open_pool
from parlour_agents.jobs.workers import POLL_SECONDS
from parlour_envs.core.options import Allowed
from parlour_envs.utils.extras import require

T = TypeVar("T")
MOST_WORKERS = 1024


def run_jobs(
    work: Callable[[Any], T], jobs: Sequence[Any], workers: int = 1, ray: str | None = None
) -> Iterator[tuple[int, T]]:
    """Call `work(job)` for each job. An error or a Ctrl-C ends every worker at once.

    Args:
        work: The function to call.
        jobs: Its argument for each call.
        workers: The number of processes. With 1, the jobs run in this process.
        ray: The address of a Ray cluster to use instead, or `""` to start one on this machine.

    Yields:
        Each job's index and result, in the order in which the jobs finish.
    """
    workers = Allowed("", int, 1, MOST_WORKERS).check("workers", workers)
    waiting = enumerate(jobs)
    running: dict[Future[T], int] = {}
    with open_pool(len(jobs), workers, ray) as pool:
        while True:
            # Two jobs for each worker keep it busy, without pickling all the jobs at the start.
            to_submit = 1 if pool.is_here else max(0, 2 * pool.width - len(running))
            for index, job in itertools.islice(waiting, to_submit):
                running[pool.submit(work, job)] = index
            if not running:
                return
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                yield running.pop(future), pool.result(future)


def progress_bar(total: int, unit: str, shown: bool = True) -> Any:
    """A tqdm bar. It is hidden if there is nothing to do."""
    require("agents", "A progress bar", "tqdm")
    from tqdm.auto import tqdm

    return tqdm(total=total, unit=f" {unit}", disable=not (shown and total), mininterval=0.5)
