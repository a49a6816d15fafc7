"""Which seats play together in each game of a batch."""

from collections.abc import Sequence

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Flags, Ints

_NO_TEAM = -1  # of a seat that a smaller table lacks


class TeamSeats:
    """The teams of each game in a batch, in which game `i` has the options `mix[i % len(mix)]`."""

    def __init__(self, game: Game, mix: Sequence[BaseOptions]) -> None:
        shape = (len(mix), max(options.num_players for options in mix))
        self._team_of_seat = np.full(shape, _NO_TEAM)
        self._first_seats = np.zeros(shape, np.int64)  # by team
        self._team_counts = np.zeros(len(mix), np.int64)
        for row, options in enumerate(mix):
            teams = game.teams_for(options)
            self._team_counts[row] = len(teams)
            for number, seats in enumerate(teams):
                self._team_of_seat[row, list(seats)] = number
                self._first_seats[row, number] = seats[0]

    def counts(self, games: Ints) -> Ints:
        """The number of teams in each of these games."""
        return self._team_counts[self._rows(games)]

    def draw_team(self, games: Ints, points: Doubles) -> Ints:
        """Turn a number from 0 to 1 into a seat of one team in each game. Each team is equally likely."""
        teams = (points * self.counts(games)).astype(int)
        return self._first_seats[self._rows(games), teams]

    def team_of(self, games: Ints, seats: Ints) -> Flags:
        """Flag one seat and its partners in each game. The result has the shape [games, seats]."""
        rows = self._rows(games)
        return self._team_of_seat[rows] == self._team_of_seat[rows, seats][:, None]

    def _rows(self, games: Ints) -> Ints:
        return games % len(self._team_counts)
