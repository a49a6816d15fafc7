"""The opponents of a run: the learner's present self, its past selves, and any fixed agents."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_train.runs.config import Config, is_self

MOST_SNAPSHOTS = 20


class OpponentPool:
    def __init__(self, config: Config) -> None:
        listed, shares = list(config.settings.opponents), config.shares
        others = [each for index, each in enumerate(listed) if not is_self(each) and each not in listed[:index]]
        self.fixed: list[Agent] = [config.opponent(each) for each in others]
        self.fixed_shares = [shares[[each == other for each in listed]].sum() for other in others]
        self.snapshots: list[Any] = []
        own, past = shares[list(map(is_self, listed))].sum(), config.settings.past_share
        self._plays_self = bool(own)
        self.shares = np.array(self.fixed_shares + [own * (1 - past), own * past] * self._plays_self)

    def agents(self, present: Any, past: Agent) -> list[Any]:
        """One agent for each of `shares`."""
        return self.fixed + [present, past] * self._plays_self

    def past_self(self, present: Callable[[], Agent], progress: float, rng: np.random.Generator) -> Any:
        """One of the snapshots, which are spread evenly over the run."""
        if not self._plays_self:
            return None
        if len(self.snapshots) <= progress * (MOST_SNAPSHOTS - 1):
            self.snapshots.append(present())
        return self.snapshots[rng.integers(len(self.snapshots))]
