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
    """Yield each job's number and `work(job)`, as they finish. An error or a Ctrl-C ends every worker at once."""
    waiting, running = enumerate(jobs), dict[Future[T], int]()
    with open_pool(len(jobs), Allowed("", int, 1, MOST_WORKERS).check("workers", workers), ray) as pool:
        while True:
            room = 1 if pool.is_here else max(0, 2 * pool.width - len(running))
            running |= {pool.submit(work, job): index for index, job in itertools.islice(waiting, room)}
            if not running:
                return
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                yield running.pop(future), pool.result(future)


def progress_bar(total: int, unit: str, shown: bool = True) -> Any:
    require("agents", "A progress bar", "tqdm")
    from tqdm.auto import tqdm

    return tqdm(total=total, unit=f" {unit}", disable=not (shown and total), mininterval=0.5)
