"""Work out from a game's layout which numbers of the observation go to which inputs of a network.

An *item* is a thing that a player chooses among, such as a card. Each item has its own features and its own actions,
and the network applies the same weights to every item. The *summary fields* are the fields of the observation that the
network reads whole, to describe the table. Any field that runs over the items also gives each item its features.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from parlour_agents.policies.old_formats import implied_summary_fields
from parlour_envs.core.game import Game
from parlour_envs.core.layout import Layout
from parlour_envs.core.records import Floats, Ints
from parlour_envs.errors import InputError

FieldNames = tuple[str, ...]  # The names of a network's summary fields, in the layout's order.


class Spaces(Hashable, Protocol):
    """What a network reads and answers. A `Game` is such an object."""

    @property
    def layout(self) -> Layout: ...

    @property
    def actions(self) -> int: ...


class NetworkInputs(NamedTuple):
    """Indices into the flat observation and into the actions. In a game with no items, the item arrays have no rows."""

    summary: Ints  # [inputs]: the indices of the summary fields.
    features: Ints  # [items, inputs]: the indices of each item's features.
    traits: Floats  # [items, traits]: constant features of each item. These are values, not indices.
    gates: Ints  # [items, fields]: an item is in play when the observation is above zero at all of these indices.
    item_actions: Ints  # [items, actions]: the actions that belong to each item.
    other_actions: Ints  # [actions]: the actions that belong to no item.


def default_summary_fields(game: Spaces) -> FieldNames:
    """Return the default summary fields: those that run over none of the layout's `skip_axes`."""
    skipped_axes = set(game.layout.skip_axes)
    return tuple(name for name, field in game.layout.fields.items() if skipped_axes.isdisjoint(field.axes))


def parse_summary_fields(game: Game, stored: object) -> FieldNames:
    """Check the summary fields that an `agent.json` or a checkpoint stores as `reads`, and return them."""
    if stored is None:  # A checkpoint of format 1 does not store them.
        return implied_summary_fields(game)
    if not isinstance(stored, list) or stored != [name for name in game.layout.fields if name in stored]:
        raise InputError(f"`reads` must list fields of the observation of {game.id}, in their order.")
    return tuple(stored)


@functools.cache
def network_inputs(game: Spaces, summary_fields: FieldNames | None = None, memory: bool = True) -> NetworkInputs:
    """Return the indices for a network that has these summary fields, or else the game's default summary fields."""
    layout = game.layout
    items = layout.items
    summary: list[int] = []
    for name in default_summary_fields(game) if summary_fields is None else summary_fields:
        summary.extend(range(layout.fields[name].start, layout.fields[name].stop))

    if items is None:
        features = gates = item_actions = np.zeros((0, 0), np.int64)
        traits = np.zeros((0, 0), np.float32)
    else:
        features = _item_indices(layout, list(layout.fields))
        # Without `memory`, a field that remembers is always zero, so it cannot say which items are in play.
        gates = _item_indices(layout, [name for name in items.in_play if memory or not layout.fields[name].remembers])
        traits = np.array(items.traits, np.float32).reshape(len(features), -1)
        item_actions = np.arange(len(features))[:, None] + np.array(items.actions if game.actions else (), np.int64)
    other_actions = np.setdiff1d(np.arange(game.actions), item_actions)
    return NetworkInputs(np.array(summary, np.int64), features, traits, gates, item_actions, other_actions)


def item_positions(game: Game) -> dict[str, Ints]:
    """Return each item's position along each axis that describes the items."""
    items = game.layout.items
    if items is None:
        return {}
    grid = np.indices([game.layout.axes[axis] for axis in items.axes])
    positions = dict(zip(items.axes, grid, strict=True)) | dict(items.along)
    return {axis: np.ravel(along_axis) for axis, along_axis in positions.items()}


def _item_indices(layout: Layout, fields: Sequence[str]) -> Ints:
    """Return, for each item, the indices at which these fields describe that item."""
    no_columns = np.zeros((layout.item_count, 0), np.int64)
    return np.hstack([no_columns, *(np.array(layout.item_places(name), np.int64) for name in fields)])
