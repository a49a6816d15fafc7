"""The PettingZoo Parallel env, for the simultaneous games."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from parlour_envs.core.options import brief, unknown
from parlour_envs.engine.drivers import OVER
from parlour_envs.envs.table_env import BeforeReset, TableEnv
from parlour_envs.errors import InputError
from parlour_envs.text.descriptions import legal_actions
from parlour_envs.utils.checks import OrderError

BySeat = dict[str, Any]


class SimultaneousEnv(TableEnv, ParallelEnv):  # type: ignore[misc]
    """A game in which every seat acts on every tick. Eliminated seats stay, with one legal action."""

    agents: list[str] = BeforeReset()  # type: ignore[assignment]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[BySeat, BySeat]:
        """Start a game. `options={"deck": names}` stacks the first deal, top card first."""
        self._deal(seed, options)
        self.agents = self.possible_agents.copy()
        return self._show(0)

    def step(self, actions: Mapping[str, Any]) -> tuple[BySeat, BySeat, BySeat, BySeat, BySeat]:
        """Play one tick. A seat with only one legal action may be left out."""
        agents = self.agents
        if not agents:
            raise OrderError("The game is over. Call reset().")
        if not isinstance(actions, Mapping):
            raise TypeError(f"step needs a dict from seat to action, such as {{'player_0': 0}}, not {brief(actions)}.")
        for agent in actions:
            if agent not in self._seats:
                raise InputError(unknown("seat", agent, agents))
        chosen = [self._choice(seat, actions.get(agent)) for agent, seat in self._seats.items()]
        self._actions[:] = chosen
        self._moves.append(chosen)
        terminated, truncated, offenders = False, False, 0
        if self._step_one(self._tables, self._actions, self._rewards) == OVER:
            terminated, truncated, offenders = self._ending()
            self.agents = []
        observations, infos = self._show(offenders)
        rewards = dict(zip(agents, self._rewards.tolist(), strict=True))
        return observations, rewards, dict.fromkeys(agents, terminated), dict.fromkeys(agents, truncated), infos

    def _choice(self, seat: int, action: Any) -> int:
        if action is not None:
            return self._checked(seat, action)
        legal = legal_actions(self.game, self._tables[0], seat)
        if len(legal) > 1:
            raise InputError(f"The action for {self.possible_agents[seat]} is missing. Legal: {legal}.")
        return legal[0]

    def _show(self, offenders: int) -> tuple[BySeat, BySeat]:
        if self._shows_moves:
            self.render()
        infos = {agent: {"illegal": bool(offenders >> seat & 1)} for agent, seat in self._seats.items()}
        return {agent: self.observe(agent) for agent in self._seats}, infos
