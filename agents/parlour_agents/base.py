"""The base class of our agents, and the wrapper that gives its methods to anyone else's agent."""

import functools
import uuid
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.game import Game
from parlour_envs.core.records import Bytes, Doubles, Floats
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import (
    RandomActor,
    announce_rules,
    ask,
    ask_probabilities,
    check_agent,
    decide,
    observe_decision,
    seat_handles,
)
from parlour_envs.utils.checks import as_array, as_flags, as_seed

_SAMPLES = 200  # how often `chances` asks an agent that has no `probabilities`
_SEARCH_SAMPLES = 10
_LARGEST = 1_000_000


class Agent:
    """A player of one game. `parlour_agents.load` returns one of these.

    Args:
        game: The game that the agent plays.
        seed: Seeds the generator that `choose` and `chances` use.

    Attributes:
        name: The agent's name in results.
        version: A string that stands for the agent's exact play. A leaderboard stores its results under this string,
            and stores nothing for an agent whose version is None.
        searches: Whether `act` is also passed `worlds=`, from which the agent can draw resampled worlds.
        remembers: Whether `act` is also passed `seats=`, which hold each seat's history and the agent's memory.
    """

    name = "agent"
    version: str | None = None
    searches = False
    remembers = False

    def __init__(self, game: Game, seed: int | None = None) -> None:
        self.game = game
        self.rng = np.random.default_rng(as_seed(seed))

    def __repr__(self) -> str:
        return f"<{self.name} for {self.game.id}>"

    @property
    def is_slow(self) -> bool:
        """Whether the agent takes as long over a move as a search does. Such an agent is given fewer deals to play."""
        return self.searches

    @functools.cached_property
    def memory_key(self) -> str:
        """A key that keeps this agent's memory of a seat apart from that of another agent, such as one giving hints."""
        return uuid.uuid4().hex

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        """Choose an action for each of many decisions.

        Args:
            observations: One row for each decision.
            masks: One row for each decision, with 1 for each legal action.
            rng: The source of any randomness in the choice.

        Returns:
            One action for each row.
        """
        raise NotImplementedError

    def choose(self, env: Any, seat: str) -> int:
        """Choose the action for one seat of a PettingZoo env.

        Args:
            env: A Parlour env, which may be wrapped.
            seat: The seat that is to move, such as `"player_0"`.

        Returns:
            A legal action.

        Raises:
            InputError: If the env is of another game, or if the seat has no legal action.
        """
        check_agent(self, env.unwrapped.game)
        return decide(self, env.unwrapped, seat, self.rng)

    def chances(self, env: Any, seat: str) -> Doubles:
        """Say how likely this agent is to choose each action, for one seat of a PettingZoo env.

        The answer is exact if the agent has `probabilities`. Otherwise it is estimated by asking the agent many times.

        Args:
            env: A Parlour env, which may be wrapped.
            seat: The seat that is to move, such as `"player_0"`.

        Returns:
            The probability of each action.

        Raises:
            InputError: If the env is of another game, or if the seat has no legal action.
        """
        table = env.unwrapped
        check_agent(self, table.game)
        announce_rules([self], [table.options])
        seen = observe_decision(table, seat)
        if hasattr(self, "probabilities"):
            seats = seat_handles(table, seat, self.memory_key) if self.remembers else None
            return ask_probabilities(self, seen["observation"][None], seen["action_mask"][None], seats)[0]
        samples = _SEARCH_SAMPLES if self.is_slow else _SAMPLES
        actions = ask(
            self,
            np.tile(seen["observation"], (samples, 1)),
            np.tile(seen["action_mask"], (samples, 1)),
            self.rng,
            worlds=lambda: table.worlds(seat, samples),
            seats=lambda: seat_handles(table, seat, self.memory_key, samples),
        )
        return np.bincount(actions, minlength=self.game.actions) / samples

    def as_rows(self, observations: ArrayLike, masks: ArrayLike) -> tuple[Floats, Bytes]:
        """Check the arguments of `act`, and return them as the contiguous arrays that compiled code needs.

        Raises:
            InputError: If either has the wrong shape, or if an observation holds NaN or a number beyond a million.
        """
        given = as_array(observations, "observations")
        flags = as_flags(masks)
        if given.dtype.kind not in "biuf":
            raise InputError(f"observations must be numbers, not {given.dtype}.")
        with np.errstate(over="ignore"):
            rows = np.require(given, np.float32, ["C", "W", "A"])
        size = self.game.layout.size
        actions = self.game.actions
        if rows.ndim != 2 or rows.shape[1] != size or flags.shape != (len(rows), actions):
            raise InputError(
                f"{self.game.title} needs observations of shape (rows, {size}) and masks of shape (rows, {actions}), "
                f"not {rows.shape} and {flags.shape}."
            )
        if rows.size and not -_LARGEST <= rows.min() <= rows.max() <= _LARGEST:
            raise InputError(f"An observation holds NaN, or a number beyond {_LARGEST:,}.")
        return rows, flags


class RandomAgent(RandomActor, Agent):
    """Chooses uniformly among the legal actions."""

    name = "random"
    version = "random-v0"


class ExternalAgent(Agent):
    """Wraps anyone's object that has `act`. Its `searches`, `remembers`, `probabilities` and `version` carry over."""

    wraps_external_agent = True  # So `ask` keeps the rows of one deal in separate calls.
    imported_from: str | None = None

    def __init__(self, actor: Any, name: str, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        check_agent(actor, game)
        self.actor = actor
        self.name = name
        self.searches = bool(getattr(actor, "searches", False))
        self.remembers = bool(getattr(actor, "remembers", False))
        if callable(getattr(actor, "probabilities", None)):
            self.probabilities = actor.probabilities
        declared = getattr(actor, "version", None)
        self.version = None if declared is None else f"{name}@{declared}"

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **context: Any) -> ArrayLike:
        return self.actor.act(observations, masks, rng, **context)
