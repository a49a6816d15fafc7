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


class NotADict(TypeError, InputError):
    """`step` was given something other than a dict of actions."""


class SimultaneousEnv(TableEnv, ParallelEnv):  # type: ignore[misc]
    """A simultaneous game as a PettingZoo Parallel env. `TableEnv` describes the methods that PettingZoo lacks.

    Every seat acts in each step, which is called a tick. A seat that is out of the game stays in `agents` until the
    game ends, and has one legal action.
    """

    agents: list[str] = BeforeReset()  # type: ignore[assignment]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[BySeat, BySeat]:
        """Deal a new game.

        Args:
            seed: The seed for all of the game's chance. With None, the seed follows from the previous game's seed, or
                is random if the env has never been given a seed.
            options: `{"deck": ["AS", "KH"]}` puts those cards on top of the pack for the first deal, top card first.

        Returns:
            The observations and the infos, each as a dict by seat.

        Raises:
            InputError: If the seed is not a whole number of 0 or more, or the deck cannot be used.
        """
        self._deal(seed, options)
        self.agents = self.possible_agents.copy()
        return self._observe_all(0)

    def step(self, actions: Mapping[str, Any]) -> tuple[BySeat, BySeat, BySeat, BySeat, BySeat]:
        """Play one tick.

        Args:
            actions: A dict from each seat's name to its action. A seat with only one legal action may be left out.

        Returns:
            The observations, rewards, terminations, truncations and infos, each as a dict by seat.

        Raises:
            InputError: If a seat is unknown, or an action is missing or outside the action space. Also if an action is
                illegal and `on_illegal` is `"raise"`. The game is left as it was.
            RuntimeError: If `reset` has not been called, or the game is over.
        """
        agents = self.agents
        if not agents:
            raise OrderError("The game is over. Call reset().")
        if not isinstance(actions, Mapping):
            raise NotADict(f"step needs a dict from seat to action, such as {{'player_0': 0}}, not {brief(actions)}.")
        for agent in actions:
            if agent not in self._seats:
                raise InputError(unknown("seat", agent, agents))
        chosen = [self._action_of(seat, actions.get(agent)) for agent, seat in self._seats.items()]
        self._actions[:] = chosen
        self._moves.append(chosen)
        terminated = truncated = False
        offenders = 0
        if self._step_one(self._tables, self._actions, self._rewards) == OVER:
            terminated, truncated, offenders = self._ending()
            self.agents = []
        observations, infos = self._observe_all(offenders)
        rewards = dict(zip(agents, self._rewards.tolist(), strict=True))
        return observations, rewards, dict.fromkeys(agents, terminated), dict.fromkeys(agents, truncated), infos

    def _action_of(self, seat: int, action: Any) -> int:
        """A seat's checked action. If none was given, the seat's only legal action."""
        if action is not None:
            return self._checked(seat, action)
        legal = legal_actions(self.game, self._tables[0], seat)
        if len(legal) > 1:
            raise InputError(f"The action for {self.possible_agents[seat]} is missing. Legal: {legal}.")
        return legal[0]

    def _observe_all(self, offenders: int) -> tuple[BySeat, BySeat]:
        """Every seat's observation and info. This also shows the table if `render_mode` is "human"."""
        if self._shows_moves:
            self.render()
        infos = {agent: {"illegal": bool(offenders >> seat & 1)} for agent, seat in self._seats.items()}
        return {agent: self.observe(agent) for agent in self._seats}, infos
