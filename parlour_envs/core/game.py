"""`Game`, which is everything that the engine needs to know about one game."""

import functools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.columns import SET_BITS, EventLayout
from parlour_envs.core.default_events import default_events
from parlour_envs.core.events import Events
from parlour_envs.core.hosting import Host
from parlour_envs.core.layout import Layout, state_layout
from parlour_envs.core.options import ON_ILLEGAL, BaseOptions, brief, options_checks
from parlour_envs.core.packs import STANDARD, Pack
from parlour_envs.core.records import record_dtype
from parlour_envs.core.scene import Scene, Viewer
from parlour_envs.core.table import BaseTable
from parlour_envs.errors import InputError

Tables = NDArray[Any]
LONGEST_ROW = 63  # A set must fit in one signed 64-bit integer.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Game:
    """The definition of a game: its table, options, observations, actions and rules.

    Every game needs `name`, `options`, `table`, `layout`, `actions`, `start`, `legal`, `apply`, `observe` and
    `standing`. The other fields are optional, and all fields are given by keyword.

    The rules, and the constants that they read, are frozen when the game is first used. After you change a rule, make
    the `Game` again.

    Raises:
        InputError: If the parts do not fit together, for example if the table has too few `SEATS`.
    """

    name: str
    """The name by which commands and `make` find the game, such as `gofish`."""
    title: str = ""
    """The name that people see. By default, it is made from `name`."""
    version: int = 0
    """The version in the game's `id`. Raise it when a change to the rules makes old results invalid."""
    options: type[BaseOptions]
    """The class of the game's options, which is `BaseOptions` or a subclass."""
    table: type[BaseTable]
    """The class that declares the game's state, which is a subclass of `BaseTable`."""
    layout: Layout
    """The fields of an observation."""
    actions: int
    """The number of actions. The actions are the integers from 0 to `actions - 1`."""
    row: int = 0
    """The number of actions in each row of `table.legal`, which is at most 63. By default, all actions are in one row.

    The action `row * r + i` is legal if the set `table.legal[r]` contains `i`. Set the table's `ROWS` to match.
    """
    simultaneous: bool = False
    """Whether all seats move at once. If so, `table.legal` has a row for each seat."""
    pack: Pack = STANDARD
    """The names of the cards."""
    events: Events | None = None
    """The kinds of event that the rules `tell`. Without them, a seat's history is its observations and its actions."""
    suits_matter: bool = True
    """If this is False, information states and arrays of events hold only the rank of a card."""

    # These are the rules, which are compiled.
    start: Callable[..., None]
    """`start(table)` makes the first deal. The table's generator has already been seeded."""
    legal: Callable[..., None]
    """`legal(table)` adds each legal action to the sets in `table.legal`, which start empty."""
    apply: Callable[..., None]
    """`apply(table, action)` makes a move, passes the turn, and sets `table.status` to `ENDED` if the game is over.

    In a simultaneous game, the second argument is an array with an action for each seat.
    """
    observe: Callable[..., None]
    """`observe(table, seat, view)` writes what the seat can see to the fields of `view`, which start as zeros."""
    standing: Callable[..., None]
    """`standing(table, payoffs)` writes each seat's payoff as if the game ended now. The payoffs must sum to zero."""
    resample: Callable[..., None] | None = None
    """`resample(table, seat)` deals again everything that the seat does not know. Search needs this rule."""
    fair_worlds: bool = True
    """Set this to False if real play makes some of the worlds from `resample` far more likely than others.

    Search then trusts the resampled worlds less.
    """
    horizon: int = 60
    """The number of steps that `ismcts` plays ahead before it judges the position with `prospects`."""
    prospects: Callable[..., None] | None = None
    """`prospects(table, payoffs)` estimates the payoffs of an unfinished game for a search. The default is `standing`.
    """
    heuristic: Callable[..., int] | None = None
    """`heuristic(view, mask, luck)` returns a legal action for the `heuristic` agent. `luck` is a random seed."""
    bounds_checks: bool = False
    """Whether an index that is out of bounds raises `IndexError`. The checks make the rules slower."""

    # These present the game to people and language models. They are plain Python.
    position: Callable[[Any], dict[str, Any]] | None = None
    """`position(table)` returns the table as JSON data, with the key `hands` and any keys of the game's own."""
    action_name: Callable[[Any, int], str] | None = None
    """`action_name(table, action)` returns the action in words."""
    gesture: Callable[[Any, int], tuple[str, ...]] | None = None
    """`gesture(table, action)` returns what a person clicks or types for the action, such as `("rank:Q",)`."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """Other words that a person may type, each with the word of a gesture that it stands for."""
    scene: Callable[[Any, Viewer], Scene] | None = None
    """`scene(table, viewer)` returns the `Scene` from which pictures of the table are drawn."""
    briefing: Callable[[Any], str] | None = None
    """`briefing(options)` returns the rules under these options, for the prompt of a language model."""
    host: Host = field(default_factory=Host)
    """How the browser table presents the game."""
    whole_moves: Callable[[Any], dict[str, list[int]] | None] | None = None
    """`whole_moves(table)` lists the moves for a prompt, in a game where one move takes several steps.

    It returns the actions of each move under the move's name, or None to list the single actions instead.
    """
    read_move: Callable[[Any, str], list[int] | None] | None = None
    """`read_move(table, text)` returns the actions of a typed move that takes several steps.

    The text is in lower case, with cards written like `th`. It returns None to read the text as a single action.
    """

    # These are files that come with the game.
    preset: str | os.PathLike[str] | None = None
    """The path of the game's config for training."""
    suite: str | os.PathLike[str] | None = None
    """The path of the game's suite for leaderboards."""
    page: str | os.PathLike[str] | None = None
    """The path of the game's rules, in Markdown."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or self.name.replace("_", " ").title())
        object.__setattr__(self, "row", self.row or self.actions)
        fault = self._fault_in_classes() or self._fault_in_sizes()
        if fault:
            raise InputError(f"The game {self.name!r} does not fit together: {fault}.")

    def _fault_in_classes(self) -> str | None:
        """Return what is wrong with the classes and objects that make up the game, or None."""
        for name, base in (("options", BaseOptions), ("table", BaseTable)):
            given = getattr(self, name)
            if not (isinstance(given, type) and issubclass(given, base)):
                return f"its {name} must be a subclass of `{base.__name__}`, not {brief(given)}"
        if not isinstance(self.layout, Layout):
            return f"its layout must be made with `Layout(View, axes)`, not be {brief(self.layout)}"
        if not isinstance(self.events, Events | None):
            return f"its events must be made with `Events()`, not be {brief(self.events)}"
        # The decorator replaces each `Field` with its default, so a `Field` that remains shows that it is missing.
        for options_class in self.options.__mro__:
            if any(isinstance(each, Field) for each in vars(options_class).values()):
                return "its options class declares options, so it needs @dataclass(frozen=True)"
        for each in fields(self.options):
            if "allowed" not in each.metadata:
                return f"its option {each.name!r} must be declared with `option`"
        return None

    def _fault_in_sizes(self) -> str | None:
        """Return what is wrong with the game's sizes, or None. Compiled code trusts them without any check."""
        table = self.table
        most = self.player_counts[-1]
        if not all(isinstance(each, int | np.integer) and each > 0 for each in (self.actions, self.row)):
            return f"actions and row must be whole numbers above 0, not {brief(self.actions)} and {brief(self.row)}"
        if not most <= table.SEATS <= LONGEST_ROW:
            return f"{most} can play, so its table's SEATS must be from {most} to {LONGEST_ROW}, not {table.SEATS}"
        if self.simultaneous and not self.row == self.actions <= LONGEST_ROW:
            return f"a simultaneous game must have all its actions in one row of at most {LONGEST_ROW}"
        if self.row > min(self.actions, LONGEST_ROW):
            return f"row must be at most actions ({self.actions}) and at most {LONGEST_ROW}, not {self.row}"
        if self.simultaneous and table.ROWS != table.SEATS:
            return f"a simultaneous game has a row for each seat, so ROWS must be {table.SEATS}, not {table.ROWS}"
        rows = math.ceil(self.actions / self.row)
        if not self.simultaneous and rows != table.ROWS:
            return f"actions={self.actions} with row={self.row} needs its table's ROWS to be {rows}, not {table.ROWS}"
        if not self.suits_matter and table.RANKS > SET_BITS:
            return f"its suits do not matter, so its table's RANKS must be at most {SET_BITS}, not {table.RANKS}"
        items = self.layout.items
        if items and not all(0 <= first <= self.actions - self.layout.item_count for first in items.actions):
            return f"its layout's items go with actions beyond the {self.actions} that it has"
        return None

    def __repr__(self) -> str:
        return f"<Game {self.id}>"

    def __deepcopy__(self, memo: Any) -> "Game":
        return self

    @property
    def id(self) -> str:
        """The game's name and version, such as `gofish_v0`. Stored files name a game by its id."""
        return f"{self.name}_v{self.version}"

    @property
    def short_id(self) -> str:
        """The shortest name that finds the game. A name without a version means version 0."""
        return self.id if self.version else self.name

    def shares_agents_with(self, other: "Game") -> bool:
        """Return whether agents for `other` can play this game, because the id, observations and actions match."""
        if self is other:
            return True
        return (
            self.id == other.id and self.actions == other.actions and self.layout.describe() == other.layout.describe()
        )

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the game's table."""
        return record_dtype(self.table)

    @functools.cached_property
    def state_layout(self) -> Layout:
        """The named fields of `env.state()`."""
        return state_layout(self.table)

    @functools.cached_property
    def told(self) -> Events:
        """The kinds of event in the game's histories. These are its `events`, or the default events if it has none."""
        return self.events or default_events(
            self.actions, 1 if self.simultaneous else self.table.ROWS, self.layout.size
        )

    @functools.cached_property
    def event_layout(self) -> EventLayout:
        """The kinds and the columns of an array of the game's events."""
        table = self.table
        return EventLayout(self.told, table.SEATS, len(self.pack.names), table.RANKS, self.row, self.suits_matter)

    @property
    def player_counts(self) -> range:
        """The numbers of players that the game allows."""
        allowed = self.options.allowed()["num_players"]
        return range(int(allowed.low), int(allowed.high) + 1)

    def configure(self, options: Mapping[str, Any]) -> BaseOptions:
        """Check some options, and fill in the other options with their defaults.

        Args:
            options: The value of each option to set, by its name.

        Returns:
            An instance of the game's options class.

        Raises:
            InputError: If an option is unknown, a value is not allowed, or the values do not go together.
        """
        if not isinstance(options, Mapping):
            raise InputError(f"The options must be a dict of names and values, not {brief(options)}.")
        with options_checks():  # An options class may have checks in a `__post_init__` of its own.
            return self.options.parse(options, f"{self.title} option")

    def blank(self, options: BaseOptions, deck: Sequence[str] | None = None) -> Tables:
        """Return an array of one table that is ready for `start`.

        Args:
            options: A result of `configure`.
            deck: The names of some cards to stack on top of the stock, top card first.

        Raises:
            InputError: If the options are for another game, or if the deck does not fit the pack.
        """
        if type(options) is not self.options:
            raise InputError(f"{self.title} needs options of its own, from its `configure`, not {brief(options)}.")
        whole_pack = (1 << len(self.pack.names)) - 1
        pack = options.pack() & whole_pack
        tables = np.zeros(1, self.dtype)
        by_score = options.reward == "score"
        values = {name: getattr(options, name) for name in options.allowed()} | {
            "players": options.num_players,
            "dealer": options.num_players - 1,
            "pack": pack,
            "packs": 1,
            "score_sign": 1,
            "max_cycles": options.max_cycles or options.step_limit(),
            "on_illegal": ON_ILLEGAL.index(options.on_illegal),
            "rewards_score": by_score,
            "worst_payoff": -options.score_span() if by_score else options.worst_payoff(),
        }
        for name, value in (values | options.table_fields()).items():
            if name in (self.dtype.names or ()):
                tables[name] = value
        if deck is not None:
            cards = self._deck_numbers(deck, pack, int(tables["packs"][0]))
            if len(cards) >= self.table.STACK:
                raise InputError(f"The deck has {len(cards)} cards, and the stock holds {self.table.STACK - 1}.")
            tables["stock"][0, : len(cards) + 1] = [len(cards), *reversed(cards)]
        return tables

    def _deck_numbers(self, deck: Any, pack: int, packs: int) -> list[int]:
        """Check a stacked deck against the cards in use, and return the number of each of its cards."""
        if isinstance(deck, str | bytes) or not isinstance(deck, Sequence | np.ndarray):
            raise InputError(f"The deck must be a list of card names, top card first, not {brief(deck)}.")
        cards: list[int] = []
        for name in deck:
            card = self.pack.number(name)
            if card is None or not (pack >> card) & 1:
                names = " ".join(self.pack.named(pack)) or "no cards"
                raise InputError(f"{brief(name)} is not in this game's pack, which holds {names}.")
            if cards.count(card) == packs:
                raise InputError(f"The deck has one {self.pack.names[card]} too many: this game has {packs}.")
            cards.append(card)
        return cards
