"""The moves of some finished games, from which each game can be played again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Flags, Ints
from parlour_envs.envs.batches import Batch, Step
from parlour_envs.envs.replays import replay_of


class LoggedStep(NamedTuple):
    """One step of a batch: the games that moved, and for each of their movers, its action and whether it chose it."""

    games: Ints
    actions: NDArray[np.int32]
    chosen: Flags


class Position(NamedTuple):
    """A batch just before one step. `rows` gives the step's row in the `MoveLog`, for each of the `games` that move."""

    batch: Batch
    step: Step
    games: Ints
    rows: Ints


@dataclass(frozen=True)
class MoveLog:
    """Every move of some games. `actions` and `chosen` have a row for each step, and hold one game after another.

    Attributes:
        game: The game.
        options: Its options.
        seeds: The seed of each game.
        lengths: The number of steps in each game.
        actions: The action of each mover, as [steps, movers].
        chosen: Whether an agent chose that action. Otherwise it was the only legal action.
    """

    game: Game
    options: BaseOptions
    seeds: Ints
    lengths: Ints
    actions: NDArray[np.int32]
    chosen: Flags

    @staticmethod
    def from_steps(batch: Batch, steps: Sequence[LoggedStep]) -> "MoveLog":
        """Gather the steps with which a batch was played from its deal."""
        games, actions, chosen = (np.concatenate(parts) for parts in zip(*steps, strict=True))
        order = np.argsort(games, kind="stable")
        lengths = np.bincount(games, minlength=batch.num_envs)
        return MoveLog(batch.game, batch.options, batch.tables["seed"].copy(), lengths, actions[order], chosen[order])

    def positions(self) -> Iterator[Position]:
        """Play the games again side by side, and yield the batch before each step. Its arrays are then overwritten."""
        batch = Batch(self.game, [self.options], len(self.seeds), autoreset=False, copy=False)
        step = batch.reset(seeds=self.seeds)
        first_rows = np.cumsum(self.lengths) - self.lengths
        actions = np.zeros((batch.num_envs, batch.movers), np.int64)
        for number in range(self.lengths.max()):
            moving = self.lengths > number
            games = np.flatnonzero(moving)
            rows = first_rows[games] + number
            yield Position(batch, step, games, rows)
            actions[games] = self.actions[rows]
            step = batch.step(actions, moving)

    def replay(self, index: int) -> dict[str, Any]:
        """Return one of the games as `env.replay()` would."""
        first = self.lengths[:index].sum()
        actions = self.actions[first : first + self.lengths[index]]
        moves = actions if self.game.simultaneous else actions[:, 0]
        return replay_of(self.game, self.options, int(self.seeds[index]), moves.tolist())
