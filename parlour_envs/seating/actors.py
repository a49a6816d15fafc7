"""The interface of an agent, and the functions that ask an agent for its moves and check its answers."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions, brief
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.history.handles import SeatHandle, SeatHandles
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION
from parlour_envs.utils.checks import as_flags

_TOLERANCE = 1e-3  # how far a row of probabilities may be from summing to 1
_OUR_PACKAGES = ("parlour_envs.", "parlour_agents.", "parlour_train.")


@runtime_checkable
class Actor(Protocol):
    """An agent is any object with the method `act`.

    An agent with `searches = True` is also passed `worlds=`, and an agent with `remembers = True` is passed `seats=`.
    If an agent has a method `probabilities(observations, masks)`, its exploitability can be computed exactly.
    """

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> ArrayLike:
        """Return one action for each row of `observations` and `masks`. Any randomness should come from `rng`."""


class RandomActor:
    """Chooses uniformly among the legal actions."""

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator) -> Ints:
        """Return a random legal action for each row."""
        legal = as_flags(masks)
        counts = np.count_nonzero(legal, axis=1)
        row_starts = np.cumsum(counts) - counts
        picked = np.flatnonzero(legal)[row_starts + rng.integers(counts)]
        return picked % legal.shape[1]

    def probabilities(self, observations: Floats, masks: Bytes) -> Doubles:
        """Return the probability of each action, with one row for each decision."""
        legal = as_flags(masks)
        return legal / legal.sum(axis=1, keepdims=True)


def sample_actions(probabilities: Doubles, rng: np.random.Generator) -> Ints:
    """Draw one action for each row of probabilities."""
    bounds = probabilities.cumsum(axis=1)
    points = rng.random((len(bounds), 1)) * bounds[:, -1:]
    return (bounds <= points).sum(axis=1)


class AgentFault(RuntimeError, InputError):
    """An agent raised an exception, or answered with something other than legal actions."""

    def __init__(self, agent: Any, fault: str) -> None:
        super().__init__(agent, fault)
        self.agent = agent
        self.fault = fault

    def __str__(self) -> str:
        name = str(getattr(self.agent, "name", type(self.agent).__name__))
        return f"Agent {name!r} {self.fault}"


class ServiceUnavailable(ConnectionError):
    """A service that an agent needs has failed. This ends a match, and is not counted against the agent."""


def check_agent(agent: Any, game: Game) -> None:
    """Refuse an agent that says that it was made for another game."""
    own = getattr(agent, "game", game)
    if not isinstance(own, Game) or own.shares_agents_with(game):
        return
    if own.id == game.id:
        raise InputError(f"That agent was made for other observations or actions than {game.id} now has.")
    if own.title == game.title:
        raise InputError(f"That agent plays {own.id}, not {game.id}.")
    raise InputError(f"That agent plays {own.title}, not {game.title}.")


def announce_rules(agents: Iterable[Any], mix: Sequence[BaseOptions]) -> None:
    """Tell agents which options they are about to play under, so that a trained agent can warn of unfamiliar ones."""
    for agent in agents:
        note_rules = getattr(agent, "_note_rules", None)
        if note_rules is not None:
            note_rules(mix)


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
    """Get an agent's actions for some decisions, and check them.

    An agent that is not ours could mix its rows, and so read one seat's cards while it chose for another seat. So no
    call of such an agent holds two rows of one deal, even if they are from different games of a duplicate deal. Our own
    agents decide each row separately, and get one call. If ours runs someone else's network, it sets `takes_groups`,
    and is passed `groups=`: the rows that may go to that network together.

    `worlds`, `seeds` and `seats` are functions, so that they cost nothing unless the agent needs them.

    Args:
        agent: Any object with `act`.
        observations: One row for each decision.
        masks: The legal actions of each decision.
        rng: The agent's random generator.
        worlds: Gives the resampled worlds, for an agent that searches.
        strict: Whether an action that is masked is a fault. An action outside the action space always is.
        seeds: Gives the seed of each row's deal. Leave it out only if the rows can hide nothing from each other: if
            they are copies of one decision, or if they list a game's possible states and come from no real deal.
        seats: Gives the seats' handles, for an agent that remembers.

    Raises:
        AgentFault: If the agent raises an exception or gives a wrong answer.
    """
    context: dict[str, Any] = {}
    if getattr(agent, "searches", False):
        context["worlds"] = worlds()
    if seats and getattr(agent, "remembers", False):
        context["seats"] = seats()
    if seeds is None or len(masks) < 2:
        return _call_act(agent, observations, masks, rng, strict, context)
    if is_ours(agent):
        if getattr(agent, "takes_groups", False):
            context["groups"] = _groups_of_distinct_deals(seeds())
        return _call_act(agent, observations, masks, rng, strict, context)

    groups = _groups_of_distinct_deals(seeds())
    if len(groups) == 1:
        return _call_act(agent, observations, masks, rng, strict, context)
    actions = np.empty(len(masks), np.int64)
    for rows in groups:
        actions[rows] = _call_act(agent, observations[rows], masks[rows], rng, strict, _select_rows(context, rows))
    return actions


def is_ours(agent: Any) -> bool:
    """Whether the agent's `act` is Parlour's own code. A user's subclass of our agent is not, whatever it inherits."""
    if not type(agent).__module__.startswith(_OUR_PACKAGES):
        return False
    act_was_replaced = "act" in getattr(agent, "__dict__", ())
    return not act_was_replaced and not getattr(agent, "wraps_external_agent", False)


def _groups_of_distinct_deals(seeds: Ints) -> list[Ints]:
    """Split the rows into as few groups as possible, so that no group holds two rows of one deal.

    The groups depend only on which rows share a deal. If they followed the order of the seeds, they would say something
    about the seeds, and so about the cards.
    """
    _, first_rows, deal_of_row = np.unique(seeds, return_index=True, return_inverse=True)
    deals = first_rows[deal_of_row]
    order = np.argsort(deals, kind="stable")
    sorted_deals = deals[order]
    place_in_deal = np.arange(len(deals)) - np.searchsorted(sorted_deals, sorted_deals)
    return [order[place_in_deal == place] for place in range(place_in_deal.max() + 1)]


def _select_rows(context: dict[str, Any], rows: Ints) -> dict[str, Any]:
    """Return the worlds and the seat handles of only these rows."""
    selected: dict[str, Any] = {}
    if "worlds" in context:
        selected["worlds"] = context["worlds"].select(rows)
    if "seats" in context:
        selected["seats"] = select_seats(context["seats"], rows)
    return selected


def select_seats(seats: SeatHandles, rows: Ints, inner_memory: str | None = None) -> SeatHandles:
    """Return the handles of only these rows.

    With `inner_memory`, each handle's memory is a dict that is kept under that key in the seat's memory. That is for an
    agent which hands its decisions to another agent.
    """

    def handle(row: int) -> SeatHandle:
        outer = seats._handle(int(rows[row]))
        if inner_memory is None:
            return outer
        return SeatHandle(outer._history, outer._seat, outer.memory.setdefault(inner_memory, {}))

    return SeatHandles(seats._event_log, seats._games[rows], seats._seats[rows], handle)


def deals_of(seats: SeatHandles) -> Ints:
    """Return the seed of each row's deal, for `ask`. A seed gives the cards away, so no choice may depend on it."""
    return seats._event_log.tables["seed"][seats._games]


def _call_act(
    agent: Any, observations: Floats, masks: Bytes, rng: np.random.Generator, strict: bool, context: dict[str, Any]
) -> Ints:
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
    wrong = actions != inside
    if strict:
        wrong |= masks[np.arange(len(masks)), inside] == 0
    if wrong.any():
        raise AgentFault(agent, f"played the illegal action {actions[wrong][0]}.")
    return actions


def ask_probabilities(agent: Any, observations: Floats, masks: Bytes, seats: SeatHandles | None = None) -> Doubles:
    """Get an agent's exact policy, check it, and normalise it to remove the rounding of float32."""
    context = {} if seats is None else {"seats": seats}
    try:
        given = np.array(agent.probabilities(observations, masks.copy(), **context), np.float64)
    except (Exception, SystemExit) as error:
        raise AgentFault(agent, f"raised {type(error).__name__} in `probabilities`: {error}") from error
    if given.shape != masks.shape:
        raise AgentFault(agent, f"must give probabilities of shape {masks.shape}, but gave {given.shape}.")
    legal = given * (masks != 0)
    totals = legal.sum(axis=1)
    valid = (given >= 0).all(axis=1)
    valid &= abs(totals - 1) < _TOLERANCE
    valid &= given.sum(axis=1) - totals < _TOLERANCE
    if not valid.all():
        row = valid.argmin()
        raise AgentFault(
            agent,
            f"must give probabilities that sum to 1 over the legal actions {np.flatnonzero(masks[row]).tolist()}, "
            f"and none below 0, but gave {brief(given[row].round(4).tolist())}.",
        )
    return legal / totals[:, None]


def estimate_policy(
    agent: Any, observations: Floats, masks: Bytes, rng: np.random.Generator, samples: int, worlds: Callable[[], Worlds]
) -> Doubles:
    """Get the probability of each action, for some decisions of one seat in one world.

    The result is exact if the agent has `probabilities`. Otherwise the agent is asked `samples` times about each
    decision, and `worlds` must give a world for each of those rows.
    """
    if hasattr(agent, "probabilities"):
        return ask_probabilities(agent, observations, masks)
    actions = ask(agent, observations.repeat(samples, axis=0), masks.repeat(samples, axis=0), rng, worlds)
    return np.array([np.bincount(row, minlength=masks.shape[1]) for row in actions.reshape(-1, samples)]) / samples


def memory_key_of(agent: Any) -> str:
    """The key under which an agent's memory of a seat is kept.

    An object that is not an `Agent` needs no key of its own, because only the agent in a seat is ever asked about it.
    """
    return getattr(agent, "memory_key", "")


def observe_decision(env: Any, seat: str | int) -> dict[str, Any]:
    """The default observation and the mask of a seat that is to move in a single env."""
    seen = env.observe(seat, observation_options=DEFAULT_OBSERVATION)
    if not seen["action_mask"].any():
        raise InputError(f"{seat} has no legal action: it is not that seat's turn, or the game is over.")
    return seen


def seat_handles(env: Any, seat: str | int, memory_key: str, trials: int = 0) -> SeatHandles:
    """The handle of one seat of a single env, for an agent that remembers.

    With `trials`, there are that many handles, and each has a copy of the memory, so that the real one is untouched.
    """
    history = env._history
    number = env._seat_of(seat)
    memory = history.memories.setdefault((memory_key, number), {})
    memories = [copy.deepcopy(memory) for _ in range(trials)] if trials else [memory]
    handles = [SeatHandle(history, number, each) for each in memories]
    games = np.zeros(len(handles), np.int64)
    return SeatHandles(history.event_log, games, np.full(len(handles), number), handles.__getitem__)


def decide(agent: Any, env: Any, seat: str | int, rng: np.random.Generator, strict: bool = True) -> int:
    """Get an agent's action for one seat of a single env. A forced move is made without asking the agent."""
    announce_rules([agent], [env.options])
    seen = observe_decision(env, seat)
    legal = np.flatnonzero(seen["action_mask"])
    if len(legal) == 1:
        return int(legal[0])
    actions = ask(
        agent,
        seen["observation"][None],
        seen["action_mask"][None],
        rng,
        worlds=lambda: env.worlds(seat),
        strict=strict,
        seats=lambda: seat_handles(env, seat, memory_key_of(agent)),
    )
    return int(actions[0])
