"""A game, as the engine sees it: a table, options, an observation layout and a few functions."""

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parlour_envs.core.layout import Layout
from parlour_envs.core.options import ON_ILLEGAL, BaseOptions, brief
from parlour_envs.core.packs import STANDARD, Pack
from parlour_envs.core.records import record_dtype
from parlour_envs.core.scene import Scene, Viewer
from parlour_envs.core.table import BaseTable

Tables = NDArray[Any]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Game:
    """Everything that defines one game. `parlour_envs.GAMES` holds one of these for each."""

    name: str
    title: str
    version: int = 0
    options: type[BaseOptions]
    table: type[BaseTable]
    layout: Layout
    actions: int
    row: int  # action `row * r + i` is member `i` of `table.legal[r]`
    simultaneous: bool = False
    pack: Pack = STANDARD

    # The rules, which are compiled.
    start: Callable[..., None]  # (table): deal the first deal
    legal: Callable[..., None]  # (table): fill in `table.legal`, which starts empty
    apply: Callable[..., None]  # (table, action), or (table, an action for each seat)
    observe: Callable[..., None]  # (table, seat, view): fill in `view`, which starts as zeros
    resample: Callable[..., None]  # (table, seat): replace all that the seat does not know
    standing: Callable[..., None]  # (table, payoffs): the payoffs if the game were judged now
    # A search plays on for this many steps, then judges by `prospects`: like `standing`, which is the default.
    horizon: int = 60
    prospects: Callable[..., None] | None = None

    # For people, in plain Python.
    position: Callable[[Any], dict[str, Any]]  # `hands`, and the game's extra keys
    action_name: Callable[[Any, int], str]
    gesture: Callable[[Any, int], tuple[str, ...]]  # what to click or type for an action, such as "rank:Q"
    scene: Callable[[Any, Viewer], Scene]

    def __repr__(self) -> str:
        return f"<Game {self.id}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _defined_in, (self.start.__module__, self.id)

    @property
    def id(self) -> str:
        return f"{self.name}_v{self.version}"

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        return record_dtype(self.table)

    @property
    def player_counts(self) -> range:
        allowed = self.options.allowed()["num_players"]
        return range(int(allowed.low), int(allowed.high) + 1)

    def configure(self, options: Mapping[str, Any]) -> BaseOptions:
        """Check these options, and fill in the rest with their defaults."""
        return self.options.parse(options, f"{self.title} option")

    def blank(self, options: BaseOptions, deck: Sequence[str] | None = None) -> Tables:
        """An array of one table with its options set and its deck stacked, ready for `start`."""
        tables = np.zeros(1, self.dtype)
        by_score = options.reward == "score"
        values = {name: getattr(options, name) for name in options.allowed()} | {
            "players": options.num_players,
            "dealer": options.num_players - 1,
            "pack": options.pack(),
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
            cards = self._stack(deck, options.pack(), int(tables["packs"][0]))
            tables["stock"][0, : len(cards) + 1] = [len(cards), *reversed(cards)]
        return tables

    def _stack(self, deck: Any, pack: int, packs: int) -> list[int]:
        if isinstance(deck, str | bytes) or not isinstance(deck, Sequence | np.ndarray):
            raise ValueError(f"The deck must be a list of card names, top card first, not {brief(deck)}.")
        cards: list[int] = []
        for name in deck:
            card = self.pack.number(name)
            if card is None or not pack >> card & 1:
                names = " ".join(self.pack.named(pack)) or "no cards"
                raise ValueError(f"{brief(name)} is not in this game's pack, which holds {names}.")
            if cards.count(card) == packs:
                raise ValueError(f"The deck has one {self.pack.names[card]} too many: this game has {packs}.")
            cards.append(card)
        return cards


def _defined_in(module: str, game_id: str) -> Game:
    """Find a game again after pickling, so that a copy shares its compiled code."""
    found = vars(importlib.import_module(module)).values()
    return next(game for game in found if isinstance(game, Game) and game.id == game_id)
