"""How a network reads a game's observation, worked out from its layout."""

import functools
from typing import NamedTuple

import numpy as np

from parlour_envs.core.game import Game
from parlour_envs.core.records import Floats, Ints
from parlour_envs.errors import InputError

Reads = tuple[str, ...]  # the fields that a network reads whole. It reads any field for the items that it describes.


class NetworkInputs(NamedTuple):
    """Places in the flat observation, and action numbers. A game with no items has no rows for them."""

    summary: Ints  # [inputs]: what describes the table as a whole
    features: Ints  # [items, inputs]
    traits: Floats  # [items, traits]
    gates: Ints  # [items, fields]: an item is in play when all of these are above zero
    item_actions: Ints  # [items, actions]
    other_actions: Ints


def _fields_without(game: Game, axes: set[str]) -> Reads:
    return tuple(name for name, field in game.layout.fields.items() if not axes & set(field.axes))


def declared_reads(game: Game) -> Reads:
    return _fields_without(game, set(game.layout.skip_axes))


def unrecorded_reads(game: Game) -> Reads:
    """Those of an agent or checkpoint from release 0.1.0, which went by the names of axes and did not record them."""
    by_suit = game.layout.items and game.layout.items.axes == ("suit",)
    return _fields_without(game, {"card", "rank", "value", "space"} | ({"suit"} if by_suit else set()))


def stored_reads(game: Game, stored: object) -> Reads:
    """The `reads` of a saved agent or a checkpoint."""
    if stored is None:
        return unrecorded_reads(game)
    if not isinstance(stored, list) or stored != [name for name in game.layout.fields if name in stored]:
        raise InputError(f"`reads` must list fields of the observation of {game.id}, in their order.")
    return tuple(stored)


@functools.cache
def network_inputs(game: Game, reads: Reads | None = None, memory: bool = True) -> NetworkInputs:
    """Without `memory`, a field that remembers is always zero, so it cannot say which items are in play."""
    layout, items = game.layout, game.layout.items
    whole = [layout.fields[name] for name in (declared_reads(game) if reads is None else reads)]
    summary = np.array([place for field in whole for place in range(field.start, field.stop)], np.int64)

    def places(names: tuple[str, ...]) -> Ints:
        nothing = np.zeros((layout.item_count, 0), np.int64)
        return np.hstack([nothing, *(np.array(layout.item_places(name), np.int64) for name in names)])

    if items is None:
        features = gates = item_actions = np.zeros((0, 0), np.int64)
        traits = np.zeros((0, 0), np.float32)
    else:
        in_play = tuple(name for name in items.in_play if memory or not layout.fields[name].remembers)
        features, gates = places(tuple(layout.fields)), places(in_play)
        traits = np.array(items.traits, np.float32).reshape(len(features), -1)
        item_actions = np.arange(len(features))[:, None] + np.array(items.actions)
    return NetworkInputs(
        summary, features, traits, gates, item_actions, np.setdiff1d(np.arange(game.actions), item_actions)
    )
