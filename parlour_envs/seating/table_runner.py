"""The runner for a single table. The one-seat Gymnasium env, the terminal, the browser and `watch` all use it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parlour_envs.envs.aec import TurnEnv
from parlour_envs.seating.actors import decide


class TableRunner:
    """Asks the seated agents for their moves, and steps one AEC env.

    Args:
        env: The game.
        agents: The agent in each seat. One seat may be left open, for a learner or a person.
        rngs: The random generator of each seated agent.
        strict: Whether an agent's illegal action is an `AgentFault`. If not, the option `on_illegal` applies to it.
    """

    def __init__(
        self, env: TurnEnv, agents: Mapping[int, Any], rngs: Mapping[int, np.random.Generator], strict: bool = True
    ) -> None:
        self.env = env
        self.agents = agents
        self._rngs = rngs
        self._strict = strict

    @property
    def over(self) -> bool:
        return not self.env._playing

    def is_to_move(self, seat: int) -> bool:
        """Whether the next step needs an action from this seat. In a simultaneous game, every step does."""
        if self.over:
            return False
        return self.env.game.simultaneous or self.env.agent_selection == self.env.possible_agents[seat]

    def move(self, action: Any = None) -> None:
        """Make one step of the game. `action` is for the open seat, if that seat is to move.

        Every action is collected before the first is played, so an error leaves the game as it was.
        """
        env = self.env
        if not env.game.simultaneous:
            env.step(self._action_of(env._seats[env.agent_selection], action))
            return
        seats = range(len(env.possible_agents))
        for seat in seats:
            if seat not in self.agents:
                action = env._checked(seat, action)
        for chosen in [self._action_of(seat, action) for seat in seats]:
            env.step(chosen)

    def _action_of(self, seat: int, open_action: Any) -> Any:
        if seat not in self.agents:
            return open_action
        return decide(self.agents[seat], self.env, self.env.possible_agents[seat], self._rngs[seat], self._strict)
