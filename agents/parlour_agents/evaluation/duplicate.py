"""Duplicate play: each deal is played once for every rotation of the agents round the table, so that luck cancels."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.envs.batches import Batch
from parlour_envs.seating.batch_runner import BatchRunner

BLOCK = 1000  # The deals in one batch. Results depend on this number, through the agents' generators.
_TIE = 1e-9  # payoffs that are this close share the win


@dataclass(frozen=True)
class Scores:
    """How the agent in one place of a lineup did. Each array is [deals, seats], with one game for each seat it took.

    Attributes:
        payoffs: The agent's payoff in each game.
        wins: Its share of the win in each game. Among equals, the mean is one over the number of seats.
        seconds: The time that it spent deciding.
        decisions: The number of its decisions.
        illegal: How many of them were illegal.
        field_decisions: The number of decisions by the field, which is the rest of the table.
        field_illegal: How many of those were illegal.
    """

    payoffs: Doubles
    wins: Doubles
    seconds: float
    decisions: int
    illegal: int
    field_decisions: int
    field_illegal: int

    @staticmethod
    def joined(parts: Sequence["Scores"]) -> "Scores":
        """The scores of several blocks of deals, as one."""
        payoffs, wins, *totals = zip(*(vars(part).values() for part in parts), strict=True)
        return Scores(np.concatenate(payoffs), np.concatenate(wins), *map(sum, totals))


def match_options(game: Game, options: Mapping[str, Any]) -> BaseOptions:
    """The options for games among agents. By default, an illegal move there is a fault of the agent that made it."""
    rules = game.configure({"on_illegal": "raise", **options})
    if rules.render_mode is not None:
        warnings.warn("render_mode has no effect here. `parlour watch` shows a game between agents.", stacklevel=3)
    return rules


def labelled_rng(*labels: object) -> np.random.Generator:
    """A random generator that depends on these labels alone. Changing a caller's label changes users' results."""
    digest = hashlib.sha256(repr(labels).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def deal_seeds(deals: int, *labels: object) -> Ints:
    """Seeds for evaluation. They are all below 2**62, and every seed in training is above it, so the two never meet."""
    return labelled_rng("deals", *labels).integers(1 << 62, size=deals)


def pilot_seeds() -> Ints:
    """The seeds of a few deals, which are played before a match to estimate how long its games are."""
    return deal_seeds(8, "pilot")


def play_rotations(
    game: Game, agents: Sequence[Agent], options: BaseOptions, seeds: Ints, label: object
) -> list[Scores]:
    """Play these deals with every rotation of the agents, and return the scores of each agent that has one seat.

    The agents sit in order going left. If there are fewer agents than seats, the last agent is the field, and fills the
    remaining seats. `label` seeds the agents' choices. A truncated game is scored as it stands.
    """
    players = options.num_players
    games = Batch(game, [options], len(seeds) * players, autoreset=False, copy=False)
    roles = ["agent", "field", *range(2, len(agents))]
    rngs = [labelled_rng(role, label, int(seeds[0])) for role in roles]
    runner = BatchRunner(games, games.reset(seeds=seeds.repeat(players)), agents, rngs)

    # In rotation r, the first agent has seat r.
    seats = np.arange(players)
    places = (seats - seats[:, None]) % players
    runner.seated[:] = np.tile(np.minimum(places, len(agents) - 1), (len(seeds), 1))
    runner.play_to_end()

    payoffs = games.standing()
    winners = payoffs >= payoffs.max(axis=1, keepdims=True) - _TIE
    wins = winners / winners.sum(axis=1, keepdims=True)

    def scores_of(index: int) -> Scores:
        own = runner.seated == index
        return Scores(
            payoffs=payoffs[own].reshape(len(seeds), players),
            wins=wins[own].reshape(len(seeds), players),
            seconds=float(runner.seconds[index]),
            decisions=int(runner.decisions[index]),
            illegal=int(runner.illegal[index]),
            field_decisions=int(runner.decisions.sum() - runner.decisions[index]),
            field_illegal=int(runner.illegal.sum() - runner.illegal[index]),
        )

    with_one_seat = players if len(agents) == players else len(agents) - 1
    return [scores_of(index) for index in range(with_one_seat)]


def play_duplicate(agent: Agent, field: Agent, options: BaseOptions, seeds: Ints, stream: object = 0) -> Scores:
    """Score one agent alone against a table of another, in this process. `stream` seeds their choices."""
    blocks = [seeds[first : first + BLOCK] for first in range(0, len(seeds), BLOCK)]
    return Scores.joined([play_rotations(agent.game, [agent, field], options, block, stream)[0] for block in blocks])
