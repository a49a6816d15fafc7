"""How a Gymnasium env draws the learner's seat and its opponents. The single env and the vector env draw alike."""

from typing import Any

import numpy as np

from parlour_envs.core.records import Ints
from parlour_envs.envs.copies import CopyDetector, with_own_arrays
from parlour_envs.seating.opponent_mix import OpponentMix

OPPONENTS_SEED, SEAT, CHOICE = range(3)  # the columns of what `draw_seats` returns
_STEPS_IN_ONE = 1 << 53  # NumPy's `random()` is a whole number below this, divided by this
_GAMES_AHEAD = 64


def draw_seats(
    rng: np.random.Generator, games: int, players: int, fixed_seat: int | None, opponents: OpponentMix
) -> Ints:
    """Draw a row for each of some games: a seed for the opponents, the learner's seat, and an index into `choices`.

    One call for several games gives the same rows as a call for each game. A limit of 1 draws nothing from `rng`.
    """
    seat_limit = players if fixed_seat is None else 1
    choice_limit = _STEPS_IN_ONE if opponents.is_weighted or len(opponents.choices) > 1 else 1
    limits = [1 << 62, seat_limit, choice_limit]
    if games == 1:  # NumPy is slow to check a list of limits.
        rows = np.array([[rng.integers(limit) for limit in limits]])
    else:
        rows = rng.integers(limits, size=(games, 3))
    if fixed_seat is not None:
        rows[:, SEAT] = fixed_seat
    if choice_limit > 1:
        rows[:, CHOICE] = opponents.draw(rows[:, CHOICE] / _STEPS_IN_ONE, np.full(games, players))
    return rows


class VectorSeatDraws:
    """Draws for many envs, each from the generator that a single env would make from the same seed.

    Calling a generator takes as long as playing a short game, so each call draws for many games ahead.
    """

    def __init__(self, num_envs: int, players: int, fixed_seat: int | None) -> None:
        self._players = players
        self._fixed_seat = fixed_seat
        self._rngs: dict[int, np.random.Generator] = {}
        self._unseeded_rng = np.random.default_rng()  # for all the envs that were never seeded
        self._copy_detector = CopyDetector()
        self._is_seeded = np.zeros(num_envs, bool)
        self._ahead = np.zeros((num_envs, _GAMES_AHEAD, 3), np.int64)
        self._used = np.full(num_envs, _GAMES_AHEAD)
        self._opponents: OpponentMix | None = None  # for which the rows in `_ahead` were drawn

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_own_arrays(state))

    def seed(self, env: int, seed: int) -> None:
        self._rngs[env] = np.random.default_rng(seed)
        self._is_seeded[env] = True
        self._used[env] = _GAMES_AHEAD

    def draw(self, envs: Ints, opponents: OpponentMix) -> Ints:
        """The next row of `draw_seats` for each of these envs."""
        if self._copy_detector.was_copied():
            self._unseeded_rng = np.random.default_rng()
        if opponents is not self._opponents:
            self._opponents = opponents
            self._used[:] = _GAMES_AHEAD
        table = (self._players, self._fixed_seat, opponents)
        for env in envs[self._used[envs] == _GAMES_AHEAD].tolist():
            if env in self._rngs:
                self._ahead[env] = draw_seats(self._rngs[env], _GAMES_AHEAD, *table)
                self._used[env] = 0
        is_seeded = self._is_seeded[envs]
        seeded = envs[is_seeded]
        rows = np.empty((len(envs), 3), np.int64)
        rows[is_seeded] = self._ahead[seeded, self._used[seeded]]
        self._used[seeded] += 1
        if len(seeded) < len(envs):
            rows[~is_seeded] = draw_seats(self._unseeded_rng, len(envs) - len(seeded), *table)
        return rows
