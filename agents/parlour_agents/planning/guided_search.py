"""Search that is guided by a policy.

For each decision, the search takes the few moves that its guide finds likeliest. It plays each move out in the same
resampled worlds, with the guide choosing the later moves, and scores the move as

    log(the guide's probability of the move) + sharpness * (the move's mean result)

The sharpness is set from the noise in the results, so it suits payoffs of any size. Worlds are played in rounds, and a
move that has fallen far behind is dropped after each round. No tree is grown, so simultaneous games work too.

In some games, resampled worlds are unlike real ones, for example because real players have been collecting a suit.
Those games declare `fair_worlds=False`, and the search then stays close to its guide.
"""

import math
from collections.abc import Sequence

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.planning.beliefs import Belief, believed_worlds, check_belief
from parlour_agents.planning.playouts import Playouts
from parlour_agents.planning.td_agent import TDAgent
from parlour_agents.planning.world_checks import tables_to_search, why_no_worlds
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.options import Allowed, BaseOptions
from parlour_envs.core.records import Bytes, Doubles, Floats, Ints
from parlour_envs.engine.drivers import drivers
from parlour_envs.engine.worlds import Worlds
from parlour_envs.errors import InputError
from parlour_envs.seating.actors import announce_rules, estimate_policy

DEFAULT_WORLDS = 64
MOST_WORLDS = 100_000
MOST_CANDIDATES = 4  # The number of moves that are tried.
MOVES_AHEAD = 10  # The moves that all the seats together make before the value head is asked.
SMALLEST_ROUND = 32  # The number of worlds in a round lies between these two.
LARGEST_ROUND = 256

EVIDENCE_WEIGHT = 4.0  # A lead of one standard error in the results makes up for this much less log probability.
PRIOR_SMOOTHING = 0.02  # This is added to every probability, because a trained policy is overconfident.
# These two apply without `fair_worlds`. A move is not tried if the guide's favourite is this many times as likely.
CAUTIOUS_EVIDENCE_WEIGHT = 1.0
CAUTIOUS_ODDS = 30

_NOISE_FLOOR = 0.1  # This share of the results' variance counts as noise, since a value head may err in every world.
_TEMPERATURE = 0.05  # A td agent always makes its best move, so its values are softened by this to rank the others.
_PRIOR_SAMPLES = 16  # A guide that has no `probabilities` is asked this many times instead.


class GuidedSearch(Agent):
    """The agent that `parlour_agents.search` makes.

    It imagines its guide in the seats of its partners, and `others`, or else its guide again, in the remaining seats.
    With `weigh`, it draws its worlds by that belief, and has no version, since nothing identifies the belief's code.
    """

    name = "search"
    searches = True

    def __init__(
        self,
        guide: Agent,
        worlds: int = DEFAULT_WORLDS,
        others: Agent | None = None,
        seed: int | None = None,
        weigh: Belief | None = None,
    ) -> None:
        super().__init__(guide.game, seed)
        self.guide = guide
        self.others = others or guide
        reason = why_no_worlds(self.game, "search")
        if reason:
            raise InputError(reason)
        agents = [guide] if self.others is guide else [guide, self.others]
        for agent in agents:
            if agent.remembers:
                raise InputError(
                    f"{agent.name} remembers, so it cannot play on in resampled worlds, which have no history."
                )
        self.worlds = Allowed("", int, 2, MOST_WORLDS).check("worlds", worlds)
        self.weigh = weigh
        if weigh is not None:
            check_belief(weigh)
        elif all(agent.version for agent in agents):
            versions = ", ".join(str(agent.version) for agent in agents)
            self.version = f"search-v0:{self.worlds}({versions})"

    def _note_rules(self, mix: Sequence[BaseOptions]) -> None:
        announce_rules([self.guide, self.others], mix)

    def act(self, observations: Floats, masks: Bytes, rng: np.random.Generator, worlds: Worlds | None = None) -> Ints:
        observations, masks = self.as_rows(observations, masks)
        tables = tables_to_search(self, worlds, len(observations))
        assert worlds is not None
        game = worlds.game
        seats = worlds.seats
        actions = masks.argmax(axis=1)  # This is already right for a decision with one legal action.
        for row in np.flatnonzero(masks.sum(axis=1) > 1).tolist():
            one_row = slice(row, row + 1)
            seat = int(seats[row])
            prior = self._prior(observations[one_row], masks[one_row], rng, worlds, row)
            moves, log_priors = _candidates(prior, masks[row], game.fair_worlds, rng)
            believed = None
            if self.weigh is not None and len(moves) > 1:
                believed = believed_worlds(self.weigh, worlds, row, observations[row], self.worlds, rng)
            actions[row] = self._best_move(game, tables[one_row], seat, moves, log_priors, rng, believed)
        return actions

    def _prior(self, observation: Floats, mask: Bytes, rng: np.random.Generator, worlds: Worlds, row: int) -> Doubles:
        """Return the guide's probability of each action at the decision `row`. Each array that is given has one row."""
        if isinstance(self.guide, TDAgent):
            seeds = rng.integers(1 << 61, size=1)
            return self.guide.preferences(worlds.game, worlds.select([row])._resampled(seeds), seeds, _TEMPERATURE)[0]

        def repeated_worlds() -> Worlds:
            return worlds.select([row] * _PRIOR_SAMPLES)

        return estimate_policy(self.guide, observation, mask, rng, _PRIOR_SAMPLES, repeated_worlds)[0]

    def _best_move(
        self,
        game: Game,
        table: Tables,
        seat: int,
        moves: Ints,
        log_priors: Doubles,
        rng: np.random.Generator,
        believed: Tables | None = None,
    ) -> int:
        """Play rounds of worlds until only one of the moves is left. `believed` holds the worlds of a belief."""
        evidence_weight = EVIDENCE_WEIGHT if game.fair_worlds else CAUTIOUS_EVIDENCE_WEIGHT
        steps = MOVES_AHEAD
        if game.simultaneous:  # Every seat moves in each step.
            steps = max(2, MOVES_AHEAD // int(table["players"][0]))
        round_size = min(max(SMALLEST_ROUND, self.worlds // 16), LARGEST_ROUND)
        results = np.zeros((len(moves), 0))  # A row for each move, and a column for each world so far.
        while len(moves) > 1:
            played = results.shape[1]
            count = min(round_size, self.worlds - played)
            if believed is None:
                worlds = table.repeat(count)
                drivers(game).resample(worlds, np.full(count, seat), rng.integers(1 << 61, size=count))
            else:
                worlds = believed[played : played + count]
            playouts = Playouts(game, worlds, seat, moves, self.guide, self.others)
            results = np.hstack([results, playouts.results(steps, rng)])

            # The moves share their worlds, so the noise that matters is in the differences between moves.
            paired_variance = (results[1:] - results[0]).var(axis=1).mean()
            noise = math.sqrt(paired_variance + _NOISE_FLOOR * results.var() + 1e-12)
            sharpness = evidence_weight * math.sqrt(self.worlds) / noise
            scores = log_priors + sharpness * results.mean(axis=1)
            # This is one standard error of the change that the remaining worlds could make. It is 0 after the last.
            margin = evidence_weight * math.sqrt(self.worlds / results.shape[1] - 1)
            kept = scores > scores.max() - margin
            kept[scores.argmax()] = True
            moves, log_priors, results = moves[kept], log_priors[kept], results[kept]
        return int(moves[0])


def _candidates(prior: Doubles, mask: Bytes, fair_worlds: bool, rng: np.random.Generator) -> tuple[Ints, Doubles]:
    """Return the moves to try, and the log probability that each starts with."""
    legal = rng.permutation(np.flatnonzero(mask))  # Shuffling breaks ties at random.
    likeliest_first = np.argsort(-prior[legal], kind="stable")
    moves = legal[likeliest_first[:MOST_CANDIDATES]]
    if fair_worlds:
        return moves, np.log(prior[moves] + PRIOR_SMOOTHING)
    moves = moves[prior[moves] * CAUTIOUS_ODDS >= prior.max()]
    # With Gumbel noise, the search samples as its guide does whenever the results favour no move.
    return moves, np.log(prior[moves]) + rng.gumbel(size=len(moves))
