"""Share compiled work among threads."""

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from parlour_envs.core.options import Allowed

MOST_THREADS = 1024


class ThreadPool:
    def __init__(self, threads: int) -> None:
        self.threads: int = Allowed("", int, 1, MOST_THREADS).check("threads", threads)
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process, since a fork does not copy threads

    def __reduce__(self) -> tuple[Any, ...]:
        return ThreadPool, (self.threads,)

    def share(self, work: Callable[..., Any], count: int, *arguments: Any, least: int = 1) -> list[Any]:
        """Call `work(*arguments, first, stop)` on an equal part of `range(count)` in each thread, this one included.

        Waking a thread takes time, so no part is smaller than `least`.
        """
        if (parts := min(self.threads, count // least)) <= 1:
            return [work(*arguments, 0, count)]
        if (pool := self._pools.get(os.getpid())) is None:
            pool = self._pools[os.getpid()] = ThreadPoolExecutor(self.threads - 1)
        mine, *shares = itertools.pairwise(count * part // parts for part in range(parts + 1))
        others = [pool.submit(work, *arguments, *share) for share in shares]
        return [work(*arguments, *mine), *(other.result() for other in others)]
