"""The agent interface, and the one way in which any driver asks an agent for its moves."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.game import Game
from parlour_envs.core.options import Allowed, BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle, SeatHandles
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION
from parlour_envs.utils.checks import as_flags, as_list

_WEIGHT = Allowed("", float, 0, 1e12)
_SLACK = 1e-3  # in a sum of probabilities


@runtime_checkable
class Actor(Protocol):
    """An agent is any object with `act`. With `searches = True` it is also passed `worlds=`, and with
    `remembers = True`, `seats=`. If it also has `probabilities(observations, masks)`, its exploitability is exact.
    """

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        """One action for each row of `observations` and `masks`. Any randomness should come from `rng`."""


class RandomActor:
    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        """Each legal action is as likely as another."""
        legal = as_flags(masks)
        choices = np.count_nonzero(legal, axis=1)
        places = np.cumsum(choices) - choices + rng.integers(choices)
        return np.flatnonzero(legal)[places] % legal.shape[1]  # type: ignore[no-any-return]

    def probabilities(self, observations: Floats, masks: Bytes) -> Doubles:
        """The chance of each action, with one row for each decision."""
        legal = as_flags(masks)
        return legal / legal.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def sample_actions(chances: Doubles, rng: np.random.Generator) -> Ints:
    """One action for each row of probabilities."""
    bounds = chances.cumsum(axis=1)
    return (bounds <= rng.random((len(bounds), 1)) * bounds[:, -1:]).sum(axis=1)  # type: ignore[no-any-return]


class AgentFault(RuntimeError, InputError):
    """An agent raised an exception, or answered with something other than legal actions."""

    def __init__(self, agent: Any, fault: str) -> None:
        super().__init__(agent, fault)
        self.agent, self.fault = agent, fault

    def __str__(self) -> str:
        return f"Agent {str(getattr(self.agent, 'name', type(self.agent).__name__))!r} {self.fault}"


class ServiceUnavailable(ConnectionError):
    """A service that an agent needs has failed. That is not the agent's play, so it ends a match and is no fault."""


def check_agent(agent: Any, game: Game) -> None:
    """Refuse an agent that says it was made for another game."""
    own = getattr(agent, "game", game)
    if isinstance(own, Game) and not own.shares_agents_with(game):
        if own.id == game.id:
            raise InputError(f"That agent was made for other observations or actions than {game.id} now has.")
        names = (own.id, game.id) if own.title == game.title else (own.title, game.title)
        raise InputError(f"That agent plays {names[0]}, not {names[1]}.")


def announce_rules(agents: Iterable[Any], mix: Sequence[BaseOptions]) -> None:
    """Tell any agent that cares under which rules it is about to play."""
    for meet in filter(None, (getattr(agent, "_note_rules", None) for agent in agents)):
        meet(mix)


def shares_of(opponents: Sequence[Any], weights: Sequence[Any] = ()) -> Doubles:
    """How often each is to be drawn: by its weight, or else equally."""
    if not opponents:
        raise InputError("opponents must hold at least one agent.")
    pairs = zip(opponents, weights or [1] * len(opponents), strict=True)
    checked = np.array([_WEIGHT.check(f"The weight of {brief(each)}", weight) for each, weight in pairs])
    if not checked.any():
        raise InputError("At least one opponent needs a weight above 0.")
    return checked / checked.sum()


def weighted(opponents: Any) -> tuple[list[Any], Doubles]:
    """One agent, a list, or a dict with a weight for each, as a list and its shares."""
    listed, weights = (
        (list(opponents), list(opponents.values())) if isinstance(opponents, Mapping) else (as_list(opponents), [])
    )
    return listed, shares_of(listed, weights)


def ask(
    agent: Any,
    observations: Floats,
    masks: Bytes,
    rng: np.random.Generator,
    worlds: Callable[[], Worlds],
    strict: bool = True,
    seeds: Callable[[], Ints] | None = None,
    seats: Callable[[], SeatHandles] | None = None,
) -> Ints:
    """An agent's actions. One outside the action space is a fault, and with `strict` so is a masked one.

    `seeds` gives each row's deal. An agent that `keeps_deals_apart` is told only which rows share one.
    """
    context: dict[str, Any] = {"worlds": worlds()} if getattr(agent, "searches", False) else {}
    if seats and getattr(agent, "remembers", False):
        context["seats"] = seats()
    if seeds and getattr(agent, "keeps_deals_apart", False):
        _, firsts, which = np.unique(seeds(), return_index=True, return_inverse=True)
        context["deals"] = firsts[which]
    try:
        actions = np.asarray(agent.act(observations, masks.copy(), rng, **context))
    except ServiceUnavailable:
        raise
    except (Exception, SystemExit) as error:
        raise AgentFault(agent, f"raised {type(error).__name__}: {error}") from error
    if actions.dtype.kind not in "iu" or actions.size != len(masks):
        raise AgentFault(agent, f"must return {len(masks)} integer actions, but returned {brief(actions)}.")
    actions = actions.reshape(-1).astype(np.int64)
    inside = actions.clip(0, masks.shape[1] - 1)
    wrong = (actions != inside) | (strict & (masks[np.arange(len(masks)), inside] == 0))
    if wrong.any():
        raise AgentFault(agent, f"played the illegal action {actions[wrong][0]}.")
    return actions


def ask_probabilities(agent: Any, observations: Floats, masks: Bytes, seats: SeatHandles | None = None) -> Doubles:
    """An agent's exact policy, checked, and without the rounding of float32."""
    try:
        given = agent.probabilities(observations, masks.copy(), **({} if seats is None else {"seats": seats}))
        chances = np.array(given, np.float64)
    except (Exception, SystemExit) as error:
        raise AgentFault(agent, f"raised {type(error).__name__} in `probabilities`: {error}") from error
    if chances.shape != masks.shape:
        raise AgentFault(agent, f"must give probabilities of shape {masks.shape}, but gave {chances.shape}.")
    totals = (legal := chances * (masks != 0)).sum(axis=1)
    wrong = ~((chances >= 0).all(axis=1) & (abs(totals - 1) < _SLACK) & (chances.sum(axis=1) - totals < _SLACK))
    if wrong.any():
        row = wrong.argmax()
        raise AgentFault(
            agent,
            f"must give probabilities that sum to 1 over the legal actions {np.flatnonzero(masks[row]).tolist()}, "
            f"and none below 0, but gave {brief(chances[row].round(4).tolist())}.",
        )
    return legal / totals[:, None]  # type: ignore[no-any-return]


def memory_key_of(agent: Any) -> str:
    """The name under which an agent's memories are kept. Only our own class can be asked about a seat by several."""
    return getattr(agent, "memory_key", "")


def decision(env: Any, seat: str | int) -> dict[str, Any]:
    """What a seat that is to move sees."""
    seen = env.observe(seat, observation_options=DEFAULT_OBSERVATION)
    if not seen["action_mask"].any():
        raise InputError(f"{seat} has no legal action: it is not that seat's turn, or the game is over.")
    return seen


def handles(env: Any, seat: str | int, owner: str, trials: int = 0) -> SeatHandles:
    """For one decision at a single env. Or for some `trials` of it, each with a copy of the memory to spoil."""
    record, number = env._record, env._seat_of(seat)
    memory = record.memories.setdefault((owner, number), {})
    each = [SeatHandle(record, number, own) for own in [copy.deepcopy(memory) for _ in range(trials)] or [memory]]
    return SeatHandles(record.event_log, np.zeros(len(each), np.int64), np.full(len(each), number), each.__getitem__)


def decide(agent: Any, env: Any, seat: str | int, rng: np.random.Generator, strict: bool = True) -> int:
    """An agent's action for one seat of a single env. A forced move is made without asking."""
    announce_rules([agent], [env.options])
    seen = decision(env, seat)
    legal = np.flatnonzero(seen["action_mask"])
    if len(legal) == 1:
        return int(legal[0])
    rows = seen["observation"][None], seen["action_mask"][None]
    return int(
        ask(
            agent, *rows, rng, lambda: env.worlds(seat), strict, None, lambda: handles(env, seat, memory_key_of(agent))
        )[0]
    )
