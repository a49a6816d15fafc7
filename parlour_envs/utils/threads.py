"""Share compiled work among threads."""

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from parlour_envs.core.options import Allowed

MOST_THREADS = 1024


class ThreadPool:
    """Runs a compiled function in several threads at once. The pool still works after it is pickled or forked."""

    def __init__(self, threads: int) -> None:
        self.threads: int = Allowed("", int, 1, MOST_THREADS).check("threads", threads)
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process, since a fork does not copy threads

    def __reduce__(self) -> tuple[Any, ...]:
        return ThreadPool, (self.threads,)

    def share(self, work: Callable[..., Any], count: int, *arguments: Any, least: int = 1) -> list[Any]:
        """Split `range(count)` into equal parts, and call `work(*arguments, first, stop)` on each in its own thread.

        The calling thread takes the first part. Waking a thread takes time, so no part is smaller than `least`.

        Returns:
            What `work` returned for each part, in order.
        """
        parts = min(self.threads, count // least)
        if parts <= 1:
            return [work(*arguments, 0, count)]
        process = os.getpid()
        if process not in self._pools:
            self._pools[process] = ThreadPoolExecutor(self.threads - 1)
        bounds = [count * part // parts for part in range(parts + 1)]
        first_part, *other_parts = itertools.pairwise(bounds)
        futures = [self._pools[process].submit(work, *arguments, *part) for part in other_parts]
        first_result = work(*arguments, *first_part)
        return [first_result, *(future.result() for future in futures)]
