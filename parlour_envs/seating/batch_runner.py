"""Agents seated at a batch of games. The arena and the training envs both play through this."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.records import Bytes, Flags, Ints
from parlour_envs.envs.batches import Batch, Step
from parlour_envs.seating.actors import announce_rules, ask, memory_key_of

LEARNER, FORCED = -1, -2


def _find_deciders(
    masks: Bytes, seats: Ints, owners: Ints, running: Flags, pause: bool, actions: Ints, deciders: Ints, needed: Flags
) -> None:
    """Make the forced moves, say who must decide the others, and flag the agents that have a decision."""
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
                needed[deciders[game, mover]] = True


@functools.cache
def compiled_find_deciders() -> Callable[..., None]:
    table, flags = array_of(np.int64, 2), array_of(np.bool_)
    return kernel(_find_deciders, (array_of(np.int8, 3), table, table, flags, FLAG, table, table, flags), hot=True)


class BatchRunner:
    """`owners[game, seat]` is the index of the agent in that seat, or `LEARNER`. Nobody is asked for a forced move.

    The batch must be made with `autoreset=False` and `copy=False`, and `step` is its one set of outputs.
    Where the rules have `on_illegal="raise"`, a masked action is its agent's fault. Else it is counted in `illegal`.
    """

    def __init__(self, games: Batch, step: Step, agents: Sequence[Any], rngs: Sequence[np.random.Generator]) -> None:
        self.games, self.step, self.strict = games, step, games.options.on_illegal == "raise"
        self.owners = np.zeros((games.num_envs, games.num_players), np.int64)
        self._actions, self._deciders = np.zeros((2, games.num_envs, games.movers), np.int64)
        self.agents: list[Any] = []
        self.seat(agents, rngs)

    def seat(self, agents: Sequence[Any], rngs: Sequence[np.random.Generator]) -> None:
        """Take these agents. `owners` must then name none beyond them. Counts start afresh if their number changes."""
        before, self.agents, self.rngs = self.agents, list(agents), rngs
        announce_rules([agent for agent in agents if agent not in before], self.games.mix)
        if any(getattr(agent, "remembers", False) for agent in agents):
            self.games.listen()
        if len(before) != len(agents):
            self.seconds, (self.decisions, self.illegal) = np.zeros(len(agents)), np.zeros((2, len(agents)), np.int64)

    def move(self, running: Flags, learner: Callable[[Ints, Ints], Ints] | None = None) -> bool:
        """Make one move in each running game, and say whether any moved.

        `learner(games, movers)` gives its actions. `running` is cleared for a game that ends and, with no `learner`,
        for one that awaits it.
        """
        step, actions, deciders = self.step, self._actions, self._deciders
        pause, needed = learner is None, np.zeros(len(self.agents), bool)
        compiled_find_deciders()(step.action_mask, step.seat, self.owners, running, pause, actions, deciders, needed)
        if not running.any():
            return False
        for index in np.flatnonzero(needed).tolist():
            rows, began = np.nonzero(deciders == index), time.perf_counter()
            seen, masks = step.observation[rows], step.action_mask[rows]
            worlds = functools.partial(self.games.worlds, rows[0], step.seat[rows])
            seeds = functools.partial(self._seeds, rows[0])
            seats = functools.partial(self.games.handles, rows[0], step.seat[rows], memory_key_of(self.agents[index]))
            chosen = ask(self.agents[index], seen, masks, self.rngs[index], worlds, self.strict, seeds, seats)
            actions[rows] = chosen
            self.seconds[index] += time.perf_counter() - began
            self.decisions[index] += len(chosen)
            if not self.strict:
                self.illegal[index] += np.count_nonzero(masks[np.arange(len(chosen)), chosen] == 0)
        if learner is not None:
            rows = np.nonzero(deciders == LEARNER)
            actions[rows] = learner(*rows)
        self.games.step(actions, running)
        running &= ~(step.terminated | step.truncated)
        return True

    def _seeds(self, games: Ints) -> Ints:
        return self.games.tables["seed"][games]
