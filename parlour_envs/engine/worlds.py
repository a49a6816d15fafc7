"""How a search agent imagines the cards that it cannot see."""

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import Ints
from parlour_envs.engine.drivers import drivers
from parlour_envs.errors import InputError
from parlour_envs.utils.checks import as_integers


class Worlds:
    """For each of some decisions, a source of tables that look right to the seat that must decide.

    It keeps only tables that have been resampled already, so the true world cannot be had from it.
    Get one from an env or a batch: compiled code trusts the tables to be ones that the rules made.
    """

    def __init__(self, game: Game, tables: Tables, seats: ArrayLike) -> None:
        if not isinstance(tables, np.ndarray) or tables.dtype != game.dtype or tables.ndim != 1:
            raise InputError(f"tables must be a flat array of the table records of {game.title}.")
        given = as_integers(seats, "seats")
        if given.shape not in ((), tables.shape):
            raise InputError(f"seats must be one number, or one for each of {len(tables)} games, not {given.shape}.")
        if ((given < 0) | (given >= tables["players"])).any():
            raise InputError(f"Each seat must be at its table: from 0 to {tables['players'].min() - 1}.")
        self.game, self._seats = game, np.array(np.broadcast_to(given, tables.shape), np.int64)
        self._resample, self._tables = drivers(game).resample, tables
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
        """One world for each decision, as an array of the game's table records."""
        given = np.asarray(seeds)
        if given.dtype.kind == "f" and (abs(given) < 2**53).all() and (given == given.round()).all():
            given = given.astype(np.int64)
        given = as_integers(given, "seeds")
        if given.shape != (len(self),):
            raise InputError(f"draw needs one seed for each of the {len(self)} decisions, not shape {given.shape}.")
        tables = self._tables.copy()
        self._resample(tables, self._seats, np.array(given, np.int64))
        return tables
