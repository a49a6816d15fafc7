"""The opponents of a run: the learner's present self, its past selves, and any fixed agents."""

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.players.neural import NeuralAgent
from parlour_train.config import Config, is_self
from parlour_train.seats import SeatVecEnv

MOST_SNAPSHOTS = 20


class OpponentPool:
    def __init__(self, config: Config) -> None:
        listed = list(config.settings.opponents)
        others = [each for each in listed if not is_self(each)]
        distinct = [each for index, each in enumerate(others) if each not in others[:index]]
        self.fixed: list[Agent] = [config.opponent(each) for each in distinct]
        self.snapshots: list[NeuralAgent] = []
        own, past = len(listed) - len(others), config.settings.past_share
        self._plays_self = own > 0
        weights = [others.count(each) for each in distinct] + [own * (1 - past), own * past] * self._plays_self
        self.shares = np.array(weights) / len(listed)

    def agents(self, present: Agent) -> list[Agent]:
        """One agent for each of `shares`."""
        return self.fixed + [present, present] * self._plays_self

    def refresh(self, env: SeatVecEnv, present: NeuralAgent, progress: float, rng: np.random.Generator) -> None:
        """Seat the present policy, and one past snapshot. Snapshots are spread evenly over the run."""
        if self._plays_self:
            if len(self.snapshots) <= progress * (MOST_SNAPSHOTS - 1):
                self.snapshots.append(present)
            env.opponents[-2:] = [present, self.snapshots[rng.integers(len(self.snapshots))]]
