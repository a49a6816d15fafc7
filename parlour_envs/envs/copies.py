"""What envs need in order to be copied, whether by `copy.deepcopy`, by `pickle` or by a fork of the process."""

import os
import sys
from typing import Any

import numpy as np

_forks = 0  # how often this process and its ancestors have forked


def _count_fork() -> None:
    global _forks
    _forks += 1


if sys.platform != "win32":
    os.register_at_fork(before=_count_fork)


class CopyDetector:
    """Tells its owner that the owner has been copied. Both the original and the copy are told.

    A batch that was never seeded must not deal the same games as its copy. Drawing entropy in every step would be slow,
    and only a copy could show the difference, so the batch draws new entropy when it learns of one.
    """

    def __init__(self) -> None:
        self._forks_seen: int | None = _forks

    def __getstate__(self) -> dict[str, Any]:
        self._forks_seen = None
        return vars(self)

    def was_copied(self) -> bool:
        """Whether a copy has been made since the last call."""
        was_copied = self._forks_seen != _forks
        self._forks_seen = _forks
        return was_copied


def with_own_arrays(state: dict[str, Any]) -> dict[str, Any]:
    """Copy the arrays of an unpickled state. Some picklers give read-only views, which compiled code cannot use."""
    return {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in state.items()}
