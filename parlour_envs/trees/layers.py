"""Some positions of a game, with what each seat knows of how they came about, and the positions that follow them."""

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
from parlour_envs.engine.drivers import drivers
from parlour_envs.history.event_arrays import add_to_digests, first_digests


def _hash_rows(rows: Ints, hashes: Ints) -> None:
    for row in range(len(rows)):
        hashes[row] = hash_words(rows[row])


@functools.cache
def _compiled_hash() -> Kernel:
    return kernel(_hash_rows, (array_of(np.int64, 2), array_of(np.int64)))


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges that have these starts and lengths, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def views_of(game: Game, tables: Tables, seats: Ints) -> tuple[Floats, Bytes]:
    observations = np.empty((len(tables), 1, game.layout.size), np.float32)
    masks, columns = np.empty((len(tables), 1, game.actions), np.int8), np.array(seats, np.int64)[:, None]
    drivers(game).observe(tables, np.ones(len(tables), bool), columns, observations, masks)
    return observations[:, 0], masks[:, 0]


@dataclass(frozen=True)
class Layer:
    """Positions after the same number of steps. Outcomes that no seat could ever tell apart are one position."""

    game: Game
    before: "Layer | None"
    steps: int
    nodes: Ints
    parents: Ints  # places in the layer before
    movers: Ints  # as in `Outcomes`
    chances: Doubles  # of all the luck that led here
    digests: Ints  # [positions, seats]: equal where the seat's information state is
    told: Ints  # the events of the last step. Those of a position run from `told_spans[position, 0]` to `[..., 1]`.
    told_spans: Ints
    tried: int  # outcomes, before they were merged

    def __len__(self) -> int:
        return len(self.nodes)

    def field(self, name: str) -> Any:
        return chance_enumerator(self.game).field(self.nodes, name)

    def tables(self, positions: Any) -> Tables:
        return chance_enumerator(self.game).tables(self.nodes[positions])

    def seats(self) -> Ints:
        """The seat of each mover."""
        everyone = np.arange(self.movers.shape[1])
        return np.tile(everyone, (len(self), 1)) if self.game.simultaneous else self.field("turn")[:, None]

    def decisions(self) -> tuple[Ints, Ints, Ints]:
        """The position, mover and seat of each choice among several moves."""
        positions, movers = np.nonzero(self.movers[:, :, CHOICES] > 1)
        return positions, movers, self.seats()[positions, movers]

    def lineage(self, positions: Ints) -> list[tuple["Layer", Ints]]:
        """From the deal on, each layer with the forebears of these positions."""
        line: list[tuple[Layer, Ints]] = [(self, positions)]
        while before := line[-1][0].before:
            line.append((before, line[-1][0].parents[line[-1][1]]))
        return line[::-1]

    def histories(self, positions: Ints) -> Ints:
        """Every event on the way to each of these positions, with its number among them as the GAME."""
        parts = []
        for layer, forebears in self.lineage(positions):
            starts, stops = layer.told_spans[forebears].T
            parts.append(layer.told[spans(starts, stops - starts)])
            parts[-1][:, GAME] = np.repeat(np.arange(len(positions)), stops - starts)
        rows = np.concatenate(parts)
        return rows[np.argsort(rows[:, GAME], kind="stable")]

    def following(self, trials: int = 1) -> Iterator["Layer"]:
        """All that can come next, some at a time."""
        return (self.after(each) for each in chance_enumerator(self.game).outcomes(self.nodes, trials=trials))

    def after(self, outcomes: Outcomes) -> "Layer":
        return _merged(self.game, self, outcomes, self.digests[outcomes.parents], self.chances[outcomes.parents])


def _merged(game: Game, before: Layer | None, outcomes: Outcomes, digests: Ints, chances: Any) -> Layer:
    nodes, parents, _, hashes, movers, rows = outcomes
    add_to_digests(game, rows, digests)
    keys = np.empty(len(nodes), np.int64)
    _compiled_hash()(np.column_stack([parents, hashes, movers[:, :, ACTION], digests]), keys)
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    totals, kept = np.bincount(which, outcomes.chances * chances).astype(np.float64), np.sort(firsts)
    told_spans = np.searchsorted(rows[:, GAME], kept[:, None] + [0, 1])
    own = nodes[kept], parents[kept], movers[kept], totals[which[kept]], digests[kept]
    return Layer(game, before, before.steps + 1 if before else 0, *own, rows, told_spans, len(nodes))


def joined(parts: Iterable[Outcomes]) -> Outcomes:
    listed, done = list(parts), 0
    for part in listed:
        part.rows[:, GAME] += done
        done += len(part.nodes)
    return Outcomes(*map(np.concatenate, zip(*listed, strict=True)))


def first_layer(game: Game, options: BaseOptions, trials: int = 1) -> Layer:
    """Every deal. One that ends the game at once would be dealt again, so it has no chance."""
    listing = chance_enumerator(game)
    deals = joined(listing.outcomes(listing.blank(options), dealing=True, trials=trials))
    playable = listing.field(deals.nodes, "status") == PLAYING
    if not playable.any():
        raise Unsolvable("With these options, every deal ends the game before anyone has moved.")
    rows = deals.rows[playable[deals.rows[:, GAME]]]
    rows[:, GAME] = (np.cumsum(playable) - 1)[rows[:, GAME]]
    deals = Outcomes._make([*(each[playable] for each in deals[:-1]), rows])
    digests = first_digests(len(deals.nodes), options.num_players)
    return _merged(game, None, deals, digests, 1 / deals.chances.sum())
