"""Layers of a game tree. A layer holds some positions that come after the same number of steps, as arrays."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlour_envs.compiler.kernels import Kernel, array_of, kernel
from parlour_envs.core.events import GAME
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.chance_enumerator import ACTION, CHOICES, Outcomes, Unsolvable, chance_enumerator, hash_words
from parlour_envs.engine.drivers import observe_seats
from parlour_envs.history.event_arrays import add_to_digests, first_digests


def _hash_rows(rows: Ints, hashes: Ints) -> None:
    for row in range(len(rows)):
        hashes[row] = hash_words(rows[row])


@functools.cache
def _compiled_hash() -> Kernel:
    return kernel(_hash_rows, (array_of(np.int64, 2), array_of(np.int64)))


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Return the indices of the ranges that have these `starts` and `lengths`, joined into one array."""
    offsets = np.cumsum(lengths) - lengths
    return np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())


def views_of(game: Game, tables: Tables, seats: Ints) -> tuple[Floats, Bytes]:
    """Return the observation and the mask of one seat at each table."""
    observations, masks = observe_seats(game, tables, np.array(seats, np.int64)[:, None])
    return observations[:, 0], masks[:, 0]


@dataclass(frozen=True)
class Layer:
    """Some positions that come after the same number of steps.

    Outcomes that no seat could ever tell apart are merged into one position.

    Attributes:
        game: The game.
        before: The layer that holds the parents of these positions, or None for the deal.
        steps: The number of steps that have been played.
        nodes: The node of each position, as `ChanceEnumerator` stores it.
        parents: The index of each position's parent in `before`.
        movers: Facts about each mover, as in `Outcomes`.
        chances: The product of the probabilities of all the chance outcomes on the way to each position.
        digests: A hash of each seat's information state, with shape [positions, seats].
        events: The rows of the events of the last step.
        event_spans: For each position, the start and the stop of its rows in `events`.
        outcome_count: The number of outcomes before they were merged.
    """

    game: Game
    before: "Layer | None"
    steps: int
    nodes: Ints
    parents: Ints
    movers: Ints
    chances: Doubles
    digests: Ints
    events: Ints
    event_spans: Ints
    outcome_count: int

    def __len__(self) -> int:
        return len(self.nodes)

    def field(self, name: str) -> Any:
        """Return the field `name` of each position's table."""
        return chance_enumerator(self.game).field(self.nodes, name)

    def tables(self, positions: Any) -> Tables:
        """Return the tables of the positions that have these indices."""
        return chance_enumerator(self.game).tables(self.nodes[positions])

    def seats(self) -> Ints:
        """Return the seat of each mover, with shape [positions, movers]."""
        if self.game.simultaneous:
            return np.tile(np.arange(self.movers.shape[1]), (len(self), 1))
        return self.field("turn")[:, None]

    def decisions(self) -> tuple[Ints, Ints, Ints]:
        """Return the position, the mover and the seat of each choice among two or more legal actions."""
        positions, movers = np.nonzero(self.movers[:, :, CHOICES] > 1)
        return positions, movers, self.seats()[positions, movers]

    def ancestry(self, positions: Ints) -> list[tuple["Layer", Ints]]:
        """Return each layer from the deal to this layer, with the indices in it of the ancestors of `positions`."""
        layer: Layer = self
        line = [(layer, positions)]
        while layer.before is not None:
            positions = layer.parents[positions]
            layer = layer.before
            line.append((layer, positions))
        return line[::-1]

    def histories(self, positions: Ints) -> Ints:
        """Return every event on the way to each of `positions`. The `GAME` column is the index in `positions`."""
        parts = []
        for layer, ancestors in self.ancestry(positions):
            starts, stops = layer.event_spans[ancestors].T
            events = layer.events[spans(starts, stops - starts)]
            events[:, GAME] = np.repeat(np.arange(len(positions)), stops - starts)
            parts.append(events)
        rows = np.concatenate(parts)
        return rows[np.argsort(rows[:, GAME], kind="stable")]

    def children(self) -> Iterator["Layer"]:
        """Yield every position that can follow these positions, in layers of a few thousand."""
        return (self.after(each) for each in chance_enumerator(self.game).outcomes(self.nodes))

    def after(self, outcomes: Outcomes) -> "Layer":
        """Return the layer of these `outcomes`, whose parents are positions of this layer."""
        return _merge_outcomes(
            self.game, self, outcomes, self.digests[outcomes.parents], self.chances[outcomes.parents]
        )


def _merge_outcomes(game: Game, before: Layer | None, outcomes: Outcomes, digests: Ints, chances: Any) -> Layer:
    """Make a layer from `outcomes`, given the `digests` and `chances` of each outcome's parent."""
    nodes, parents, _, hashes, movers, rows = outcomes
    add_to_digests(game, rows, digests)
    keys = np.empty(len(nodes), np.int64)
    _compiled_hash()(np.column_stack([parents, hashes, movers[:, :, ACTION], digests]), keys)
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(which, outcomes.chances * chances).astype(np.float64)
    kept = np.sort(firsts)
    return Layer(
        game=game,
        before=before,
        steps=before.steps + 1 if before else 0,
        nodes=nodes[kept],
        parents=parents[kept],
        movers=movers[kept],
        chances=totals[which[kept]],
        digests=digests[kept],
        events=rows,
        event_spans=np.searchsorted(rows[:, GAME], kept[:, None] + [0, 1]),
        outcome_count=len(nodes),
    )


def join_outcomes(parts: Iterable[Outcomes]) -> Outcomes:
    """Join several `Outcomes` into one, and renumber their events to match."""
    listed = list(parts)
    done = 0
    for part in listed:
        part.rows[:, GAME] += done
        done += len(part.nodes)
    return Outcomes(*map(np.concatenate, zip(*listed, strict=True)))


def first_layer(game: Game, options: BaseOptions) -> Layer:
    """Return the layer of all the deals. A deal that ends the game at once is left out, since it is dealt again."""
    enumerator = chance_enumerator(game)
    deals = join_outcomes(enumerator.outcomes(enumerator.blank(options), dealing=True))
    playable = enumerator.field(deals.nodes, "status") == PLAYING
    if not playable.any():
        raise Unsolvable("With these options, every deal ends the game before anyone has moved.")
    rows = deals.rows[playable[deals.rows[:, GAME]]]
    rows[:, GAME] = (np.cumsum(playable) - 1)[rows[:, GAME]]
    deals = Outcomes._make([*(each[playable] for each in deals[:-1]), rows])
    digests = first_digests(len(deals.nodes), options.num_players)
    return _merge_outcomes(game, None, deals, digests, 1 / deals.chances.sum())
