"""A game, as the engine sees it: a table, options, an observation layout and a few functions."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.columns import SET_BITS, EventLayout
from parlour_envs.core.events import Events
from parlour_envs.core.hosting import Host
from parlour_envs.core.layout import Layout, state_layout
from parlour_envs.core.options import ON_ILLEGAL, BaseOptions, brief
from parlour_envs.core.packs import STANDARD, Pack
from parlour_envs.core.plain import plain_events
from parlour_envs.core.records import record_dtype
from parlour_envs.core.scene import Scene, Viewer
from parlour_envs.core.table import BaseTable
from parlour_envs.errors import InputError

Tables = NDArray[Any]
LONGEST_ROW = 63  # a set is one signed 64-bit integer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Game:
    """Everything that defines one game.

    It needs a name, options, table, layout, actions, `start`, `legal`, `apply`, `observe` and `standing`.
    Its rules are fixed as they stand when it is first used: to change them, make the `Game` again.
    """

    name: str
    title: str = ""  # by default, the name
    version: int = 0
    options: type[BaseOptions]
    table: type[BaseTable]
    layout: Layout
    actions: int
    row: int = 0  # action `row * r + i` is member `i` of `table.legal[r]`; by default they are all in one row
    simultaneous: bool = False
    pack: Pack = STANDARD
    events: Events | None = None  # what the rules `tell`
    suits_matter: bool = True  # if not, information states and arrays of events hold a card's rank alone

    # The rules, which are compiled.
    start: Callable[..., None]  # (table): deal the first deal; the generator is seeded already
    legal: Callable[..., None]  # (table): fill in `table.legal`, which starts empty
    apply: Callable[..., None]  # (table, action), or (table, an action for each seat)
    observe: Callable[..., None]  # (table, seat, view): fill in `view`, which starts as zeros
    standing: Callable[..., None]  # (table, payoffs): the payoffs if the game were judged now
    resample: Callable[..., None] | None = None  # (table, seat): replace all that the seat does not know
    fair_worlds: bool = True  # if play leads to some of `resample`'s worlds far more than others, search is wary
    # A search plays on for this many steps, then judges by `prospects`: like `standing`, which is the default.
    horizon: int = 60
    prospects: Callable[..., None] | None = None
    heuristic: Callable[..., int] | None = None  # (view, mask, luck): a legal action
    bounds_checks: bool = False  # slower, but an index out of bounds is an IndexError

    # For people, in plain Python.
    position: Callable[[Any], dict[str, Any]] | None = None  # `hands`, and the game's extra keys
    action_name: Callable[[Any, int], str] | None = None
    gesture: Callable[[Any, int], tuple[str, ...]] | None = None  # what to click or type, such as "rank:Q"
    synonyms: Mapping[str, str] = field(default_factory=dict)  # a word that may be typed, and the gesture's own
    scene: Callable[[Any, Viewer], Scene] | None = None
    briefing: Callable[[Any], str] | None = None  # (options): the rules as they then stand, for a prompt
    host: Host = field(default_factory=Host)  # for the browser table
    # Where one move takes several steps. Each gives None to leave the matter to the single actions.
    whole_moves: Callable[[Any], dict[str, list[int]] | None] | None = None  # (table): the moves for a prompt to list
    read_move: Callable[[Any, str], list[int] | None] | None = None  # (table, text in lower case with cards as `th`)

    # Files that the game brings with it.
    preset: str | os.PathLike[str] | None = None  # a training config
    suite: str | os.PathLike[str] | None = None  # for leaderboards
    page: str | os.PathLike[str] | None = None  # its rules, in Markdown

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or self.name.replace("_", " ").title())
        object.__setattr__(self, "row", self.row or self.actions)
        if fault := self._fault():
            raise InputError(f"The game {self.name!r} does not fit together: {fault}.")

    def _fault(self) -> str | None:
        """What would otherwise go wrong in silence. Compiled code trusts these sizes."""
        if any(isinstance(each, Field) for kind in self.options.__mro__ for each in vars(kind).values()):
            return "its options class declares options, so it needs @dataclass(frozen=True)"
        if plain := [each.name for each in fields(self.options) if "allowed" not in each.metadata]:
            return f"its option {plain[0]!r} must be declared with `option`"
        table, most = self.table, self.player_counts[-1]
        if not all(isinstance(each, int | np.integer) and each > 0 for each in (self.actions, self.row)):
            return f"actions and row must be whole numbers above 0, not {brief(self.actions)} and {brief(self.row)}"
        if not most <= table.SEATS <= LONGEST_ROW:
            return f"{most} can play, so its table's SEATS must be from {most} to {LONGEST_ROW}, not {table.SEATS}"
        if self.simultaneous and not self.row == self.actions <= LONGEST_ROW:
            return f"a simultaneous game has all its actions in one row of at most {LONGEST_ROW}"
        if self.row > min(self.actions, LONGEST_ROW):
            return f"row must be at most actions ({self.actions}) and at most {LONGEST_ROW}, not {self.row}"
        if self.simultaneous and table.ROWS != table.SEATS:
            return f"a simultaneous game has a row for each seat, so ROWS must be {table.SEATS}, not {table.ROWS}"
        if not self.simultaneous and (rows := -(-self.actions // self.row)) != table.ROWS:
            return f"actions={self.actions} with row={self.row} needs its table's ROWS to be {rows}, not {table.ROWS}"
        if not isinstance(self.events, Events | None):
            return f"its events must be made with `Events()`, not be {brief(self.events)}"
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
        """Its name and version, such as `gofish_v0`. Stored files name a game by this."""
        return f"{self.name}_v{self.version}"

    @property
    def short_id(self) -> str:
        """The shortest name that finds it: a bare name means version 0."""
        return self.id if self.version else self.name

    def shares_agents_with(self, other: "Game") -> bool:
        """Whether this is the same game, or that game defined again with the same observations and actions."""
        return self is other or (
            (self.id, self.actions, self.layout.describe()) == (other.id, other.actions, other.layout.describe())
        )

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        return record_dtype(self.table)

    @functools.cached_property
    def state_layout(self) -> Layout:
        """The named fields of `state()`."""
        return state_layout(self.table)

    @functools.cached_property
    def told(self) -> Events:
        """Its own events, or else those of a plain history."""
        return self.events or plain_events(self.actions, 1 if self.simultaneous else self.table.ROWS, self.layout.size)

    @functools.cached_property
    def event_layout(self) -> EventLayout:
        """The kinds and columns of an array of its events."""
        table = self.table
        return EventLayout(self.told, table.SEATS, len(self.pack.names), table.RANKS, self.row, self.suits_matter)

    @property
    def player_counts(self) -> range:
        allowed = self.options.allowed()["num_players"]
        return range(int(allowed.low), int(allowed.high) + 1)

    def configure(self, options: Mapping[str, Any]) -> BaseOptions:
        """Check these options, and fill in the rest with their defaults."""
        return self.options.parse(options, f"{self.title} option")

    def blank(self, options: BaseOptions, deck: Sequence[str] | None = None) -> Tables:
        """An array of one table with its options set and its deck stacked, ready for `start`."""
        if type(options) is not self.options:
            raise InputError(f"{self.title} needs options of its own, from its `configure`, not {brief(options)}.")
        pack = options.pack() & (1 << len(self.pack.names)) - 1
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
            cards = self._stack(deck, pack, int(tables["packs"][0]))
            if len(cards) >= self.table.STACK:
                raise InputError(f"The deck has {len(cards)} cards, and the stock holds {self.table.STACK - 1}.")
            tables["stock"][0, : len(cards) + 1] = [len(cards), *reversed(cards)]
        return tables

    def _stack(self, deck: Any, pack: int, packs: int) -> list[int]:
        if isinstance(deck, str | bytes) or not isinstance(deck, Sequence | np.ndarray):
            raise InputError(f"The deck must be a list of card names, top card first, not {brief(deck)}.")
        cards: list[int] = []
        for name in deck:
            card = self.pack.number(name)
            if card is None or not pack >> card & 1:
                names = " ".join(self.pack.named(pack)) or "no cards"
                raise InputError(f"{brief(name)} is not in this game's pack, which holds {names}.")
            if cards.count(card) == packs:
                raise InputError(f"The deck has one {self.pack.names[card]} too many: this game has {packs}.")
            cards.append(card)
        return cards
