"""Notice when copies of one env, made to play different games, are about to play the same ones."""

import collections
import contextlib
import os
import uuid
import warnings
from dataclasses import dataclass, field

from parlour_envs.utils.files import cache_folder

_RECENT: collections.deque[str] = collections.deque(maxlen=1000)


@dataclass(frozen=True)
class Lineage:
    """What an env shares with all of its copies."""

    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    process: int = field(default_factory=os.getpid)

    def copy_deals(self, seed: int) -> None:
        """A copy is going on from the seed that it inherited. Warn if another has done the same."""
        deal = f"{self.token}-{seed}"
        if deal in _RECENT or (os.getpid() != self.process and _dealt_elsewhere(deal)):
            warnings.warn(
                "Several copies of one env are dealing the same games: it was reset before it was copied, and each "
                "copy goes on from its seed. Copy it before any reset(), or give each copy a seed of its own, as "
                "reset(seed=0) on a vector env does.",
                stacklevel=4,
            )
        _RECENT.append(deal)


def _dealt_elsewhere(deal: str) -> bool:
    """Copies in other processes meet through an empty file."""
    with contextlib.suppress(OSError, RuntimeError):
        (cache_folder() / "copies").mkdir(parents=True, exist_ok=True)
        try:
            (cache_folder() / "copies" / deal).touch(exist_ok=False)
        except FileExistsError:
            return True
    return False
