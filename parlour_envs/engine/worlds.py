"""Resampled worlds, in which a search agent can play ahead without seeing the hidden cards."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import BaseOptions, brief
from parlour_envs.core.records import Ints, copy_tables
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.seals import refuse_broken_seals, remove_seals, rule_options, seal
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import as_array, as_integers


def _as_seeds(seeds: ArrayLike) -> NDArray[Any]:
    """Return `seeds` as an array of integers. Floats that are exactly whole numbers are accepted."""
    given = as_array(seeds, "seeds")
    if given.dtype.kind == "f" and (abs(given) < 2**53).all() and (given == given.round()).all():
        given = given.astype(np.int64)
    return as_integers(given, "seeds")


class Worlds:
    """A source of resampled worlds for some decisions.

    A *world* is a table that looks the same as the true table to the seat that must decide, but in which everything
    that the seat cannot see has been dealt again. This object stores only resampled tables, so it cannot reveal the
    true table. `len(worlds)` is the number of decisions.

    Get a `Worlds` from an env or a batch. Do not build its tables by hand, because compiled code trusts that the rules
    made them. A batch refuses the tables of a `Worlds` that you constructed. Our searches refuse a subclass, because
    they would not call its `draw`. Give them your belief as `weigh`.

    Args:
        game: The game.
        tables: The table of each decision.
        seats: The seat that must make each decision, or one seat for all of them.

    Raises:
        InputError: If the game has no `resample`, if the tables or the seats do not fit the game, or if a table
            from `draw` has been edited.
    """

    def __init__(self, game: Game, tables: Tables, seats: ArrayLike) -> None:
        if not isinstance(tables, np.ndarray) or tables.dtype != game.dtype or tables.ndim != 1:
            raise InputError(f"tables must be a flat array of the table records of {game.title}.")
        refuse_broken_seals(game, tables)
        given = as_integers(seats, "seats")
        if given.shape not in ((), tables.shape):
            raise InputError(f"seats must be one number, or one for each of {len(tables)} games, not {given.shape}.")
        if ((given < 0) | (given >= tables["players"])).any():
            raise InputError(f"Each seat must be at its table: from 0 to {tables['players'].min() - 1}.")
        self.game = game
        self._seats = np.array(np.broadcast_to(given, tables.shape), np.int64)
        self._mix: Sequence[BaseOptions] = ()  # `worlds_in_play` sets this, and the index into it of each decision.
        self._mix_indices = np.zeros(len(tables), np.int64)
        # The true tables are replaced at once with resampled tables, so that no agent can reach the true tables.
        self._tables = tables
        self._tables = self._resampled(np.zeros(len(tables), np.int64))
        remove_seals(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    @property
    def seats(self) -> Ints:
        """The seat that must make each decision."""
        return self._seats.copy()

    @property
    def options(self) -> dict[str, Any]:
        """The options of the game, as keywords for `parlour_envs.batch`. `on_illegal` and `render_mode` are left out.

        Raises:
            InputError: If the decisions differ in their options, as they may in training. `select` then gives the
                worlds of one decision. Also if these worlds did not come from an env or a batch.
        """
        if not self._mix:
            raise InputError("These worlds did not come from an env or a batch, so their options are not known.")
        indices = np.unique(self._mix_indices).tolist() or [0]
        first, *others = (rule_options(self._mix[index]) for index in indices)
        if any(other != first for other in others):
            raise InputError("These decisions differ in their options. Take one at a time, with worlds.select([row]).")
        return first

    def select(self, rows: ArrayLike) -> Self:
        """Get the worlds of some of the decisions. Repeat a row to draw several worlds for its decision at once.

        Args:
            rows: The numbers of the decisions, each from 0 to `len(worlds) - 1`.

        Returns:
            A `Worlds` with one decision for each of `rows`.

        Raises:
            InputError: If `rows` is not a list of such numbers.
        """
        given = as_integers(rows, "rows")
        if given.ndim != 1 or ((given < 0) | (given >= len(self))).any():
            raise InputError(
                f"rows must be a list of numbers that are 0 or more and below {len(self)}, not {brief(rows)}."
            )
        selected = copy.copy(self)
        selected._tables = copy_tables(self._tables, given) if len(given) else self._tables[:0]
        selected._seats = self._seats[given]
        selected._mix_indices = self._mix_indices[given]
        return selected

    def draw(self, seeds: ArrayLike) -> Tables:
        """Sample one world for each decision.

        Args:
            seeds: One integer for each decision. The same seed always gives the same world.

        Returns:
            A new array of the game's table records. To play on from them, pass them to `Batch.reset` as `tables`. You
                may first index, repeat or join such arrays, but a batch refuses a table that you have edited.

        Raises:
            InputError: If there is not one integer for each decision.
        """
        tables = self._resampled(seeds)
        if self._mix:
            seal(self.game, tables, self._mix, self._mix_indices)
        return tables

    def _resampled(self, seeds: ArrayLike) -> Tables:
        """Do the work of `draw`, without the seals. Parlour's own code can step these tables as they are."""
        given = _as_seeds(seeds)
        if given.shape != (len(self),):
            raise InputError(f"draw needs one seed for each of the {len(self)} decisions, not shape {given.shape}.")
        tables = self._tables.copy()
        drivers(self.game).resample(tables, self._seats, np.array(given, np.int64))
        return tables


def worlds_in_play(
    game: Game, tables: Tables, seats: ArrayLike, mix: Sequence[BaseOptions], indices: Ints | None = None
) -> Worlds:
    """Return worlds that know their options, and whose tables a batch accepts.

    The caller vouches that the rules made `tables`, and that table `i` has the options `mix[indices[i]]`. Without
    `indices`, every table has the first options.
    """
    worlds = Worlds(game, tables, seats)
    worlds._mix = mix
    if indices is not None:
        worlds._mix_indices = indices
    return worlds
