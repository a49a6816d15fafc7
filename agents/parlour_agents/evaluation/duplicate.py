"""Duplicate play: one agent against a table of another, with each deal played once from every seat."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_envs.core.game import Game
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Doubles, Ints
from parlour_envs.envs.batches import Batch
from parlour_envs.seating.batch_runner import BatchRunner

BLOCK = 1000  # deals in one batch. Results depend on it, through the agents' generators.


@dataclass(frozen=True)
class Scores:
    """How the lone agent did. Arrays are [deals, seats]: one game for each deal and each seat that it took."""

    payoffs: Doubles
    wins: Doubles  # its share of the win, so that parity is one over the number of seats
    seconds: float  # spent deciding
    decisions: int
    illegal: int
    field_decisions: int  # those of the rest of the table
    field_illegal: int

    @staticmethod
    def joined(parts: Sequence["Scores"]) -> "Scores":
        payoffs, wins, *totals = zip(*(vars(part).values() for part in parts), strict=True)
        return Scores(np.concatenate(payoffs), np.concatenate(wins), *map(sum, totals))


def arena_options(game: Game, options: Mapping[str, Any]) -> BaseOptions:
    """Options for games among agents, where by default an illegal move is its agent's fault."""
    rules = game.configure({"on_illegal": "raise", **options})
    if rules.render_mode is not None:
        warnings.warn("render_mode has no effect here. `parlour watch` shows a game between agents.", stacklevel=3)
    return rules


def generator(*labels: object) -> np.random.Generator:
    """A generator that depends on these labels alone."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(labels).encode()).digest()[:16]))


def deal_seeds(deals: int, *labels: object) -> Ints:
    """Seeds for evaluation. They are all below 2**62, and every deal in training is above it."""
    return generator("deals", *labels).integers(1 << 62, size=deals)


def blocks(seeds: Ints) -> Iterator[Ints]:
    return (seeds[first : first + BLOCK] for first in range(0, len(seeds), BLOCK))


def play_block(game: Game, agent: Agent, field: Agent, options: BaseOptions, seeds: Ints, stream: object) -> Scores:
    """Play these deals. A truncated game is judged by its standing. `stream` seeds the agents' choices."""
    players = options.num_players
    games = Batch(game, [options], len(seeds) * players, autoreset=False, copy=False)
    rngs = [generator(role, stream, int(seeds[0])) for role in ("agent", "field")]
    runner = BatchRunner(games, games.reset(seeds=seeds.repeat(players)), [agent, field], rngs)
    alone = np.tile(np.eye(players, dtype=bool), (len(seeds), 1))
    runner.owners[:] = ~alone
    running = np.ones(games.num_envs, bool)
    while runner.move(running):
        pass
    payoffs = games.standing()
    winners = payoffs >= payoffs.max(axis=1, keepdims=True) - 1e-9
    wins = winners / winners.sum(axis=1, keepdims=True)
    shape = (len(seeds), players)
    counts = np.column_stack([runner.decisions, runner.illegal]).ravel().tolist()
    return Scores(payoffs[alone].reshape(shape), wins[alone].reshape(shape), float(runner.seconds[0]), *counts)


def play_duplicate(agent: Agent, field: Agent, options: BaseOptions, seeds: Ints, stream: object = 0) -> Scores:
    return Scores.joined([play_block(agent.game, agent, field, options, block, stream) for block in blocks(seeds)])
