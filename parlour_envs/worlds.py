"""How a search agent imagines the cards that it cannot see."""

import numpy as np
from numpy.typing import ArrayLike

from parlour_envs.core.drivers import drivers
from parlour_envs.core.game import Game, Tables


class Worlds:
    """For each of some decisions, a source of tables that look right to the seat that must decide.

    It keeps only tables that have been resampled already, so the true world cannot be had from it.
    """

    def __init__(self, game: Game, tables: Tables, seats: ArrayLike) -> None:
        self.game, self.seats = game, np.array(seats, np.int64)
        self._tables = tables
        self._tables = self.draw(np.zeros(len(tables), np.int64))

    def __len__(self) -> int:
        return len(self._tables)

    def draw(self, seeds: ArrayLike) -> Tables:
        """One world for each decision, as an array of the game's table records."""
        seeds = np.array(seeds, np.int64)
        if seeds.shape != (len(self),):
            raise ValueError(f"draw needs one seed for each of the {len(self)} decisions, not shape {seeds.shape}.")
        tables = self._tables.copy()
        drivers(self.game).resample(tables, self.seats, seeds)
        return tables
