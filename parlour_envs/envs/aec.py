"""The PettingZoo AEC envs. Order and bounds checks are built in, since wrappers would cost most of the speed."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from pettingzoo import AECEnv

from parlour_envs.engine.drivers import OVER, REFUSED
from parlour_envs.envs.table_env import BeforeReset, TableEnv, refusal
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import OrderError, as_action


class TurnEnv(TableEnv, AECEnv):  # type: ignore[misc]
    """A turn-based game."""

    agents: list[str] = BeforeReset()  # type: ignore[assignment]
    agent_selection: str = BeforeReset()  # type: ignore[assignment]
    _playing = False

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Start a game. `options={"deck": names}` stacks the first deal, top card first."""
        self._deal(seed, options)
        self.agents = agents = self.possible_agents.copy()
        self.agent_selection = agents[0 if self.game.simultaneous else self._tables["turn"].item()]
        self.rewards, self._cumulative_rewards = dict.fromkeys(agents, 0.0), dict.fromkeys(agents, 0.0)
        self.terminations, self.truncations = dict.fromkeys(agents, False), dict.fromkeys(agents, False)
        self.infos = {agent: {"illegal": False} for agent in agents}
        self._playing = True
        self._more_to_do = self.options.reward == "score" or self._shows_moves
        if self._shows_moves:
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:  # type: ignore[override]
        while max_iter > 0 and self.agents:
            max_iter -= 1
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        agent = self.agent_selection
        try:
            ended, cut_short = self.terminations[agent], self.truncations[agent]
        except KeyError:
            raise OrderError("The game is over, and every seat has left. Call reset().") from None
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            ended,
            cut_short,
            self.infos[agent],
        )

    def step(self, action: Any) -> None:
        """Play the selected seat's action. Once the game is over, each seat leaves with `step(None)`."""
        if not self._playing:
            self._leave(action)
            return
        if type(action) is not int or not 0 <= action < self._action_count:
            action = as_action(action, self._action_count)
        self._actions[0] = action
        turn = self._step_one(self._tables, self._actions, self._rewards)
        if turn == REFUSED:
            raise InputError(refusal(self.game, self._tables[0], self._seats[self.agent_selection], action))
        self._moves.append(action)
        if turn == OVER or self._more_to_do:
            self._cumulative_rewards[self.agent_selection] = 0.0
            self._settle(turn == OVER)
        if turn != OVER:
            self.agent_selection = self.possible_agents[turn]

    def _settle(self, over: bool) -> None:
        """Hand out the step's rewards, and end the game for every seat at once if it is over."""
        self.rewards = dict(zip(self.agents, self._rewards.tolist(), strict=True))
        self._accumulate_rewards()
        if over:
            terminated, truncated, offenders = self._ending()
            self.terminations = dict.fromkeys(self.agents, terminated)
            self.truncations = dict.fromkeys(self.agents, truncated)
            self.infos = {agent: {"illegal": bool(offenders >> seat & 1)} for agent, seat in self._seats.items()}
            self._playing, self.agent_selection = False, self.agents[0]
        if self._shows_moves:
            self.render()

    def _leave(self, action: Any) -> None:
        if not self.agents:
            raise OrderError("The game is over, and every seat has left. Call reset().")
        if action is not None:
            raise InputError("The game is over, so the only action is None. Call reset() for another game.")
        agent = self.agent_selection
        self.agents.remove(agent)
        for by_agent in (self.terminations, self.truncations, self._cumulative_rewards, self.infos):
            del by_agent[agent]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.agent_selection = self.agents[0] if self.agents else agent


class TickEnv(TurnEnv):
    """A simultaneous game, one seat at a time. Nothing moves until the last seat has chosen."""

    def step(self, action: Any) -> None:
        if not self._playing:
            self._leave(action)
            return
        seat = self._seats[self.agent_selection]
        self._actions[seat] = self._checked(seat, action)
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.agent_selection = self.agents[(seat + 1) % len(self.agents)]
        if seat + 1 < len(self.agents):
            self.rewards = dict.fromkeys(self.agents, 0.0)
        else:
            self._moves.append(self._actions.tolist())
            self._settle(self._step_one(self._tables, self._actions, self._rewards) == OVER)

    def resample(self, agent: str | int, seed: int | None = None) -> Self:
        """Choices that others have made on this tick are secret too, so they are drawn afresh."""
        other = super().resample(agent, seed)
        other._actions[:] = 0
        if self._playing:
            rng = np.random.default_rng(other._seed)
            for seat in range(self._seats[self.agent_selection]):
                mine = seat == self._seat_of(agent)
                other._actions[seat] = self._actions[seat] if mine else rng.choice(list(other.gestures(seat)))
        return other
