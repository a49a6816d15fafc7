"""How every figure is taken."""

import contextlib
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping

Work = Callable[[], float]  # does a little, and returns how many things it did


def rates(works: Mapping[str, Work], seconds: float, rounds: int = 5) -> dict[str, float]:
    """The median rate of each. They take turns, so that a noisy moment cannot favour one."""
    found: dict[str, list[float]] = {name: [] for name in works}
    for work in works.values():
        work()
    for _ in range(rounds):
        for name, work in works.items():
            done, began = 0.0, time.perf_counter()
            while (taken := time.perf_counter() - began) < seconds:
                done += work()
            found[name].append(done / taken)
    return {name: statistics.median(each) for name, each in found.items()}


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Where the system allows it, hold this thread and any that it starts to one core."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
