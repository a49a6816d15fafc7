"""Judge one decision from what its seat knew, by trying moves in resampled worlds."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeGuard

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.evaluation.statistics import Measurement, measured
from parlour_agents.judging.budgets import game_length
from parlour_agents.judging.payoff_model import PayoffModel
from parlour_agents.judging.rollouts import MOST_AT_ONCE, Rollouts, draw_keys, redraw_chance
from parlour_agents.judging.whole_moves import WholeMove
from parlour_agents.planning.guided_search import EVIDENCE_WEIGHT, PRIOR_SMOOTHING
from parlour_agents.planning.imagined_games import ValuedAgent
from parlour_agents.planning.td_agent import TDAgent
from parlour_agents.policies.neural_agent import NeuralAgent
from parlour_envs.core.game import Tables
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, copy_tables
from parlour_envs.core.table import PLAYING
from parlour_envs.engine.drivers import drivers

MOST_CANDIDATES = 8
FEWEST_ROLLOUTS, MOST_ROLLOUTS = 128, 4096  # for one decision
_SECONDS_FOR_A_MOVE = 0.06
_USUAL_MOVES = 25  # In a game where a seat has more decisions than this, each gets less time.
_WHOLE_ROLLOUTS_WANTED = 1000  # If fewer whole rollouts can be afforded, they are cut short and valued instead.
_DECISIONS_AHEAD = 12  # A rollout that is cut short stops at the seat's first choice after about this many decisions.
_NEAR_THE_END = 3  # No rollout is cut short if the game will end within this many times those decisions.
_TRIAL_WORLDS = 16
_LONGEST_WAIT = 100  # It waits at most this many steps for that choice.
_ROLLOUTS_FOR_EXPECTATION = 0.2  # This is a share of the rollouts for one decision.
_SECONDS_FOR_A_CURVE = 3
_FEWEST_POINTS = 8


class Verdict(NamedTuple):
    """The best move that was found, and how much more it pays than the move made, or None if they are the same."""

    best: WholeMove
    gain: Measurement | None


def _has_value(reference: Agent) -> TypeGuard[ValuedAgent]:
    """A user's subclass may play differently, and its value head would then describe another agent."""
    return (type(reference) is NeuralAgent and reference.value is not None) or type(reference) is TDAgent


class Reviewer:
    """Judges decisions in games that have these options, with `reference` playing on in every seat.

    Nothing here depends on the game that is being reviewed, so a verdict cannot use hindsight.
    """

    def __init__(self, reference: Agent, options: BaseOptions, rollouts: int | None = None) -> None:
        self.reference = reference
        self.game = reference.game
        length = game_length(reference, options)
        seconds = _SECONDS_FOR_A_MOVE * min(1, math.sqrt(_USUAL_MOVES / length.decisions))
        affordable = seconds / (length.seconds / 2)
        self._model = None
        if affordable < _WHOLE_ROLLOUTS_WANTED and _has_value(reference):
            self._model = PayoffModel(reference, options, length)
            seconds_each = length.seconds / (length.decisions * options.num_players)
            affordable = seconds / (seconds_each * (_DECISIONS_AHEAD + 2 * options.num_players))
        self.rollouts = rollouts or int(np.clip(affordable, FEWEST_ROLLOUTS, MOST_ROLLOUTS))
        movers = options.num_players if self.game.simultaneous else 1
        self._steps_ahead = max(2, _DECISIONS_AHEAD // movers)
        self._rollouts_for_expectation = max(FEWEST_ROLLOUTS, int(_ROLLOUTS_FOR_EXPECTATION * self.rollouts))
        self._seconds_for_expectation = self._rollouts_for_expectation * length.seconds / 2
        # Near the end of a game the model can be far out, so that a sure win would seem to come as a surprise.
        can_roll_out = self._seconds_for_expectation * length.decisions < _SECONDS_FOR_A_CURVE
        self._curve_model = None if can_roll_out and self.game.fair_worlds else self._model

    def affordable_points(self, wanted: int) -> int:
        """Return how many of `wanted` calls of `expected_payoff` can be afforded in a few seconds."""
        if self._curve_model:
            return wanted
        return min(wanted, max(_FEWEST_POINTS, int(_SECONDS_FOR_A_CURVE / self._seconds_for_expectation)))

    def verdict(self, world: Tables, seat: int, moves: list[WholeMove], rng: np.random.Generator) -> Verdict:
        """Choose the best of `moves` with half the rollouts, and measure its gain with the other half.

        The move that looks best in some worlds has been lucky in them, so measuring it there would inflate its gain.
        """
        made = next(move for move in moves if move.was_made)
        others = [move for move in moves if not move.was_made]
        # Near the end, the result is often settled, and the model's error would look like the cost of a move.
        model = self._model if self._model and not self._ends_soon(world, seat, rng) else None

        def results(tried: list[WholeMove], count: int) -> Doubles:
            """The seat's payoff after each move, in each of `count` new worlds, as [moves, worlds]."""
            at_once = max(1, MOST_AT_ONCE // len(tried))
            sizes = [min(at_once, count - first) for first in range(0, count, at_once)]
            return np.hstack([self._play(tried, self._worlds(world, seat, n, rng), seat, model, rng) for n in sizes])

        best = self._best_of([made, *others[: MOST_CANDIDATES - 1]], results)
        if best is made:
            return Verdict(made, None)
        after_best, after_made = results([best, made], self.rollouts // 4)
        return Verdict(best, measured((after_best - after_made)[:, None]))

    def expected_payoff(self, table: Tables, seat: int, rng: np.random.Generator) -> float:
        """Estimate the payoff of a seat that is to move, if the reference plays on from here."""
        if self._curve_model:
            return float(self._curve_model(table, np.array([seat]))[0])
        count = self._rollouts_for_expectation
        if self.game.resample and self.game.fair_worlds:
            tables = self._worlds(table, seat, count, rng)
        else:  # Resampled worlds would mislead, so the true hands are kept.
            tables = copy_tables(table, np.zeros(count, np.int64))
            redraw_chance(self.game, tables, rng)
        rollouts = Rollouts(self.reference, tables, draw_keys(rng, count), np.arange(count))
        rollouts.play()
        return float(rollouts.payoffs()[:, seat].mean())

    def _ends_soon(self, world: Tables, seat: int, rng: np.random.Generator) -> bool:
        worlds = self._worlds(world, seat, _TRIAL_WORLDS, rng)
        trial = Rollouts(self.reference, worlds, draw_keys(rng, len(worlds)), np.arange(len(worlds)))
        trial.play(_NEAR_THE_END * self._steps_ahead)
        return not trial.running.any()

    def _best_of(self, moves: list[WholeMove], play: Callable[[list[WholeMove], int], Doubles]) -> WholeMove:
        """Play rounds of worlds, and drop the worse half of the moves after each round."""
        rounds = math.ceil(math.log2(len(moves)))
        results = np.zeros((len(moves), 0))
        while len(moves) > 1:
            count = max(2, self.rollouts // (2 * rounds * len(moves)))
            results = np.hstack([results, play(moves, count)])
            # As in search, the reference's opinion settles what the results leave in doubt.
            noise = math.sqrt((results[1:] - results[0]).var(axis=1).mean() / results.shape[1]) + 1e-9
            priors = np.log([move.probability + PRIOR_SMOOTHING for move in moves])
            scores = results.mean(axis=1) + priors * noise / EVIDENCE_WEIGHT
            kept = np.sort(np.argsort(-scores, kind="stable")[: math.ceil(len(moves) / 2)])
            moves = [moves[index] for index in kept]
            results = results[kept]
        return moves[0]

    def _worlds(self, table: Tables, seat: int, count: int, rng: np.random.Generator) -> Tables:
        worlds = copy_tables(table, np.zeros(count, np.int64))
        drivers(self.game).resample(worlds, np.full(count, seat), draw_keys(rng, count))
        return worlds

    def _play(
        self, moves: list[WholeMove], worlds: Tables, seat: int, model: PayoffModel | None, rng: np.random.Generator
    ) -> Doubles:
        """Play each move in each world. With a model, the rollouts are cut short and valued."""
        world_of = np.tile(np.arange(len(worlds)), len(moves))
        keys = draw_keys(rng, len(worlds))[world_of]
        rollouts = Rollouts(self.reference, copy_tables(worlds, world_of), keys, world_of)
        self._make_moves(rollouts, moves, seat)
        if model is None:
            rollouts.play()
            return rollouts.payoffs()[:, seat].reshape(len(moves), -1)

        rollouts.play(self._steps_ahead)
        rollouts.pause_at(seat)
        rollouts.play(_LONGEST_WAIT)
        payoffs = rollouts.payoffs()[:, seat].copy()
        unfinished = np.flatnonzero(rollouts.tables["status"] == PLAYING)
        payoffs[unfinished] = model(copy_tables(rollouts.tables, unfinished), np.full(len(unfinished), seat))
        return payoffs.reshape(len(moves), -1)

    def _make_moves(self, rollouts: Rollouts, moves: list[WholeMove], seat: int) -> None:
        """Make each move in its share of the rollouts."""
        count = len(rollouts.tables)
        longest = max(len(move.actions) for move in moves)
        scripts = np.array([move.actions + (-1,) * (longest - len(move.actions)) for move in moves])
        scripts = scripts.repeat(count // len(moves), axis=0)
        forfeited = np.repeat([move.forfeited for move in moves], count // len(moves))
        mover = seat if self.game.simultaneous else 0
        if self.game.simultaneous:
            rollouts.choose()  # The seat did not know what the others were choosing.
        moving = rollouts.running.copy()
        for depth, actions in enumerate(scripts.T):
            if depth:
                # If a move has revealed a card, its next action may be illegal here. The reference then takes over.
                is_played = forfeited | (rollouts.masks[np.arange(count), mover, actions] != 0)
                moving &= rollouts.running & (actions >= 0) & (rollouts.seats[:, mover] == seat) & is_played
            rollouts.actions[:, mover] = actions
            rollouts.step(moving, skip_forced=False)
