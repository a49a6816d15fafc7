"""Find an agent's policy in every state of a tree: from its `probabilities`, or else by asking it many times."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.lib.recfunctions import repack_fields

from parlour_agents.base import Agent
from parlour_agents.solving.algorithms import as_policy
from parlour_agents.solving.sequence_form import Tree
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.engine.worlds import Worlds
from parlour_envs.seating.actors import ask, ask_probabilities
from parlour_envs.trees.layers import Layer, spans, views_of
from parlour_envs.trees.seat_handles import handles_at
from parlour_envs.trees.walking import walk

_ROWS = 2048  # in one call of an agent
_MEMORY_TRIALS = 4

Memory = dict[Any, Any]


class Policy(NamedTuple):
    """One that was estimated has two `halves`, each from half of the samples."""

    chances: Doubles
    halves: tuple[Doubles, ...] = ()


class _Unsteady(Exception):
    """An agent's memory depends on its own luck, so its `probabilities` are not the whole of its policy."""


def _slices(count: int, samples: int) -> Iterator[slice]:
    step = max(1, _ROWS // samples)
    return (slice(first, first + step) for first in range(0, count, step))


def _counted(masks: Bytes, actions: Ints) -> Doubles:
    """From [rows, samples] actions, how often each half of them holds each legal action: [legal actions, 2]."""
    places = np.arange(len(masks))[:, None] * masks.shape[1] + actions
    counts = [np.bincount(half.ravel(), minlength=masks.size) for half in (places[:, ::2], places[:, 1::2])]
    return np.column_stack(counts)[masks.ravel() != 0].astype(np.float64)


def _sampled(
    agent: Agent,
    seen: Floats,
    masks: Bytes,
    samples: int,
    rng: np.random.Generator,
    worlds: Any = None,
    seats: Any = None,
) -> Ints:
    rows = seen.repeat(samples, axis=0), masks.repeat(samples, axis=0)
    return ask(agent, *rows, rng, worlds, seats=seats).reshape(-1, samples)


def _by_view(tree: Tree, agent: Agent, samples: int | None, rng: np.random.Generator) -> Doubles:
    """An agent that is shown only a view plays alike in all the states that share it."""
    found = [np.zeros((0, 1 if samples is None else 2))]
    for some in _slices(len(tree.view_choices), samples or 1):
        seen, masks = tree.views(some)
        if samples is None:
            found.append(ask_probabilities(agent, seen, masks)[masks != 0][:, None])
        else:
            found.append(_counted(masks, _sampled(agent, seen, masks, samples, rng)))
    choices, weights = tree.view_choices, np.concatenate(found)
    own = weights[spans((np.cumsum(choices) - choices)[tree.view_of], choices[tree.view_of])]
    return np.vstack([np.ones((tree.players, weights.shape[1])), own])


class _Spots(NamedTuple):
    """A position for each of some states."""

    layer: Layer
    positions: Ints
    seats: Ints
    states: Ints
    seen: Floats
    masks: Bytes

    def worlds(self, samples: int) -> Callable[[], Worlds]:
        layer = self.layer
        return lambda: Worlds(layer.game, layer.tables(self.positions.repeat(samples)), self.seats.repeat(samples))

    def only(self, rows: Any) -> "_Spots":
        return _Spots(self.layer, *(each[rows] for each in self[1:]))  # type: ignore[index]


def _every_state(tree: Tree, samples: int) -> Iterator[_Spots]:
    """In the order of their numbers, so each comes after the state that it follows."""
    count = 0
    for layer in walk(tree.game, tree.options):
        positions, _, seats = layer.decisions()
        states, places = np.unique(tree.states.find(layer.digests[positions, seats]), return_index=True)
        states, places = states[states >= count], places[states >= count]
        count += len(states)
        for some in _slices(len(states), samples):
            own = positions[places[some]], seats[places[some]]
            yield _Spots(layer, *own, states[some], *views_of(tree.game, layer.tables(own[0]), own[1]))


def _by_worlds(tree: Tree, agent: Agent, samples: int, rng: np.random.Generator) -> Doubles:
    """An agent that searches plays alike wherever it has the same view, and the same source of worlds."""
    found, known = [np.ones((tree.players, 2))], dict[bytes, Doubles]()
    for spots in _every_state(tree, samples):
        worlds = repack_fields(spots.worlds(1)().draw(np.zeros(len(spots.states), np.int64)))
        keys = [
            view.tobytes() + world.tobytes() for view, world in zip(tree.view_of[spots.states], worlds, strict=True)
        ]
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            fresh = spots.only(list(new.values()))
            counts = _counted(fresh.masks, _sampled(agent, *fresh[-2:], samples, rng, fresh.worlds(samples)))
            known |= zip(new, np.split(counts, np.cumsum(fresh.masks.sum(axis=1))[:-1]), strict=True)
        found += [known[key] for key in keys]
    return np.concatenate(found)


class _Rememberer:
    """Asks an agent in each state, with the memories that it had when it made the moves that led there."""

    def __init__(self, tree: Tree, agent: Agent, rng: np.random.Generator) -> None:
        self.tree, self.agent, self.rng = tree, agent, rng
        self.memories: dict[int, list[Memory]] = {}  # by sequence, unless they are empty

    def _act(self, spots: _Spots, samples: int) -> tuple[Ints, list[Memory]]:
        """Its actions, and what it then remembers."""
        follows, memories = self.tree.follows[spots.states].repeat(samples).tolist(), list[Memory]()
        for kept in map(self.memories.get, follows):
            memories.append(copy.deepcopy(kept[self.rng.integers(len(kept))]) if kept else {})
        seats = functools.partial(handles_at, spots.layer, self.tree.options, spots.positions, spots.seats, memories)
        return _sampled(self.agent, spots.seen, spots.masks, samples, self.rng, spots.worlds(samples), seats), memories

    def exact(self, spots: _Spots) -> Doubles:
        memories = [self.memories.get(sequence, [{}])[0] for sequence in self.tree.follows[spots.states].tolist()]
        seats = handles_at(spots.layer, self.tree.options, spots.positions, spots.seats, copy.deepcopy(memories))
        chances = ask_probabilities(self.agent, spots.seen, spots.masks, seats)
        if any(memories := self._act(spots, 1)[1]):
            for row, again in enumerate(self._act(spots, _MEMORY_TRIALS)[1]):
                if cloudpickle.dumps(again) != cloudpickle.dumps(memories[row // _MEMORY_TRIALS]):
                    raise _Unsteady
            for state, memory in zip(spots.states.tolist(), memories, strict=True):
                self.memories |= dict.fromkeys(range(*self.tree.firsts[state : state + 2]), [memory])  # noqa: RUF024
        return chances[spots.masks != 0][:, None]

    def sampled(self, spots: _Spots, samples: int) -> Doubles:
        actions, memories = self._act(spots, samples)
        if any(memories):
            choices = np.take_along_axis(spots.masks.cumsum(axis=1) - 1, actions, axis=1)
            sequences = (self.tree.firsts[spots.states, None] + choices).ravel().tolist()
            for sequence, memory in zip(sequences, memories, strict=True):
                self.memories.setdefault(sequence, []).append(memory)
        return _counted(spots.masks, actions)


def _by_history(tree: Tree, agent: Agent, samples: int | None, rng: np.random.Generator) -> Doubles:
    asker, every = _Rememberer(tree, agent, rng), _every_state(tree, samples or 1)
    found = [asker.exact(spots) if samples is None else asker.sampled(spots, samples) for spots in every]
    return np.concatenate([np.ones((tree.players, 1 if samples is None else 2)), *found])


def policy_of(tree: Tree, agent: Agent, samples: int, rng: np.random.Generator) -> Policy:
    """`samples` is how often an agent is asked in each state, if it cannot give its probabilities."""
    if solved := getattr(agent, "policy_on", None):
        return Policy(solved(tree))
    if hasattr(agent, "probabilities"):
        try:
            return Policy(as_policy(tree, (_by_history if agent.remembers else _by_view)(tree, agent, None, rng)[:, 0]))
        except _Unsteady:
            pass
    way = _by_history if agent.remembers else _by_worlds if agent.searches else _by_view
    counts = way(tree, agent, samples, rng)
    return Policy(as_policy(tree, counts.sum(axis=1)), tuple(as_policy(tree, half) for half in counts.T))
