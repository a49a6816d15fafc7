"""Run the same jobs here, on local cores, or on Ray."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any, TypeVar

from parlour_envs.extras import require

T = TypeVar("T")
Jobs = Sequence[tuple[Any, ...]]


def run_jobs(
    work: Callable[..., T], jobs: Jobs, workers: int = 1, ray: str | None = None, unit: str | None = None
) -> Iterator[tuple[int, T]]:
    """Yield each job's number and `work(*job)`, as they finish. With a `unit`, show a progress bar.

    `ray` is a cluster's address, or `""` to start a local one.
    """
    require("agents", "A progress bar", "tqdm")
    from tqdm.auto import tqdm

    if ray is not None:
        require("ray", "--ray", "ray")
    results: Iterator[tuple[int, T]] = ((index, work(*job)) for index, job in enumerate(jobs))
    if jobs and ray is not None:
        results = _on_ray(work, jobs, ray)
    elif workers > 1 and len(jobs) > 1:
        results = _on_cores(work, jobs, workers)
    yield from tqdm(results, total=len(jobs), unit=f" {unit}", disable=not unit or not jobs, mininterval=0.5)


def _on_cores(work: Callable[..., T], jobs: Jobs, workers: int) -> Iterator[tuple[int, T]]:
    pool = ProcessPoolExecutor(min(workers, len(jobs)), multiprocessing.get_context("spawn"))
    try:
        numbers = {pool.submit(work, *job): index for index, job in enumerate(jobs)}
        for future in as_completed(numbers):
            yield numbers.pop(future), future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _on_ray(work: Callable[..., T], jobs: Jobs, address: str) -> Iterator[tuple[int, T]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    ours = not ray.is_initialized()
    if ours and address:
        ray.init(address, log_to_driver=False)
    elif ours:
        # Local workers find a `module:attribute` agent where this process does.
        paths = {"PYTHONPATH": os.pathsep.join([*sys.path, str(Path.cwd())])}
        ray.init("local", include_dashboard=False, log_to_driver=False, runtime_env={"env_vars": paths})
    try:
        remote = ray.remote(work)
        numbers = {remote.remote(*job): index for index, job in enumerate(jobs)}
        while numbers:
            (done,), _ = ray.wait(list(numbers))
            yield numbers.pop(done), ray.get(done)
    finally:
        if ours:
            ray.shutdown()
