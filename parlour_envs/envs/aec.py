"""The PettingZoo AEC envs, in which seats act one at a time.

The envs check the order of calls and the range of actions themselves, since PettingZoo's wrappers for those checks
would cost most of the speed.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from pettingzoo import AECEnv

from parlour_envs.core.options import brief
from parlour_envs.engine.drivers import OVER, REFUSED
from parlour_envs.envs.table_env import BeforeReset, TableEnv, refusal
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import OrderError, as_action


class TurnEnv(TableEnv, AECEnv):  # type: ignore[misc]
    """A turn-based game as a PettingZoo AEC env. `TableEnv` describes the methods that PettingZoo does not have."""

    agents: list[str] = BeforeReset()  # type: ignore[assignment]
    agent_selection: str = BeforeReset()  # type: ignore[assignment]
    _playing = False

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """Deal a new game.

        Args:
            seed: The seed for all of the game's chance. With None, the seed follows from the previous game's seed, or
                is random if the env has never been given a seed.
            options: `{"deck": ["AS", "KH"]}` puts those cards on top of the pack for the first deal, top card first.

        Raises:
            InputError: If the seed is not a whole number of 0 or more, or the deck cannot be used.
        """
        self._deal(seed, options)
        self.agents = agents = self.possible_agents.copy()
        self.agent_selection = agents[0 if self.game.simultaneous else self._tables["turn"].item()]
        self.rewards = dict.fromkeys(agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(agents, 0.0)
        self.terminations = dict.fromkeys(agents, False)
        self.truncations = dict.fromkeys(agents, False)
        self.infos = {agent: {"illegal": False} for agent in agents}
        self._playing = True
        # Usually only the last step pays a reward, so the other steps can skip `_finish_step`.
        self._finishes_every_step = self.options.reward == "score" or self._shows_moves
        if self._shows_moves:
            self.render()

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:  # type: ignore[override]
        """Yield the seat that is to move, until every seat has left the game, or at most `max_iter` times."""
        while max_iter > 0 and self.agents:
            max_iter -= 1
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """For the seat to move: its observation, its reward since it last moved, terminated, truncated and info."""
        agent = self.agent_selection
        try:
            terminated = self.terminations[agent]
            truncated = self.truncations[agent]
        except KeyError:
            raise OrderError("The game is over, and every seat has left. Call reset().") from None
        if observe is not True and isinstance(observe, np.ndarray) and observe.size != 1:
            raise InputError(f"observe must be true or false, not {brief(observe)}.")
        observation = self.observe(agent) if observe else None
        return observation, self._cumulative_rewards[agent], terminated, truncated, self.infos[agent]

    def step(self, action: Any) -> None:
        """Take an action for the seat that is to move, which is `agent_selection`.

        Args:
            action: The action's number. Once the game is over, call `step(None)` once for each seat.

        Raises:
            InputError: If the action is outside the action space, or is illegal and `on_illegal` is `"raise"`. The
                game is left as it was.
            RuntimeError: If `reset` has not been called, or every seat has left a finished game.
        """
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
        if turn == OVER or self._finishes_every_step:
            self._cumulative_rewards[self.agent_selection] = 0.0
            self._finish_step(turn == OVER)
        if turn != OVER:
            self.agent_selection = self.possible_agents[turn]

    def _finish_step(self, over: bool) -> None:
        """Hand out the step's rewards, and end the game for every seat at once if it is over."""
        self.rewards = dict(zip(self.agents, self._rewards.tolist(), strict=True))
        self._accumulate_rewards()
        if over:
            terminated, truncated, offenders = self._ending()
            self.terminations = dict.fromkeys(self.agents, terminated)
            self.truncations = dict.fromkeys(self.agents, truncated)
            self.infos = {agent: {"illegal": bool(offenders >> seat & 1)} for agent, seat in self._seats.items()}
            self._playing = False
            self.agent_selection = self.agents[0]
        if self._shows_moves:
            self.render()

    def _leave(self, action: Any) -> None:
        """Remove the selected seat from a finished game, as PettingZoo requires."""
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
    """A simultaneous game as a PettingZoo AEC env.

    A tick is one step of the game, in which every seat acts. Here the seats choose one at a time, and nothing changes
    until the last seat has chosen, so no seat sees what another has just chosen.
    """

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
            turn = self._step_one(self._tables, self._actions, self._rewards)
            self._finish_step(turn == OVER)

    def resample(self, agent: str | int, seed: int | None = None) -> Self:
        """As `TableEnv.resample`. What other seats have chosen on this tick is hidden too, so it is drawn afresh."""
        other = super().resample(agent, seed)
        other._actions[:] = 0
        if self._playing:
            rng = np.random.default_rng(other._seed)
            for seat in range(self._seats[self.agent_selection]):
                if seat == self._seat_of(agent):
                    other._actions[seat] = self._actions[seat]
                else:
                    other._actions[seat] = rng.choice(list(other.gestures(seat)))
        return other
