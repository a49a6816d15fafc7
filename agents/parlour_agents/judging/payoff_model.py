"""Turn a value head's output into an expected payoff, so that a rollout in a long game need not reach the end.

Most of our value heads predict the lead in points, and a lead is worth more the closer the game is to its end. Both
effects are fitted here, on games that the reference plays against itself.
"""

import numpy as np

from parlour_agents.judging.budgets import GameLength, fresh_games
from parlour_agents.planning.imagined_games import ValuedAgent, rewards_to_come
from parlour_envs.core.game import Tables
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints, copy_tables
from parlour_envs.utils.extras import require

_SECONDS_TO_FIT = 0.25
_FEWEST_GAMES, _MOST_GAMES = 200, 1000
_SAMPLES_IN_A_GAME = 20
_LEAST_VARIANCE = 0.02  # This is a share of the mean variance.
_STEP_CENTRES = np.array([-1, -0.5, 0, 0.5, 1, 2])  # The fitted curve is a sum of smooth steps at these leads.


class PayoffModel:
    """Estimates a seat's payoff from a position, if the reference plays on in every seat."""

    def __init__(self, reference: ValuedAgent, options: BaseOptions, length: GameLength) -> None:
        require("agents", "A review", "scipy")
        from scipy.optimize import nnls

        self._reference = reference
        self._teams = reference.game.teams_for(options)
        leads, stages, final_leads, payoffs = self._samples(options, length)
        surprises = (final_leads - leads) ** 2
        self._variance_weights = np.linalg.lstsq(stages, surprises, rcond=None)[0]
        self._least_variance = _LEAST_VARIANCE * surprises.mean() + 1e-12

        # No weight may be negative, so that a larger lead is never worth less.
        features = self._features(leads, stages)
        self._weights = nnls(features - features.mean(axis=0), payoffs - payoffs.mean())[0]
        self._intercept = payoffs.mean() - features.mean(axis=0) @ self._weights
        self._range = payoffs.min(), payoffs.max()

    def __call__(self, tables: Tables, seats: Ints) -> Doubles:
        """Return the expected payoff of one seat at each table. The estimate is best when that seat is to move."""
        features = self._features(self._predicted_leads(tables, seats), _stages(tables))
        return np.clip(self._intercept + features @ self._weights, *self._range)

    def _features(self, leads: Doubles, stages: Doubles) -> Doubles:
        variances = np.maximum(stages @ self._variance_weights, self._least_variance)
        in_deviations = leads / np.sqrt(variances)
        return np.column_stack([leads, np.tanh(in_deviations[:, None] - _STEP_CENTRES)])

    def _samples(self, options: BaseOptions, length: GameLength) -> tuple[Doubles, Doubles, Doubles, Doubles]:
        """For some decisions in self-play: the predicted lead, the stage, the final lead and the final payoff."""
        count = int(np.clip(_SECONDS_TO_FIT / length.seconds, _FEWEST_GAMES, _MOST_GAMES))
        games = fresh_games(self._reference, options, count)
        share = _SAMPLES_IN_A_GAME / (length.decisions * options.num_players)
        rng = np.random.default_rng(0)
        found = []
        while games.running.any():
            games.choose()
            numbers, movers = np.nonzero((games.deciders == 0) & (rng.random(games.deciders.shape) < share))
            found.append((numbers, games.seats[numbers, movers], copy_tables(games.tables, numbers).view(np.uint8)))
            games.step()
        numbers, seats, as_bytes = (np.concatenate(parts) for parts in zip(*found, strict=True))
        tables = as_bytes.view(games.tables.dtype)
        payoffs = games.payoffs()[numbers, seats]
        final_leads = self._leads(games.tables)[numbers, seats] if self._predicts_score else payoffs
        return self._predicted_leads(tables, seats), _stages(tables), final_leads, payoffs

    @property
    def _predicts_score(self) -> bool:
        return self._reference.value is not None and self._reference.value.reward == "score"

    def _predicted_leads(self, tables: Tables, seats: Ints) -> Doubles:
        """The seat's final lead in the score, or its payoff if that is what the value head learned."""
        rows = np.arange(len(tables))
        to_come = rewards_to_come(self._reference, self._reference.game, tables, seats)
        return self._leads(tables)[rows, seats] + to_come if self._predicts_score else to_come

    def _leads(self, tables: Tables) -> Doubles:
        """What `reward="score"` has paid each seat so far, as [tables, seats]."""
        scores = tables["scores"][:, : sum(map(len, self._teams))] * tables["score_sign"][:, None]
        for team in self._teams:
            scores[:, team] = scores[:, team].mean(axis=1, keepdims=True)
        return scores - scores.mean(axis=1, keepdims=True) if self._reference.game.zero_sum else scores


def _stages(tables: Tables) -> Doubles:
    """Some numbers that show how far each game has got, from the fields that every game has."""
    scores = np.abs(tables["scores"])
    return np.column_stack([np.ones(len(tables)), tables["stock"][:, 0], scores.max(axis=1), scores.sum(axis=1)])
