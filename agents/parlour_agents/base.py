"""What all of our agents share, and the wrapper that gives the same to anyone else's."""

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
    decision,
    handles,
)
from parlour_envs.utils.checks import as_flags, as_seed

_SAMPLES = 200
_LARGEST = 1_000_000


class Agent:
    """A player of one game.

    `version` names its exact play: results are stored under it, and never for an agent with none.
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

    @functools.cached_property
    def memory_key(self) -> str:
        """It keeps this agent's memories of a seat apart from those of any other that is asked about it."""
        return uuid.uuid4().hex

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        """One action for each row of `observations` and `masks`."""
        raise NotImplementedError

    def choose(self, env: Any, seat: str) -> int:
        """The action for one seat of a PettingZoo env, with this agent's own generator."""
        check_agent(self, env.unwrapped.game)
        return decide(self, env.unwrapped, seat, self.rng)

    def chances(self, env: Any, seat: str) -> Doubles:
        """How likely this agent is to choose each action: its `probabilities`, or else found by asking it often."""
        seen, rows = self._decision(env, seat), 10 if self.searches else _SAMPLES
        if hasattr(self, "probabilities"):
            seats = handles(env.unwrapped, seat, self.memory_key) if self.remembers else None
            return ask_probabilities(self, seen["observation"][None], seen["action_mask"][None], seats)[0]
        observations, masks = (np.tile(seen[key], (rows, 1)) for key in ("observation", "action_mask"))
        worlds = functools.partial(env.unwrapped.worlds, seat, rows)
        trials = functools.partial(handles, env.unwrapped, seat, self.memory_key, rows)
        actions = ask(self, observations, masks, self.rng, worlds, seats=trials)
        return np.bincount(actions, minlength=self.game.actions) / rows

    def _decision(self, env: Any, seat: str) -> dict[str, Any]:
        check_agent(self, env.unwrapped.game)
        announce_rules([self], [env.unwrapped.options])
        return decision(env.unwrapped, seat)

    def as_rows(self, observations: ArrayLike, masks: ArrayLike) -> tuple[Floats, Bytes]:
        """The arguments of `act`, checked and laid out as compiled code needs them."""
        given, flags = np.asarray(observations), as_flags(masks)
        if given.dtype.kind not in "biuf":
            raise InputError(f"observations must be numbers, not {given.dtype}.")
        with np.errstate(over="ignore"):
            rows = np.require(given, np.float32, ["C", "W", "A"])
        size, actions = self.game.layout.size, self.game.actions
        if rows.ndim != 2 or rows.shape[1] != size or flags.shape != (len(rows), actions):
            raise InputError(
                f"{self.game.title} needs observations of shape (rows, {size}) and masks of shape (rows, {actions}), "
                f"not {rows.shape} and {flags.shape}."
            )
        if rows.size and not -_LARGEST <= rows.min() <= rows.max() <= _LARGEST:
            raise InputError(f"An observation holds NaN, or a number beyond {_LARGEST:,}.")
        return rows, flags


class RandomAgent(RandomActor, Agent):
    name, version = "random", "random-v0"


class ExternalAgent(Agent):
    """Anyone's object with `act`. Its `searches`, `remembers`, `probabilities` and `version` count, if it has them."""

    imported_from: str | None = None

    def __init__(self, actor: Any, name: str, game: Game, seed: int | None = None) -> None:
        super().__init__(game, seed)
        check_agent(actor, game)
        self.actor, self.name = actor, name
        self.searches = bool(getattr(actor, "searches", False))
        self.remembers = bool(getattr(actor, "remembers", False))
        if callable(getattr(actor, "probabilities", None)):
            self.probabilities = actor.probabilities
        declared = getattr(actor, "version", None)
        self.version = None if declared is None else f"{name}@{declared}"

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, **context: Any) -> ArrayLike:
        return self.actor.act(observations, masks, rng, **context)
