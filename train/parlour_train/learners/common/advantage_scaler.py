"""Balances the advantages of games whose rules have very different stakes."""

from collections.abc import Collection, Sequence

import numpy as np

from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Floats, Ints

_DECAY = 0.9  # The share of the running sums that carries over to the next rollout.
_TINY = 1e-12


class AdvantageScaler:
    """Shrinks the advantages under rules with high stakes, whose luck would drown out what the other games teach.

    Games with the same values of the varied options form a group. A group whose advantages are more spread out than
    those of the largest group is scaled down to match. The values stay in the game's own units, and only move more
    slowly in such a group.
    """

    def __init__(self, mix: Sequence[BaseOptions], varied: Collection[str], num_envs: int) -> None:
        def group_key(rules: BaseOptions) -> str:
            return repr([getattr(rules, name) for name in varied])

        _, groups = np.unique(list(map(group_key, mix)), return_inverse=True)
        self._group_of_game = np.resize(groups, num_envs)
        self._largest_group = np.bincount(self._group_of_game).argmax()
        num_groups = self._group_of_game.max() + 1
        self._squares = np.full(num_groups, _TINY)
        self._counts = np.full(num_groups, _TINY)

    def scale(self, games: Ints, advantages: Floats) -> Floats:
        """Return the scaled advantages. `games` holds the place in the batch of each decision's game."""
        groups = self._group_of_game[games]
        num_groups = len(self._counts)
        self._squares = _DECAY * self._squares + np.bincount(groups, np.square(advantages), num_groups)
        self._counts = _DECAY * self._counts + np.bincount(groups, minlength=num_groups)
        spreads = np.sqrt((self._squares + _TINY) / (self._counts + _TINY))
        factors = np.minimum(1, spreads[self._largest_group] / spreads)
        return (advantages * factors[groups]).astype(np.float32)
