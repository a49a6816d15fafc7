"""Handles on the seats in a tree's positions, for agents that remember."""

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
    """For a plain history, which holds only their numbers."""
    names, line = {}, layer.lineage(np.array([position]))
    for (before, place), (after, next_place) in itertools.pairwise(line):
        for mover in np.flatnonzero(before.seats()[place[0]] == seat):
            action = int(after.movers[next_place[0], mover, ACTION])
            names[after.steps, seat] = descriptions.action_name(layer.game, before.tables(place)[0], action)
    return names


def handles_at(
    layer: Layer, options: BaseOptions, positions: Ints, seats: Ints, memories: Sequence[dict[Any, Any]]
) -> SeatHandles:
    """A handle for each of `memories`, which has as many for each position."""
    game, tables, rows = layer.game, layer.tables(positions), layer.histories(positions)
    blank, each = game.blank(options), len(memories) // len(positions)
    starts = np.searchsorted(rows[:, GAME], np.arange(len(positions) + 1))

    def heir(some: slice, past: InheritedHistory) -> EventLog:
        event_log = EventLog(game, [options], blank, tables[some], under_way=True)
        event_log.inheritance = past
        return event_log

    @functools.cache
    def record(spot: int) -> GameHistory:
        seat, own = int(seats[spot]), rows[starts[spot] : starts[spot + 1]].copy()
        own[:, GAME] = 0
        names = {} if game.events else _move_names(layer, int(positions[spot]), seat)
        return GameHistory(heir(slice(spot, spot + 1), InheritedHistory(seat, own, names)))

    def handle(row: int) -> SeatHandle:
        return SeatHandle(record(row // each), int(seats[row // each]), memories[row])

    spots = np.arange(len(positions)).repeat(each)
    return SeatHandles(heir(slice(None), InheritedHistory(None, rows, {})), spots, seats[spots], handle)
