"""The checks that the parts of a `Game` fit together. Compiled code trusts the game's sizes without any check."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import Field, fields
from typing import TYPE_CHECKING

import numpy as np

from parlour_envs.core.afterstates import AfterstateView
from parlour_envs.core.blank_tables import ENGINE_FIELDS
from parlour_envs.core.cards import CARDS, LARGEST_SET, LARGEST_STACK
from parlour_envs.core.columns import SET_BITS
from parlour_envs.core.events import Events
from parlour_envs.core.layout import Layout
from parlour_envs.core.options import BaseOptions, brief
from parlour_envs.core.packs import Pack
from parlour_envs.core.records import stack_names
from parlour_envs.core.table import BaseTable

if TYPE_CHECKING:
    from parlour_envs.core.game import Game


def first_fault(game: "Game") -> str | None:
    """Return the first thing that is wrong with a game, or None. Each check relies on the checks before it."""
    for faults in (_in_classes, _in_names, _in_seats, _in_actions, _in_cards):
        for fault in faults(game):
            return fault
    return None


def _in_classes(game: "Game") -> Iterator[str]:
    for name, base in (("options", BaseOptions), ("table", BaseTable)):
        given = getattr(game, name)
        if not (isinstance(given, type) and issubclass(given, base)):
            yield f"its {name} must be a subclass of `{base.__name__}`, not {brief(given)}"
    if not isinstance(game.layout, Layout):
        yield f"its layout must be made with `Layout(View, axes)`, not be {brief(game.layout)}"
    if not isinstance(game.afterstate, AfterstateView | None):
        yield f"its afterstate must be made with `AfterstateView`, not be {brief(game.afterstate)}"
    if game.afterstate and not isinstance(game.afterstate.layout, Layout):
        yield f"its afterstate's layout must be made with `Layout(View, axes)`, not be {brief(game.afterstate.layout)}"
    if not isinstance(game.events, Events | None):
        yield f"its events must be made with `Events()`, not be {brief(game.events)}"
    if not isinstance(game.pack, Pack):
        yield f"its pack must be made with `Pack(names)`, not be {brief(game.pack)}"
    if not isinstance(game.zero_sum, bool):
        yield f"zero_sum must be True or False, not {brief(game.zero_sum)}"
    # The decorator replaces each `Field` with its default, so a `Field` that remains shows that it is missing.
    for options_class in game.options.__mro__:
        if any(isinstance(each, Field) for each in vars(options_class).values()):
            yield "its options class declares options, so it needs @dataclass(frozen=True)"
    for each in fields(game.options):
        if "allowed" not in each.metadata:
            yield f"its option {each.name!r} must be declared with `option`"


def _in_names(game: "Game") -> Iterator[str]:
    for name in game.options.allowed():
        if name in (*ENGINE_FIELDS, "pack", "stock", "deal"):
            yield f"the engine uses the name {name!r} for a field of every table, so give your option another name"
    own_classes = [each for each in game.table.__mro__ if each is not BaseTable]
    for name in (name for each in own_classes for name in inspect.get_annotations(each)):
        if name in ENGINE_FIELDS:
            yield f"the engine uses the name {name!r} for a field of every table, so give your field another name"


def _in_seats(game: "Game") -> Iterator[str]:
    seats = game.table.SEATS
    most = game.player_counts[-1]
    if not most <= seats <= LARGEST_SET:
        yield f"{most} can play, so its table's SEATS must be from {most} to {LARGEST_SET}, not {seats}"
    if seats != most and game.options.allowed()["num_players"] is BaseOptions.allowed()["num_players"]:
        yield (
            f"its table has SEATS = {seats}, but its options do not say how many play, which means 2. "
            f"Declare `num_players: int = core.player_count({seats}, {seats}, {seats})` in the options class"
        )


def _in_actions(game: "Game") -> Iterator[str]:
    table = game.table
    if not all(isinstance(each, int | np.integer) and each > 0 for each in (game.actions, game.row)):
        yield f"actions and row must be whole numbers above 0, not {brief(game.actions)} and {brief(game.row)}"
    if game.simultaneous and not game.row == game.actions <= LARGEST_SET:
        yield f"a simultaneous game must have all its actions in one row of at most {LARGEST_SET}"
    if game.row > min(game.actions, LARGEST_SET):
        yield f"row must be at most actions ({game.actions}) and at most {LARGEST_SET}, not {game.row}"
    if game.simultaneous and table.ROWS != table.SEATS:
        yield f"a simultaneous game has a row for each seat, so ROWS must be {table.SEATS}, not {table.ROWS}"
    rows = math.ceil(game.actions / game.row)
    if not game.simultaneous and rows != table.ROWS:
        yield f"actions={game.actions} with row={game.row} needs its table's ROWS to be {rows}, not {table.ROWS}"
    items = game.layout.items
    if items and not all(0 <= first <= game.actions - game.layout.item_count for first in items.actions):
        yield f"its layout's items go with actions beyond the {game.actions} that it has"


def _in_cards(game: "Game") -> Iterator[str]:
    table = game.table
    named = len(game.pack.names)
    if max(named, table.CARDS) > LARGEST_SET:
        yield (
            f"it has {max(named, table.CARDS)} different cards, and the limit is {LARGEST_SET}, because a set of cards "
            "is one 64-bit integer. Name each card only once, and use the table's `packs` for a second copy. "
            "Keep any further pieces in fields of your own, as counts"
        )
    if named > CARDS and (named > table.CARDS or game.options.pack is BaseOptions.pack):
        yield (
            f"its pack has {named} cards, and the defaults are for {CARDS}. Set CARDS = {named} and "
            f"STACK = {named + 1} in its table, and give its options a method `pack` that returns (1 << {named}) - 1"
        )
    if table.STACK > LARGEST_STACK + 1:
        yield f"a stack holds at most {LARGEST_STACK} cards, so STACK must be at most {LARGEST_STACK + 1}"
    if not game.suits_matter and table.RANKS > SET_BITS:
        yield f"its suits do not matter, so its table's RANKS must be at most {SET_BITS}, not {table.RANKS}"
    for name, stored in game.stored.items():
        if int(stored.members) > LARGEST_SET:
            yield f"its field {name!r} is a set of {stored.members} members, and a set holds at most {LARGEST_SET}"
    stacks = stack_names(table)
    if isinstance(game.unseen_stacks, str) or not set(game.unseen_stacks) <= set(stacks):
        yield f"unseen_stacks must be a tuple of names from {stacks}, not {brief(game.unseen_stacks)}"
    packs = game.options.allowed().get("packs")
    if packs and packs.high > 2:
        yield (
            f"its option 'packs' may be {packs.high:g}, but that option sets the number of copies of each card, which "
            "is 1 or 2. If the option means something else, give it another name"
        )
