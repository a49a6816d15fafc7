"""Seat handles for the positions of a tree, through which an agent that remembers can read its history."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from parlour_envs.core.events import GAME
from parlour_envs.core.options import BaseOptions
from parlour_envs.core.records import Ints
from parlour_envs.engine.chance_enumerator import ACTION
from parlour_envs.history.event_log import EventLog, InheritedHistory
from parlour_envs.history.game_history import GameHistory
from parlour_envs.history.handles import SeatHandle, SeatHandles
from parlour_envs.text import descriptions
from parlour_envs.trees.layers import Layer


def _move_names(layer: Layer, position: int, seat: int) -> dict[tuple[int, int], str]:
    """Return the name of each of the seat's moves, by step and seat. The default events hold only action numbers."""
    names = {}
    line = layer.ancestry(np.array([position]))
    for (before, place), (after, next_place) in itertools.pairwise(line):
        for mover in np.flatnonzero(before.seats()[place[0]] == seat):
            action = int(after.movers[next_place[0], mover, ACTION])
            names[after.steps, seat] = descriptions.action_name(layer.game, before.tables(place)[0], action)
    return names


def handles_at(
    layer: Layer, options: BaseOptions, positions: Ints, seats: Ints, memories: Sequence[dict[Any, Any]]
) -> SeatHandles:
    """Return a handle for each of `memories`.

    Args:
        layer: The layer that holds the positions.
        options: The game's options.
        positions: The indices of the positions in the layer.
        seats: The seat that decides in each position.
        memories: The agent's memories, grouped by position. Every position has the same number of them.
    """
    game = layer.game
    tables = layer.tables(positions)
    rows = layer.histories(positions)
    blank = game.blank(options)
    per_position = len(memories) // len(positions)
    starts = np.searchsorted(rows[:, GAME], np.arange(len(positions) + 1))

    def event_log_of(some: slice, past: InheritedHistory) -> EventLog:
        event_log = EventLog(game, [options], blank, tables[some], under_way=True)
        event_log.inheritance = past
        return event_log

    @functools.cache
    def history_of(index: int) -> GameHistory:
        seat = int(seats[index])
        own = rows[starts[index] : starts[index + 1]].copy()
        own[:, GAME] = 0
        names = {} if game.events else _move_names(layer, int(positions[index]), seat)
        return GameHistory(event_log_of(slice(index, index + 1), InheritedHistory(seat, own, names)))

    def handle(row: int) -> SeatHandle:
        index = row // per_position
        return SeatHandle(history_of(index), int(seats[index]), memories[row])

    indices = np.arange(len(positions)).repeat(per_position)
    return SeatHandles(event_log_of(slice(None), InheritedHistory(None, rows, {})), indices, seats[indices], handle)
