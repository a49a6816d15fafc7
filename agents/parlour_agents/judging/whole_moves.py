"""List the whole moves at a decision. A move goes on for as long as the game's host says that it is `unfinished`."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlour_agents.base import Agent
from parlour_agents.judging.rollouts import draw_keys, no_worlds
from parlour_agents.planning.imagined_games import ImaginedGames
from parlour_agents.planning.td_agent import TDAgent
from parlour_envs.core.game import Game, Tables
from parlour_envs.core.records import copy_tables
from parlour_envs.core.table import PLAYING
from parlour_envs.seating.actors import estimate_policy
from parlour_envs.text.descriptions import action_name

_MOST_UNFINISHED = 24  # Only this many of the likeliest unfinished moves are followed further.
_TEMPERATURE = 0.002  # This leaves a td agent all but sure of its best move, and still puts the others in order.
_SAMPLES = 200  # An agent that has no `probabilities` is asked this many times instead.


@dataclass
class WholeMove:
    """A seat's actions in one move, and the probability that the reference makes it or a move with the same effect.

    `forfeited` says that the move was made, and that its last action was illegal at the true table.
    """

    actions: tuple[int, ...]
    probability: float
    was_made: bool
    forfeited: bool = False


def is_under_way(game: Game, table: Any, seat: int) -> bool:
    """Whether the seat is in the middle of a move."""
    if game.simultaneous or game.host.unfinished is None:
        return False
    return bool(table.status == PLAYING and table.turn == seat and game.host.unfinished(table))


def whole_moves(
    reference: Agent, world: Tables, seat: int, made: tuple[int, ...], rng: np.random.Generator
) -> list[WholeMove]:
    """List a seat's moves at one resampled table, likeliest first. The move that was `made` is always among them."""
    game = reference.game
    mover = seat if game.simultaneous else 0
    games = ImaginedGames(game, world.copy())
    unfinished = [WholeMove((), 1.0, was_made=True)]
    finished: dict[object, WholeMove] = {}
    while unfinished:
        legal = games.masks[:, mover].copy()
        if isinstance(reference, TDAgent):
            policy = reference.preferences(game, games.tables, draw_keys(rng, len(legal)), _TEMPERATURE)
        else:
            policy = estimate_policy(reference, games.observations[:, mover], legal, rng, _SAMPLES, no_worlds)
        depth = len(unfinished[0].actions)
        follows_made = np.array([move.was_made for move in unfinished])
        if depth < len(made):
            legal[follows_made, made[depth]] = 1  # An illegal move that was made is judged too.
        parents, actions = np.nonzero(legal)
        moves = [
            WholeMove(
                (*unfinished[parent].actions, action),
                unfinished[parent].probability * policy[parent, action],
                was_made=unfinished[parent].was_made and made[depth : depth + 1] == (action,),
            )
            for parent, action in zip(parents.tolist(), actions.tolist(), strict=True)
        ]
        if game.simultaneous or game.host.unfinished is None:
            finished = dict(enumerate(moves))
            break

        games = ImaginedGames(game, copy_tables(games.tables, parents))
        games.actions[:, 0] = actions
        games.step(skip_forced=False)
        games.tables["steps"] = 0  # Two ways to make one move may differ in length.
        going_on: dict[object, WholeMove] = {}
        row_of = {}
        for row, move in enumerate(moves):
            key = games.tables[row].tobytes()
            row_of[key] = row
            ends_here = not is_under_way(game, games.tables[row], seat) or (move.was_made and move.actions == made)
            _merge(finished if ends_here else going_on, key, move)
        kept = sorted(going_on, key=lambda key: (not going_on[key].was_made, -going_on[key].probability))
        kept = kept[:_MOST_UNFINISHED]
        unfinished = [going_on[key] for key in kept]
        if unfinished:
            games = ImaginedGames(game, copy_tables(games.tables, np.array([row_of[key] for key in kept])))

    found = list(finished.values())
    rng.shuffle(found)  # type: ignore[arg-type]  # This breaks ties at random.
    return sorted(found, key=lambda move: -move.probability)


def _merge(moves: dict[object, WholeMove], key: object, move: WholeMove) -> None:
    """Count moves that lead to the same table as one move. If the seat made one of them, keep that move's actions."""
    other = moves.get(key)
    if other is None:
        moves[key] = move
        return
    actions = move.actions if move.was_made else other.actions
    moves[key] = WholeMove(actions, move.probability + other.probability, move.was_made or other.was_made)


def move_name(game: Game, world: Tables, actions: tuple[int, ...]) -> str:
    """Return a move in words, such as `capture with R9, pick R4, pick G5`."""
    games = ImaginedGames(game, world.copy())
    names = [action_name(game, games.tables[0], actions[0])]
    for previous, action in itertools.pairwise(actions):
        games.actions[0, 0] = previous
        games.step(skip_forced=False)
        names.append(action_name(game, games.tables[0], action))
    return ", ".join(names)
