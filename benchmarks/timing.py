"""How every figure is taken and written down."""

import contextlib
import datetime
import importlib.metadata
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from parlour_envs.utils.files import write_atomically

DOCS = Path(__file__).resolve().parent.parent / "docs"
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


def machine(*packages: str) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    processor = f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}"
    return f"Measured on {datetime.date.today()}, on {processor}, with Python {platform.python_version()}, {versions}."


def write_results(page: str, script: str, text: str) -> None:
    """Replace all that follows the script's mark in a page of the docs."""
    mark = f"<!-- written by benchmarks/{Path(script).name} -->\n"
    write_atomically(DOCS / page, (DOCS / page).read_text(encoding="utf-8").partition(mark)[0] + mark + text)
    print(text)
