"""Find an agent's policy in every state of a `Tree`. `sequence_form.py` defines the terms.

An agent that has `probabilities` is asked for them. Any other agent is asked to act many times, and its actions are
counted. How many states must be asked about separately depends on what the agent's choice can depend on:

- A plain agent sees only a view, so it is asked once for each view.
- An agent that searches also sees resampled worlds, so it is asked once for each pair of a view and a world.
- An agent that remembers is asked in every state, with the memory that it would have had there.

A mixture is never asked. Its policy is worked out from the policies of its members.

The functions here return *weights*, with a row for each sequence. Exact probabilities have one column. Counts have two
columns, each from half of the samples.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.lib.recfunctions import repack_fields

from parlour_agents.base import Agent
from parlour_agents.policies.mixture_agent import as_mixture
from parlour_agents.solving.algorithms import as_policy, reach_probabilities
from parlour_agents.solving.sequence_form import Tree
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.engine.worlds import Worlds, worlds_in_play
from parlour_envs.history.handles import SeatHandles
from parlour_envs.seating.actors import ask, ask_probabilities
from parlour_envs.trees.layers import Layer, spans, views_of
from parlour_envs.trees.seat_handles import handles_at
from parlour_envs.trees.walking import walk

_ROWS_PER_CALL = 2048
_MEMORY_TRIALS = 4  # An agent acts this many more times in each state, to see whether its memory comes out the same.

Memory = dict[Any, Any]


class Policy(NamedTuple):
    """A probability for each sequence. An estimated policy also has two `halves`, each from half of the samples."""

    chances: Doubles
    halves: tuple[Doubles, ...] = ()


class _RandomMemory(Exception):
    """The agent's memory depends on its own random draws, so its `probabilities` are not the whole of its policy."""


def policy_of(tree: Tree, agent: Agent, samples: int, rng: np.random.Generator) -> Policy:
    """Return an agent's policy. If it cannot be found exactly, the agent acts `samples` times in each state."""
    mixture = as_mixture(agent)
    if mixture:
        return _mixed(tree, [policy_of(tree, member, samples, rng) for member in mixture.members], mixture.weights)
    if hasattr(agent, "policy_on"):  # A solver holds its policy in this form already.
        return Policy(agent.policy_on(tree))
    if hasattr(agent, "probabilities"):
        find_weights = _weights_by_history if agent.remembers else _weights_by_view
        try:
            return Policy(as_policy(tree, find_weights(tree, agent, None, rng)[:, 0]))
        except _RandomMemory:
            pass
    if agent.remembers:
        counts = _weights_by_history(tree, agent, samples, rng)
    elif agent.searches:
        counts = _weights_by_world(tree, agent, samples, rng)
    else:
        counts = _weights_by_view(tree, agent, samples, rng)
    halves = tuple(as_policy(tree, half) for half in counts.T)
    return Policy(as_policy(tree, counts.sum(axis=1)), halves)


def _mixed(tree: Tree, members: Sequence[Policy], weights: Sequence[float]) -> Policy:
    """Return the policy of a seat that draws one of the members at the start of the game.

    A seat's earlier moves show which member it is likely to be. So in each state, a member counts by its weight times
    the probability that it would have made those moves. By Kuhn's theorem, nobody can tell the result from the mixture.
    """

    def mix(policies: list[Doubles]) -> Doubles:
        reaches = np.zeros(tree.num_sequences)
        for weight, policy in zip(weights, policies, strict=True):
            reaches += weight * reach_probabilities(tree, policy)
        return as_policy(tree, reaches)

    chances = mix([member.chances for member in members])
    if not any(member.halves for member in members):
        return Policy(chances)
    halves = [member.halves or (member.chances, member.chances) for member in members]
    return Policy(chances, (mix([first for first, _ in halves]), mix([second for _, second in halves])))


def _weights_by_view(tree: Tree, agent: Agent, samples: int | None, rng: np.random.Generator) -> Doubles:
    """Ask about each view. If `samples` is None, ask for the agent's probabilities."""
    parts = [np.zeros((0, _num_columns(samples)))]
    for batch in _batches(len(tree.view_action_counts), samples or 1):
        observations, masks = tree.views(batch)
        if samples is None:
            parts.append(ask_probabilities(agent, observations, masks)[masks != 0][:, None])
        else:
            parts.append(_count_actions(masks, _sample_actions(agent, observations, masks, samples, rng)))
    view_weights = np.concatenate(parts)
    lengths = tree.view_action_counts
    starts = np.cumsum(lengths) - lengths
    return _with_empty_sequences(tree, [view_weights[spans(starts[tree.view_of], lengths[tree.view_of])]], samples)


def _weights_by_world(tree: Tree, agent: Agent, samples: int, rng: np.random.Generator) -> Doubles:
    """Ask about each state, except that states with the same view and the same resampled world share their counts."""
    parts = []
    counts_for: dict[bytes, Doubles] = {}
    for batch in _state_batches(tree, samples):
        # Repacking drops the padding between the fields, whose bytes are arbitrary.
        worlds = repack_fields(batch.worlds(1).draw(np.zeros(len(batch.states), np.int64)))
        views = tree.view_of[batch.states]
        keys = [view.tobytes() + world.tobytes() for view, world in zip(views, worlds, strict=True)]
        new_rows = {key: row for row, key in enumerate(keys) if key not in counts_for}
        if new_rows:
            new = batch.select(list(new_rows.values()))
            counts = _count_actions(new.masks, new.sample_actions(agent, samples, rng))
            ends = np.cumsum(new.masks.sum(axis=1))
            counts_for.update(zip(new_rows, np.split(counts, ends[:-1]), strict=True))
        parts += [counts_for[key] for key in keys]
    return _with_empty_sequences(tree, parts, samples)


def _weights_by_history(tree: Tree, agent: Agent, samples: int | None, rng: np.random.Generator) -> Doubles:
    """Ask about each state. If `samples` is None, ask for the agent's probabilities."""
    tracker = _MemoryTracker(tree, agent, rng)
    parts = []
    for batch in _state_batches(tree, samples or 1):
        parts.append(tracker.probabilities(batch) if samples is None else tracker.counts(batch, samples))
    return _with_empty_sequences(tree, parts, samples)


def _num_columns(samples: int | None) -> int:
    return 1 if samples is None else 2


def _with_empty_sequences(tree: Tree, parts: list[Doubles], samples: int | None) -> Doubles:
    """Join the weights of the states, after a weight of 1 for each seat's empty sequence."""
    return np.concatenate([np.ones((tree.players, _num_columns(samples))), *parts])


def _batches(count: int, samples: int) -> Iterator[slice]:
    size = max(1, _ROWS_PER_CALL // samples)
    return (slice(first, first + size) for first in range(0, count, size))


def _sample_actions(
    agent: Agent,
    observations: Floats,
    masks: Bytes,
    samples: int,
    rng: np.random.Generator,
    worlds: Any = None,
    seats: Any = None,
) -> Ints:
    """Return the agent's actions as an array of shape [rows, samples]. `worlds` and `seats` are as `ask` takes them."""
    actions = ask(agent, observations.repeat(samples, axis=0), masks.repeat(samples, axis=0), rng, worlds, seats=seats)
    return actions.reshape(-1, samples)


def _count_actions(masks: Bytes, actions: Ints) -> Doubles:
    """Count each legal action of each row, among the even and the odd samples. The result is [legal actions, 2]."""
    flat_indices = np.arange(len(masks))[:, None] * masks.shape[1] + actions
    even = np.bincount(flat_indices[:, ::2].ravel(), minlength=masks.size)
    odd = np.bincount(flat_indices[:, 1::2].ravel(), minlength=masks.size)
    return np.column_stack([even, odd])[masks.ravel() != 0].astype(np.float64)


class _StateBatch(NamedTuple):
    """Some states, each with one position of `layer` that is in that state."""

    layer: Layer
    options: BaseOptions
    positions: Ints
    seats: Ints
    states: Ints
    observations: Floats
    masks: Bytes

    def select(self, rows: list[int]) -> "_StateBatch":
        arrays: tuple[Any, ...] = (self.positions, self.seats, self.states, self.observations, self.masks)
        return _StateBatch(self.layer, self.options, *(array[rows] for array in arrays))

    def worlds(self, samples: int) -> Worlds:
        tables = self.layer.tables(self.positions.repeat(samples))
        return worlds_in_play(self.layer.game, tables, self.seats.repeat(samples), [self.options])

    def sample_actions(self, agent: Agent, samples: int, rng: np.random.Generator, seats: Any = None) -> Ints:
        return _sample_actions(agent, self.observations, self.masks, samples, rng, lambda: self.worlds(samples), seats)


def _state_batches(tree: Tree, samples: int) -> Iterator[_StateBatch]:
    """Walk the game again, and yield every state once, in order. Each state then comes after its parent's state."""
    num_yielded = 0
    for layer in walk(tree.game, tree.options):
        positions, _, seats = layer.decisions()
        states, first_seen = np.unique(tree.states.find(layer.digests[positions, seats]), return_index=True)
        is_new = states >= num_yielded
        states = states[is_new]
        positions = positions[first_seen[is_new]]
        seats = seats[first_seen[is_new]]
        num_yielded += len(states)
        for batch in _batches(len(states), samples):
            observations, masks = views_of(tree.game, layer.tables(positions[batch]), seats[batch])
            yield _StateBatch(layer, tree.options, positions[batch], seats[batch], states[batch], observations, masks)


class _MemoryTracker:
    """Asks an agent about each state, with a memory that the agent had after the moves that lead to that state."""

    def __init__(self, tree: Tree, agent: Agent, rng: np.random.Generator) -> None:
        self.tree = tree
        self.agent = agent
        self.rng = rng
        # The memories that the agent had after playing each sequence. A missing entry means an empty memory.
        self.memories_after: dict[int, list[Memory]] = {}

    def probabilities(self, batch: _StateBatch) -> Doubles:
        """Return the exact weights of some states, or raise `_RandomMemory`."""
        before = [self.memories_after.get(parent, [{}])[0] for parent in self.tree.parents[batch.states].tolist()]
        seats = self._handles(batch, copy.deepcopy(before))
        probabilities = ask_probabilities(self.agent, batch.observations, batch.masks, seats)
        _, after = self._act(batch, 1)  # Only `act` updates a memory.
        if any(after):
            _, trials = self._act(batch, _MEMORY_TRIALS)
            for trial, memory in enumerate(trials):
                if cloudpickle.dumps(memory) != cloudpickle.dumps(after[trial // _MEMORY_TRIALS]):
                    raise _RandomMemory
            starts = self.tree.sequence_starts
            for state, memory in zip(batch.states.tolist(), after, strict=True):
                sequences = range(starts[state], starts[state + 1])
                self.memories_after.update(dict.fromkeys(sequences, [memory]))  # noqa: RUF024 (It is never changed.)
        return probabilities[batch.masks != 0][:, None]

    def counts(self, batch: _StateBatch, samples: int) -> Doubles:
        """Return the sampled weights of some states."""
        actions, after = self._act(batch, samples)
        if any(after):
            place_among_legal = np.take_along_axis(batch.masks.cumsum(axis=1) - 1, actions, axis=1)
            sequences = self.tree.sequence_starts[batch.states, None] + place_among_legal
            for sequence, memory in zip(sequences.ravel().tolist(), after, strict=True):
                self.memories_after.setdefault(sequence, []).append(memory)
        return _count_actions(batch.masks, actions)

    def _act(self, batch: _StateBatch, samples: int) -> tuple[Ints, list[Memory]]:
        """Return the agent's actions, and its memory after each action."""
        memories: list[Memory] = []
        for parent in self.tree.parents[batch.states].repeat(samples).tolist():
            possible = self.memories_after.get(parent)
            memories.append(copy.deepcopy(possible[self.rng.integers(len(possible))]) if possible else {})
        actions = batch.sample_actions(self.agent, samples, self.rng, lambda: self._handles(batch, memories))
        return actions, memories

    def _handles(self, batch: _StateBatch, memories: list[Memory]) -> SeatHandles:
        return handles_at(batch.layer, self.tree.options, batch.positions, batch.seats, memories)
