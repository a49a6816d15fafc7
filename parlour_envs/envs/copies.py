"""Warn when several copies of one env would all play the same games, which would silently waste training."""

import collections
import contextlib
import os
import uuid
import warnings
from dataclasses import dataclass, field

from parlour_envs.utils.files import cache_folder

_RECENT: collections.deque[str] = collections.deque(maxlen=1000)  # the deals that copies in this process have made


@dataclass(frozen=True)
class CopyTracker:
    """An env and all of its copies hold equal trackers, by which the copies recognise one another."""

    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    process: int = field(default_factory=os.getpid)

    def warn_if_repeated(self, seed: int) -> None:
        """Note that a copy is dealing from a seed that it inherited, and warn if another copy has done the same."""
        deal = f"{self.token}-{seed}"
        if deal in _RECENT or (os.getpid() != self.process and _dealt_elsewhere(deal)):
            warnings.warn(
                "Several copies of one env are dealing the same games. The env was reset before it was copied, so "
                "every copy continues from the same seed. Copy the env before any reset(), or give each copy a seed "
                "of its own, as reset(seed=0) on a vector env does.",
                stacklevel=4,
            )
        _RECENT.append(deal)


def _dealt_elsewhere(deal: str) -> bool:
    """Whether a copy in another process has made this deal. The first to make it leaves an empty file in the cache."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = cache_folder() / "copies"
        folder.mkdir(parents=True, exist_ok=True)
        try:
            (folder / deal).touch(exist_ok=False)
        except FileExistsError:
            return True
    return False
