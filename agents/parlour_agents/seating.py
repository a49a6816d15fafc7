"""Agents seated at a batch of games. The arena and the training envs both play through this."""

import functools
import time
from collections.abc import Callable, Sequence

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.batches import Batch, Step
from parlour_envs.core.jit import FLAG, array_of, kernel
from parlour_envs.core.records import Bytes, Flags, Ints
from parlour_envs.opponents import ask

LEARNER, FORCED = -1, -2


def _triage(masks: Bytes, seats: Ints, owners: Ints, running: Flags, pause: bool, actions: Ints, deciders: Ints) -> int:
    """Make the forced moves, and say who must decide the others. Returns the set of agents with a decision."""
    needed = 0
    for game in range(len(running)):
        for mover in range(seats.shape[1]):
            deciders[game, mover] = FORCED
        if not running[game]:
            continue
        for mover in range(seats.shape[1]):
            mask, choices, total = masks[game, mover], 0, 0
            for action in range(len(mask)):
                choices += mask[action] != 0
                total += action * (mask[action] != 0)
            if choices > 1:
                deciders[game, mover] = owners[game, seats[game, mover]]
                running[game] &= not (pause and deciders[game, mover] == LEARNER)
            else:
                actions[game, mover] = total
        for mover in range(seats.shape[1]):
            if not running[game]:
                deciders[game, mover] = FORCED
            elif deciders[game, mover] >= 0:
                needed |= 1 << deciders[game, mover]
    return needed


@functools.cache
def _compiled() -> Callable[..., int]:
    table = array_of(np.int64, 2)
    return kernel(_triage, (array_of(np.int8, 3), table, table, array_of(np.bool_), FLAG, table, table), "seating")


class Seating:
    """`owners[game, seat]` is the index of the agent in that seat, or `LEARNER`. Nobody is asked for a forced move.

    The batch must be made with `autoreset=False` and `copy=False`, and `step` is its one set of outputs.
    """

    MOST_AGENTS = 60

    def __init__(self, games: Batch, step: Step, agents: Sequence[Agent], rngs: Sequence[np.random.Generator]) -> None:
        if len(agents) > self.MOST_AGENTS:
            raise ValueError(f"At most {self.MOST_AGENTS} agents can share a batch, not {len(agents)}.")
        self.games, self.step, self.agents, self.rngs = games, step, list(agents), rngs
        self.owners = np.zeros((games.num_envs, games.num_players), np.int64)
        self.seconds, self.decisions = np.zeros(len(agents)), np.zeros(len(agents), np.int64)
        self._actions, self._deciders = np.zeros((2, games.num_envs, games.movers), np.int64)

    def move(self, running: Flags, learner_actions: Ints | None = None) -> bool:
        """Make one move in each running game, and say whether any moved.

        `running` is cleared for a game that ends and, without `learner_actions`, for one that awaits the learner.
        """
        step, actions, deciders = self.step, self._actions, self._deciders
        pause = learner_actions is None
        needed = _compiled()(step.action_mask, step.seat, self.owners, running, pause, actions, deciders)
        if not running.any():
            return False
        if learner_actions is not None:
            np.copyto(actions, learner_actions[:, None], where=deciders == LEARNER)
        for index, agent in enumerate(self.agents):
            if needed >> index & 1:
                rows, began = np.nonzero(deciders == index), time.perf_counter()
                worlds = functools.partial(self.games.worlds, rows[0], step.seat[rows])
                actions[rows] = ask(agent, step.observation[rows], step.action_mask[rows], self.rngs[index], worlds)
                self.seconds[index] += time.perf_counter() - began
                self.decisions[index] += len(rows[0])
        self.games.step(actions, running)
        running &= ~(step.terminated | step.truncated)
        return True
