"""What the benchmarks share: timing code, describing the machine, and writing results into the manual."""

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
# A piece of work to time. Each call does a little of the work, and returns how many decisions or games it made.
Work = Callable[[], float]


def rates(works: Mapping[str, Work], seconds: float, rounds: int = 5) -> dict[str, float]:
    """The median rate of each piece of work. The pieces take turns, so that a noisy moment cannot favour any."""
    timings: dict[str, list[float]] = {name: [] for name in works}
    for work in works.values():
        work()  # The first call may compile, so it is not timed.
    for _ in range(rounds):
        for name, work in works.items():
            timings[name].append(_rate(work, seconds))
    return {name: statistics.median(each) for name, each in timings.items()}


def _rate(work: Work, seconds: float) -> float:
    done = elapsed = 0.0
    began = time.perf_counter()
    while elapsed < seconds:
        done += work()
        elapsed = time.perf_counter() - began
    return done / elapsed


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Keep this thread, and any thread that it starts, on one core, if the system allows that."""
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
    """A line that gives the date, the processor, and the versions of Python and of these packages."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}"
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    today = datetime.date.today()
    return f"Measured on {today}, on {processor}, with Python {platform.python_version()}, {versions}.\n"


def write_results(page: str, blocks: Mapping[str, str]) -> None:
    """Put results into a page of docs/results/, and print them.

    Each block replaces the text between `<!-- measured: NAME -->` and the next `<!-- end -->`.
    """
    path = DOCS / "results" / page
    text = path.read_text(encoding="utf-8")
    for name, block in blocks.items():
        print(block)
        mark = f"<!-- measured: {name} -->\n"
        before, rest = text.split(mark)
        after = rest[rest.index("<!-- end -->") :]
        text = f"{before}{mark}\n{block}\n{after}"
    write_atomically(path, text)
