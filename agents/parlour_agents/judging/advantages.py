"""Estimate an agent's payoff from its moves, by the performance difference lemma.

A move's *advantage* is how much more the seat gets after that move than after the reference's move, when the reference
then plays on in every seat. The sum of the advantages in a game is an unbiased estimate of the agent's payoff, less
what the reference would get in its seat. The reference's payoff against itself is exactly 0 over all the seats of a
zero-sum game, so over a duplicate deal nothing need be added, and no error comes from it.

The rollouts start from the true table. Resampled worlds would bias the estimate, since real hands are not random.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.judging.budgets import game_length
from parlour_agents.judging.rollouts import MOST_AT_ONCE, Rollouts, draw_keys, redraw_chance
from parlour_envs.core.game import Tables
from parlour_envs.core.records import Doubles, Flags, Ints, copy_tables
from parlour_envs.seating.move_log import MoveLog

DEFAULT_MILLISECONDS = 25
MOST_ROLLOUTS = 256  # More would gain little, because the true advantages vary from game to game too.
_TRIAL_MOVES = 2000  # This many moves are tried, to find how often the reference would play differently.
_LEAST_DIFFERING = 0.03  # The reference is assumed to play differently in at least this share of the moves.
# With fewer pairs of rollouts in a game, most games would sum to 0, and the estimate would seem far surer than it is.
_FEWEST_PAIRS_IN_A_GAME = 8


class _Moves(NamedTuple):
    """Some moves to judge.

    Attributes:
        tables: The true table before each move.
        games: The number of its game.
        seats: A seat of the agent's team.
        deals: The seed of its game.
        actions: What each mover played, as [moves, movers].
        own: Which of those actions the agent chose.
    """

    tables: Tables
    games: Ints
    seats: Ints
    deals: Ints
    actions: Ints
    own: Flags

    def take(self, indices: Ints) -> "_Moves":
        arrays: list[Any] = [array[indices] for array in self[1:]]
        return _Moves(copy_tables(self.tables, indices), *arrays)


def summed_advantages(
    log: MoveLog, own_seats: Flags, reference: Agent, milliseconds: float, rng: np.random.Generator
) -> Doubles:
    """Return the sum of the advantages of an agent's moves, for each game in `log`.

    Args:
        log: Games in which the reference played all the other seats.
        own_seats: The agent's seats, as [games, seats]. They must be the seats of one team.
        reference: The agent's opponent.
        milliseconds: About how long the rollouts may take for each of the agent's moves.
        rng: The source of the rollouts' chance.
    """
    totals = np.zeros(len(log.seeds))
    # The number of rollouts is settled before any is played. One that depended on their results would add a bias.
    differing = _share_differing(log, own_seats, reference, rng)
    length = game_length(reference, log.options)
    # On average a move comes halfway through its game, so a pair of rollouts is one game long.
    affordable = milliseconds / 1000 / (differing * length.seconds)
    rollouts = int(np.clip(affordable, 1, MOST_ROLLOUTS))
    share = min(1.0, max(affordable, _FEWEST_PAIRS_IN_A_GAME / (differing * length.decisions)))
    at_once = max(1, int(MOST_AT_ONCE / (2 * rollouts * max(differing, 0.1))))
    for moves in _sample_moves(log, own_seats, share, at_once, rng):
        np.add.at(totals, moves.games, _advantages(moves, reference, rollouts, rng) / share)
    return totals


def _share_differing(log: MoveLog, own_seats: Flags, reference: Agent, rng: np.random.Generator) -> float:
    """How often the reference would play differently from the agent. Only then do rollouts cost any time."""
    share = min(1.0, _TRIAL_MOVES * own_seats.shape[1] / max(1, np.count_nonzero(log.chosen)))
    differs = [np.zeros(0, bool)]
    for moves in _sample_moves(log, own_seats, share, MOST_AT_ONCE, rng):
        made, instead = _first_actions(moves, reference, rng)
        differs.append((made != instead).any(axis=1))
    tried = np.concatenate(differs)
    return max(_LEAST_DIFFERING, (tried.sum() + 1) / (len(tried) + 1))


def _sample_moves(
    log: MoveLog, own_seats: Flags, share: float, at_once: int, rng: np.random.Generator
) -> Iterator[_Moves]:
    """Choose each of the agent's moves with the probability `share`, and yield at most `at_once` at a time.

    The moves come in the order of their steps, so that rollouts of about the same length are played together.
    """
    waiting: list[_Moves] = []
    count = 0
    for number, (batch, step, games, rows) in enumerate(log.positions(), 1):
        own = log.chosen[rows] & own_seats[games[:, None], step.seat[games]]
        sampled = np.flatnonzero(own.any(axis=1) & (rng.random(len(games)) < share))
        games = games[sampled]
        seats = own_seats[games].argmax(axis=1)
        tables = copy_tables(batch.tables, games)
        actions = log.actions[rows[sampled]].astype(np.int64)
        waiting.append(_Moves(tables, games, seats, log.seeds[games], actions, own[sampled]))
        count += len(games)
        if count >= at_once or number == log.lengths.max():
            moves = _joined(waiting)
            for first in range(0, count, at_once):
                yield moves.take(np.arange(first, min(first + at_once, count)))
            waiting = []
            count = 0


def _joined(parts: list[_Moves]) -> _Moves:
    tables, *others = zip(*parts, strict=True)
    as_bytes = np.concatenate([each.view(np.uint8) for each in tables])
    return _Moves(as_bytes.view(tables[0].dtype), *map(np.concatenate, others))


def _first_actions(moves: _Moves, reference: Agent, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the movers' actions with the agent's own, and with the reference's instead.

    In a simultaneous game, the other seats choose afresh, and their choices are the same in both.
    """
    first_step = Rollouts(reference, moves.tables, draw_keys(rng, len(moves.games)), moves.deals)
    first_step.choose()
    return np.where(moves.own, moves.actions, first_step.actions), first_step.actions


def _advantages(moves: _Moves, reference: Agent, rollouts: int, rng: np.random.Generator) -> Doubles:
    """Estimate the advantage of each move, for its seat."""
    move_of = np.arange(len(moves.games)).repeat(rollouts)
    copies = moves.take(move_of)
    made, instead = _first_actions(copies, reference, rng)
    # Where the reference makes the same move, the two rollouts would be the same game, so their difference is 0.
    differing = np.flatnonzero((made != instead).any(axis=1))
    if len(differing) == 0:
        return np.zeros(len(moves.games))

    kept = copies.take(differing)
    redraw_chance(reference.game, kept.tables, rng)
    twice = np.tile(np.arange(len(differing)), 2)
    pairs = Rollouts(
        reference, copy_tables(kept.tables, twice), draw_keys(rng, len(differing))[twice], kept.deals[twice]
    )
    pairs.actions[:] = np.concatenate([made[differing], instead[differing]])
    pairs.step()
    pairs.play()
    after_made, after_instead = pairs.payoffs()[np.arange(len(twice)), kept.seats[twice]].reshape(2, -1)
    return np.bincount(move_of[differing], after_made - after_instead, len(moves.games)) / rollouts
