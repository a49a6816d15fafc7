"""A small game's tree, in sequence form: the seats' information states, and how each way of ending pays.

A *state* is an information state with a choice of moves, and a *sequence* is a state with one of its moves. Each state
follows one sequence of its seat's, which has a lower number. The first sequences are the seats' empty ones.
A *policy* has a probability for each sequence. A *view* is an observation with its mask, which many states may share.
"""

import functools
from typing import Any

import numpy as np

from parlour_agents.solving.numbering import Numbering, Rows
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Bytes, Floats, Ints
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.chance_enumerator import CHOICE, CHOICES, VIEW
from parlour_envs.trees.layers import Layer, views_of
from parlour_envs.trees.walking import incomplete_history, too_large, walk

MOST_BYTES = 4 << 30


class Tree:
    """The sequences of a state run from `firsts[state]` to `firsts[state + 1]`, in the order of their actions."""

    def __init__(self, game: Game, options: BaseOptions) -> None:
        self.game, self.options, self.players = game, options, options.num_players
        self.states, self._views, self.positions = Numbering(), Numbering(), 0
        self._firsts, self._follows, self._view_of, self._seats = (Rows(np.int32) for _ in range(4))
        self._view_tables, self._view_seats = Rows(np.int64, game.dtype.itemsize // 8), Rows(np.int64)
        self._view_choices = Rows(np.int64)
        # For each ending: every seat's last sequence, and its payoff times the chance of the luck that it takes.
        self._endings, self._stakes = Rows(np.int32, self.players), Rows(np.float64, self.players)
        self._firsts.add([self.players])
        path: list[tuple[Ints, Ints]] = []
        for layer in walk(game, options):
            del path[layer.steps :]
            sequences = self._sequences(layer, *path[-1]) if path else np.tile(range(self.players), (len(layer), 1))
            path.append((sequences, self._note_states(layer, sequences)))
            self._note_endings(layer, sequences)
            self.positions += len(layer)
            if self.nbytes > MOST_BYTES:
                raise too_large(game, options, f"its tree passes the limit of {MOST_BYTES >> 30} GB")
        self.firsts, self.follows, self.view_of, self.seats = (
            each.all for each in (self._firsts, self._follows, self._view_of, self._seats)
        )
        self.endings, self.stakes, self.view_choices = self._endings.all, self._stakes.all, self._view_choices.all
        self.sequences = int(self.firsts[-1])

    @property
    def nbytes(self) -> int:
        held: list[Any] = [each.all if isinstance(each, Rows) else each for each in vars(self).values()]
        return sum(getattr(each, "nbytes", 0) for each in held)

    def _sequences(self, layer: Layer, before: Ints, firsts: Ints) -> Ints:
        """Each seat's latest sequence, in each position."""
        assert layer.before is not None
        sequences, firsts, seats = before[layer.parents], firsts[layer.parents], layer.before.seats()[layer.parents]
        chose = np.nonzero(firsts)
        sequences[chose[0], seats[chose]] = firsts[chose] + layer.movers[:, :, CHOICE][chose]
        return sequences

    def _note_states(self, layer: Layer, sequences: Ints) -> Ints:
        """Returns the first sequence of each mover's state, or 0 where it has no choice."""
        positions, movers, seats = layer.decisions()
        choices, follows = layer.movers[positions, movers, CHOICES], sequences[positions, seats]
        views, new = self._views.add(layer.movers[positions, movers, VIEW])
        if len(new):
            self._view_tables.add(layer.tables(positions[new]).view(np.int64).reshape(len(new), -1))
            self._view_seats.add(seats[new])
            self._view_choices.add(choices[new])
        states, new = self.states.add(layer.digests[positions, seats])
        self._firsts.add(self._firsts.all[-1] + np.cumsum(choices[new]))
        for rows, values in ((self._follows, follows), (self._view_of, views), (self._seats, seats)):
            rows.add(values[new])
        for rows, values in ((self._view_of, views), (self._follows, follows)):
            if (rows.all[states] != values).any():
                raise incomplete_history(self.game, layer.steps, of_moves=values is follows)
        firsts = np.zeros(layer.movers.shape[:2], np.int64)
        firsts[positions, movers] = self._firsts.all[states]
        return firsts

    def _note_endings(self, layer: Layer, sequences: Ints) -> None:
        over = layer.field("status") != PLAYING
        self._endings.add(sequences[over])
        self._stakes.add(layer.field("payoffs")[over, : self.players] * layer.chances[over, None])

    def views(self, some: slice) -> tuple[Floats, Bytes]:
        tables = self._view_tables.all[some].view(self.game.dtype)[:, 0]
        return views_of(self.game, tables, self._view_seats.all[some])


@functools.lru_cache(maxsize=1)
def tree_of(game: Game, options: BaseOptions) -> Tree:
    """The latest is kept, so further agents cost little. `options` are as `tree_options` gives them."""
    return Tree(game, options)
