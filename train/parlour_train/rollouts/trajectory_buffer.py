"""Decisions in flight. Each waits in a slot for its rewards, until its seat decides again or its game ends."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parlour_envs.compiler.kernels import INT, array_of, kernel
from parlour_envs.core.jit import rule
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints, attribute_dtype
from parlour_envs.core.table import ENDED, PLAYING
from parlour_envs.envs.batches import Batch
from parlour_envs.history.observation_options import DEFAULT_OBSERVATION, ObservationOptions

NONE = -1
_COUNTS = ("table", "episode", "seat", "action", "ending", "following", "length")
_NUMBERS = ("log_prob", "value", "reward", "next_value", "advantage", "earned")
DECISION = attribute_dtype(
    [*((name, np.int64, ()) for name in _COUNTS), *((name, np.float32, ()) for name in _NUMBERS)]
)
Decisions = NDArray[Any]


def _open(
    decisions: Decisions, latest: Ints, queue: Ints, queued: int, slots: Ints, games: Ints, seats: Ints, episodes: Ints
) -> int:
    for row in range(len(slots)):
        new, before = decisions[slots[row]], latest[games[row], seats[row]]
        new.episode, new.seat, new.ending, new.following = episodes[games[row]], seats[row], PLAYING, NONE
        new.table = games[row]
        new.reward = new.next_value = new.advantage = new.earned = 0
        new.length, latest[games[row], seats[row]] = 1, slots[row]
        if before != NONE:
            old = decisions[before]
            old.following, old.next_value, queue[queued] = slots[row], new.value, before
            new.earned, new.length, queued = old.earned, old.length + 1, queued + 1
    return queued


@rule
def _pay(decision: Any, reward: float) -> None:
    decision.reward += reward
    decision.earned += reward


def _credit(
    decisions: Decisions, latest: Ints, queue: Ints, queued: int, rewards: Floats, facts: Ints, leaving: Doubles
) -> int:
    for game in range(len(latest)):
        status, eliminated, pays_score = facts[0, game], facts[1, game], facts[2, game]
        for seat in range(latest.shape[1]):
            slot, ending = latest[game, seat], status
            if slot == NONE:
                continue
            _pay(decisions[slot], rewards[game, seat])
            if status != ENDED and eliminated >> seat & 1 and not np.isnan(leaving[game]):
                _pay(decisions[slot], 0.0 if pays_score else leaving[game])
                ending = ENDED
            if ending != PLAYING:
                decisions[slot].ending, latest[game, seat], queue[queued], queued = ending, NONE, slot, queued + 1
    return queued


def _estimate(decisions: Decisions, queue: Ints, rates: Doubles) -> None:
    """A seat's next decision is always later in the queue, or is still open and has an advantage of zero."""
    gamma, gae_lambda, reward_scale = rates[0], rates[1], rates[2]
    for place in range(len(queue) - 1, -1, -1):
        own = decisions[queue[place]]
        later = 0.0 if own.following == NONE else decisions[own.following].advantage
        own.advantage = own.reward / reward_scale + gamma * (own.next_value + gae_lambda * later) - own.value


def _keep(observations: Floats, masks: Bytes, picks: Ints, slots: Ints, kept: Floats, kept_masks: Bytes) -> None:
    for row in range(len(picks)):
        source, target = observations[picks[row]], kept[slots[row]]
        for index in range(len(source)):
            target[index] = source[index]
        flags, kept_flags = masks[picks[row]], kept_masks[slots[row]]
        for index in range(len(flags)):
            kept_flags[index] = flags[index]


def _sample(
    decisions: Decisions, slots: Ints, masks: Bytes, logits: Floats, values: Floats, luck: Doubles, legal: Ints
) -> bool:
    """Draw each action from the softmax over the legal ones. Says whether every number was finite."""
    for row in range(len(slots)):
        own, scores, choices = decisions[slots[row]], logits[row], list_legal(masks[slots[row]], legal)
        best, total = greatest(scores, legal, choices), 0.0
        for index in range(choices):
            total += np.exp(scores[legal[index]] - best)
        if not np.isfinite(total + values[row]):
            return False
        wanted, index = luck[row] * total - np.exp(scores[legal[0]] - best), 0
        while wanted >= 0 and index + 1 < choices:
            index += 1
            wanted -= np.exp(scores[legal[index]] - best)
        own.action, own.value, own.log_prob = legal[index], values[row], scores[legal[index]] - best - np.log(total)
    return True


@rule
def list_legal(mask: Bytes, legal: Ints) -> int:
    choices = 0
    for action in range(len(mask)):
        legal[choices] = action
        choices += mask[action] != 0
    return choices


@rule
def greatest(logits: Floats, legal: Ints, choices: int) -> Any:
    best = logits[legal[0]]
    for index in range(1, choices):
        best = max(best, logits[legal[index]])
    return best


class Kernels(NamedTuple):
    open: Callable[..., int]
    credit: Callable[..., int]
    estimate: Callable[..., None]
    keep: Callable[..., None]
    sample: Callable[..., bool]


@functools.cache
def kernels() -> Kernels:
    decisions, ints, table, doubles = (
        array_of(DECISION),
        array_of(np.int64),
        array_of(np.int64, 2),
        array_of(np.float64),
    )
    matrix, masks, books = array_of(np.float32, 2), array_of(np.int8, 2), (decisions, table, ints, INT)
    signatures: dict[Any, tuple[Any, ...]] = {
        _open: (*books, ints, ints, ints, ints),
        _credit: (*books, matrix, table, doubles),
        _estimate: (decisions, ints, doubles),
        _keep: (matrix, masks, ints, ints, matrix, masks),
        _sample: (decisions, ints, masks, matrix, array_of(np.float32), doubles, ints),
    }
    return Kernels(*(kernel(function, each, "its learner", hot=True) for function, each in signatures.items()))


class TrajectoryBuffer:
    """Finished decisions join a queue, each seat's in order, and leave it from the front."""

    def __init__(
        self, games: Batch, with_views: bool = False, observation_options: ObservationOptions = DEFAULT_OBSERVATION
    ) -> None:
        size, self.latest = games.game.layout.size, np.full((games.num_envs, games.num_players), NONE)
        self.decisions, self.observations = np.zeros(0, DECISION), np.zeros((0, size), np.float32)
        self.masks = np.zeros((0, games.game.actions), np.int8)
        self.views = np.zeros((0, games.num_players * with_views, size), np.float32)
        self.events = np.zeros((0, observation_options.events, len(games.game.event_layout.columns)), np.int16)
        self.unforgotten = np.zeros((0, 0 if observation_options.memory else size), np.float32)  # for a teacher
        self.queue, self._free, self.queued, self._unused = np.zeros(0, np.int64), np.zeros(0, np.int64), 0, 0

    def make_room(self, finished: int) -> None:
        """For this many finished decisions, an open one for each seat, and all that one more move can add."""
        before = len(self.decisions)
        if (more := finished + 2 * self.latest.size - before) <= 0:
            return
        for name in ("decisions", "observations", "masks", "views", "events", "unforgotten", "queue"):
            old = getattr(self, name)
            setattr(self, name, np.zeros((before + more, *old.shape[1:]), old.dtype))
            getattr(self, name)[:before] = old
        # The lowest slots are used first, so that memory which is never needed is never touched.
        self._free = np.resize(np.r_[before + more - 1 : before - 1 : -1, self._free[: self._unused]], before + more)
        self._unused += more

    def whole_observations(self, slots: Ints) -> Floats:
        return (self.unforgotten if self.unforgotten.shape[1] else self.observations)[slots]

    def spare_slots(self, count: int) -> Ints:
        """They stay free until `open` is called."""
        return self._free[self._unused - count : self._unused][::-1].copy()

    def open(self, slots: Ints, games: Ints, seats: Ints, episodes: Ints) -> None:
        self._unused -= len(slots)
        self.queued = kernels().open(
            self.decisions, self.latest, self.queue, self.queued, slots, games, seats, episodes
        )

    def credit(self, rewards: Floats, tables: Any, leaving: Doubles) -> Ints:
        """Pay each open decision. Returns those that this finishes."""
        before, facts = (
            self.queued,
            np.array([tables[name] for name in ("status", "eliminated", "rewards_score")], np.int64),
        )
        self.queued = kernels().credit(self.decisions, self.latest, self.queue, before, rewards, facts, leaving)
        return self.queue[before : self.queued]

    def take(self, count: int, gamma: float, gae_lambda: float, reward_scale: float) -> Ints:
        """The slots of the first finished decisions, with their advantages. They are good until the next move."""
        kernels().estimate(self.decisions, self.queue[: self.queued], np.array([gamma, gae_lambda, reward_scale]))
        slots, self.queued = self.queue[:count].copy(), self.queued - count
        self.queue[: self.queued] = self.queue[count : count + self.queued]
        self._free[self._unused : self._unused + count] = np.sort(slots)[::-1]
        self._unused += count
        return slots
