"""Resampled worlds, in which a search agent can play ahead without seeing the hidden cards."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import Ints
from parlour_envs.engine.drivers import drivers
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
    made them.

    Args:
        game: The game.
        tables: The table of each decision.
        seats: The seat that must make each decision, or one seat for all of them.

    Raises:
        InputError: If the game has no `resample`, or if the tables or the seats do not fit the game.
    """

    def __init__(self, game: Game, tables: Tables, seats: ArrayLike) -> None:
        if not isinstance(tables, np.ndarray) or tables.dtype != game.dtype or tables.ndim != 1:
            raise InputError(f"tables must be a flat array of the table records of {game.title}.")
        given = as_integers(seats, "seats")
        if given.shape not in ((), tables.shape):
            raise InputError(f"seats must be one number, or one for each of {len(tables)} games, not {given.shape}.")
        if ((given < 0) | (given >= tables["players"])).any():
            raise InputError(f"Each seat must be at its table: from 0 to {tables['players'].min() - 1}.")
        self.game = game
        self._seats = np.array(np.broadcast_to(given, tables.shape), np.int64)
        self._resample = drivers(game).resample
        # The true tables are replaced at once with resampled tables, so that no agent can reach the true tables.
        self._tables = tables
        self._tables = self.draw(np.zeros(len(tables), np.int64))

    def __reduce__(self) -> tuple[object, ...]:
        return Worlds, (self.game, self._tables, self._seats)

    def __len__(self) -> int:
        return len(self._tables)

    @property
    def seats(self) -> Ints:
        """The seat that must make each decision."""
        return self._seats.copy()

    def draw(self, seeds: ArrayLike) -> Tables:
        """Sample one world for each decision.

        Args:
            seeds: One integer for each decision. The same seed always gives the same world.

        Returns:
            A new array of the game's table records.

        Raises:
            InputError: If there is not one integer for each decision.
        """
        given = _as_seeds(seeds)
        if given.shape != (len(self),):
            raise InputError(f"draw needs one seed for each of the {len(self)} decisions, not shape {given.shape}.")
        tables = self._tables.copy()
        self._resample(tables, self._seats, np.array(given, np.int64))
        return tables
