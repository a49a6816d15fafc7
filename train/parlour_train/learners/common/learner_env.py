"""The env of a learner that plays one seat in each game, such as DQN."""

from dataclasses import replace
from typing import Any

import numpy as np

from parlour_envs.core.options import MOST_CYCLES, BaseOptions
from parlour_envs.core.records import Doubles, Flags, Ints
from parlour_envs.seating.opponent_mix import OpponentMix
from parlour_train.rollouts.vec_env import SeatVecEnv
from parlour_train.runs.config import Config

_LEAST_EXTRA_STEPS = 1000


class LearnerEnv(SeatVecEnv):
    """Cuts a long game short at the learner's first decision after the game's limit, and not at the limit itself.

    A truncated game is bootstrapped with the value of the learner's last view. Q-values exist only where the learner
    has legal actions, so that view must be a decision. The last info of an episode has `terminal_action_mask`, which is
    empty if no decision was left.
    """

    def __init__(self, config: Config, opponents: OpponentMix, seed: int) -> None:
        settings = config.settings
        self._limits = np.resize([_step_limit(rules) for rules in config.mix], settings.n_envs)
        self._is_cut = np.zeros(settings.n_envs, bool)
        mix = [_with_later_limit(rules) for rules in config.mix]
        super().__init__(
            config.game, mix, opponents, settings.n_envs, seed, settings.reward_scale, config.observation_options
        )

    def _move(self, actions: Ints, where: Flags) -> tuple[Doubles, Flags]:
        rewards, ended = super()._move(actions, where)
        self._is_cut = ~ended & (self.games.tables["steps"] >= self._limits)
        return rewards, ended | self._is_cut

    def _truncated(self) -> Flags:
        return super()._truncated() | self._is_cut

    def _end_episodes(self, ended: Ints, infos: list[dict[str, Any]]) -> None:
        super()._end_episodes(ended, infos)
        masks = self.action_masks() & self._is_cut[:, None]
        for stream in ended.tolist():
            infos[stream]["terminal_action_mask"] = masks[stream]


def _step_limit(rules: BaseOptions) -> int:
    return rules.max_cycles or rules.step_limit()


def _with_later_limit(rules: BaseOptions) -> BaseOptions:
    """The engine still needs a limit, for a game that goes on without ever asking the learner again."""
    limit = _step_limit(rules)
    return replace(rules, max_cycles=min(MOST_CYCLES, limit + max(limit, _LEAST_EXTRA_STEPS)))
