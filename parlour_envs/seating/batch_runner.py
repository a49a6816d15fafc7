"""The runner for a batch of games. Matches, both vector envs and the collector all use it."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from parlour_envs.compiler.kernels import FLAG, array_of, kernel
from parlour_envs.core.records import Bytes, Flags, Floats, Ints
from parlour_envs.envs.batches import Batch, Step
from parlour_envs.envs.copies import with_own_arrays
from parlour_envs.seating.actors import announce_rules, ask, memory_key_of
from parlour_envs.seating.move_log import LoggedStep, MoveLog
from parlour_envs.seating.opponent_mix import LEARNER

_NO_DECIDER = -2  # the decider of a forced move, or in a game that does not move


def _find_deciders(
    masks: Bytes, seats: Ints, seated: Ints, running: Flags, pause: bool, actions: Ints, deciders: Ints, needed: Flags
) -> None:
    """Write each forced move into `actions`, and into `deciders` the agent that must choose each other move.

    `needed` flags the agents that have something to decide. With `pause`, a game stops running if the learner has.
    """
    for game in range(len(running)):
        for mover in range(seats.shape[1]):
            deciders[game, mover] = _NO_DECIDER
        if not running[game]:
            continue
        for mover in range(seats.shape[1]):
            mask = masks[game, mover]
            legal_count = 0
            legal_sum = 0  # with one legal action, this is that action. A sum needs no branch, so it is vectorised.
            for action in range(len(mask)):
                legal_count += mask[action] != 0
                legal_sum += action * (mask[action] != 0)
            if legal_count <= 1:
                actions[game, mover] = legal_sum
                continue
            deciders[game, mover] = seated[game, seats[game, mover]]
            if pause and deciders[game, mover] == LEARNER:
                running[game] = False
        for mover in range(seats.shape[1]):
            if not running[game]:
                deciders[game, mover] = _NO_DECIDER
            elif deciders[game, mover] >= 0:
                needed[deciders[game, mover]] = True


@functools.cache
def compiled_find_deciders() -> Callable[..., None]:
    matrix = array_of(np.int64, 2)
    flags = array_of(np.bool_)
    return kernel(_find_deciders, (array_of(np.int8, 3), matrix, matrix, flags, FLAG, matrix, matrix, flags), hot=True)


def ask_in_batch(
    agent: Any,
    batch: Batch,
    games: Ints,
    seats: Ints,
    observations: Floats,
    masks: Bytes,
    rng: np.random.Generator,
    strict: bool = True,
) -> Ints:
    """Get an agent's actions for these seats in these games of a batch. It may search or remember."""
    return ask(
        agent,
        observations,
        masks,
        rng,
        worlds=lambda: batch.worlds(games, seats),
        strict=strict,
        seeds=lambda: batch.tables["seed"][games],
        seats=lambda: batch.handles(games, seats, memory_key_of(agent)),
    )


class BatchRunner:
    """Asks the seated agents for their moves, and steps a batch of games. No agent is asked for a forced move.

    Args:
        games: A batch that was made with `autoreset=False` and `copy=False`.
        step: What the batch's `reset` returned. Each step writes into these same arrays.
        agents: The agents that can be seated.
        rngs: The random generator of each agent.

    Attributes:
        seated: For each game and seat, an index into `agents`, or `LEARNER`. The caller fills it in, or calls `seat`.
        seconds: The time that each agent has spent deciding.
        decisions: The number of decisions that each agent has made.
        illegal: How many of those were illegal. Under `on_illegal="raise"`, the first is an `AgentFault` instead.
    """

    def __init__(
        self, games: Batch, step: Step, agents: Sequence[Any] = (), rngs: Sequence[np.random.Generator] = ()
    ) -> None:
        self.games = games
        self.step = step
        self.seated = np.full((games.num_envs, games.num_players), LEARNER, np.int64)
        self.agents: list[Any] = []
        self._strict = games.options.on_illegal == "raise"
        self._actions = np.zeros((games.num_envs, games.movers), np.int64)
        self._deciders = np.zeros((games.num_envs, games.movers), np.int64)
        self.set_agents(agents, rngs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_own_arrays(state))
        self.step = self.games._outputs()  # The copy of the batch has made new arrays to write into.

    def set_agents(self, agents: Sequence[Any], rngs: Sequence[np.random.Generator]) -> None:
        """Replace the agents, and start the counts afresh. `seated` must then hold no index beyond them."""
        announce_rules([agent for agent in agents if agent not in self.agents], self.games.mix)
        if any(getattr(agent, "remembers", False) for agent in agents):
            self.games.listen()
        self.agents = list(agents)
        self._rngs = list(rngs)
        self._first_new = 0  # The agents before this one only finish their games.
        self.seconds = np.zeros(len(agents))
        self.decisions = np.zeros(len(agents), np.int64)
        self.illegal = np.zeros(len(agents), np.int64)

    def change_agents(self, agents: Sequence[Any], rng: np.random.Generator) -> None:
        """Use these agents in the games that `seat` begins from now on. Each running game keeps its own to the end."""
        is_agent = self.seated != LEARNER
        staying, self.seated[is_agent] = np.unique(self.seated[is_agent], return_inverse=True)
        rngs = [self._rngs[index] for index in staying] + [rng] * len(agents)
        self.set_agents([*(self.agents[index] for index in staying), *agents], rngs)
        self._first_new = len(staying)

    def swap_agents(self, agents: Sequence[Any]) -> None:
        """Put these agents in the places of the newest agents at once, even in the middle of a game."""
        first_new = self._first_new
        self.set_agents([*self.agents[:first_new], *agents], self._rngs)
        self._first_new = first_new

    def seat(self, games: Ints, seated: Ints) -> None:
        """Say who plays each seat of some new games, by indices into the newest agents, or `LEARNER`."""
        if self._first_new:
            seated = np.where(seated == LEARNER, LEARNER, seated + self._first_new)
        self.seated[games] = seated

    def move(self, running: Flags, learner: Callable[[Ints, Ints], Ints] | None = None) -> bool:
        """Make one step in each running game, and return whether any game moved.

        `learner(games, movers)` gives the actions of the learner's seats. `running` is updated in place: it is cleared
        for a game that ends and, if no `learner` is given, for a game in which the learner must decide.
        """
        step = self.step
        needed = np.zeros(len(self.agents), bool)
        compiled_find_deciders()(
            step.action_mask, step.seat, self.seated, running, learner is None, self._actions, self._deciders, needed
        )
        if not running.any():
            return False
        for index in np.flatnonzero(needed).tolist():
            self._ask_agent(index)
        if learner is not None:
            rows = np.nonzero(self._deciders == LEARNER)
            self._actions[rows] = learner(*rows)
        self.games.step(self._actions, running)
        running &= ~(step.terminated | step.truncated)
        return True

    def play_to_end(self) -> None:
        """Finish every game. The learner must have no seat."""
        running = np.ones(self.games.num_envs, bool)
        while self.move(running):
            pass

    def play_and_log(self) -> MoveLog:
        """Play every game from its deal to its end, and return the moves. The learner must have no seat."""
        running = np.ones(self.games.num_envs, bool)
        steps = []
        while running.any():
            games = np.flatnonzero(running)
            self.move(running)
            steps.append(LoggedStep(games, self._actions[games].astype(np.int32), self._deciders[games] >= 0))
        return MoveLog.from_steps(self.games, steps)

    def _ask_agent(self, index: int) -> None:
        """Get all of one agent's actions for this step, in one call."""
        began = time.perf_counter()
        agent = self.agents[index]
        rows = np.nonzero(self._deciders == index)
        masks = self.step.action_mask[rows]
        seats = self.step.seat[rows]
        seen = self.step.observation[rows]
        chosen = ask_in_batch(agent, self.games, rows[0], seats, seen, masks, self._rngs[index], self._strict)
        self._actions[rows] = chosen
        self.seconds[index] += time.perf_counter() - began
        self.decisions[index] += len(chosen)
        if not self._strict:
            self.illegal[index] += np.count_nonzero(masks[np.arange(len(chosen)), chosen] == 0)
